// Package gittest makes repositories for tests, with the git program.
package gittest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hansa-node/hansa/ledger/twin/git"
)

// Clone is a repository with a work tree.
type Clone struct {
	git.Repo
	// Tree is the folder of the work tree.
	Tree string
	// Day is when the next commit is made, in days from the start of 2020.
	Day int
	t   testing.TB
}

// New makes an empty repository on the branch main, or a clone if it is given where from.
func New(t testing.TB, from ...string) *Clone {
	t.Helper()
	c := &Clone{Tree: t.TempDir(), t: t}
	if len(from) == 0 {
		c.Git("init", "--initial-branch=main", "--template=")
	} else {
		c.Git("clone", "--template=", from[0], ".")
	}
	var err error
	if c.Repo, err = git.Open(t.Context(), c.Tree); err != nil {
		t.Fatal(err)
	}
	return c
}

// Git runs a command that must succeed, as keeper@example.org.
func (c *Clone) Git(args ...string) string {
	c.t.Helper()
	cmd := exec.Command("git", args...)
	date := fmt.Sprintf("%d +0000", 1577836800+c.Day*86400)
	cmd.Dir, cmd.Env = c.Tree, []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_EDITOR=true", "GIT_AUTHOR_DATE=" + date, "GIT_COMMITTER_DATE=" + date,
		"GIT_AUTHOR_NAME=Keeper", "GIT_AUTHOR_EMAIL=keeper@example.org", "GIT_COMMITTER_NAME=Keeper", "GIT_COMMITTER_EMAIL=keeper@example.org",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		c.t.Fatalf("git %v: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Record commits some files, given as a path and then its text, as name@example.org. It returns the commit.
func (c *Clone) Record(name, message string, files ...string) string {
	c.t.Helper()
	for ; len(files) > 0; files = files[2:] {
		path := filepath.Join(c.Tree, files[0])
		_ = os.MkdirAll(filepath.Dir(path), 0o700) // writing will fail too
		if err := os.WriteFile(path, []byte(files[1]), 0o600); err != nil {
			c.t.Fatal(err)
		}
	}
	c.Git("add", "--all")
	c.Git("commit", "--allow-empty", "--author", name+" <"+name+"@example.org>", "--message", message)
	return c.Head()
}

// Head returns the commit that is checked out.
func (c *Clone) Head() string { return c.Git("rev-parse", "HEAD") }

// Lines returns so many lines of two words, which differ from those with another stem.
func Lines(stem string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "%s %d\n", stem, i)
	}
	return text.String()
}
