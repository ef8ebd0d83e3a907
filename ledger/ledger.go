// Package ledger runs a node's copy of the federation's one record of decisions.
//
// Call [Submit] to have an operation carried out exactly once, and read the
// outcome through [Ledger.View]. The rules are in package state and the packages
// built on it; agreement is in package quorum.
package ledger

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hansa-node/hansa/gossip"
	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/quorum"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/store"
)

// Origin is what a ledger is computed from.
type Origin struct {
	quorum.Genesis
	Machine *state.Machine
	// Found writes the state before the first block.
	Found func(*state.Tx) error
}

// Config is what a ledger needs from its node.
type Config struct {
	Origin
	Dir     string
	DB      *store.DB
	Host    *gossip.Host
	Secrets identity.Secrets
	Log     *slog.Logger
	// Fail is called if the node must stop because its state is in doubt.
	Fail func(error)
}

// Ledger is a running ledger. It is safe for concurrent use.
type Ledger struct {
	// Committed fires after each block is stored.
	Committed notify.Signal

	cfg    Config
	engine *quorum.Engine
	head   atomic.Pointer[state.Head]
	app    *app
	pool   *pool
	outbox *outbox

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Open brings the stored state up to the stored blocks. Call Start next.
func Open(cfg Config) (*Ledger, error) {
	l := &Ledger{cfg: cfg}
	l.ctx, l.stop = context.WithCancel(context.Background())
	l.app, l.pool, l.outbox = &app{Ledger: l, sentAt: map[identity.DID]int64{}}, newPool(l), newOutbox(l)
	head, err := cfg.start(cfg.DB)
	if err != nil {
		return nil, err
	}
	l.head.Store(&head)
	if err := errors.Join(l.outbox.load(), l.app.loadGovernors(), l.View(l.app.follow)); err != nil {
		return nil, err
	}
	l.engine, err = quorum.Open(quorum.Config{
		Genesis: cfg.Genesis, Dir: cfg.Dir, Secrets: cfg.Secrets, App: l.app, Host: cfg.Host, DB: cfg.DB, Log: cfg.Log, Fail: cfg.Fail,
	})
	return l, err
}

// start returns the stored head, and stores the genesis state first if there is none.
func (o Origin) start(db *store.DB) (head state.Head, err error) {
	var first state.Outcome
	if err := db.View(func(r state.Reader) (err error) {
		var stored bool
		if head, stored = state.HeadOf(r); !stored {
			first, err = o.Machine.Genesis(r, o.Time, o.Found)
			head = first.Head
		}
		return err
	}); err != nil {
		return head, err
	}
	return head, db.Apply(first.Writes)
}

// Start begins to follow the federation and to send this node's operations.
func (l *Ledger) Start() {
	l.pool.serve()
	l.engine.Start()
	l.running.Go(func() { l.outbox.run(l.ctx) })
	l.running.Go(func() { l.keepTime(l.ctx) })
}

// Stop ends consensus and releases waiting callers. Close the host next, and then the ledger.
func (l *Ledger) Stop() {
	l.stop()
	l.running.Wait()
	l.engine.Stop()
	l.app.settle()
}

// Close closes the stored blocks.
func (l *Ledger) Close() error { return l.engine.Close() }

// View calls read with the state after some committed block.
func (l *Ledger) View(read func(state.Reader) error) error { return l.cfg.DB.View(read) }

// Head returns where this node's ledger stands.
func (l *Ledger) Head() state.Head { return *l.head.Load() }

// Level reports whether this node has caught up with its peers since it started.
func (l *Ledger) Level() bool { return l.engine.Level() }

// Quorate reports whether this node can reach enough governors to commit.
func (l *Ledger) Quorate() bool { return l.engine.Quorate() }

// Validators returns the governors that sign the next two blocks.
func (l *Ledger) Validators() []identity.DID { return l.engine.Validators() }

// AwaitHandover returns once the validators are those that the state shows, as
// far as this node is concerned, and the others have every block that it signed.
func (l *Ledger) AwaitHandover(ctx context.Context) error {
	return l.engine.AwaitHandover(ctx, l.seatedKey)
}

// seatedKey returns this node's consensus key if the state makes it a validator.
func (l *Ledger) seatedKey() (key identity.PublicKey) {
	_ = l.View(func(r state.Reader) error { // a fault stops the node elsewhere
		if m, _ := governance.MemberOf(r, l.cfg.Secrets.DID); m.Seated() {
			key = m.Keys.Consensus
		}
		return nil
	})
	return key
}

// Seal returns a block's signed header.
func (l *Ledger) Seal(height int64) (quorum.Seal, error) { return l.engine.Seal(height) }

// Await returns once done is true of the state. It asks at once and after each block.
func (l *Ledger) Await(ctx context.Context, done func(state.Reader) bool) error {
	return l.Committed.Until(ctx, func() (ok bool, err error) {
		err = l.View(func(r state.Reader) error {
			ok = done(r)
			return nil
		})
		return ok, err
	})
}

// keepTime asks for blocks while a deadline is open, so that it fires with no other traffic.
func (l *Ledger) keepTime(ctx context.Context) {
	const leastPause = 5 * time.Millisecond
	for woken := false; ; {
		committed := l.Committed.Next()
		var after time.Duration
		var open bool
		var head state.Head
		if err := l.View(func(r state.Reader) error {
			head, _ = state.HeadOf(r)
			after, open = state.NextTick(r)
			return nil
		}); err != nil {
			l.cfg.Fail(err)
			return
		}
		pause := min(max(time.Until(head.Time.Add(after)), leastPause), max(after, leastPause))
		switch {
		case !open:
			pause = time.Hour
		case woken:
			pause = time.Second
		}
		if !notify.Wait(ctx, committed, pause) {
			return
		}
		if woken = open && l.Head().Height == head.Height; woken {
			l.engine.Wake()
		}
	}
}
