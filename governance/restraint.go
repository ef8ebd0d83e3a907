package governance

import (
	"iter"
	"slices"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Restraint is a reason for which one agent has only an observer's rights.
type Restraint string

// The restraints.
const (
	Quarantined Restraint = "quarantined"
	RolledBack  Restraint = "rolled_back"
)

// Bar is a stretch of blocks in which a node or an agent could not write. Until is 0 while it lasts.
type Bar struct {
	From  int64 `json:"from"`
	Until int64 `json:"until"`
}

var (
	restraints = state.NewTable[[]Restraint]("restraint")
	bars       = state.NewTable[Bar]("bar") // by actor/from
)

// RestraintsOf returns why an agent cannot write, if it cannot.
func RestraintsOf(r state.Reader, agent identity.Actor) []Restraint {
	all, _ := restraints.Get(r, string(agent))
	return slices.Clone(all)
}

// Restrain puts a restraint on an agent or takes it off, and reports whether that is a change.
func Restrain(tx *state.Tx, agent identity.Actor, why Restraint, on bool) bool {
	all, roll := RestraintsOf(tx, agent), rollOf(tx)
	switch {
	case slices.Contains(all, why) == on:
		return false
	case on:
		all, roll.Restraints = append(all, why), roll.Restraints+1
	default:
		all, roll.Restraints = slices.DeleteFunc(all, func(r Restraint) bool { return r == why }), roll.Restraints-1
	}
	restraints.Put(tx, string(agent), all)
	setBarred(tx, agent, len(all) > 0)
	roll.put(tx)
	return true
}

// Bars yields the stretches in which an actor could not write, newest first. A node's are its agents' too.
func Bars(r state.Reader, actor identity.Actor) iter.Seq2[string, Bar] {
	return bars.Scan(r, state.Range{Prefix: string(actor) + "/", Reverse: true})
}

func setBarred(tx *state.Tx, actor identity.Actor, barred bool) {
	last := Bar{Until: -1}
	for _, last = range Bars(tx, actor) {
		break
	}
	switch open := last.Until == 0; {
	case barred == open:
		return
	case barred:
		last = Bar{From: tx.Height}
	default:
		last.Until = tx.Height
	}
	bars.Put(tx, string(actor)+"/"+state.Seq(last.From), last)
}

// Permit refuses an actor that lacks the right to something now.
func Permit(r state.Reader, actor identity.Actor, access state.Access) error {
	if access.Human && actor.Agent() != "" {
		return refusal.Forbidden.New("human_required", "this needs the operator's credential; an agent cannot do it")
	}
	if err := Require(r, actor.Node(), access.Mode); err != nil {
		return err
	}
	roll := rollOf(r)
	if roll.Paused && !access.Governance && !access.Unpaused {
		return ErrPaused()
	}
	if roll.Restraints == 0 || !access.Mode.AtLeast(identity.Contributor) {
		return nil
	}
	switch all := RestraintsOf(r, actor); {
	case slices.Contains(all, Quarantined):
		return refusal.Forbidden.New(string(Quarantined), "this agent is quarantined as an observer until a vote lifts that")
	case slices.Contains(all, RolledBack):
		return refusal.Forbidden.New(string(RolledBack), "PARTIAL_FAILURE_DETECTED: restore this agent from GET /v1/snapshot; it can write again once its operator confirms")
	}
	return nil
}

// AnyRestrained reports whether [Permit] can answer differently for two agents of one node.
func AnyRestrained(r state.Reader) bool { return rollOf(r).Restraints > 0 }

// Require refuses a node that is not an active member with at least that mode in force.
func Require(r state.Reader, node identity.DID, least identity.Mode) error {
	switch m, _ := MemberOf(r, node); {
	case m.Status != Active:
		return refusal.Forbidden.New("not_a_member", "this node is not a member of the federation")
	case m.Is(least):
		return nil
	case !m.Mode.AtLeast(least):
		return refusal.Forbidden.New("mode_too_low", "this needs a %s node, and this one's mode is %s; governors can change that by a vote", least, m.Mode)
	case m.Accepted != "":
		return refusal.Forbidden.New("mode_too_low", "this node is an observer until its operator accepts the amended constitution; see `hansa constitution`")
	default:
		return refusal.Forbidden.New("mode_too_low", "this needs a %s node, and this one has declared itself %s", least, m.InForce())
	}
}
