package twin_test

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/twin"
	"github.com/hansa-node/hansa/ledger/twin/git"
	"github.com/hansa-node/hansa/ledger/twin/git/gittest"
)

func mustImport(t testing.TB, dir string, terms twin.Terms) twin.Genesis {
	t.Helper()
	repo, err := git.Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	head, _ := repo.Commit(t.Context(), "HEAD")
	g, err := twin.Import(t.Context(), repo, head, terms, "2", nil)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func numstat(t testing.TB, dir string) string {
	t.Helper()
	out, err := exec.Command("git", "-C", dir, "log", "--numstat").Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

// mustAgree compares each author's lines with those in the output of git log --numstat.
func mustAgree(t testing.TB, g twin.Genesis, log string) {
	t.Helper()
	want, author := map[string]int64{}, ""
	for line := range strings.Lines(log) {
		if strings.HasPrefix(line, "Author: ") {
			author = strings.TrimPrefix(twin.PlatformID(strings.ToLower(line[strings.LastIndexByte(line, '<')+1:len(line)-2])), "email:")
		} else if added, err := strconv.ParseInt(strings.Split(line, "\t")[0], 10, 64); err == nil && author != twin.Skip {
			want[author] += added
		}
	}
	for _, a := range g.Allocations {
		want[a.ID] -= a.Lines
	}
	for author, missing := range want {
		if missing != 0 {
			t.Errorf("git counts %d more lines for %s", missing, author)
		}
	}
}

func TestImport(t *testing.T) {
	t.Parallel()
	c := gittest.New(t)
	c.Record("ann", "Begin", "core/a.go", lines("a", 10), "logo.png", "\x00\n", "vendor/v.go", lines("v", 50))
	c.Day = 50
	c.Git("switch", "-c", "side")
	c.Record("home", "Pair\n\nCo-authored-by: Cat <cat@example.org>", "b é.go", lines("b", 6))
	c.Git("switch", "main")
	c.Git("mv", "core/a.go", "core/moved.go")
	c.Record("ann", "Rename", "core/moved.go", lines("a", 11))
	c.Git("merge", "side")
	c.Day = 100
	c.Record("bot", "Map", ".mailmap", "<bob@example.org> <home@example.org>\n")
	c.Git("rm", "core/moved.go")
	c.Record("ann", "Remove")
	c.Git("revert", "HEAD")
	mustAgree(t, mustImport(t, c.Tree, twin.Terms{}), numstat(t, c.Tree))

	terms := twin.Terms{
		Rules: twin.Rules{Paths: []twin.PathRule{{Glob: "core/**", Tier: "core"}}}, Multipliers: map[string]covenant.Decimal{"core": "3"}, Ratio: "0.5",
		Authors: map[string]string{"ann@example.org": "github:ann", "bot@example.org": twin.Skip},
	}
	g, got := mustImport(t, c.Tree, terms), ""
	for _, a := range g.Allocations {
		got += fmt.Sprintln(a.ID, a.Kind, a.Commits, a.Lines, a.Counted, a.GT)
	}
	// Ann has (10 lines at weight 3 and 1 at weight 2) times 3, halved.
	if want := "bob@example.org git_author 1 6 3 3\ncat@example.org git_author 1 0 3 3\ngithub:ann platform_user 3 61 11 48\nkeeper@example.org git_author 1 11 0 0\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}

	other := gittest.New(t, c.Tree)
	other.Git("config", "diff.renames", "false")
	other.Git("config", "log.showRoot", "false")
	for name, text := range map[string]string{".mailmap": "<eve@example.org> <cat@example.org>\n", ".gitattributes": "* binary\n"} {
		if err := os.WriteFile(other.Tree+"/"+name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	other.Git("add", "--all")
	first, _ := identity.Marshal(g)
	if again, _ := identity.Marshal(mustImport(t, other.Tree, terms)); string(again) != string(first) {
		t.Errorf("a clone with other settings and files gives\n%s\nand not\n%s", again, first)
	}

	if summary, err := g.Summary(); err != nil || summary.Total != 54 {
		t.Error(summary, err)
	}
	g.Allocations[0].GT++
	if _, err := g.Summary(); err == nil {
		t.Error("an altered import matches its hash")
	}
}

// BenchmarkImport compares an import of the clone at HANSA_BENCH_REPO with git log --numstat, taking turns.
func BenchmarkImport(b *testing.B) {
	dir := os.Getenv("HANSA_BENCH_REPO")
	if dir == "" {
		b.Skip("set HANSA_BENCH_REPO to a clone")
	}
	var ours, theirs time.Duration
	for b.Loop() {
		start := time.Now()
		log := numstat(b, dir)
		middle := time.Now()
		g := mustImport(b, dir, twin.Terms{})
		ours, theirs = ours+time.Since(middle), theirs+middle.Sub(start)
		mustAgree(b, g, log)
	}
	b.ReportMetric(float64(ours.Milliseconds())/float64(b.N), "import-ms")
	b.ReportMetric(float64(theirs.Milliseconds())/float64(b.N), "numstat-ms")
	b.ReportMetric(float64(ours)/float64(theirs), "ratio")
}
