package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/state"
)

func opened(t *testing.T, dir string) *DB {
	t.Helper()
	db, err := Open(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return db
}

func TestWritesLostFromTheLogAreNoticed(t *testing.T) {
	t.Parallel()
	dir, crashed := t.TempDir(), t.TempDir()
	db := opened(t, dir)
	for i := range 10 {
		if err := db.Apply([]state.Write{{Key: fmt.Sprint("key", i), Value: []byte("value")}}); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"MANIFEST", "KEYREGISTRY", markFile, "00001.mem"} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if at := bytes.Index(data, []byte("key9")); at >= 0 {
			data = data[:1<<20]
			data[at] ^= 1
		}
		if err := errors.Join(err, os.WriteFile(filepath.Join(crashed, name), data, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	for range 2 { // the first try must not hide it from the second
		if _, err := Open(crashed, slog.New(slog.DiscardHandler)); !errors.Is(err, ErrDamaged) {
			t.Errorf("got %v", err)
		}
	}
	if err := db.Close(); err != nil {
		t.Error(err)
	}
}

func TestTheSpaceOfReplacedValuesIsFreed(t *testing.T) {
	t.Parallel()
	dir, value := t.TempDir(), bytes.Repeat([]byte{1}, 256<<10)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	const rounds = 6 // each close makes a table, and this many are compacted
	for round := range rounds + 1 {
		db := opened(t, dir)
		var err error
		for range 4 {
			err = errors.Join(err, db.Apply([]state.Write{{Key: "large", Value: value}}))
		}
		if round == rounds {
			for logs := rounds; err == nil && logs > 3; {
				db.collect(t.Context())
				names, _ := filepath.Glob(filepath.Join(dir, "*.vlog"))
				if logs = len(names); !notify.Wait(ctx, nil, 20*time.Millisecond) {
					err = fmt.Errorf("%d value logs are left", logs)
				}
			}
		}
		if err := errors.Join(err, db.Close()); err != nil {
			t.Fatal(err)
		}
	}
}
