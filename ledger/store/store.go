// Package store is a node's one Badger database, set up so that a write which
// returned would survive a power cut and a damaged value is never returned.
package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/state"
)

// Format is the version of the stored layout.
const Format = 1

// ErrLocked means that another process has the store open.
var ErrLocked = errors.New("another process is using this data")

var formatRow = state.NewLocal[int]("format")

// DB is an open store. It is safe for concurrent use. Updates are not checked
// against each other: give each key one writer, or lock around the update.
type DB struct {
	badger   *badger.DB
	dir      *os.File
	staged   stage
	versions versions
	ops      *opFilter

	stop    context.CancelFunc
	running sync.WaitGroup
	written atomic.Bool
	space   atomic.Pointer[reading]
	floor   atomic.Pointer[context.Context]

	// These belong to the commit in progress.
	dirSynced time.Time
	marks     *os.File
}

func settings(dir string, log *slog.Logger) badger.Options {
	return badger.DefaultOptions(dir).WithLogger(badgerLog{log}).
		WithSyncWrites(true).WithDetectConflicts(false).WithMetricsEnabled(false).
		WithChecksumVerificationMode(options.OnBlockRead).WithVerifyValueChecksum(true).
		WithMemTableSize(32 << 20).WithNumMemtables(2).WithNumCompactors(2).
		// Most keys come in order, and each level rewrites them, so levels are few. Building a table takes many times its size in memory.
		WithBaseLevelSize(32 << 20).WithLevelSizeMultiplier(30).WithBaseTableSize(1 << 20).
		WithValueThreshold(64 << 10).WithValueLogFileSize(64 << 20).
		WithBloomFalsePositive(0.001). // each of a peer's records is looked for, and missed, in every level
		WithBlockCacheSize(16 << 20).WithIndexCacheSize(0)
}

// Open opens the store in dir, and makes it if there is none.
func Open(dir string, log *slog.Logger) (*DB, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	opts := settings(dir, log)
	if err := checkTables(opts, options.OnTableRead); err != nil {
		return nil, err
	}
	b, err := openBadger(opts)
	if err != nil {
		return nil, err
	}
	newest, marked := b.MaxVersion(), lastMark(dir)
	if newest < marked {
		return nil, errors.Join(fmt.Errorf("%s has lost its last %d writes: %w", dir, marked-newest, ErrDamaged), b.Close())
	}
	db := &DB{badger: b, ops: newOpFilter(), versions: versions{tried: newest, durable: newest, cache: newRowCache(), views: map[uint64]int{}}}
	if db.marks, err = os.OpenFile(filepath.Join(dir, markFile), os.O_CREATE|os.O_WRONLY, 0o600); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	if db.dir, err = os.Open(dir); err != nil {
		return nil, errors.Join(err, b.Close(), db.marks.Close())
	}
	var ctx context.Context
	ctx, db.stop = context.WithCancel(context.Background())
	db.running.Go(func() {
		view := db.Snapshot()
		defer view.Close()
		db.ops.fill(ctx, view)
	})
	db.running.Go(func() { db.keepSmall(ctx) })
	db.running.Go(func() { db.keepCheckpointed(ctx) })
	db.running.Go(func() {
		for notify.Wait(ctx, nil, collectEvery) {
			db.collect(ctx)
		}
	})
	if err := db.Update(func(w state.Writer) error { return checkFormat(w, marked > 0) }); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", dir, err), db.Close())
	}
	return db, nil
}

func openBadger(opts badger.Options) (*badger.DB, error) {
	b, err := badger.OpenManaged(opts)
	if err != nil && strings.Contains(err.Error(), "Cannot acquire directory lock") {
		return nil, fmt.Errorf("%s: %w", opts.Dir, ErrLocked)
	}
	if err != nil && removeEmptyLogs(opts.Dir) {
		b, err = badger.OpenManaged(opts)
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", opts.Dir, err)
	}
	return b, nil
}

// removeEmptyLogs clears what a crash leaves between making a log file and
// sizing it. Badger fails on each such file in turn, and sizes it as it fails.
func removeEmptyLogs(dir string) (worthRetry bool) {
	for _, pattern := range []string{"*.mem", "*.vlog"} {
		names, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, name := range names {
			worthRetry = true
			path := filepath.Join(dir, name)
			if info, err := os.Stat(path); err == nil && info.Size() == 0 {
				_ = os.Remove(path) // if it stays, the retry reports it
			}
		}
	}
	return worthRetry
}

func checkFormat(w state.Writer, used bool) error {
	switch format, ok := formatRow.Get(w, ""); {
	case !ok && used:
		return ErrDamaged
	case !ok:
		formatRow.Put(w, "", Format)
	case format != Format:
		return fmt.Errorf("the data has format %d and this release reads format %d; run a newer release", format, Format)
	}
	return nil
}

// Close closes the store.
func (db *DB) Close() error {
	db.stop()
	db.running.Wait()
	return errors.Join(db.Checkpoint(), db.badger.Close(), db.dir.Close(), db.marks.Close())
}

// Snapshot returns a view of the store as it is now. The caller must close it.
func (db *DB) Snapshot() *Txn { return db.begin(false) }

// View calls read with a consistent view.
func (db *DB) View(read func(state.Reader) error) (err error) {
	txn := db.Snapshot()
	defer txn.Close()
	defer Catch(&err)
	return read(txn)
}

// Update applies change's writes together, and returns once they are on disk.
// A staged row must be changed only by [DB.Stage].
func (db *DB) Update(change func(state.Writer) error) error {
	return db.update(func(t *Txn) error { return change(t) })
}

func (db *DB) update(change func(*Txn) error) (err error) {
	db.awaitRoom()
	txn := db.begin(true)
	defer txn.Close()
	defer Catch(&err)
	if err := change(txn); err != nil || !txn.changed {
		return err
	}
	if txn.deleted { // compaction could drop a commit of deletions alone, and the mark would then be past the newest
		formatRow.Put(txn, "", Format)
	}
	return db.commit(txn)
}

// Apply stores writes as Update does.
func (db *DB) Apply(writes []state.Write) error {
	return db.Update(func(w state.Writer) error {
		for _, write := range writes {
			if write.Value == nil {
				w.Delete(write.Key)
			} else {
				w.Set(write.Key, write.Value)
			}
		}
		return nil
	})
}

// syncDir looks after a new log. Above all it makes the log's name durable, which Badger leaves undone.
func (db *DB) syncDir() error {
	info, err := db.dir.Stat()
	if err != nil || info.ModTime().Equal(db.dirSynced) {
		return err
	}
	db.adviseLogs()
	if err := db.dir.Sync(); err != nil {
		return err
	}
	// File times are coarse: a second change may yet get this same time.
	if time.Since(info.ModTime()) > 20*time.Millisecond {
		db.dirSynced = info.ModTime()
	}
	return nil
}

// CheckSums reads every table and checks it against its checksums.
func (db *DB) CheckSums() error { return Tolerate(db.badger.VerifyChecksum) }

// Catch turns a [state.Fault] panic into an error. Defer it.
func Catch(err *error) {
	switch p := recover().(type) {
	case nil:
	case state.Fault:
		*err = p
	default:
		panic(p)
	}
}

type badgerLog struct{ log *slog.Logger }

func (l badgerLog) Errorf(format string, args ...any) {
	l.log.Error("store: " + strings.TrimSpace(fmt.Sprintf(format, args...)))
}
func (badgerLog) Warningf(string, ...any) {}
func (badgerLog) Infof(string, ...any)    {}
func (badgerLog) Debugf(string, ...any)   {}
