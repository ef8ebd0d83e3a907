package conduct

import (
	"cmp"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// The steps of a silence, one for each window that it lasts.
const (
	SoftFlag = iota + 1
	RefereeAlert
	Breach
)

// Heartbeat is what the ledger knows of an agent's beats, which are themselves only gossip.
type Heartbeat struct {
	Seconds int64 `json:"window_seconds,omitzero"`
	// Missed is how far the present silence has got: 1 is a soft flag, 2 a referee alert and 3 a breach.
	Missed   int64 `json:"missed,omitzero"`
	Breaches int64 `json:"breaches,omitzero"`
}

// Window is how often an agent promises to beat. With 0 it promises nothing.
type Window struct {
	Seconds int64 `json:"window_seconds"`
}

// Watch declares an agent's window.
var Watch = &state.Op[Window, Heartbeat]{
	Kind:   "conduct.watch",
	Access: state.Access{Unpaused: true},
	Apply: func(tx *state.Tx, w Window) (Heartbeat, error) {
		if err := cmp.Or(requireAgent(tx), checkSeconds("window_seconds", w.Seconds)); err != nil {
			return Heartbeat{}, err
		}
		return change(tx, tx.Actor, func(r *Record) { r.Pulse.Seconds, r.Pulse.Missed = w.Seconds, 0 }).Pulse, nil
	},
}

// Revive ends a silence.
var Revive = &state.Op[struct{}, Heartbeat]{
	Kind:   "conduct.revive",
	Access: state.Access{Unpaused: true},
	Apply: func(tx *state.Tx, _ struct{}) (Heartbeat, error) {
		return change(tx, tx.Actor, func(r *Record) { r.Pulse.Missed = 0 }).Pulse, requireAgent(tx)
	},
}

// Silent reports that an agent has missed one more window.
type Silent struct {
	Agent identity.Actor `json:"agent"`
	// Missed is the step that is reached, so that two reporters do not count twice.
	Missed int64 `json:"missed"`
}

// Lapse is sent by the agent's own node, or by a referee.
var Lapse = &state.Op[Silent, Heartbeat]{
	Kind: "conduct.lapse",
	Apply: func(tx *state.Tx, in Silent) (Heartbeat, error) {
		if err := CheckAgent(tx, "agent", in.Agent); err != nil {
			return Heartbeat{}, err
		}
		if err := RequireReferee(tx); err != nil && tx.Actor != in.Agent.Node().Actor("") {
			return Heartbeat{}, err
		}
		pulse := RecordOf(tx, in.Agent).Pulse
		if pulse.Seconds == 0 || in.Missed != pulse.Missed+1 || in.Missed > Breach {
			return pulse, refusal.Conflict.New("no_lapse", "the agent has declared no window, or its silence is not at that step")
		}
		if pulse.Missed = in.Missed; pulse.Missed == Breach {
			pulse.Breaches++
		}
		if pulse.Missed >= RefereeAlert {
			Open(tx, Case{Trouble: Silence, Agent: in.Agent})
		}
		return change(tx, in.Agent, func(r *Record) { r.Pulse = pulse }).Pulse, nil
	},
}
