package store

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/btree"

	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/state"
)

const (
	// Staged rows go to disk before they pass this size, which with one more block fits a transaction.
	maxStaged       = 3 << 20
	rowOverhead     = 64
	checkpointEvery = time.Second
)

// rows is a sorted set of changes. A nil value is a deletion. Once published, it never changes.
type rows = btree.Map[string, []byte]

// stage holds the changes that readers see and the disk does not have yet.
type stage struct {
	now atomic.Pointer[rows]

	mu    sync.Mutex
	next  *rows
	bytes int
}

// Stage applies writes together, and leaves them for a later checkpoint to store. It is for what
// the caller can work out again from something that is on disk, as the ledger's state from its blocks.
// A row that many blocks change is then written once. After a crash the store is as after some earlier call.
func (db *DB) Stage(writes []state.Write) error {
	db.awaitRoom()
	s, size := &db.staged, 0
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range writes {
		size += len(w.Key) + len(w.Value) + rowOverhead
	}
	if s.bytes+size > maxStaged {
		if err := db.checkpoint(); err != nil {
			return err
		}
	}
	if s.next == nil {
		const degree = 8 // small nodes, since each block copies those that it changes
		s.next = btree.NewMap[string, []byte](degree)
	}
	for _, w := range writes {
		db.ops.add(w.Key)
		if old, replaced := s.next.Set(w.Key, w.Value); replaced {
			size -= len(w.Key) + len(old) + rowOverhead
		}
	}
	s.bytes += size
	s.now.Store(s.next.Copy())
	return nil
}

// Checkpoint returns once all that was staged is on disk.
func (db *DB) Checkpoint() error {
	db.staged.mu.Lock()
	defer db.staged.mu.Unlock()
	return db.checkpoint()
}

func (db *DB) checkpoint() error {
	s := &db.staged
	if s.next == nil {
		return nil
	}
	if err := db.update(func(t *Txn) error {
		s.next.Scan(func(key string, value []byte) bool {
			if value != nil {
				t.set(key, value)
			} else if t.load(key) != nil {
				t.Delete(key)
			}
			return true
		})
		return nil
	}); err != nil {
		return err
	}
	s.next, s.bytes = nil, 0
	s.now.Store(nil)
	return nil
}

func (db *DB) keepCheckpointed(ctx context.Context) {
	for notify.Wait(ctx, nil, checkpointEvery) {
		_ = db.Checkpoint() // the rows stay staged, and Stage reports the error once they fill up
	}
}

// begin opens a view of the disk and the staged rows as they were at one moment.
func (db *DB) begin(update bool) *Txn {
	for {
		staged := db.staged.now.Load()
		version, cache := db.versions.enter()
		t := &Txn{badger: db.badger.NewTransactionAt(version, update), staged: staged, cache: cache, ops: db.ops, versions: &db.versions}
		// With nothing staged the disk alone is whole. Otherwise it may since have got newer rows than these.
		if staged == nil || db.staged.now.Load() == staged {
			return t
		}
		t.Close()
	}
}
