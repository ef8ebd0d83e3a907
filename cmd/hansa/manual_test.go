package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/verifier"
	"github.com/hansa-node/hansa/node/nodetest"
)

var (
	shellBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```")
	anyBlock   = regexp.MustCompile("(?ms)^```.*?^```")
	mention    = regexp.MustCompile("`(hansa [^`]+)`")
	link       = regexp.MustCompile(`\]\(([^):]+)\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)`)
	subshell   = regexp.MustCompile(`\$\(([^()]*)\)`)
	shellWord  = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s;"'])+|;`)
	// cannotRun finds the examples that build or install, need another product or a ruined node, or run for minutes.
	cannotRun  = regexp.MustCompile(`(?m)^(go|sudo|claude|hansa (faults|bench|repair|refound))\b`)
	assignment = regexp.MustCompile(`^\w+=`)
)

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func manualPages() []string {
	pages, _ := filepath.Glob("../../docs/*.md")
	return append(pages, "../../README.md")
}

// printed is some of what each page's examples print.
var printed = map[string][]string{
	"README":           {"#enter=", "The proof is valid"},
	"agents":           {"unreviewed  0.9", `"protocolBinding": "MCP"`, "no longer works"},
	"cli":              {"The pump fails above 4 bar", "Paid 100"},
	"conduct":          {"#scout"},
	"covenants":        {",75000"},
	"doctor":           {"hooks.json"},
	"first-federation": {"The claim is contested", "is passed", "The proof is valid"},
	"git":              {"Tokens awarded: 2", "Every anchor is valid"},
	"governance":       {"is passed"},
	"handoffs":         {"200 completed"},
	"memory":           {"contested  0.8"},
	"operating":        {"Restored did:"},
	"proofs":           {"The proof is valid", "Checkpoint"},
	"receipts":         {"200 completed"},
	"reputation":       {"scores 0 of 10000"},
	"tasks":            {"rewarded"},
	"two-companies":    {"The covenant is SETTLED", "\n5000  0 "},
	"verifiers":        {"Verdict  valid"},
}

// scriptOf returns a page's examples in order, but for those that are only parsed.
func scriptOf(t *testing.T, page string) (script string) {
	for _, block := range shellBlock.FindAllStringSubmatch(readPage(t, page), -1) {
		if !cannotRun.MatchString(block[1]) {
			script += block[1]
		}
	}
	if script != "" && !strings.Contains(script, "hansa start") {
		script = "hansa start >/dev/null &\nhansa ready --wait 1m\n" + script
	}
	return script
}

func TestTheManualsExamplesRunAsWritten(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"bash", "jq", "curl", "git", "python3"} {
		_, err := exec.LookPath(tool)
		nodetest.Need(t, tool, err)
	}
	for _, page := range manualPages() {
		name, script := strings.TrimSuffix(filepath.Base(page), ".md"), scriptOf(t, page)
		want := printed[name]
		if script == "" && want == nil {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if want == nil {
				t.Fatal("say in printed what this page's examples print")
			}
			if strings.Contains(script, "hansa verifier add") {
				nodetest.Need(t, "the sandbox", verifier.WithTools(t.Context(), nil, verifier.Python).Missing[verifier.Python])
			}
			dir := t.TempDir()
			if err := os.Symlink(binary(t), filepath.Join(dir, "hansa")); err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithTimeout(t.Context(), 2*nodetest.Patience)
			defer cancel()
			// The trap stops the nodes when the script ends, and the group's signal if it hangs.
			shell := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", "trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n"+script)
			shell.Dir, shell.SysProcAttr = dir, &syscall.SysProcAttr{Setpgid: true}
			shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
			shell.Env = []string{asHansa + "=1", "HOME=" + dir, "PATH=" + dir + ":" + os.Getenv("PATH"), "HANSA_API=" + freePorts[1], "HANSA_LISTEN=" + freePorts[3]}
			out, err := shell.CombinedOutput()
			if err != nil || slices.ContainsFunc(want, func(text string) bool { return !strings.Contains(string(out), text) }) {
				t.Errorf("got %v, and want %q in:\n%s", err, want, out)
			}
		})
	}
}

