package governance

import (
	"cmp"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Departure is what a node gives up.
type Departure string

// The departures.
const (
	SteppingDown Departure = "stepping-down"
	Leaving      Departure = "leaving"
)

// Handover names who governs next, which the last governor must do.
type Handover struct {
	Successor identity.DID `json:"successor,omitzero" jsonschema:"the member that takes over, if this node is the last governor"`
}

// Stepping down and leaving need no vote.
var (
	StepDown = departure("member.step-down", SteppingDown)
	Leave    = departure("member.leave", Leaving)
)

func departure(kind string, how Departure) *state.Op[Handover, Member] {
	return &state.Op[Handover, Member]{
		Kind:   kind,
		Access: state.Access{Human: true, Governance: true},
		Apply: func(tx *state.Tx, h Handover) (Member, error) {
			m, _ := MemberOf(tx, tx.Node())
			last := m.Seated() && len(Governors(tx)) == 1
			switch {
			case how == SteppingDown && !m.Seated() && !m.Elected:
				return m, refusal.Conflict.New("not_a_governor", "this node is not a governor")
			case !last && h.Successor != "":
				return m, refusal.Field("successor", "is only for the last governor to name; the others elect one by a vote")
			case !last:
				m.depart(tx, how)
				return m, putMember(tx, m)
			case h.Successor == "" || h.Successor == m.DID:
				return m, refusal.Conflict.New("last_governor", "this node is the last governor; name another member as its successor")
			}
			// It goes when the successor has caught up and taken its seat.
			m.Departing = how
			return m, cmp.Or(changeMode(tx, ModeChange{Node: h.Successor, Mode: identity.Governor}), putMember(tx, m))
		},
	}
}

func (m *Member) depart(tx *state.Tx, how Departure) {
	if m.Elected, m.Departing = false, ""; how == Leaving {
		m.end(tx, Left)
	} else if m.Mode == identity.Governor {
		m.Mode = identity.Contributor
	}
}

// TakeSeat makes an elected node a governor. A node sends it when it sees its own
// election, which shows that it is running and has caught up: a validator that
// is neither would stop a small federation.
var TakeSeat = &state.Op[struct{}, Member]{
	Kind:   "member.seat",
	Access: state.Access{Human: true, Governance: true},
	Apply: func(tx *state.Tx, _ struct{}) (Member, error) {
		m, _ := MemberOf(tx, tx.Node())
		if !m.Elected {
			return m, refusal.Conflict.New("not_elected", "no vote has made this node a governor")
		}
		m.Elected, m.Mode, m.Scopes = false, identity.Governor, DefaultScopes()
		err := putMember(tx, m)
		if first, _ := MemberOf(tx, Governors(tx)[0]); err == nil && first.Departing != "" {
			first.depart(tx, first.Departing)
			state.Emit(tx, "member.departed", "", first)
			err = putMember(tx, first)
		}
		return m, err
	},
}

// Limits are a node's own ceiling on what it has been granted. The zero value is none.
type Limits struct {
	Mode identity.Mode `json:"mode,omitzero"`
	// PublicOnly declines the consortium's memory.
	PublicOnly bool `json:"public_only,omitzero"`
}

// Declare tells the others a node's limits, so that they too keep to them.
var Declare = &state.Op[Limits, Member]{
	Kind:   "member.declare",
	Access: state.Access{Human: true, Governance: true},
	Apply: func(tx *state.Tx, l Limits) (Member, error) {
		m, _ := MemberOf(tx, tx.Node())
		if l.Mode != "" && !l.Mode.Valid() {
			return m, refusal.Field("mode", "must be observer, contributor or governor")
		}
		m.Limits = l
		return m, putMember(tx, m)
	},
}
