package receipt

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/memory/receipt/prose"
	"github.com/hansa-node/hansa/memory/receipt/toolrun"
)

// Limits on a run's record, in bytes.
const (
	MaxOutput  = 96 << 10
	MaxCommand = 16 << 10
)

// Run is the evidence that a command ran.
type Run struct {
	Command    []string  `json:"command"`
	ExitStatus int       `json:"exit_status"`
	Output     string    `json:"output" jsonschema:"standard output and error, with secrets masked"`
	Omitted    int64     `json:"omitted_bytes,omitzero" jsonschema:"how much of the middle of the output was left out"`
	Commit     string    `json:"git_commit,omitzero"`
	Dirty      bool      `json:"git_dirty" jsonschema:"whether the tree had uncommitted changes when the command started"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	DurationMS int64     `json:"duration_ms,omitzero"`
	// File is set if this stands for an evidence file, which has only Output.
	File bool `json:"-"`
}

// Shown is what a run's output and exit status say.
type Shown struct {
	toolrun.Run
	exit int
	file bool
}

// Read returns what the run shows.
func (r Run) Read() Shown {
	output := r.Output
	if !r.File {
		output += fmt.Sprintf("\nexit status %d", r.ExitStatus)
	}
	return Shown{toolrun.Of(strings.Join(r.Command, " "), output), r.ExitStatus, r.File}
}

// Contradicts says why a run does not bear out a claim of success, or returns "".
func (seen Shown) Contradicts(said prose.Reading) string {
	switch {
	case seen.exit != 0:
		return fmt.Sprintf("a run that failed with exit status %d", seen.exit)
	case seen.Result == toolrun.Failed:
		return fmt.Sprintf("a run whose output shows a failure: %q", Excerpt(seen.Line))
	case seen.Result == toolrun.Empty && seen.Subject == toolrun.Tests:
		return "a run in which no test ran"
	case said.Says(prose.TestsPass) && seen.Subject != toolrun.Tests && !seen.file:
		return "a run that shows no tests"
	case seen.Tests > 0 && said.Count > seen.Tests:
		return fmt.Sprintf("a run in which %d tests passed, not %d", seen.Tests, said.Count)
	}
	return ""
}

// Receipt returns the receipt for a run that is stored under id.
func (r Run) Receipt(id, handoff, attempt, agent string) Receipt {
	command, problem := Excerpt(strings.Join(r.Command, " ")), r.Read().Contradicts(prose.Reading{})
	out := New(Completed, handoff, attempt, agent)
	result, text := Passed, "The command exited with status 0."
	if problem != "" {
		out, result, text = New(AgentError, handoff, attempt, agent), Failed, "This is "+problem+"."
	}
	out.Claims = []Claim{{Text: text, ClaimType: ToolResult, SourceID: id, SupportStatus: Supported}}
	out.Verification = Verification{Status: result, Method: command, EvidenceID: id}
	if r.Dirty {
		out.ResidualRisk = "The tree had uncommitted changes, so the commit alone does not reproduce this run."
	}
	return out
}

// EvidenceKind is the chain record of a run.
var EvidenceKind = &chain.Kind[Run]{
	Name: "run", Mode: identity.Contributor, Expires: true,
	Check: func(r chain.Record[Run], _ chain.Origin) error {
		switch command := strings.Join(r.Body.Command, " "); {
		case strings.TrimSpace(command) == "" || len(command) > MaxCommand:
			return refusal.Field("command", "is required, and limited to %d bytes", MaxCommand)
		case len(r.Body.Output) > MaxOutput:
			return refusal.Field("output", "is over the limit of %d bytes", MaxOutput)
		case len(r.Body.Commit) > 64:
			return refusal.Field("git_commit", "must be a commit's hash")
		}
		_, err := memory.CheckVisibility(r.Audience)
		return err
	},
}

// Share shows a private run to more readers. It holds the run's record as that
// was hashed, so the run keeps its id and receipts that cite it need not change.
type Share struct {
	Record jsontext.Value `json:"record"`
}

// Run returns the record that is shared.
func (s Share) Run() (chain.Record[Run], error) {
	run, err := identity.Unmarshal[chain.Record[Run]](s.Record)
	run.ID = identity.Sum(s.Record)
	return run, err
}

// ShareKind is the chain record of a [Share].
var ShareKind = &chain.Kind[Share]{
	Name: "run-share", Mode: identity.Contributor, Expires: true,
	Check: func(r chain.Record[Share], from chain.Origin) error {
		run, err := r.Body.Run()
		if err != nil || run.Kind != EvidenceKind.Name || run.Author.Node() != r.Author.Node() {
			return errors.New("a node can share only its own runs")
		}
		run.Audience = r.Audience
		return EvidenceKind.Check(run, from)
	},
}
