package conduct

import (
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

var (
	// warned are those that have been in a thread's penalty box.
	warned  = state.NewTable[bool]("penalty")
	penalty = &state.Timer{Kind: "conduct.penalty", Fire: func(*state.Tx, string) error { return nil }}
)

func boxKey(agent identity.Actor, thread identity.ID) string { return thread.String() + string(agent) }

// Penalise puts an agent in a thread's penalty box for a time. A repeat keeps it out until a person decides.
func Penalise(tx *state.Tx, c Case) {
	c.Trouble, c.OpenedAt = Soup, tx.Time
	key := boxKey(c.Agent, c.Thread)
	if warned.Has(tx, key) {
		Open(tx, c)
		return
	}
	warned.Put(tx, key, true)
	penalty.Set(tx, key, time.Duration(governance.CharterOf(tx).Params.PenaltySeconds)*time.Second)
	state.Emit(tx, "conduct.penalty", "", c)
}

// Boxed refuses an agent that is in a thread's penalty box.
func Boxed(r state.Reader, agent identity.Actor, thread identity.ID) error {
	if IsOpen(r, Soup, agent, thread) {
		return refusal.Forbidden.New("penalty_box", "this agent is out of the thread until a governor's operator lets it back in")
	}
	if left, boxed := penalty.Left(r, boxKey(agent, thread)); boxed {
		return refusal.Throttled.New("penalty_box", "this agent is in the thread's penalty box for %s more", left.Round(time.Second)).After(int64(left / time.Second))
	}
	return nil
}
