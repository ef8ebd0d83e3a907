package ledger

import (
	"context"
	"time"

	"github.com/hansa-node/hansa/ledger/notify"
)

const maxGather = 200 * time.Millisecond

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
