package faults

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
)

const (
	// flowsAtOnce bounds the flows that wait on one node, and with that the search for a linearization.
	flowsAtOnce = 4
	retryAfter  = 100 * time.Millisecond
)

// load makes calls, and remembers what the nodes acknowledged.
type load struct {
	operators, agents []*client.Client
	dids              [nodes]identity.DID
	book              book
	epoch             time.Time

	// Of the schedule that is running.
	seed   uint64
	spared int

	mu sync.Mutex
	// entries counts acknowledged ledger operations by kind, and ids are the records and operations that callers were told of.
	entries           map[string]int
	ids               map[string]bool
	records           int
	spent             int64
	earned            [nodes]int64
	transfers, leases []porcupine.Operation
	// opening is the agents' credits when the schedule began.
	opening balances
}

func (l *load) begin(seed uint64, spared int) {
	l.seed, l.spared, l.transfers, l.leases = seed, spared, nil, nil
}

func (l *load) locked(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

func (l *load) acknowledged() (n int) {
	l.locked(func() {
		n = l.records
		for _, count := range l.entries {
			n += count
		}
	})
	return n
}

func (l *load) now() int64 { return int64(time.Since(l.epoch)) }

// drive starts flows on each node until issuing ends, and waits for them.
func (l *load) drive(ctx, issuing context.Context, pace time.Duration, fail func(error)) {
	var all sync.WaitGroup
	for node := range nodes {
		random, slots := rand.New(rand.NewPCG(l.seed, uint64(node+1))), make(chan struct{}, flowsAtOnce)
		all.Go(func() {
			for turn := 0; node != l.spared && notify.Wait(issuing, nil, time.Duration(random.Int64N(int64(2*pace)))); turn++ {
				f := &flow{load: l, ctx: ctx, node: node, turn: turn, random: rand.New(rand.NewPCG(l.seed, random.Uint64()))}
				select {
				case slots <- struct{}{}:
				case <-issuing.Done():
					return
				}
				all.Go(func() {
					if mix[f.random.IntN(len(mix))](f); f.err != nil {
						fail(f.err)
					}
					<-slots
				})
			}
		})
	}
	all.Wait()
}

// flow is a few calls that belong together. After the first error, its calls do nothing.
type flow struct {
	*load
	ctx        context.Context
	node, turn int
	random     *rand.Rand
	err        error
}

// other returns another node that takes calls.
func (f *flow) other() int {
	for {
		if n := f.random.IntN(nodes); n != f.node && n != f.spared {
			return n
		}
	}
}

// try repeats a call under one idempotency key until the node says yes or no,
// so every call has a known outcome. One that was answered as pending is not
// repeated until it has committed: the node has promised to see to that.
func try[In, Out any](ctx context.Context, c *client.Client, action api.Action[In, Out], in In) (Out, error) {
	c = c.With(api.HeaderIdempotencyKey, cryptorand.Text())
	for {
		out, err := client.Call(ctx, c, action, in)
		refused, answered := errors.AsType[*client.Error](err)
		switch {
		case err == nil:
			return out, nil
		case answered && refused.Code == api.CodePending:
			if err := awaitPending(ctx, c, refused.OperationID); err != nil {
				return out, err
			}
		case answered && refused.Status != http.StatusServiceUnavailable && refused.Status != http.StatusInsufficientStorage:
			return out, err
		case !notify.Wait(ctx, nil, retryAfter):
			return out, err
		}
	}
}

func awaitPending(ctx context.Context, c *client.Client, operation string) error {
	id, err := identity.ParseID(operation)
	for err == nil && notify.Wait(ctx, nil, retryAfter) {
		switch op, err := client.Call(ctx, c, api.GetOperation, api.OperationRef{ID: id}); {
		case client.Code(err) == "not_found":
			return fmt.Errorf("lost: operation %s, which was answered as pending", id)
		case err == nil && op.State != api.OperationPending:
			return nil
		}
	}
	return errors.Join(err, ctx.Err())
}

// do makes a call that must succeed. Kind is that of its ledger entry, if it has one.
func do[In, Out any](f *flow, kind string, c *client.Client, action api.Action[In, Out], in In) (out Out) {
	if f.err != nil {
		return out
	}
	if out, f.err = try(f.ctx, c, action, in); f.err != nil {
		f.err = fmt.Errorf("%s at %s: %w", action.Name, c.URL, f.err)
	} else if kind != "" {
		f.locked(func() { f.entries[kind]++ })
	}
	return out
}

// await waits until a node shows something.
func await[In, Out any](f *flow, c *client.Client, action api.Action[In, Out], in In, done func(Out) bool) (out Out) {
	if f.err == nil {
		out, f.err = client.Poll(f.ctx, c, action, in, done)
	}
	return out
}
