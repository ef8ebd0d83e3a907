package ledger

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/state"
)

// Block time is that of the last commit. Work that arrives this long after it
// gets an empty block first, so that its timestamps are true.
const staleAfter = time.Second

// app implements [quorum.App].
type app struct {
	*Ledger
	execution   *execution
	committedAt time.Time
	took        time.Duration
	// sentAt is the last height at which each member had a batch proposed.
	sentAt map[identity.DID]int64
	// halted is set once the rules are newer than this release's.
	halted    error
	governors atomic.Pointer[[]state.Validator]
}

func (a *app) Last() (int64, identity.ID) {
	head := a.Head()
	return head.Height, head.Now.AppHash()
}

func (a *app) Propose(height int64, at time.Time) [][]byte {
	if a.halted != nil {
		return nil
	}
	batches, since := a.awaitBatches(height, at)
	if since.Sub(a.committedAt) > staleAfter {
		return nil
	}
	return batches
}

func (a *app) Check(at time.Time, batches [][]byte) bool {
	valid := a.halted == nil && a.View(func(r state.Reader) error {
		var senders []identity.DID
		for _, raw := range batches {
			b, err := a.pool.open(r, raw)
			if err != nil {
				return err
			}
			if slices.Contains(senders, b.Node) {
				return state.ErrReplayed
			}
			if _, err := a.cfg.Machine.Admit(r, b, at); err != nil {
				return err
			}
			senders, a.sentAt[b.Node] = append(senders, b.Node), a.Head().Height+1
		}
		return nil
	}) == nil
	if valid {
		a.execute(a.Head().Height+1, at, batches)
	}
	return valid
}

func (a *app) Execute(height int64, at time.Time, batches [][]byte) (identity.ID, []state.ValidatorUpdate, error) {
	if a.halted != nil {
		return identity.ID{}, nil, a.halted
	}
	x := a.execute(height, at, batches)
	<-x.done
	return x.outcome.Head.Now.AppHash(), x.outcome.Validators, x.err
}

// openBlock leaves out batches that do not open. Only a faulty quorum commits one.
func openBlock(r state.Reader, height int64, at time.Time, batches [][]byte, open func(state.Reader, []byte) (*state.SignedBatch, error)) state.Block {
	block := state.Block{Height: height, Time: at}
	for _, raw := range batches {
		if b, err := open(r, raw); err == nil {
			block.Batches = append(block.Batches, b)
		}
	}
	return block
}

func (a *app) Commit() error {
	out := a.execution.outcome
	a.execution, a.took = nil, time.Since(a.execution.started)
	// The block is on disk already, and a restart executes again those that the stored state lacks.
	if err := a.cfg.DB.Stage(out.Writes); err != nil {
		return err
	}
	if slices.ContainsFunc(out.Writes, governance.Concerns) {
		// The node's files and chains are about to depend on this, and are read before any replay.
		if err := a.cfg.DB.Checkpoint(); err != nil {
			return err
		}
		if err := a.View(a.follow); a.halted != nil {
			defer a.cfg.Fail(err) // after this block's callers are answered
		} else if err != nil {
			return err
		}
	}
	a.head.Store(&out.Head)
	a.committedAt = time.Now()
	if len(out.Validators) > 0 {
		if err := a.loadGovernors(); err != nil {
			return err
		}
	}
	defer a.Committed.Fire()
	return a.View(func(r state.Reader) error {
		a.outbox.committed(r, out.Results)
		a.pool.committed(r)
		return nil
	})
}

// follow takes up the keys that the state shows for this node, and notes rules that it lacks.
func (a *app) follow(r state.Reader) error {
	m, _ := governance.MemberOf(r, a.cfg.Secrets.DID)
	if err := a.cfg.Secrets.Adopt(m.Keys.Signing, m.Epoch); err != nil {
		return fmt.Errorf("store the node's new keys: %w", err)
	}
	a.halted = governance.Supported(r)
	return a.halted
}

func (a *app) Readable(transport identity.PublicKey) (height int64) {
	_ = a.View(func(r state.Reader) error { // on a fault nothing is readable
		height = governance.ReadableBy(r, transport)
		return nil
	})
	return height
}

func (a *app) loadGovernors() error {
	return a.View(func(r state.Reader) error {
		ever := state.ValidatorsOf(r).Ever
		a.governors.Store(&ever)
		return nil
	})
}

func (a *app) Governor(key identity.PublicKey) identity.DID {
	for _, v := range *a.governors.Load() {
		if v.Key == key {
			return v.DID
		}
	}
	return ""
}
