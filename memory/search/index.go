// Package search is ranked full-text search over a node's statements.
//
// The [Index] follows the chain's arrival numbers, so it adds nothing to a write.
// New documents are indexed in memory. When there are enough they are stored as
// one immutable run, and the rest are simply indexed again after a restart. A
// query first catches up, so it sees everything that was acknowledged before it.
package search

import (
	"cmp"
	"context"
	"encoding/binary"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/store"
)

// Reach says who may see a document.
type Reach uint8

// The reaches.
const (
	Shared Reach = iota
	// Sealed documents are for some readers, whom the caller picks out of the hits.
	Sealed
	// Private documents are for their author, and the operator.
	Private
)

// Doc is a statement as it is indexed.
type Doc struct {
	Arrival    int64
	Author     identity.Actor
	Type       string
	Confidence float64
	Time       time.Time
	Reach      Reach
	Text       string
}

// Source yields the documents that arrived after a number, in order.
type Source func(r state.Reader, after int64) iter.Seq[Doc]

// The table's name has the version of the terms and the layout.
var manifests = state.NewLocal[manifest]("search-run-1")

// Index is a node's search index. It is safe for concurrent use.
type Index struct {
	db     *store.DB
	seed   uint64
	source Source

	// writing is held to change the index, and mu also while what queries read changes.
	writing sync.Mutex
	mu      sync.RWMutex
	runs    []*run // oldest first; the last is in memory
	lastID  int64
	upTo    atomic.Int64
}

// New returns the index in a store, which is read when it is first used. The secret must be the same each time.
func New(db *store.DB, secret identity.ID, source Source) *Index {
	return &Index{db: db, seed: binary.LittleEndian.Uint64(secret[:]), source: source}
}

// UpTo returns the arrival number that the index has reached.
func (x *Index) UpTo() int64 { return x.upTo.Load() }

func (x *Index) load() error {
	if x.runs != nil {
		return nil
	}
	return x.db.View(func(view state.Reader) error {
		var runs []*run
		var upTo int64
		for _, m := range manifests.All(view, "") {
			r, err := loadRun(view, m)
			if err != nil {
				return err
			}
			runs, upTo, x.lastID = append(runs, r), m.UpTo, max(x.lastID, m.ID)
		}
		runs = append(runs, newRun(upTo))
		x.mu.Lock()
		defer x.mu.Unlock()
		x.runs = runs
		x.upTo.Store(upTo)
		return nil
	})
}

// CatchUp indexes everything up to an arrival number, which must have been stored.
func (x *Index) CatchUp(ctx context.Context, upTo int64) error {
	if upTo > 0 && x.UpTo() >= upTo {
		return nil
	}
	x.writing.Lock()
	defer x.writing.Unlock()
	err := x.load()
	for err == nil && x.UpTo() < upTo {
		err = cmp.Or(ctx.Err(), x.extend(upTo))
	}
	return err
}

// extend fills the run in memory, and stores it if it is then full.
func (x *Index) extend(upTo int64) error {
	tail := x.runs[len(x.runs)-1]
	if err := x.db.View(func(view state.Reader) error {
		x.mu.Lock()
		defer x.mu.Unlock()
		fill(tail, x.seed, x.source(view, tail.UpTo), upTo)
		return nil
	}); err != nil {
		return err
	}
	if tail.full() {
		if err := x.replace(len(x.runs)-1, tail, newRun(tail.UpTo)); err != nil {
			return err
		}
	}
	x.upTo.Store(tail.UpTo)
	return nil
}

func fill(r *run, seed uint64, docs iter.Seq[Doc], upTo int64) {
	for d := range docs {
		if r.full() {
			return
		}
		if d.Arrival > upTo {
			break
		}
		r.add(seed, d)
	}
	r.UpTo = max(r.UpTo, upTo)
}

// replace stores a run in place of the i-th, and adds any that follow it.
func (x *Index) replace(i int, r *run, more ...*run) error {
	stored, err := r.store(x.db, x.lastID+1)
	if err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if err := x.db.Update(func(w state.Writer) error {
		manifests.Put(w, state.Seq(stored.After), stored.manifest)
		if old := x.runs[i]; old.terms == nil {
			for part := range old.Buckets + 1 {
				w.Delete(old.key(part))
			}
		}
		return nil
	}); err != nil {
		return err
	}
	x.runs, x.lastID = slices.Replace(x.runs, i, i+1, append([]*run{stored}, more...)...), stored.ID
	return nil
}

// Forget notes that documents which arrived after one number and up to another have been erased.
func (x *Index) Forget(after, upTo int64) error {
	x.writing.Lock()
	defer x.writing.Unlock()
	if err := x.load(); err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.db.Update(func(w state.Writer) error {
		for _, r := range x.runs {
			if r.After < upTo && after < r.UpTo && !r.Stale {
				if r.Stale = true; r.terms == nil {
					manifests.Put(w, state.Seq(r.After), r.manifest)
				}
			}
		}
		return nil
	})
}

// Purge indexes again the runs that have erased documents, so that no trace of those stays.
func (x *Index) Purge(ctx context.Context) error {
	x.writing.Lock()
	defer x.writing.Unlock()
	err := x.load()
	for i := 0; err == nil && i < len(x.runs); i++ {
		old := x.runs[i]
		if !old.Stale {
			continue
		}
		fresh := newRun(old.After)
		err = x.db.View(func(view state.Reader) error {
			fill(fresh, x.seed, x.source(view, old.After), old.UpTo)
			return ctx.Err()
		})
		if err == nil && old.terms == nil {
			err = x.replace(i, fresh)
		} else if err == nil {
			x.mu.Lock()
			x.runs[i] = fresh
			x.mu.Unlock()
		}
	}
	return err
}
