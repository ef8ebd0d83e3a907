// Package task holds the ledger's rules for bonded tasks (the Agent Credit
// Protocol). It is pure: see package state.
//
// A client offers a task, and its reward is locked. The executor accepts, and its
// bond is locked. It submits an output, each juror signs a verdict, and the task
// settles by itself once more than two thirds agree. Every state that is not
// final has a deadline, so nothing stays locked.
package task

import (
	"iter"
	"slices"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Rules are this package's operations and deadlines.
var Rules = state.Rules{Declare, Offer, Accept, Cancel, Submit, Attest, deadline}

// Prefix starts a task's id; the rest is the id of the operation that offered it.
const Prefix = "task_"

// State is how far a task has got.
type State string

// The states. The last four are final.
const (
	Offered   State = "offered"
	Open      State = "open"
	Submitted State = "submitted"
	// Rewarded: the bond returned and the reward was paid.
	Rewarded State = "rewarded"
	// Slashed: the client got the bond, and its reward back.
	Slashed State = "slashed"
	// Refunded: each side got its own back.
	Refunded State = "refunded"
	// Cancelled: it was never accepted.
	Cancelled State = "cancelled"
)

// Final reports whether a task in that state has settled.
func (s State) Final() bool { return s != Offered && s != Open && s != Submitted }

// Cause is why a task ended.
type Cause string

// The causes.
const (
	OutputValid    Cause = "output_valid"
	OutputInvalid  Cause = "output_invalid"
	OutputWithheld Cause = "output_withheld"
	NoOutput       Cause = "no_output"
	NoVerdict      Cause = "no_verdict"
	JuryBroken     Cause = "jury_broken"
	SpecRefused    Cause = "spec_refused"
	NotAccepted    Cause = "not_accepted"
	Withdrawn      Cause = "withdrawn"
	Declined       Cause = "declined"
)

// Finding is what a juror says.
type Finding string

// Of a spec, a juror says Holds or Broken. Of an output, it says one of the rest.
const (
	Holds        Finding = "holds"
	Broken       Finding = "broken"
	Valid        Finding = "valid"
	Invalid      Finding = "invalid"
	Inconclusive Finding = "inconclusive"
	// Unavailable means that the output could not be had, and counts as Invalid.
	Unavailable Finding = "unavailable"
)

// Juror is a governor of the moment of the offer, and what it has said.
type Juror struct {
	DID     identity.DID `json:"did"`
	Spec    Finding      `json:"spec,omitzero"`
	Verdict Finding      `json:"verdict,omitzero"`
	// Reason is a record, sealed to the two parties, with the juror's reason for objecting.
	Reason identity.ID `json:"reason,omitzero"`
}

// Sealed is a spec or an output: a record that only the parties and the jury can open.
type Sealed struct {
	Record identity.ID `json:"record"`
	// Digest is of what is inside, so that every reader is sure to judge the same thing.
	Digest identity.ID `json:"digest"`
}

// Terms are what a client offers.
type Terms struct {
	Executor identity.Actor `json:"executor_id" jsonschema:"the DID of the node or agent that is asked to do the work"`
	Bond     int64          `json:"bond" jsonschema:"the executor's stake that the client gets if the output is invalid"`
	Reward   int64          `json:"reward,omitzero" jsonschema:"what the client pays for a valid output"`
	Verifier string         `json:"verifier_type" jsonschema:"json_schema, wallet_policy_check, procurement_budget_check, or another that list_verifiers shows"`

	Covenant string `json:"covenant_id,omitzero" jsonschema:"a covenant in which a valid output earns tokens, if its owner allows that"`
	Units    int64  `json:"unit_count,omitzero" jsonschema:"with covenant_id: the size of the work"`

	AcceptSeconds int64 `json:"accept_seconds,omitzero" jsonschema:"how long the offer stands; the default is a day"`
	WorkSeconds   int64 `json:"work_seconds,omitzero" jsonschema:"how long the executor has to submit; the default is a day"`
	VerifySeconds int64 `json:"verify_seconds,omitzero" jsonschema:"how long the jury has; the default is an hour"`
}

// Task is a bonded task.
type Task struct {
	ID     string         `json:"task_id"`
	State  State          `json:"state"`
	Cause  Cause          `json:"cause,omitzero"`
	Client identity.Actor `json:"client_id"`
	Terms
	Version string  `json:"verifier_version"`
	Spec    Sealed  `json:"spec_record"`
	Output  Sealed  `json:"output_record,omitzero"`
	Jury    []Juror `json:"jury"`
	// Tokens is what the task earned in its covenant, and NoTokens the code of the refusal if it could not.
	Tokens    int64     `json:"tokens_awarded,omitzero"`
	NoTokens  string    `json:"tokens_refused,omitzero"`
	OfferedAt time.Time `json:"offered_at"`
	SettledAt time.Time `json:"settled_at,omitzero"`
}

var (
	tasks   = state.NewTable[Task]("task").Shared(1024)
	order   = state.NewIndex[string]("task-order")    // by log index
	byParty = state.NewIndex[string]("task-by-party") // by actor/log index
	live    = state.NewIndex[bool]("task-live")
	// duties list, by log index, the tasks as they came to need their jury.
	duties  = state.NewIndex[string]("task-duty")
	dutyEnd = state.NewIndex[int64]("task-duty-end")
)

// Get returns a task.
func Get(r state.Reader, id string) (Task, error) {
	t, ok := tasks.Get(r, id)
	if !ok {
		return t, refusal.NotFound.New("not_found", "there is no task %.80q", id)
	}
	return t, nil
}

// Newest yields the ids of tasks, newest first, from a position on, with their
// positions. It yields all if party is "", and otherwise those that party has a side in.
func Newest(r state.Reader, party identity.Actor, from string) iter.Seq2[string, string] {
	if party == "" {
		return order.Scan(r, state.Range{From: from, Reverse: true})
	}
	return byParty.Scan(r, state.Range{Prefix: string(party) + "/", From: from, Reverse: true})
}

// Duties returns the tasks that have come to need their jury since a mark, and a
// new mark. From the mark 0 it returns every task that has not settled.
func Duties(r state.Reader, mark int64) (ids []string, next int64) {
	next, _ = dutyEnd.Get(r, "")
	switch mark {
	case next:
	case 0:
		for id := range live.All(r, "") {
			ids = append(ids, id)
		}
	default:
		for _, id := range duties.Scan(r, state.Range{From: state.Seq(mark)}) {
			ids = append(ids, id)
		}
	}
	return ids, next
}

func callJury(tx *state.Tx, t Task) {
	duties.Put(tx, state.Seq(tx.LogIndex()), t.ID)
	dutyEnd.Put(tx, "", tx.LogIndex()+1)
}

// TimeLeft returns how long a task has until its next deadline.
func TimeLeft(r state.Reader, id string) time.Duration {
	left, _ := deadline.Left(r, id)
	return left
}

// Quorum returns how many jurors must agree.
func (t Task) Quorum() int { return 2*len(t.Jury)/3 + 1 }

// Seat returns a node's place in the jury, or -1.
func (t Task) Seat(node identity.DID) int {
	return slices.IndexFunc(t.Jury, func(j Juror) bool { return j.DID == node })
}

// Held reports whether a quorum of the jury holds the spec and can use it.
func (t Task) Held() bool {
	return t.count(func(j Juror) bool { return j.Spec == Holds }) >= t.Quorum()
}

// Agreeing returns how many jurors gave one of some verdicts.
func (t Task) Agreeing(verdicts ...Finding) int {
	return t.count(func(j Juror) bool { return slices.Contains(verdicts, j.Verdict) })
}

func (t Task) count(is func(Juror) bool) (n int) {
	for _, j := range t.Jury {
		if is(j) {
			n++
		}
	}
	return n
}

// IsLive reports whether a task has yet to settle.
func IsLive(r state.Reader, id string) bool { return live.Has(r, id) }
