package gossip

import (
	"context"
	"time"

	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/refusal"
)

// A restarted node waits this long for peers to show it a longer chain of its own.
const restoreWait = 1500 * time.Millisecond

// holdBack keeps a node that may have lost the end of its own chain from adding to it.
// Resume waits until that is safe, lets writes through, and reports whether it did.
func (r *Replicator) holdBack() (resume func(context.Context) bool, _ error) {
	if !r.Restarted {
		return func(context.Context) bool { return true }, nil
	}
	restored, err := r.host.cfg.DB.Restored()
	if err != nil {
		return nil, err
	}
	hold, await := r.Chain.Hold, r.awaitRestore
	if restored {
		hold, await = func() func() { return r.Chain.Bar(ErrRestoring) }, r.awaitEveryMember
	}
	release := hold()
	return func(ctx context.Context) bool {
		if await(ctx); ctx.Err() != nil && restored {
			return false
		}
		release()
		return true
	}, nil
}

func (r *Replicator) awaitRestore(ctx context.Context) {
	for pulling := true; pulling && ctx.Err() == nil; {
		waitCtx, cancel := context.WithTimeout(ctx, restoreWait)
		_ = r.settled.Until(waitCtx, func() (bool, error) {
			r.mu.Lock()
			defer r.mu.Unlock()
			return len(r.compared) >= r.host.Admitted(), nil
		})
		cancel()
		r.mu.Lock()
		pulling = r.pulling[r.host.Self()] && !r.switching.Load()
		r.mu.Unlock()
	}
}

// ErrRestoring is the answer of a node from a backup that may yet learn of things it has signed.
var ErrRestoring = refusal.Unavailable.New("restoring", "this node was restored from a backup, and signs nothing until every member has shown it what it signed since; `hansa doctor` names those that are away").After(1)

func (r *Replicator) awaitEveryMember(ctx context.Context) {
	for notify.Wait(ctx, nil, compareEvery/20) {
		heard := r.Level()
		r.mu.Lock()
		for did := range r.host.roster.Load().ids {
			heard = heard && r.compared[did]
		}
		r.mu.Unlock()
		if heard {
			r.note("end the restore", r.host.Self(), r.host.cfg.DB.SetRestored(false))
			return
		}
	}
}
