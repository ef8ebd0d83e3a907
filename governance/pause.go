package governance

import (
	"slices"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// A call for a pause waits this long for other governors to join it.
const callWindow = time.Hour

// PauseState is how the emergency pause stands.
type PauseState struct {
	Paused bool `json:"paused"`
	// Calls are the governors who ask for a pause, or for its renewal.
	Calls  []identity.DID `json:"calls"`
	Needed int            `json:"needed" jsonschema:"how many calls start or renew a pause"`
}

var callsRow = state.NewTable[[]identity.DID]("pause-calls")

// PauseOf returns how the pause stands.
func PauseOf(r state.Reader) PauseState {
	roll := rollOf(r)
	calls, _ := callsRow.Get(r, "")
	calls = slices.DeleteFunc(slices.Clone(calls), func(d identity.DID) bool { return !slices.Contains(roll.Governors, d) })
	return PauseState{roll.Paused, calls, len(roll.Governors)/3 + 1}
}

// ErrPaused refuses what a pause stops.
func ErrPaused() error {
	return refusal.Conflict.New("paused", "the governors have paused the federation; writes resume when the pause lapses or a vote ends it")
}

// Pause is one governor's call. With more than a third of them, it starts or renews the pause.
var Pause = &state.Op[struct{}, PauseState]{
	Kind:   "pause.call",
	Access: state.Access{Mode: identity.Governor, Human: true, Governance: true},
	Apply: func(tx *state.Tx, _ struct{}) (PauseState, error) {
		p := PauseOf(tx)
		if slices.Contains(p.Calls, tx.Node()) {
			return p, refusal.Conflict.New("already_called", "this node has called for a pause, which needs %d governors", p.Needed)
		}
		if p.Calls = append(p.Calls, tx.Node()); len(p.Calls) < p.Needed {
			callsRow.Put(tx, "", p.Calls)
			callsLapse.Set(tx, "", callWindow)
			return p, nil
		}
		pauseLapse.Freeze(tx, time.Duration(CharterOf(tx).Params.PauseSeconds)*time.Second)
		setPaused(tx, true)
		return PauseOf(tx), nil
	},
}

func setPaused(tx *state.Tx, paused bool) {
	callsRow.Delete(tx, "")
	callsLapse.Cancel(tx, "")
	roll := rollOf(tx)
	roll.Paused = paused
	roll.put(tx)
}

var (
	callsLapse = &state.Timer{Kind: "pause.calls", Fire: func(tx *state.Tx, _ string) error {
		callsRow.Delete(tx, "")
		return nil
	}}
	pauseLapse = &state.Timer{Kind: "pause.lapse", Fire: func(tx *state.Tx, _ string) error {
		setPaused(tx, false)
		state.Emit(tx, "pause.lapsed", "", PauseOf(tx))
		return nil
	}}
)

// KindResume ends a pause before it lapses.
var KindResume = DeclareKind("resume", OverTwoThirds, func(tx *state.Tx, _ struct{}) error {
	if !rollOf(tx).Paused {
		return refusal.Conflict.New("not_paused", "the federation is not paused")
	}
	state.Thaw(tx)
	setPaused(tx, false)
	return nil
})
