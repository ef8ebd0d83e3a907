package conduct

import (
	"cmp"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

const maxSeconds = 365 * 24 * 3600

func checkSeconds(field string, seconds int64) error {
	if seconds < 0 || seconds > maxSeconds {
		return refusal.Field(field, "must be from 0 to %d", maxSeconds)
	}
	return nil
}

// State is an agent's signed word on its own state.
type State struct {
	Hash identity.ID `json:"hash"`
	// Previous is the hash of the snapshot before.
	Previous identity.ID `json:"previous,omitzero"`
	// Seconds is the interval to the next. One that is a whole interval late is missed. With 0, none is due.
	Seconds int64 `json:"interval_seconds,omitzero"`
	// Records is how many records the node's chain had, which is where a rollback starts.
	Records int64 `json:"records,omitzero"`
}

// Snapped is what became of a snapshot.
type Snapped struct {
	// Signal is PARTIAL_FAILURE_DETECTED if the link was broken.
	Signal string `json:"signal,omitzero"`
	// Good is the agent's last good snapshot.
	Good State `json:"snapshot"`
}

// Snapshot adds a link to an agent's chain of snapshots. A broken link is not refused: it is a finding.
var Snapshot = &state.Op[State, Snapped]{
	Kind:   "conduct.snapshot",
	Access: state.Access{Mode: identity.Contributor, Unpaused: true},
	Apply: func(tx *state.Tx, s State) (Snapped, error) {
		last := RecordOf(tx, tx.Actor).Snapshot
		if err := cmp.Or(requireAgent(tx), checkSeconds("interval_seconds", s.Seconds)); err != nil {
			return Snapped{}, err
		}
		switch {
		case s.Hash.IsZero() || s.Records < 0 || s.Records > identity.MaxAmount:
			return Snapped{}, refusal.Field("hash", "is required, with a count of records")
		case last.Hash.IsZero() && !s.Previous.IsZero():
			return Snapped{}, refusal.Field("previous", "must be left out of an agent's first snapshot")
		case s.Previous != last.Hash:
			Fail(tx, tx.Actor, "broken_link")
			return Snapped{PartialFailureDetected, last}, nil
		}
		s.Records = max(s.Records, last.Records)
		change(tx, tx.Actor, func(r *Record) { r.Snapshot = s })
		expect(tx, tx.Actor, s)
		return Snapped{Good: s}, nil
	},
}

var snapshotDue = &state.Timer{Kind: "conduct.snapshot-due"}

func init() { // Fire and the timer refer to each other
	snapshotDue.Fire = func(tx *state.Tx, key string) error {
		if agent := identity.Actor(key); governance.Require(tx, agent.Node(), "") == nil { // leaving is not punished
			Fail(tx, agent, "missed_snapshot")
		}
		return nil
	}
}

func expect(tx *state.Tx, agent identity.Actor, last State) {
	if snapshotDue.Cancel(tx, string(agent)); last.Seconds > 0 {
		snapshotDue.Set(tx, string(agent), 2*time.Duration(last.Seconds)*time.Second)
	}
}

// withdrawals are by agent and the index of the first record withdrawn. Each holds the index after the last.
var withdrawals = state.NewTable[int64]("withdrawal")

func withdrawalKey(agent identity.Actor, from int64) string {
	return string(agent) + "/" + state.Seq(from)
}

// Fail raises PARTIAL_FAILURE_DETECTED, and rolls the agent back if it has a
// snapshot to go back to. That marks statements only: settled value is never rewound.
func Fail(tx *state.Tx, agent identity.Actor, cause string) {
	c, good := Case{Trouble: PartialFailure, Agent: agent, Cause: cause, OpenedAt: tx.Time}, RecordOf(tx, agent).Snapshot
	state.Emit(tx, PartialFailureDetected, "", c)
	if good.Hash.IsZero() || !governance.Restrain(tx, agent, governance.RolledBack, true) {
		return
	}
	withdrawals.Put(tx, withdrawalKey(agent, good.Records), identity.MaxAmount)
	snapshotDue.Cancel(tx, string(agent))
	Open(tx, c)
}

func confirm(tx *state.Tx, agent identity.Actor, records int64) {
	good := RecordOf(tx, agent).Snapshot
	end := min(max(records, heads.AnchorOf(tx, agent.Node()).Tree.Size, good.Records), identity.MaxAmount)
	withdrawals.Put(tx, withdrawalKey(agent, good.Records), end)
	change(tx, agent, func(r *Record) { r.Snapshot.Records = end })
	governance.Restrain(tx, agent, governance.RolledBack, false)
	expect(tx, agent, good)
}

// Withdrawn reports whether a rollback covers an agent's record with that index in its node's chain.
func Withdrawn(r state.Reader, agent identity.Actor, index int64) bool {
	for _, end := range withdrawals.Scan(r, state.Range{Prefix: string(agent) + "/", From: state.Seq(max(index, 0)), Reverse: true}) {
		return index < end
	}
	return false
}
