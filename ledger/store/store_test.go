package store_test

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/store"
)

var quiet = slog.New(slog.DiscardHandler)

func TestOpensAtOnceAfterACrashLeftEmptyLogs(t *testing.T) {
	for _, left := range [][]string{{"00007.mem"}, {"000007.vlog"}, {"00007.mem", "00008.mem", "000007.vlog"}} {
		dir := t.TempDir()
		db, err := store.Open(dir, quiet)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := store.Open(dir, quiet); !errors.Is(err, store.ErrLocked) {
			t.Errorf("a second open: %v", err)
		}
		err = errors.Join(db.Apply([]state.Write{{Key: "k", Value: []byte("v")}}), db.Close())
		for _, name := range left {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		}
		db, openErr := store.Open(dir, quiet)
		if err := errors.Join(err, openErr); err != nil {
			t.Fatalf("%v: %v", left, err)
		}
		view := db.Snapshot()
		if got, _ := view.Get("k"); string(got) != "v" {
			t.Errorf("%v: read %q", left, got)
		}
		view.Close()
		if err := db.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
