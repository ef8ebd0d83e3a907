package bench

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hansa-node/hansa/ledger/notify"
)

// Load is how work is offered: by closed-loop clients, for a time or a count, whichever ends first.
type Load struct {
	Clients int
	Time    time.Duration
	Count   int64
	// Pace is the pause after each call.
	Pace time.Duration
}

// Sample is how long each call took, in order of size, and how long all took.
type Sample struct {
	Took    []time.Duration
	Elapsed time.Duration
}

// Run offers the load. Call gets the client's number, and the first error ends the run.
func (l Load) Run(ctx context.Context, call func(client int) error) (Sample, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	took, start := make([][]time.Duration, l.Clients), time.Now()
	var started atomic.Int64
	var all sync.WaitGroup
	for c := range l.Clients {
		all.Go(func() {
			for now := start; ctx.Err() == nil && now.Sub(start) < l.Time && (l.Count == 0 || started.Add(1) <= l.Count); now = time.Now() {
				now = time.Now()
				if err := call(c); err != nil {
					fail(err)
				}
				if took[c] = append(took[c], time.Since(now)); l.Pace > 0 {
					notify.Wait(ctx, nil, l.Pace)
				}
			}
		})
	}
	all.Wait()
	s := Sample{slices.Concat(took...), time.Since(start)}
	slices.Sort(s.Took)
	return s, context.Cause(ctx)
}

// Rate returns calls a second.
func (s Sample) Rate() float64 { return float64(len(s.Took)) / s.Elapsed.Seconds() }

// Millis returns the time that a share of the calls were within.
func (s Sample) Millis(share float64) float64 {
	if len(s.Took) == 0 {
		return 0
	}
	return s.Took[min(int(share*float64(len(s.Took))), len(s.Took)-1)].Seconds() * 1000
}
