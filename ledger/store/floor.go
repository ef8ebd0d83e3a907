package store

import (
	"context"
	"syscall"
	"time"

	"github.com/hansa-node/hansa/ledger/notify"
)

// Floor is the free space under which the store waits instead of writing. Badger
// writes through mapped files, where a full disk is a signal and not an error.
// What is left must hold the flushes and compactions that are under way.
const Floor = 128 << 20

// KeepFloor makes every update wait while the disk has less than [Floor] free, until ctx ends.
func (db *DB) KeepFloor(ctx context.Context) { db.floor.Store(&ctx) }

// reading is the disk's free space at some time.
type reading struct {
	free int64
	at   time.Time
}

// Free returns the space that is left on the store's disk. Every write asks, so a reading serves for a moment.
func (db *DB) Free() (int64, error) {
	const freshFor = 2 * time.Millisecond
	if last := db.space.Load(); last != nil && time.Since(last.at) < freshFor {
		return last.free, nil
	}
	var stat syscall.Statfs_t
	if err := syscall.Fstatfs(int(db.dir.Fd()), &stat); err != nil {
		return 0, err
	}
	now := reading{int64(stat.Bavail) * int64(stat.Bsize), time.Now()} //nolint:unconvert // the types differ between systems
	db.space.Store(&now)
	return now.free, nil
}

func (db *DB) awaitRoom() {
	for ctx := db.floor.Load(); ctx != nil; {
		if free, err := db.Free(); err != nil || free >= Floor || !notify.Wait(*ctx, nil, 100*time.Millisecond) {
			return
		}
	}
}

const collectEvery = time.Minute

// collect frees the space of large values that were replaced or deleted, which Badger does only when asked.
func (db *DB) collect(ctx context.Context) {
	for ctx.Err() == nil {
		if free, err := db.Free(); err != nil || free < Floor || db.badger.RunValueLogGC(0.5) != nil {
			return
		}
	}
}
