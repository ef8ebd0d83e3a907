package conduct

import (
	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Three is the protocol's number: of idle turns that trip the breaker, and of strikes that quarantine.
const Three = 3

// Record is how an agent has behaved.
type Record struct {
	Strikes int64 `json:"strikes"`
	Referee bool  `json:"referee"`
	// Snapshot is its last good one.
	Snapshot State     `json:"snapshot,omitzero"`
	Pulse    Heartbeat `json:"heartbeat,omitzero"`
}

var records = state.NewTable[Record]("conduct")

// RecordOf returns an agent's record, which starts clean.
func RecordOf(r state.Reader, agent identity.Actor) Record {
	record, _ := records.Get(r, string(agent))
	return record
}

func change(tx *state.Tx, agent identity.Actor, edit func(*Record)) Record {
	record := RecordOf(tx, agent)
	edit(&record)
	records.Put(tx, string(agent), record)
	return record
}

// Strike counts against an agent, and the third quarantines it. An operator loses only karma.
func Strike(tx *state.Tx, agent identity.Actor) {
	Score(tx, agent, Struck)
	if agent.Agent() != "" && change(tx, agent, func(r *Record) { r.Strikes++ }).Strikes >= Three {
		governance.Restrain(tx, agent, governance.Quarantined, true)
		Open(tx, Case{Trouble: Quarantine, Agent: agent})
	}
}

// CheckAgent refuses what is not the DID of a member's agent, in its one spelling.
func CheckAgent(r state.Reader, field string, agent identity.Actor) error {
	parsed, err := identity.ParseActor(string(agent))
	if _, member := governance.MemberOf(r, agent.Node()); err != nil || parsed != agent || agent.Agent() == "" || !member {
		return refusal.Field(field, "must be the DID of a member's agent, such as did:acip:...#name")
	}
	return nil
}

// ErrAgentRequired refuses the operator what only an agent does.
func ErrAgentRequired() error {
	return refusal.Forbidden.New("agent_required", "this is for an agent to do, with its own token")
}

func requireAgent(tx *state.Tx) error {
	if tx.Actor.Agent() == "" {
		return ErrAgentRequired()
	}
	return nil
}

// RequireReferee refuses an actor that has not been granted the role, or cannot write.
func RequireReferee(tx *state.Tx) error {
	if !RecordOf(tx, tx.Actor).Referee || !governance.Writes(tx) {
		return refusal.Forbidden.New("not_a_referee", "this needs an agent that a vote has made a referee")
	}
	return nil
}

// Release is the change of a [KindLift] proposal.
type Release struct {
	Agent identity.Actor `json:"agent"`
}

// Appointment is the change of a [KindReferee] proposal.
type Appointment struct {
	Agent  identity.Actor `json:"agent"`
	Remove bool           `json:"remove,omitzero"`
}

// The kinds of proposal that concern an agent.
var (
	KindLift = governance.DeclareKind("lift", governance.OverTwoThirds, func(tx *state.Tx, in Release) error {
		if err := CheckAgent(tx, "change.agent", in.Agent); err != nil {
			return err
		}
		if !governance.Restrain(tx, in.Agent, governance.Quarantined, false) {
			return refusal.Conflict.New("not_quarantined", "%s is not quarantined", in.Agent)
		}
		change(tx, in.Agent, func(r *Record) { r.Strikes = 0 })
		cases.Delete(tx, CaseID(Quarantine, in.Agent, identity.ID{}))
		return nil
	})
	KindReferee = governance.DeclareKind("referee", governance.OverTwoThirds, func(tx *state.Tx, in Appointment) error {
		if err := CheckAgent(tx, "change.agent", in.Agent); err != nil {
			return err
		}
		change(tx, in.Agent, func(r *Record) { r.Referee = !in.Remove })
		return nil
	})
)
