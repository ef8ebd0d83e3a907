package store

import "github.com/hansa-node/hansa/ledger/state"

var restoredRow = state.NewLocal[bool]("restored")

// SetRestored notes whether the store may be older than what its node has signed.
func (db *DB) SetRestored(restored bool) error {
	return db.Update(func(w state.Writer) error {
		restoredRow.Put(w, "", restored)
		return nil
	})
}

// Restored reports what SetRestored last noted.
func (db *DB) Restored() (restored bool, err error) {
	err = db.View(func(r state.Reader) error {
		restored, _ = restoredRow.Get(r, "")
		return nil
	})
	return restored, err
}
