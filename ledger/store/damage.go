package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/ristretto/v2/z"

	"github.com/hansa-node/hansa/ledger/state"
)

// ErrDamaged means that stored bytes have changed or gone.
var ErrDamaged = errors.New("the data is damaged; `hansa repair` rebuilds it from the node's peers")

// checkTables comes before Badger sees the tables. Badger panics, on a goroutine of
// its own, at one that is cut, and reads a block with a bad checksum as having no rows.
func checkTables(opts badger.Options, mode options.ChecksumVerificationMode) (err error) {
	dir, err := os.Open(opts.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	if syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		return fmt.Errorf("%s: %w", opts.Dir, ErrLocked)
	}
	defer syscall.Flock(int(dir.Fd()), syscall.LOCK_UN) //nolint:errcheck // closing unlocks too, but not while a child is being forked
	file, err := os.Open(filepath.Join(opts.Dir, badger.ManifestFilename))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	name := file.Name()
	defer func() {
		if p := recover(); p != nil {
			err = errors.New("it is malformed")
		}
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			err = fmt.Errorf("%s: %.120v: %w", name, err, ErrDamaged) //nolint:errorlint // it can hold a whole block
		}
	}()
	manifest, _, err := badger.ReplayManifestFile(file, opts.ExternalMagicVersion, opts)
	for id, t := range manifest.Tables {
		if err == nil {
			name = table.NewFilename(id, opts.Dir)
			err = checkTable(name, table.Options{ReadOnly: true, BlockSize: opts.BlockSize, Compression: t.Compression, ChkMode: mode})
		}
	}
	return err
}

func checkTable(name string, opts table.Options) error {
	mapped, err := z.OpenMmapFile(name, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	if _, err := table.OpenTable(mapped, opts); err != nil {
		return err // it has closed the file, or the process is about to end
	}
	return mapped.Close(-1)
}

// markFile holds the number of a commit that was on disk. Badger takes damage
// in its write-ahead log for the torn end of a crash, and drops all that follows
// without a word, so that a node would forget what it had acknowledged and signed.
// The mark is written after the commit is synced, so it needs no sync itself.
const markFile = "COMMITTED"

// mark notes a commit.
func (db *DB) mark(commit uint64) error {
	text := binary.BigEndian.AppendUint64(make([]byte, 0, 12), commit)
	_, err := db.marks.WriteAt(binary.BigEndian.AppendUint32(text, crc32.ChecksumIEEE(text)), 0)
	return err
}

// lastMark returns 0 if there is no whole mark.
func lastMark(dir string) uint64 {
	text, _ := os.ReadFile(filepath.Join(dir, markFile))
	if len(text) != 12 || crc32.ChecksumIEEE(text[:8]) != binary.BigEndian.Uint32(text[8:]) {
		return 0
	}
	return binary.BigEndian.Uint64(text)
}

// Salvage calls read with what can still be read of a store that may be damaged.
// If it is whole, it is the store as it was at some time. Otherwise any row may be missing or out of date.
func Salvage(dir string, read func(r state.Reader, whole bool) error) (err error) {
	opts := settings(dir, slog.New(slog.DiscardHandler)).WithNumCompactors(0)
	if err := checkTables(opts, options.NoVerification); err != nil {
		return err
	}
	b, err := openBadger(opts)
	if err != nil {
		return err
	}
	txn := &Txn{badger: b.NewTransactionAt(b.MaxVersion(), false), cache: newRowCache(), ops: new(opFilter)}
	defer b.Close()
	defer txn.badger.Discard()
	return Tolerate(func() error { return read(txn, Tolerate(b.VerifyChecksum) == nil) })
}

// Tolerate returns any panic of read as an error. Badger panics in many ways at damaged blocks.
func Tolerate(read func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("it cannot be read")
		}
	}()
	return read()
}
