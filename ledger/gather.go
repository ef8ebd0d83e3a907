package ledger

import (
	"context"
	"maps"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/notify"
)

const (
	maxGather = 200 * time.Millisecond
	// A block that changed the state is followed by one that signs its hash. That
	// block waits for work to carry, which halves the blocks for a caller who makes
	// one call after another. It waits three times as long as the last took, within these bounds.
	leastLinger, mostLinger = 20 * time.Millisecond, 250 * time.Millisecond
	// A block costs much the same whatever it holds, so it waits as long as the last took, up to
	// mostForOthers, for the members that sent batches in the last recentBlocks.
	mostForOthers, recentBlocks = 50 * time.Millisecond, 3
)

// gathering gives callers who were just answered a moment to ask again. Otherwise they
// would miss the next block, and all callers would settle into two groups that take turns.
type gathering struct {
	// callers is how many operations would wait if all came back.
	callers int
	// It ends at until, or once a lull has passed since the last came.
	until, last time.Time
	lull        time.Duration
}

// gather starts a gathering after a batch that took so long to commit.
func gather(callers int, took time.Duration) gathering {
	longest := min(2*took, maxGather)
	return gathering{callers: callers, until: time.Now().Add(longest), last: time.Now(), lull: max(longest/8, time.Millisecond/2)}
}

// awaitCallers returns once there is no reason to hold the next batch back.
func (o *outbox) awaitCallers(ctx context.Context) {
	alone := len(o.Validators()) < 2 // a lone governor's blocks cost less than the wait
	for {
		o.mu.Lock()
		g, size := o.expected, len(o.pending)
		left := min(time.Until(g.until), time.Until(g.last.Add(g.lull)))
		over := alone || size >= g.callers || left <= 0 || len(o.queues[0]) > 0
		if over {
			o.expected = gathering{}
		}
		o.mu.Unlock()
		if over || !notify.Wait(ctx, o.kick, left) {
			return
		}
	}
}

// awaitBatches returns what the pool has ready, once there is no reason to hold a block back.
func (a *app) awaitBatches(height int64, at time.Time) (batches [][]byte, since time.Time) {
	start, head := time.Now(), a.Head()
	for {
		arrived := a.pool.arrived.Next()
		batches, since = a.pool.ready(height, at)
		var wait time.Duration
		if len(batches) == 0 && head.Now != head.Signed {
			wait = min(max(3*a.took, leastLinger), mostLinger)
		} else if len(batches) > 0 && len(batches) < a.busySenders(height) {
			wait = min(a.took, mostForOthers)
		}
		if left := time.Until(start.Add(wait)); left <= 0 || !notify.Wait(a.ctx, arrived, left) {
			return batches, since
		}
	}
}

func (a *app) busySenders(height int64) int {
	if time.Since(a.committedAt) > mostLinger {
		clear(a.sentAt)
	}
	maps.DeleteFunc(a.sentAt, func(_ identity.DID, at int64) bool { return at < height-recentBlocks })
	return len(a.sentAt)
}
