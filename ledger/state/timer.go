package state

import (
	"math/bits"
	"strings"
	"time"

	"github.com/hansa-node/hansa/identity"
)

// Timer declares a kind of deadline.
//
// Block time is stale after idleness, and rules cannot tell idleness from an
// outage. So deadlines run on the ledger's own clock and start at the next block.
// Each block moves that clock by the gap in block time, but by no more than an
// eighth of the shortest open window, which is thus the most that an outage costs.
type Timer struct {
	Kind string
	// Fire runs once when the deadline for key passes. Use [Emit] to log what happened.
	Fire func(tx *Tx, key string) error
}

func (t *Timer) name() string { return t.Kind }

// MaxWindow is the longest that a deadline can be.
const MaxWindow = 10 * 365 * 24 * time.Hour

const (
	minStep        = 10 // ms; the clock must move even for the shortest window
	firingsInBlock = 256
)

// clock is in milliseconds. It follows from block times and is not hashed: if it
// were, every block would need another to sign its hash.
type clock struct {
	Now int64 `json:"now"`
	// Next is no later than the first open deadline.
	Next int64 `json:"next"`
	// Open counts deadlines by the bit length of their windows.
	Open     []int64 `json:"open"`
	Starting bool    `json:"starting"`
	Frozen   freeze  `json:"frozen"`
}

type deadline struct {
	Window int64 `json:"window"`
}

var (
	clockRow  = NewIndex[clock]("clock")
	deadlines = NewTable[deadline]("deadline")      // by name, which is kind/key
	starting  = NewIndex[bool]("deadline-starting") // by height/name
	dueAt     = NewIndex[int64]("deadline-due")     // by name
	dueOrder  = NewIndex[bool]("deadline-order")    // by due/name
)

// Set opens a deadline for key, window from the next block, in place of any earlier one.
func (t *Timer) Set(tx *Tx, key string, window time.Duration) {
	t.Cancel(tx, key)
	name, ms := t.Kind+"/"+key, min(max(window, 0), MaxWindow).Milliseconds()
	deadlines.Put(tx, name, deadline{ms})
	starting.Put(tx, Seq(tx.Height)+name, true)
	c := countOpen(tx, ms, +1)
	c.Starting = true
	clockRow.Put(tx, "", c)
}

// Cancel closes the deadline for key, if one is open.
func (t *Timer) Cancel(tx *Tx, key string) { closeDeadline(tx, t.Kind+"/"+key) }

// Left returns how long the deadline for key still has to run on the ledger's clock.
func (t *Timer) Left(r Reader, key string) (time.Duration, bool) {
	name := t.Kind + "/" + key
	d, open := deadlines.Get(r, name)
	left := d.Window
	if due, started := dueAt.Get(r, name); started {
		c, _ := clockRow.Get(r, "")
		left = max(due-c.Now, 0)
	}
	return time.Duration(left) * time.Millisecond, open
}

// Clock returns how far the ledger's clock has run. It moves only while a deadline is open.
func Clock(r Reader) time.Duration {
	c, _ := clockRow.Get(r, "")
	return time.Duration(c.Now) * time.Millisecond
}

func closeDeadline(tx *Tx, name string) {
	d, open := deadlines.Get(tx, name)
	if !open {
		return
	}
	deadlines.Delete(tx, name)
	if due, started := dueAt.Get(tx, name); started {
		dueAt.Delete(tx, name)
		dueOrder.Delete(tx, Seq(due)+name)
	}
	clockRow.Put(tx, "", countOpen(tx, d.Window, -1))
}

func countOpen(tx *Tx, window, change int64) clock {
	c, _ := clockRow.Get(tx, "")
	class := bits.Len64(uint64(window))
	for len(c.Open) <= class {
		c.Open = append(c.Open, 0)
	}
	c.Open[class] += change
	return c
}

// step returns the most that one block may move the clock, or 0 if no deadline is open.
func (c clock) step() int64 {
	for class, count := range c.Open {
		if count > 0 {
			return max(int64(1)<<class/16, minStep) // windows of this class are at least 2^(class-1)
		}
	}
	return 0
}

// NextTick returns how long after the last block's time governors should make
// another so that deadlines keep running, or false if none is open.
func NextTick(r Reader) (time.Duration, bool) {
	c, _ := clockRow.Get(r, "")
	wait := min(c.step()/2, max(c.Next-c.Now, 0))
	if c.Frozen.holds() {
		wait = min(c.Frozen.Step/2, c.Frozen.Left)
	}
	if c.Starting || c.Frozen.Fresh {
		wait = 0
	}
	return time.Duration(wait) * time.Millisecond, c.step() > 0 || c.Frozen.holds()
}

// tick moves the clock, starts the last block's deadlines and fires those that are due.
func (m *Machine) tick(tx *Tx, gap int64) {
	c, _ := clockRow.Get(tx, "")
	frozen, thawed := c.Frozen.holds(), ""
	switch {
	case frozen:
		thawed = c.Frozen.pass(gap)
	case c.step() == 0 && !c.Starting:
		return
	default:
		c.Now += min(max(gap, 0), c.step())
	}
	if c.Starting {
		c.Starting = false
		last := Seq(tx.Height - 1)
		for name := range starting.All(tx, last) {
			starting.Delete(tx, last+name)
			if d, open := deadlines.Get(tx, name); open {
				dueAt.Put(tx, name, c.Now+d.Window)
				dueOrder.Put(tx, Seq(c.Now+d.Window)+name, true)
				c.Next = min(c.Next, c.Now+d.Window)
			}
		}
	}
	clockRow.Put(tx, "", c)
	if thawed != "" {
		m.fire(tx, thawed+"/")
	} else if !frozen && c.Next <= c.Now {
		m.fireDue(tx, c)
	}
}

func (m *Machine) fire(tx *Tx, name string) {
	kind, subject, _ := strings.Cut(name, "/")
	tx.Actor, tx.Op = "", identity.Derive("hansa/deadline/1", Seq(tx.Height), name)
	var result Result
	if refused := tx.attempt(func() error { return m.timers[kind].Fire(tx, subject) }); refused != nil {
		result = tx.refuse(kind, nil, refused)
	}
	tx.record(result)
}

func (m *Machine) fireDue(tx *Tx, c clock) {
	next, fired := c.Now+MaxWindow.Milliseconds(), 0
	// Starting at Next skips what storage keeps of deleted rows.
	for key := range dueOrder.Scan(tx, Range{From: Seq(c.Next)}) {
		due, _ := ParseSeq(key[:16])
		if due > c.Now || fired == firingsInBlock || tx.spent > blockWrite/2 {
			next = due
			break
		}
		name := key[16:]
		if !dueOrder.Has(tx, key) {
			continue // an earlier firing closed it
		}
		fired++
		closeDeadline(tx, name)
		m.fire(tx, name)
	}
	c, _ = clockRow.Get(tx, "")
	c.Next = next
	clockRow.Put(tx, "", c)
}
