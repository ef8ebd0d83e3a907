package state

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
)

// Limits on what rules write, counted as hashed rows and log entries, each with
// a fixed overhead. They keep a block inside one storage transaction.
const (
	// MaxOpWrite is the most that one operation or deadline may write; past it, it is refused.
	MaxOpWrite = 1 << 20
	// After blockWrite, the rest of a block's operations are left for their senders to send again.
	blockWrite    = 7 << 18
	writeOverhead = 96
)

// Tx is what a rule sees and changes. If the rule refuses, its changes are undone.
type Tx struct {
	Federation identity.ID
	Height     int64
	// Time is the block's time, for display. Deadlines use a [Timer] instead.
	Time time.Time
	// Op identifies the operation or the firing of the deadline. Derive new ids from it.
	Op identity.ID
	// Actor asked for the operation, through its own node. It is empty for a deadline.
	Actor identity.Actor

	base    Reader
	cells   map[string]*cell
	written []*cell // in order of first write
	undo    []undo
	epoch   int // decoded values of an earlier epoch may have been changed by a refused rule
	spent   int

	log      logWriter
	events   []event
	subjects []string
}

type cell struct {
	key     string
	raw     []byte // nil if absent
	dirty   bool
	decoded any
	epoch   int
}

type undo struct {
	cell  *cell
	raw   []byte
	dirty bool
}

type event struct {
	entry   []byte
	subject string
}

// Node returns the node that sent the operation.
func (tx *Tx) Node() identity.DID { return tx.Actor.Node() }

// LogIndex returns the place in the log that the operation's own entry will take.
func (tx *Tx) LogIndex() int64 { return tx.log.tree.Size }

// Subject makes the operation's entry the one that a proof of id shows.
func (tx *Tx) Subject(id string) { tx.subjects = append(tx.subjects, id) }

// Emit adds an entry to the log after the operation's own, for a consequence
// that deserves a proof of its own under the id subject.
func Emit[T any](tx *Tx, kind, subject string, result T) {
	entry := encodeEntry(tx, Entry[T]{Kind: kind, Result: result}, false)
	tx.spent += len(entry) + writeOverhead
	tx.events = append(tx.events, event{entry, subject})
}

func (tx *Tx) cell(key string) *cell {
	c, ok := tx.cells[key]
	if !ok {
		checkSpace(key)
		c = &cell{key: key}
		c.raw, _ = tx.base.Get(key)
		tx.cells[key] = c
	}
	return c
}

func checkSpace(key string) {
	if !strings.HasPrefix(key, HashedSpace) && !strings.HasPrefix(key, IndexSpace) {
		panic("a rule used the node-local key " + key)
	}
}

const maxKey = 1024

func (tx *Tx) write(key string, raw []byte) *cell {
	if len(key) > maxKey {
		panic("a rule wrote an overlong key")
	}
	c, known := tx.cells[key]
	if !known {
		checkSpace(key)
		c = &cell{key: key}
		tx.cells[key] = c
	}
	tx.undo = append(tx.undo, undo{c, c.raw, c.dirty})
	if !c.dirty {
		tx.written = append(tx.written, c)
	}
	if cost := len(key) + len(raw) + writeOverhead; strings.HasPrefix(key, HashedSpace) {
		if c.dirty { // a block stores a row once, so writing it again costs its growth, and a share for the work
			cost = max(len(raw)-len(c.raw), 0) + cost/4
		}
		tx.spent += cost
	}
	c.raw, c.dirty, c.decoded = raw, true, nil
	return c
}

// Get implements [Reader].
func (tx *Tx) Get(key string) ([]byte, bool) {
	raw := tx.cell(key).raw
	return raw, raw != nil
}

// Set implements [Writer].
func (tx *Tx) Set(key string, value []byte) { tx.write(key, value) }

// Delete implements [Writer].
func (tx *Tx) Delete(key string) { tx.write(key, nil) }

// Scan implements [Reader], over the rows as they are when it starts.
func (tx *Tx) Scan(span Range) iter.Seq2[string, []byte] {
	checkSpace(span.Prefix)
	order := strings.Compare
	if span.Reverse {
		order = func(a, b string) int { return strings.Compare(b, a) }
	}
	return func(yield func(string, []byte) bool) {
		var fresh []Write
		for _, c := range tx.written {
			if rest, ok := strings.CutPrefix(c.key, span.Prefix); ok && (span.From == "" || order(rest, span.From) >= 0) {
				fresh = append(fresh, Write{c.key, c.raw})
			}
		}
		slices.SortFunc(fresh, func(a, b Write) int { return order(a.Key, b.Key) })
		Overlay(tx.base.Scan(span), span.Reverse, func() (w Write, ok bool) {
			if ok = len(fresh) > 0; ok {
				w, fresh = fresh[0], fresh[1:]
			}
			return w, ok
		})(yield)
	}
}

// savepoint is where a refused rule is rolled back to.
type savepoint struct{ undo, written, spent, events, subjects int }

func (tx *Tx) begin() savepoint {
	return savepoint{len(tx.undo), len(tx.written), tx.spent, len(tx.events), len(tx.subjects)}
}

// Try runs part of a rule. If that part refuses, only its own changes are undone.
func (tx *Tx) Try(part func() error) *refusal.Error { return tx.attempt(part) }

func (tx *Tx) rollback(to savepoint) {
	for _, u := range slices.Backward(tx.undo[to.undo:]) {
		u.cell.raw, u.cell.dirty = u.raw, u.dirty
		if !u.dirty {
			delete(tx.cells, u.cell.key) // it may have been written unread
		}
	}
	tx.written, tx.spent = tx.written[:to.written], to.spent
	tx.undo, tx.events, tx.subjects = tx.undo[:to.undo], tx.events[:to.events], tx.subjects[:to.subjects]
	tx.epoch++
}
