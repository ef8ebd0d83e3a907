package store

import (
	"errors"
	"iter"
	"strings"

	"github.com/dgraph-io/badger/v4"

	"github.com/hansa-node/hansa/ledger/state"
)

// Txn is a view of the store. It implements [state.Writer] inside [DB.Update],
// and [state.Reader] elsewhere.
type Txn struct {
	badger *badger.Txn
	staged *rows
	cache  *rowCache
	ops    *opFilter
	// versions is nil once the view is closed.
	versions         *versions
	changed, deleted bool
	// changedLedger is set once the cache may differ from this view.
	changedLedger bool
}

// Close releases the view.
func (t *Txn) Close() {
	if t.badger.Discard(); t.versions != nil {
		t.versions.leave(t.badger.ReadTs())
		t.versions = nil
	}
}

// Get implements [state.Reader].
func (t *Txn) Get(key string) ([]byte, bool) {
	if t.ops.rulesOut(key) {
		return nil, false
	}
	if t.staged != nil {
		if raw, ok := t.staged.Get(key); ok {
			return raw, raw != nil
		}
	}
	var raw []byte
	if state.InLedger(key) && !t.changedLedger {
		raw = t.cache.get(key, t.load)
	} else {
		raw = t.load(key)
	}
	return raw, raw != nil
}

func (t *Txn) load(key string) []byte {
	item, err := t.badger.Get([]byte(key))
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil
	}
	must(err)
	return value(item)
}

// Scan implements [state.Reader].
func (t *Txn) Scan(span state.Range) iter.Seq2[string, []byte] {
	start := span.Prefix + span.From
	if span.Reverse && span.From == "" {
		start += "\xff\xff\xff\xff\xff\xff\xff\xff"
	}
	if t.staged == nil {
		return t.scanDisk(span, start)
	}
	return func(yield func(string, []byte) bool) {
		it := t.staged.Iter()
		more, step := it.Seek(start), it.Next
		if span.Reverse {
			if step = it.Prev; !more {
				more = it.Last()
			} else if it.Key() != start {
				more = it.Prev()
			}
		}
		state.Overlay(t.scanDisk(span, start), span.Reverse, func() (w state.Write, ok bool) {
			if ok = more && strings.HasPrefix(it.Key(), span.Prefix); ok {
				w = state.Write{Key: it.Key(), Value: it.Value()}
				more = step()
			}
			return w, ok
		})(yield)
	}
}

func (t *Txn) scanDisk(span state.Range, start string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		it := t.badger.NewIterator(badger.IteratorOptions{Prefix: []byte(span.Prefix), Reverse: span.Reverse})
		defer it.Close()
		for it.Seek([]byte(start)); it.Valid(); it.Next() {
			if !yield(string(it.Item().Key()), value(it.Item())) {
				return
			}
		}
	}
}

// Set implements [state.Writer]. The value must not be empty.
func (t *Txn) Set(key string, value []byte) {
	t.ops.add(key)
	t.set(key, value)
}

// set writes a key that the filter of operations already has.
func (t *Txn) set(key string, value []byte) {
	t.touch(key)
	must(t.badger.Set([]byte(key), value))
}

// Delete implements [state.Writer].
func (t *Txn) Delete(key string) {
	t.touch(key)
	t.deleted = true
	must(t.badger.Delete([]byte(key)))
}

func (t *Txn) touch(key string) {
	t.changed, t.changedLedger = true, t.changedLedger || state.InLedger(key)
}

func value(item *badger.Item) []byte {
	raw, err := item.ValueCopy(nil)
	must(err)
	if len(raw) == 0 {
		// Badger only logs a failed read of its value log, and returns nothing.
		must(errors.New("a stored value cannot be read"))
	}
	return raw
}

func must(err error) {
	if err != nil {
		panic(state.Fault{Err: err})
	}
}
