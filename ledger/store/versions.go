package store

import (
	"sync"

	"github.com/hansa-node/hansa/ledger/state"
)

// versions numbers the commits. If Badger did that, each new view would wait for every
// commit in progress to reach the disk. Here it gets the last that has, at once.
type versions struct {
	// committing is held for a whole commit. Badger too syncs them one by one.
	committing sync.Mutex
	tried      uint64

	mu      sync.Mutex
	durable uint64
	cache   *rowCache
	views   map[uint64]int // how many are open at each version
}

// enter opens a view of the newest version.
func (v *versions) enter() (uint64, *rowCache) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.views[v.durable]++
	return v.durable, v.cache
}

func (v *versions) leave(version uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.views[version]--; v.views[version] == 0 {
		delete(v.views, version)
	}
}

// publish makes a version the newest, and returns the oldest that is still in view.
func (v *versions) publish(version uint64, changedLedger bool) (oldest uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.durable = version; changedLedger {
		v.cache = newRowCache()
	}
	for open := range v.views {
		version = min(version, open)
	}
	return version
}

// commit returns once a transaction's writes are on disk and in every new view.
func (db *DB) commit(txn *Txn) error {
	v := &db.versions
	v.committing.Lock()
	defer v.committing.Unlock()
	v.tried++
	if err := txn.badger.CommitAt(v.tried, nil); err != nil {
		return state.Fault{Err: err}
	}
	db.written.Store(true)
	err := db.syncDir()
	db.badger.SetDiscardTs(v.publish(v.tried, txn.changedLedger))
	if err != nil {
		return err
	}
	return db.mark(v.tried)
}
