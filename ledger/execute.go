package ledger

import (
	"bytes"
	"slices"
	"time"

	"github.com/hansa-node/hansa/ledger/state"
)

// execution is a block's run through the machine. It starts when the block is
// proposed, so that it is done by the time the votes have been synced and counted.
// Nothing of it is kept unless that block is the one decided.
type execution struct {
	height  int64
	at      time.Time
	batches [][]byte

	started time.Time
	done    chan struct{}
	outcome state.Outcome
	err     error
}

// execute starts a block, unless it is the one that was started last.
func (a *app) execute(height int64, at time.Time, batches [][]byte) *execution {
	if x := a.execution; x != nil && x.height == height && x.at.Equal(at) && slices.EqualFunc(x.batches, batches, bytes.Equal) {
		return x
	}
	a.settle()
	x := &execution{height: height, at: at, batches: batches, started: time.Now(), done: make(chan struct{})}
	a.execution = x
	go func() {
		defer close(x.done)
		x.err = a.View(func(r state.Reader) error {
			x.outcome = a.cfg.Machine.Execute(r, a.Head(), openBlock(r, height, at, batches, a.pool.open))
			return nil
		})
	}()
	return x
}

// settle waits until no execution runs.
func (a *app) settle() {
	if a.execution != nil {
		<-a.execution.done
	}
}
