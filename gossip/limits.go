package gossip

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/hansa-node/hansa/identity"
)

// What one member may ask of a node in a second, and twice that at once. All
// strangers share one small allowance. A hint that is dropped is made up for by repair.
const (
	requestRate  = 2000
	hintRate     = 5000
	strangerRate = 100
	// A request that would have to wait longer than this for its turn is cut.
	longestWait = time.Second
)

type allowance struct{ requests, hints *rate.Limiter }

// limits keeps one noisy member from starving the others. The zero value is ready to use.
type limits struct{ members sync.Map }

// of returns the allowance of a member, or of strangers for "".
func (l *limits) of(did identity.DID) allowance {
	a, ok := l.members.Load(did)
	if !ok {
		requests := requestRate
		if did == "" {
			requests = strangerRate
		}
		a, _ = l.members.LoadOrStore(did, allowance{rate.NewLimiter(rate.Limit(requests), 2*requests), rate.NewLimiter(hintRate, 2*hintRate)})
	}
	return a.(allowance)
}

// admit waits for a request's turn, and reports whether it came.
func (l *limits) admit(ctx context.Context, from identity.DID) bool {
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	return l.of(from).requests.Wait(ctx) == nil
}
