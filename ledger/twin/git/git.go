// Package git runs the git program on a repository.
//
// It runs inside the repository's own folder and not the work tree, so what it
// reads depends on commits alone, and not on files that happen to be checked out.
package git

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Repo is a repository on this machine.
type Repo struct {
	// Dir is the repository's own folder: .git, or a bare repository.
	Dir string
	env []string
}

// Open finds the repository that a folder is in.
func Open(ctx context.Context, dir string) (Repo, error) {
	found, err := Repo{Dir: dir}.Run(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return Repo{}, fmt.Errorf("%s is not a clone that can be read: %w", dir, err)
	}
	return Repo{Dir: found, env: []string{"GIT_DIR=" + found}}, nil
}

// Bare opens a bare repository, and makes it if it is not there.
func Bare(ctx context.Context, dir string) (Repo, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Repo{}, err
	}
	r := Repo{Dir: dir, env: []string{"GIT_DIR=."}}
	_, err := r.Run(ctx, "init", "--quiet", "--bare", "--template=")
	return r, err
}

// With returns r with more variables, each NAME=value, in git's environment.
func (r Repo) With(env ...string) Repo { return Repo{r.Dir, slices.Concat(r.env, env)} }

// A hook sets these, and they would turn git to another repository.
var inherited = regexp.MustCompile(`^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|DIFF_OPTS)=`)

func (r Repo) command(ctx context.Context, args []string) (*exec.Cmd, func(error) error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = r.Dir, &stderr, time.Second
	cmd.Env = slices.Concat(slices.DeleteFunc(os.Environ(), inherited.MatchString), []string{
		"LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=file:git:http:https:ssh", "GIT_NO_REPLACE_OBJECTS=1", "GIT_ATTR_NOSYSTEM=1",
	}, r.env)
	return cmd, func(err error) error {
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		return &Error{Redact(cmp.Or(strings.Join(strings.Fields(stderr.String()), " "), err.Error())), err}
	}
}

// Error is a failure of the git program.
type Error struct {
	said  string
	cause error
}

func (e *Error) Error() string { return fmt.Sprintf("git: %.500s", e.said) }
func (e *Error) Unwrap() error { return e.cause }

// FoundNothing reports whether git ended with status 1, which is how a search says so.
func FoundNothing(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == 1
}

var credentials = regexp.MustCompile(`(https?://)[^/@\s]+@`)

// Redact takes the names and passwords out of the web addresses in a text.
func Redact(text string) string { return credentials.ReplaceAllString(text, "$1") }

// Run returns what a command prints, less the last line ending.
func (r Repo) Run(ctx context.Context, args ...string) (string, error) {
	return r.Feed(ctx, "", args...)
}

// Feed is Run with a standard input.
func (r Repo) Feed(ctx context.Context, input string, args ...string) (string, error) {
	cmd, explain := r.command(ctx, args)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.Output()
	return strings.TrimSuffix(string(out), "\n"), explain(err)
}

// Process is a running command.
type Process struct {
	*bufio.Reader
	In io.WriteCloser
	// Wait ends the input, and waits for a command whose output has been read. Stop ends it at any time.
	Wait func() error
	Stop func()
}

// Start starts a command. The caller must stop it.
func (r Repo) Start(ctx context.Context, args ...string) (*Process, error) {
	ctx, cancel := context.WithCancel(ctx)
	cmd, explain := r.command(ctx, args)
	in, noIn := cmd.StdinPipe()
	out, noOut := cmd.StdoutPipe()
	if err := explain(cmp.Or(noIn, noOut, cmd.Start())); err != nil {
		cancel()
		return nil, err
	}
	p := &Process{Reader: bufio.NewReaderSize(out, 1<<16), In: in}
	p.Wait = func() error {
		_ = in.Close() // the command's own status says more
		return explain(cmd.Wait())
	}
	p.Stop = func() {
		cancel()
		_ = cmd.Wait() // it was killed, or has been waited for
	}
	return p, nil
}

// Ask sends a line to a command that answers each, and returns so many fields. All end with the byte end.
func (p *Process) Ask(question string, end byte, fields int) (answer []string, _ error) {
	_, err := p.In.Write(append([]byte(question), end))
	for err == nil && len(answer) < fields {
		var field string
		field, err = p.ReadString(end)
		answer = append(answer, strings.TrimSuffix(field, string(rune(end))))
	}
	if err != nil {
		return nil, cmp.Or(p.Wait(), err)
	}
	return answer, nil
}

var hashForm = regexp.MustCompile(`^[0-9a-f]{40}([0-9a-f]{24})?$`)

// IsHash reports whether text is the whole name of an object.
func IsHash(text string) bool { return hashForm.MatchString(text) }

// Commit returns the commit that the first of some names stands for.
func (r Repo) Commit(ctx context.Context, names ...string) (string, error) {
	for _, name := range names {
		if commit, err := r.Run(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", name+"^{commit}"); !FoundNothing(err) {
			return commit, err
		}
	}
	return "", fmt.Errorf("the repository has no commit %q", names[0])
}

// RequireWhole refuses a shallow clone, whose oldest commit would seem to have written everything.
func (r Repo) RequireWhole(ctx context.Context) error {
	shallow, err := r.Run(ctx, "rev-parse", "--is-shallow-repository")
	if shallow == "true" {
		return errors.New("the clone is shallow; get the rest with `git fetch --unshallow`")
	}
	return err
}

// Fetch copies a ref of a remote to one of this repository's, whatever that held.
func (r Repo) Fetch(ctx context.Context, remote, from, to string) error {
	_, err := r.Run(ctx, "-c", "gc.autoDetach=false", "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--", remote, "+"+from+":"+to)
	return err
}

// FetchTip fetches a remote's branch, or its default one for "", and returns the newest commit.
func (r Repo) FetchTip(ctx context.Context, remote, branch string) (string, error) {
	const tip = "refs/hansa/tip"
	from := "HEAD"
	if branch != "" {
		from = "refs/heads/" + branch
	}
	if err := r.Fetch(ctx, remote, from, tip); err != nil {
		return "", err
	}
	return r.Commit(ctx, tip)
}
