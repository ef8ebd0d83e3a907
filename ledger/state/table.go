// Package state is the ledger's deterministic state machine, and the kit from
// which rule packages are built.
//
// A rule package declares [Table]s for its state, an [Op] for each thing that a
// member can ask, and a [Timer] for each kind of deadline, and lists the last two
// in one [Rules] value. Rules see only a [Tx]: no clock, randomness or I/O. They
// must not depend on map order or on floating point.
//
// Old blocks must replay to the same hashes for ever. Zero fields are left out of
// every hashed value, so adding a field is safe; renaming or reordering is not.
package state

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	lru "github.com/hashicorp/golang-lru/v2"
)

// Range selects the keys that start with Prefix, beginning at Prefix+From.
// Reverse goes downwards; with no From it begins at the last key.
type Range struct {
	Prefix, From string
	Reverse      bool
}

// Reader is a consistent view of stored keys. Callers must not change the values.
// A failure of the storage itself panics with a [Fault].
type Reader interface {
	Get(key string) ([]byte, bool)
	Scan(Range) iter.Seq2[string, []byte]
}

// Writer is a view whose changes are applied together or not at all.
type Writer interface {
	Reader
	Set(key string, value []byte)
	Delete(key string)
}

// Fault is a failure of this node's storage. Unlike a rule's panic it does not
// happen on every node alike, so it must never become an operation's result.
type Fault struct{ Err error }

func (f Fault) Error() string { return "storage fault: " + f.Err.Error() }
func (f Fault) Unwrap() error { return f.Err }

// The first part of a key says who may write it and whether the app hash covers it.
const (
	HashedSpace = "s/"
	IndexSpace  = "i/"
	localSpace  = "n/"
	// LogSpace must sort after every other key of a node; see [shelfOf].
	LogSpace = "z/"
)

// LedgerSpaces hold all that follows from the blocks.
var LedgerSpaces = []string{HashedSpace, IndexSpace, LogSpace}

// InLedger reports whether a key is in one of [LedgerSpaces].
func InLedger(key string) bool {
	return slices.ContainsFunc(LedgerSpaces, func(space string) bool { return strings.HasPrefix(key, space) })
}

var encoding = json.JoinOptions(json.OmitZeroStructFields(true), json.Deterministic(true))

// Table is a typed set of rows in key order.
type Table[V any] struct {
	prefix string
	memo   *lru.Cache[string, decoded[V]]
}

// NewTable declares ledger state, which the app hash covers.
func NewTable[V any](name string) Table[V] { return Table[V]{prefix: HashedSpace + name + "/"} }

// NewIndex declares rows that rules derive from other state to find it quickly.
// The app hash does not cover them and the write limits do not count them, so
// write no more of them than of the rows that they index.
func NewIndex[V any](name string) Table[V] { return Table[V]{prefix: IndexSpace + name + "/"} }

// NewLocal declares rows of one node's own, which rules can neither read nor write.
func NewLocal[V any](name string) Table[V] { return Table[V]{prefix: localSpace + name + "/"} }

// Get returns the row at key. Change a row only in order to Put it.
func (t Table[V]) Get(r Reader, key string) (v V, ok bool) {
	tx, inBlock := r.(*Tx)
	if !inBlock {
		raw, ok := r.Get(t.prefix + key)
		if ok {
			v = t.decodeShared(key, raw)
		}
		return v, ok
	}
	c := tx.cell(t.prefix + key)
	if c.raw == nil {
		return v, false
	}
	if v, ok = c.decoded.(V); !ok || c.epoch != tx.epoch {
		v = t.decode(key, c.raw)
		c.decoded, c.epoch = v, tx.epoch
	}
	return v, true
}

// Has reports whether there is a row at key.
func (t Table[V]) Has(r Reader, key string) bool {
	_, ok := r.Get(t.prefix + key)
	return ok
}

// Owns reports whether a stored key is that of one of the table's rows.
func (t Table[V]) Owns(key string) bool { return strings.HasPrefix(key, t.prefix) }

// Put stores v at key.
func (t Table[V]) Put(w Writer, key string, v V) {
	raw, err := json.Marshal(&v, encoding)
	if err != nil {
		panic(fmt.Errorf("encode %s%q: %w", t.prefix, key, err))
	}
	if tx, inBlock := w.(*Tx); inBlock {
		c := tx.write(t.prefix+key, raw)
		c.decoded, c.epoch = v, tx.epoch
		return
	}
	w.Set(t.prefix+key, raw)
}

// Delete removes the row at key, if there is one.
func (t Table[V]) Delete(w Writer, key string) { w.Delete(t.prefix + key) }

// Scan yields the rows in a range, with their keys less the range's prefix.
func (t Table[V]) Scan(r Reader, span Range) iter.Seq2[string, V] {
	span.Prefix = t.prefix + span.Prefix
	return func(yield func(string, V) bool) {
		for key, raw := range r.Scan(span) {
			key = strings.TrimPrefix(key, span.Prefix)
			if !yield(key, t.decode(key, raw)) {
				return
			}
		}
	}
}

// All yields the rows whose keys start with prefix, as Scan does.
func (t Table[V]) All(r Reader, prefix string) iter.Seq2[string, V] {
	return t.Scan(r, Range{Prefix: prefix})
}

func (t Table[V]) decode(key string, raw []byte) (v V) {
	if err := json.Unmarshal(raw, &v); err != nil {
		panic(Fault{fmt.Errorf("decode %s%q: %w", t.prefix, key, err)})
	}
	return v
}

// Seq returns a key that sorts as the non-negative n does.
func Seq(n int64) string {
	const digits = "0123456789abcdef"
	var key [16]byte
	for i := range key {
		key[i] = digits[n>>(60-4*i)&15]
	}
	return string(key[:])
}

// ParseSeq reverses [Seq].
func ParseSeq(key string) (int64, bool) {
	n, err := strconv.ParseInt(key, 16, 64)
	return n, err == nil && n >= 0 && len(key) == 16
}
