package twin

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/twin/git"
)

// Limits on one change.
const (
	MaxLines = 100_000
	MaxTitle = 200
	maxEmail = 254
)

// Change is what one commit on the branch's first-parent line did to it.
type Change struct {
	Commit string `json:"commit"`
	Parent string `json:"parent,omitzero"`
	Title  string `json:"title"`
	Parts  []Part `json:"parts"`
	// Oversize is set, and there are no parts, if it changed more than MaxLines.
	Oversize bool `json:"oversize,omitzero"`
}

// Part is what the same authors did to files of one class.
type Part struct {
	Class
	Authors []string `json:"authors"`
	Lines   []Line   `json:"lines"`
}

// Line is a line's fingerprint, and how many copies of it were added or, if negative, removed.
type Line struct {
	Print  int64 `json:"p"`
	Copies int32 `json:"n"`
	Words  int32 `json:"w,omitzero"`
}

// Check refuses a change that git cannot have made.
func (c Change) Check() error {
	lines, ok := 0, git.IsHash(c.Commit) && (c.Parent == "" || git.IsHash(c.Parent)) && len(c.Title) <= MaxTitle
	for _, p := range c.Parts {
		lines += len(p.Lines)
		ok = ok && len(p.Authors) > 0 && len(p.Authors) <= maxAuthors &&
			!slices.ContainsFunc(p.Lines, func(l Line) bool { return l.Words < 0 || int64(l.Words)*int64(l.Copies) > 1<<32 })
	}
	if !ok || lines > MaxLines {
		return refusal.Field("changes", "must each have whole commit names, a title of at most %d bytes, 1 to %d authors a part and at most %d lines", MaxTitle, maxAuthors, MaxLines)
	}
	return nil
}

// Keeper holds a [Book], here or on a node.
type Keeper interface {
	// Find returns the first of some commits that the book holds, or "", and whether it holds any commit at all.
	Find(ctx context.Context, commits []string) (found string, begun bool, _ error)
	Apply(ctx context.Context, changes []Change) error
}

// ErrRewritten means that a branch holds none of the commits that were counted, not even the one that counting began at.
var ErrRewritten = errors.New("the branch no longer holds the commit that counting began at, so new work cannot be told from old; name the last commit of the old with `hansa git sync --from COMMIT`")

// Sync gives a keeper the changes that it lacks, up to a commit.
func Sync(ctx context.Context, repo git.Repo, rules Rules, tip string, to Keeper) error {
	known, err := newestKnown(ctx, repo, tip, to)
	if err != nil || known == tip {
		return err
	}
	r, err := newReader(ctx, repo, rules, tip)
	if err != nil {
		return err
	}
	defer r.close()
	var batch []Change
	size, span := 0, []string{"--first-parent", "--diff-merges=first-parent", tip}
	if known != "" {
		span = append(span, "^"+known)
	}
	err = r.diffs(ctx, span, func(d *diff) error {
		change, err := r.change(ctx, d)
		if err != nil {
			return err
		}
		// A batch stays within the size of a request.
		weight := len(d.lines) + 500
		if size += weight; size > MaxLines && len(batch) > 0 {
			err = to.Apply(ctx, batch)
			batch, size = nil, weight
		}
		batch = append(batch, change)
		return err
	})
	if err != nil {
		return err
	}
	return to.Apply(ctx, batch)
}

// FindAtOnce is the most commits that a keeper is asked about in one call.
const FindAtOnce = 500

func newestKnown(ctx context.Context, repo git.Repo, tip string, to Keeper) (string, error) {
	for {
		list, err := repo.Run(ctx, "rev-list", "--first-parent", "--max-count", strconv.Itoa(FindAtOnce), tip, "--")
		if err != nil {
			return "", err
		}
		commits := strings.Fields(list)
		switch found, begun, err := to.Find(ctx, commits); {
		case found != "" || err != nil:
			return found, err
		case !begun:
			return "", repo.RequireWhole(ctx)
		case len(commits) < FindAtOnce:
			return "", cmp.Or(repo.RequireWhole(ctx), ErrRewritten)
		}
		tip = commits[len(commits)-1]
	}
}

// diff is a commit and the lines that it changed, in files that earn.
type diff struct {
	commit
	lines    []classedLine
	oversize bool
}

type classedLine struct {
	Class
	Line
}

