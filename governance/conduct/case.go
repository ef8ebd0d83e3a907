package conduct

import (
	"iter"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Rules are this package's operations and deadlines.
var Rules = state.Rules{Resolve, Snapshot, snapshotDue, Watch, Lapse, Revive, penalty}

// CasePrefix starts a case's id.
const CasePrefix = "case_"

// Trouble is what a case is about.
type Trouble string

// The troubles.
const (
	Breaker        Trouble = "circuit_breaker"
	Quarantine     Trouble = "quarantine"
	Soup           Trouble = "soup"
	PartialFailure Trouble = "partial_failure"
	Silence        Trouble = "silence"
	Drift          Trouble = "drift"
)

// PartialFailureDetected is the protocol's signal, and the kind of the log entry that carries it.
const PartialFailureDetected = "PARTIAL_FAILURE_DETECTED"

// Case is something that waits for a person: the agent's own operator, or a governor's.
type Case struct {
	ID      string         `json:"case_id"`
	Trouble Trouble        `json:"trouble"`
	Agent   identity.Actor `json:"agent"`
	// Thread and Claim are set if the trouble is in a thread.
	Thread   identity.ID `json:"thread,omitzero"`
	Claim    string      `json:"memory_id,omitzero"`
	Cause    string      `json:"cause,omitzero"`
	OpenedAt time.Time   `json:"opened_at"`
}

// cases are the open ones. The log has them all.
var cases = state.NewTable[Case]("case")

// CaseID returns the id of the one case that can be open on a trouble. A breaker's is the whole thread's.
func CaseID(trouble Trouble, agent identity.Actor, thread identity.ID) string {
	if trouble == Breaker {
		agent = ""
	}
	return CasePrefix + identity.Derive("hansa/case/1", string(trouble), string(agent), thread.Raw()).String()
}

// CaseOf returns an open case.
func CaseOf(r state.Reader, id string) (Case, error) {
	c, open := cases.Get(r, id)
	if !open {
		return c, refusal.NotFound.New("not_found", "there is no open case %.80q", id)
	}
	return c, nil
}

// Cases yields the open cases in order of id, after one id.
func Cases(r state.Reader, after string) iter.Seq2[string, Case] {
	return cases.Scan(r, state.Range{From: after + "\x00"})
}

// IsOpen reports whether a case on a trouble waits.
func IsOpen(r state.Reader, trouble Trouble, agent identity.Actor, thread identity.ID) bool {
	return cases.Has(r, CaseID(trouble, agent, thread))
}

// Open puts a case before a person, unless it is there already.
func Open(tx *state.Tx, c Case) {
	if c.ID, c.OpenedAt = CaseID(c.Trouble, c.Agent, c.Thread), tx.Time; !cases.Has(tx, c.ID) {
		cases.Put(tx, c.ID, c)
		state.Emit(tx, "conduct.case", c.ID, c)
	}
}

// MayResolve reports whether a node's operator can close c.
func (c Case) MayResolve(r state.Reader, node identity.DID) bool {
	governs, own := governance.Require(r, node, identity.Governor) == nil, node == c.Agent.Node()
	switch c.Trouble {
	case Quarantine:
		return false
	case PartialFailure:
		return own
	case Soup: // its own operator would be judge in its own cause
		return governs
	}
	return own || governs
}

// Resolution is a person's decision on a case.
type Resolution struct {
	CaseID string `json:"case_id"`
	// Approve lets things go on. Refusing closes the thread of a breaker, and gives a strike for soup or drift.
	Approve bool `json:"approve"`
	// Records is how many records the node's chain has, which is where a rollback ends.
	Records int64 `json:"records,omitzero"`
}

var closedThreads = state.NewTable[bool]("thread-closed")

// Stopped reports whether the breaker has paused a thread for agents, or a person has then closed it.
func Stopped(r state.Reader, thread identity.ID) bool {
	return IsOpen(r, Breaker, "", thread) || closedThreads.Has(r, thread.Raw())
}

// Resolve closes a case.
var Resolve = &state.Op[Resolution, Case]{
	Kind:   "conduct.resolve",
	Access: state.Access{Human: true, Governance: true},
	Apply: func(tx *state.Tx, in Resolution) (Case, error) {
		c, err := CaseOf(tx, in.CaseID)
		switch {
		case err != nil:
			return c, err
		case !c.MayResolve(tx, tx.Node()):
			return c, refusal.Forbidden.New("not_your_case", "this node's operator cannot close a case of %s", c.Trouble)
		case c.Trouble == PartialFailure && !in.Approve:
			return c, refusal.Conflict.New("still_failed", "the agent stays rolled back until you approve")
		case c.Trouble == PartialFailure:
			confirm(tx, c.Agent, in.Records)
		case in.Approve || c.Trouble == Silence:
		case c.Trouble == Breaker:
			closedThreads.Put(tx, c.Thread.Raw(), true)
		default:
			Strike(tx, c.Agent)
		}
		cases.Delete(tx, c.ID)
		return c, nil
	},
}
