package state

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/s2"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/merkle"
	"github.com/hansa-node/hansa/ledger/refusal"
)

// Entry is a leaf of the ledger's log, hashed in its RFC 8785 form. The fields
// stand in that form's order, which saves sorting them.
type Entry[T any] struct {
	Actor  identity.Actor `json:"actor,omitzero"`
	Height int64          `json:"height"`
	Kind   string         `json:"kind"`
	Op     identity.ID    `json:"op"`
	// Refused is the refusal's code, if the operation was refused.
	Refused string `json:"refused,omitzero"`
	// Request tells a repeat from another request under the same idempotency key.
	Request []byte    `json:"request,omitempty"`
	Result  T         `json:"result,omitzero"`
	Time    time.Time `json:"time"`
}

// Result is a log entry, with the refusal's wording, which is not hashed.
type Result struct {
	Entry   []byte         `cbor:"1,keyasint"`
	Refusal *refusal.Error `cbor:"2,keyasint,omitempty"`
}

func encodeEntry[T any](tx *Tx, e Entry[T], canonical bool) []byte {
	e.Actor, e.Height, e.Op, e.Time = tx.Actor, tx.Height, tx.Op, tx.Time
	raw, err := json.Marshal(&e, encoding)
	if err == nil && !canonical {
		err = (*jsontext.Value)(&raw).Canonicalize()
	}
	if err != nil {
		panic(fmt.Errorf("encode %s entry: %w", e.Kind, err))
	}
	return raw
}

// OpSpace holds the place in the log of each committed operation, by its id.
const OpSpace = IndexSpace + "op/"

const (
	nodeSpace    = IndexSpace + "log-node/"
	subjectSpace = IndexSpace + "subject/"
	// Entries are stored in compressed runs, under the index of each run's last entry. No run crosses a shelf.
	runBytes, shelfEntries = 24 << 10, 1 << 14
)

// shelfOf returns the prefix of the run that holds an entry. Newer shelves sort first, so that the
// old log lies beyond every key that is still written. A compaction rewrites all that lies between
// the keys of a table, and anywhere else that would be the whole log, again and again.
func shelfOf(index int64) string { return LogSpace + Seq(math.MaxInt64-index/shelfEntries) }

type logWriter struct {
	tree   merkle.Tree
	run    []Result
	bytes  int
	writes []Write
	plain  bytes.Buffer
	packed []byte
}

func (l *logWriter) append(r Result) {
	l.tree.Append(r.Entry, func(n merkle.Node, h merkle.Hash) {
		l.writes = append(l.writes, Write{nodeSpace + n.Key(), h[:]})
	})
	l.run, l.bytes = append(l.run, r), l.bytes+len(r.Entry)
	if l.bytes >= runBytes || l.tree.Size%shelfEntries == 0 {
		l.flush()
	}
}

func (l *logWriter) flush() {
	if len(l.run) == 0 {
		return
	}
	const framing = 16
	l.plain.Reset()
	l.plain.Grow(l.bytes + framing*len(l.run))
	if err := cbor.MarshalToBuffer(l.run, &l.plain); err != nil {
		panic(Fault{err})
	}
	l.packed = s2.Encode(l.packed[:cap(l.packed)], l.plain.Bytes())
	last := l.tree.Size - 1
	l.writes = append(l.writes, Write{shelfOf(last) + Seq(last), bytes.Clone(l.packed)})
	l.run, l.bytes = l.run[:0], 0
}

func decodeRun(stored []byte) (run []Result, _ error) {
	raw, err := s2.Decode(nil, stored)
	if err == nil {
		err = cbor.Unmarshal(raw, &run)
	}
	return run, err
}

// record logs an operation's result and then the events that it emitted.
func (tx *Tx) record(r Result) {
	pointTo := func(key string) { tx.Set(key, binary.AppendVarint(nil, tx.LogIndex())) }
	if r.Entry != nil {
		pointTo(OpSpace + tx.Op.Raw())
		for _, subject := range tx.subjects {
			pointTo(subjectSpace + subject)
		}
		tx.log.append(r)
	}
	for _, e := range tx.events {
		if e.subject != "" {
			pointTo(subjectSpace + e.subject)
		}
		tx.log.append(Result{Entry: e.entry})
	}
	tx.undo, tx.events, tx.subjects = tx.undo[:0], nil, nil
}

func logIndex(r Reader, key string) (int64, bool) {
	raw, ok := r.Get(key)
	index, _ := binary.Varint(raw)
	return index, ok
}

// OpIndex returns the place in the log of a committed operation.
func OpIndex(r Reader, op identity.ID) (int64, bool) { return logIndex(r, OpSpace+op.Raw()) }

// SubjectIndex returns the place in the log of the newest entry about id.
func SubjectIndex(r Reader, id string) (int64, bool) { return logIndex(r, subjectSpace+id) }

// Log yields committed entries in order, with their indexes, starting at from.
func Log(r Reader, from int64) iter.Seq2[int64, Result] {
	return func(yield func(int64, Result) bool) {
		for next, more := from, true; more; {
			shelf := shelfOf(next)
			more = false
			for key, raw := range r.Scan(Range{Prefix: shelf, From: Seq(next)}) {
				run, err := decodeRun(raw)
				if err != nil {
					panic(Fault{fmt.Errorf("decode %s: %w", key, err)})
				}
				last, _ := ParseSeq(key[len(shelf):])
				for i, result := range run {
					if index := last + 1 - int64(len(run)-i); index >= from && !yield(index, result) {
						return
					}
				}
				next, more = last+1, (last+1)%shelfEntries == 0
			}
		}
	}
}

// LogAt returns one committed entry.
func LogAt(r Reader, index int64) (Result, bool) {
	for at, result := range Log(r, index) {
		return result, at == index
	}
	return Result{}, false
}

// LogTree reads the log as a Merkle tree.
func LogTree(r Reader) merkle.Source {
	return merkle.Source{
		Kept: func(n merkle.Node) (h merkle.Hash, ok bool) {
			raw, _ := r.Get(nodeSpace + n.Key())
			ok = copy(h[:], raw) == len(h)
			return h, ok
		},
		Leaves: func(from, count int64) (leaves [][]byte) {
			for _, result := range Log(r, from) {
				if leaves = append(leaves, result.Entry); int64(len(leaves)) == count {
					break
				}
			}
			return leaves
		},
	}
}

// SameLogRun reports whether two values of one key are the same run of log
// entries. The wording of their refusals may differ, as it may between releases.
func SameLogRun(key string, a, b []byte) bool {
	runA, errA := decodeRun(a)
	runB, errB := decodeRun(b)
	return strings.HasPrefix(key, LogSpace) && errA == nil && errB == nil &&
		slices.EqualFunc(runA, runB, func(x, y Result) bool { return bytes.Equal(x.Entry, y.Entry) })
}
