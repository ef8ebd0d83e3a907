package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/bench"
	"github.com/hansa-node/hansa/node/nodetest"
)

func sourceOf(t *testing.T, dir string) (source string) {
	files, _ := filepath.Glob(filepath.Join(dir, "*.go"))
	for _, file := range files {
		if !strings.HasSuffix(file, "_test.go") {
			source += readPage(t, file)
		}
	}
	return source
}

func TestEveryOperatorActionHasACommand(t *testing.T) {
	t.Parallel()
	declarations, commands := sourceOf(t, "../../node/api"), sourceOf(t, ".")
	for _, spec := range api.Actions() {
		if !slices.Contains([]api.Who{api.Operator, api.Owner, api.OwnerSession}, spec.Who) {
			continue
		}
		variable := regexp.MustCompile(`(\w+) += \w+\[[^=]*"` + spec.Name + `"`).FindStringSubmatch(declarations)
		if variable == nil || !regexp.MustCompile(`\bapi\.`+variable[1]+`\b`).MatchString(commands) {
			t.Errorf("no command performs %s", spec.Name)
		}
	}
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"hansa covenant esc": "escrow\n", "hansa memory add x --conf": "--confidence\n", "hansa invite --mode obs": "observer\n", "hansa call whoa": "whoami\n",
	} {
		cmd := command(t)
		cmd.Env = append(os.Environ(), "COMP_LINE="+line)
		if got, err := cmd.Output(); err != nil || string(got) != want {
			t.Errorf("%s: got %q, %v", line, got, err)
		}
	}
	fails(t, "Try `hansa covenant tier --help`", "covenant", "tier", "--slot")
}

func TestOtherSpellings(t *testing.T) {
	t.Parallel()
	if hansa(t, "help", "memory") != hansa(t, "memory", "--help") || hansa(t, "--version") != hansa(t, "version") {
		t.Error("help or --version differs from its usual spelling")
	}
	fails(t, "must start with http://", "ready", "--url", "localhost:7420")
	fails(t, "fail  files", "doctor", "--home", t.TempDir()+"/absent")
}

func TestCommandsOnANode(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	home := "--home=" + string(n.Home)
	says := func(want string, args ...string) {
		t.Helper()
		if got := hansa(t, append(args, home)...); !strings.Contains(got, want) {
			t.Errorf("hansa %v: got %q, want %q", args, got, want)
		}
	}

	first := nodetest.Must(t, n.Operator, api.PublishMemory, aClaim).MemoryID
	private := aClaim
	private.Visibility = "private"
	hidden := nodetest.Must(t, n.Agent("scout"), api.PublishMemory, private).MemoryID
	says(first, "memory", "show", first[:14], "--json")
	fails(t, first, "memory", "show", "mem_Qm", home)
	fails(t, "nothing that you can read", "receipt", "show", "rcpt_"+first[4:14], home)
	if found := nodetest.Must(t, n.Agent("other"), api.ExpandID, api.IDQuery{Prefix: "mem_Qm"}); !slices.Equal(found.IDs, []string{first}) {
		t.Errorf("another agent finds %v, and %s is private", found, hidden)
	}
	says(string(n.DID())+"#scout", "credit", "transfer", string(n.DID())[9:18]+"#scout", "5")

	id := nodetest.Must(t, n.Operator, api.Propose, governance.Motion{Kind: governance.KindText, Title: "<b>Meet</b>", Text: "\x1b[2J"}).ID
	says(`\x1b[2J`, "proposals", id[:13])
	says("was committed", "operation", id[5:14])
	says(id, "call", "get_proposal", `{"proposal_id": "`+id+`"}`)
	fails(t, "is not a field", "call", "get_status", `{"typo": 1}`, home)
	says("passed", "inbox", "approve", id[:13])
	says("RELAYED", "links")

	made := nodetest.Must(t, n.Operator, api.CreateCovenant, api.NewCovenant{Title: "Guide", OwnerPlatformID: "editor"})
	owner := func(want string, args ...string) {
		t.Helper()
		says(want, slices.Concat([]string{"covenant", "--covenant", made.Covenant.ID[:10], "--owner-token", made.Covenant.OwnerToken}, args)...)
	}
	owner("3600 s", "shares", "--dispute-window", "1h")
	owner("LOCKED", "escrow", "lock", "100")
	owner("150", "escrow", "top-up", "50")
	owner("150", "escrow")
	owner("here: 1", "allow-tasks", string(n.DID())[:18])
	owner("ACP_SESSION_TOKEN", "session", made.OwnerAgentID[:11])
	owner("100", "split")
	owner("SHARE", "spread")
	owner("REFUNDED", "escrow", "refund")

	active := statetest.Must(bench.NewCovenant(t.Context(), n.Operator, 1))
	editor, writers := active.Owner, active.Members
	session := []string{"covenant", "--session-token", editor.Header(api.HeaderSessionToken), "approve"}
	draft := nodetest.Must(t, writers[0], api.ProposePassage, api.Units(10)).Receipt.Detail.DraftID
	says("Awarded 20", append(session, draft[:12])...)
	nodetest.Must(t, writers[0], api.ProposePassage, api.Units(10))
	draft = nodetest.Must(t, writers[0], api.ProposePassage, api.Units(10)).Receipt.Detail.DraftID
	fails(t, draft, append(session, draft[:12], home)...)
	says(draft, "inbox", "approve", draft, "--json")

	guest := n.Operator.As("").With(api.HeaderOwnerToken, made.Covenant.OwnerToken)
	if op, err := guest.Await(nodetest.Context(t), id[5:]); err != nil || op.State != api.OperationCommitted || op.Kind != "" || op.Result != nil {
		t.Errorf("a covenant's client gets %+v, %v", op, err)
	}
	for _, prefix := range []string{"mem_Qm", "prop_Qm", "Qm", "did:"} {
		if found := nodetest.Must(t, guest, api.ExpandID, api.IDQuery{Prefix: prefix}); len(found.IDs) > 0 {
			t.Errorf("a covenant's client finds %v", found)
		}
	}
	nodetest.Refused(t, "unauthorized", n.Operator.As(""), api.GetOperation, api.OperationRef{})
}
