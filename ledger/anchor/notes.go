package anchor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/twin/git"
)

const (
	// Ref holds a repository's anchors.
	Ref = "refs/notes/acp-anchors"
	// outgoing is a copy of a remote's Ref, to append to.
	outgoing = "refs/notes/hansa-outgoing"
	// attempts is how often one push starts again when someone else's came first.
	attempts = 5
)

// Push appends a line to the note on the head of a remote's branch, unless some note has it, and returns
// the commit of the notes. It never forces, so no other anchor is lost. Calls on one repo must take turns.
func Push(ctx context.Context, repo git.Repo, remote, branch, line string) (notes string, _ error) {
	head, err := repo.FetchTip(ctx, remote, branch)
	if err != nil {
		return "", err
	}
	repo = repo.With("GIT_AUTHOR_NAME=Hansa", "GIT_AUTHOR_EMAIL=anchors@hansa.invalid", "GIT_COMMITTER_NAME=Hansa", "GIT_COMMITTER_EMAIL=anchors@hansa.invalid")
	for range attempts {
		if err = pushOnce(ctx, repo, remote, head, line); err == nil {
			return repo.Commit(ctx, outgoing)
		}
	}
	return "", err
}

func pushOnce(ctx context.Context, repo git.Repo, remote, head, line string) error {
	there, err := repo.Run(ctx, "ls-remote", "--", remote, Ref)
	if err == nil && there == "" {
		_, err = repo.Run(ctx, "update-ref", "-d", outgoing)
	} else if err == nil {
		err = repo.Fetch(ctx, remote, Ref, outgoing)
	}
	if err != nil {
		return err
	}
	written, err := read(ctx, repo, outgoing)
	if err != nil || slices.ContainsFunc(written, func(a Found) bool { return a.line == line }) {
		return err
	}
	if _, err := repo.Feed(ctx, line+"\n", "notes", "--ref", outgoing, "append", "--file", "-", head); err != nil {
		return err
	}
	_, err = repo.Run(ctx, "push", "--quiet", "--no-verify", "--", remote, outgoing+":"+Ref)
	return err
}

// Found is a line of a note, and what came of checking it.
type Found struct {
	Commit  string  `json:"commit,omitzero"`
	Checked Checked `json:"anchor,omitzero"`
	Problem string  `json:"problem,omitzero"`
	line    string
}

func read(ctx context.Context, repo git.Repo, ref string) (all []Found, _ error) {
	list, err := repo.Run(ctx, "notes", "--ref", ref, "list")
	if err != nil {
		return nil, err
	}
	for entry := range strings.Lines(list) {
		blob, commit, _ := strings.Cut(strings.TrimSpace(entry), " ")
		note, err := repo.Run(ctx, "cat-file", "blob", blob)
		if err != nil {
			return nil, err
		}
		for line := range strings.SplitSeq(note, "\n") {
			if line != "" {
				all = append(all, Found{Commit: commit, line: line})
			}
		}
	}
	return all, nil
}

// Verify checks every anchor of a clone. It also reports those that the notes' own history shows were removed.
func Verify(ctx context.Context, repo git.Repo, federation identity.ID) ([]Found, error) {
	if _, err := repo.Commit(ctx, Ref); err != nil {
		return nil, fmt.Errorf("the clone has no anchors; git does not fetch them unless it is asked: `git fetch origin %s:%[1]s`", Ref)
	}
	all, err := read(ctx, repo, Ref)
	if err != nil {
		return nil, err
	}
	known := map[string]bool{}
	for i := range all {
		if all[i].Checked, err = Check(all[i].line, federation); err != nil {
			all[i].Problem = err.Error()
		}
		known[all[i].Checked.Settlement.ID] = true
	}
	past, err := repo.Run(ctx, "log", "--format=", "--patch", "--text", "--unified=0", "--no-color", "--no-ext-diff", "--no-textconv", "--output-indicator-old=<", Ref, "--")
	for line := range strings.SplitSeq(past, "\n") {
		if removed, ok := strings.CutPrefix(line, "<"); ok {
			if was, err := Check(removed, federation); err == nil && !known[was.Settlement.ID] {
				known[was.Settlement.ID] = true
				all = append(all, Found{Checked: was, Problem: "the anchor of " + was.Settlement.ID + " was once in the notes, and was changed or removed"})
			}
		}
	}
	return all, err
}
