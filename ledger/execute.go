package ledger

import (
	"bytes"
	"slices"
	"strings"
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
		x.err = a.View(func(stored state.Reader) error {
			r := cachedView{stored, &a.recent}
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

// generationBytes bounds each half of the recent rows.
const generationBytes = 4 << 20

// recentRows are the state's rows that recent blocks used, as stored. Only bytes are
// kept: a decoded row could carry a rule's unsaved change on one node and not on another.
type recentRows struct {
	young, old map[string][]byte
	size       int
}

func (c *recentRows) put(key string, raw []byte) {
	if !strings.HasPrefix(key, state.HashedSpace) {
		return
	}
	if c.size += len(key) + len(raw) + 64; c.young == nil || c.size > generationBytes {
		c.young, c.old, c.size = make(map[string][]byte, len(c.young)), c.young, 0
	}
	c.young[key] = raw
}

type cachedView struct {
	state.Reader
	rows *recentRows
}

func (v cachedView) Get(key string) ([]byte, bool) {
	raw, known := v.rows.young[key]
	if !known {
		if raw, known = v.rows.old[key]; !known {
			raw, _ = v.Reader.Get(key)
		}
		v.rows.put(key, raw)
	}
	return raw, raw != nil
}