// invocations returns the arguments of each hansa command in a line of shell.
func invocations(line string) (all [][]string) {
	for subshell.MatchString(line) {
		line = subshell.ReplaceAllStringFunc(line, func(inner string) string {
			all = append(all, invocations(inner[2:len(inner)-1])...)
			return "VALUE"
		})
	}
	words := shellWord.FindAllString(line, -1)
	if comment := slices.Index(words, "#"); comment >= 0 {
		words = words[:comment]
	}
	for len(words) > 0 {
		end := slices.IndexFunc(append(words, ";"), func(w string) bool { return strings.ContainsAny(w[:1], ";|&<>") || strings.HasPrefix(w, "2>") })
		args := words[:end]
		for len(args) > 0 && (assignment.MatchString(args[0]) || slices.Contains([]string{"until", "env", "sudo", "-u"}, args[0])) {
			if args[0] == "-u" {
				args = args[1:]
			}
			args = args[1:]
		}
		if len(args) > 0 && args[0] == "hansa" {
			for i := range args {
				if args[i] = strings.Trim(args[i], `"'$`); i > 0 && args[i-1] == "--federation" {
					args[i] = identity.ID{}.String()
				}
			}
			all = append(all, args[1:])
		}
		words = words[min(end+1, len(words)):]
	}
	return all
}

// checkMention takes a command in running text, which may leave out arguments, and checks the names that it has.
func checkMention(node *kong.Node, args []string) error {
	for _, arg := range args {
		arg = strings.Trim(arg, "[]")
		name, isFlag := strings.CutPrefix(strings.Split(arg, "=")[0], "--")
		child := slices.IndexFunc(node.Children, func(n *kong.Node) bool { return n.Name == arg || slices.Contains(n.Aliases, arg) })
		switch {
		case arg == "--" || node.Parent == nil && arg == strings.ToUpper(arg):
			return nil
		case isFlag:
			flags := slices.Concat(node.AllFlags(false)...)
			if node.DefaultCmd != nil {
				flags = append(flags, node.DefaultCmd.Flags...)
			}
			if !slices.ContainsFunc(flags, func(f *kong.Flag) bool { return f.Name == name }) {
				return fmt.Errorf("%s has no flag %s", pathOf(node), arg)
			}
		case child >= 0:
			node = node.Children[child]
		case len(node.Children) > 0 && regexp.MustCompile(`^[a-z-]+$`).MatchString(arg):
			return fmt.Errorf("%s has no command %s", pathOf(node), arg)
		}
	}
	return nil
}

// It is not parallel, since parsing fills the commands' shared structs.
func TestTheManualsCommandsParse(t *testing.T) {
	parser, count := newParser(&globals{}), 0
	check := func(where, line string, whole bool) {
		for _, args := range invocations(line) {
			err := checkMention(parser.Model.Node, args)
			if whole && !slices.Contains(args, "--help") {
				if _, err = parser.Parse(args); errors.Is(err, fs.ErrNotExist) { // the reader's own file
					err = checkMention(parser.Model.Node, args)
				}
			}
			if count++; err != nil {
				t.Errorf("%s: %s: %v", where, strings.TrimSpace(line), err)
			}
		}
	}
	for _, page := range manualPages() {
		text := readPage(t, page)
		for _, block := range shellBlock.FindAllStringSubmatch(text, -1) {
			for line := range strings.Lines(strings.ReplaceAll(block[1], "\\\n", " ")) {
				check(page, line, true)
			}
		}
		for _, found := range mention.FindAllStringSubmatch(anyBlock.ReplaceAllString(text, ""), -1) {
			check(page, found[1], false)
		}
	}
	for command, lines := range examples {
		check("the help", command, false)
		for _, line := range lines {
			check("the help", line, true)
		}
	}
	for _, found := range mention.FindAllStringSubmatch(strings.Join(slices.Collect(maps.Values(nextSteps)), " "), -1) {
		check("a hint", found[1], false)
	}
	if count < 150 {
		t.Errorf("found only %d commands", count)
	}
}

func TestTheManualsLinksResolve(t *testing.T) {
	t.Parallel()
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, page := range manualPages() {
		for _, found := range link.FindAllStringSubmatch(anyBlock.ReplaceAllString(readPage(t, page), ""), -1) {
			file, anchor, _ := strings.Cut(found[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(readPage(t, target), -1), func(h []string) bool {
				return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == anchor
			}) {
				t.Errorf("%s: %s has no such heading", page, found[1])
			}
		}
	}
}