// lineOf ignores white space, so that indenting a line or changing its ending does not make it new.
func lineOf(text []byte, copies int32) Line {
	sum := sha256.Sum256(bytes.Join(bytes.Fields(text), nil))
	l, inWord := Line{Print: int64(binary.BigEndian.Uint64(sum[:]) >> 11), Copies: copies}, false
	for _, r := range string(text) {
		was := inWord
		if inWord = unicode.IsLetter(r) || unicode.IsDigit(r) || was && unicode.IsMark(r); inWord && !was {
			l.Words++
		}
	}
	return l
}

// diffs reads the commits of a span, oldest first. Git is told to start changed
// lines with < and >, so the first byte of a line says what it is.
func (r *reader) diffs(ctx context.Context, span []string, each func(*diff) error) error {
	log, err := r.log(ctx, append([]string{
		"--reverse", "--topo-order", "--patch", "--unified=0", "--no-prefix", "--ignore-submodules", "--output-indicator-new=>", "--output-indicator-old=<",
	}, span...)...)
	if err != nil {
		return err
	}
	defer log.Stop()
	var d *diff
	var f file
	var path string
	var first, seen int // where the file's lines start in d.lines, and how many it has had
	var whole bool      // whether the file is added or removed, so that its header is in the diff
	for {
		text, err := log.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			if err = log.Wait(); err == nil && d != nil {
				err = each(d)
			}
			return err
		} else if err != nil {
			return err
		}
		switch text[0] {
		case 1:
			if d != nil {
				if err := each(d); err != nil {
					return err
				}
			}
			d = &diff{}
			d.commit, err = r.commit(string(text))
		case '-':
			path, whole = pathOf(text), false
		case '+':
			if whole = path == "" || pathOf(text) == ""; cmp.Or(pathOf(text), path) != "" {
				f, err = r.file(cmp.Or(pathOf(text), path))
			}
			first, seen = len(d.lines), 0
		case '<', '>':
			switch seen++; {
			case !f.earns || d.oversize:
			case whole && seen <= headerLines && saysGenerated.Match(text[1:]):
				f.earns, d.lines = false, d.lines[:first]
			case len(d.lines) == MaxLines:
				d.oversize, d.lines = true, nil
			default:
				d.lines = append(d.lines, classedLine{f.Class, lineOf(text[1:], int32(text[0])-'=')})
			}
		}
		if err != nil {
			return fmt.Errorf("commit %s: %w", d.hash, err)
		}
	}
}

// pathOf returns the path in a line that starts with --- or +++, or "" for no file.
func pathOf(header []byte) string {
	path := strings.TrimRight(string(header[min(4, len(header)):]), "\t\n")
	if unquoted, err := strconv.Unquote(path); err == nil && path[0] == '"' {
		return unquoted
	} else if path == "/dev/null" {
		return ""
	}
	return path
}

// change sorts a diff's lines by who wrote them. In a true merge that is whoever
// first added or removed the line on the merged side, and otherwise the merger.
func (r *reader) change(ctx context.Context, d *diff) (Change, error) {
	c := Change{Commit: d.hash, Title: d.title, Oversize: d.oversize}
	if len(d.parents) > 0 {
		c.Parent = d.parents[0]
	}
	writers := map[Line][][]string{} // the authors of each copy
	if len(d.parents) > 1 && len(d.lines) > 0 {
		if err := r.diffs(ctx, []string{"--no-merges", d.hash, "^" + c.Parent}, func(side *diff) error {
			for _, l := range side.lines {
				writers[l.Line] = append(writers[l.Line], side.authors)
			}
			return nil
		}); err != nil {
			return c, err
		}
	}
	type partKey struct {
		Class
		authors string
	}
	places := map[partKey]int{}
	for _, l := range d.lines {
		authors := d.authors
		if copies := writers[l.Line]; len(copies) > 0 {
			authors, writers[l.Line] = copies[0], copies[1:]
		}
		key := partKey{l.Class, strings.Join(authors, "\n")}
		place, known := places[key]
		if !known {
			place, places[key] = len(c.Parts), len(c.Parts)
			c.Parts = append(c.Parts, Part{Class: l.Class, Authors: authors})
		}
		c.Parts[place].Lines = append(c.Parts[place].Lines, l.Line)
	}
	return c, nil
}
