package store

import (
	"errors"
	"log/slog"
	"runtime"
	"testing"

	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/state/statetest"
)

func TestTheFilterHidesNoOperation(t *testing.T) {
	const each = 2000
	dir, stored := t.TempDir(), int64(0)
	key := func(n int64) string { return state.OpSpace + state.Seq(n) }
	more := func() (writes []state.Write) {
		for range each {
			writes, stored = append(writes, state.Write{Key: key(stored), Value: []byte{1}}), stored+1
		}
		return writes
	}
	for range 3 {
		db := statetest.Must(Open(dir, slog.New(slog.DiscardHandler)))
		err := errors.Join(db.Apply(more()), db.Stage(more()))
		for whole := false; !whole; runtime.Gosched() {
			whole = db.ops.whole.Load()
			view := db.Snapshot()
			for n := range stored + 1 {
				if _, found := view.Get(key(n)); found != (n < stored) {
					t.Fatalf("operation %d of %d: found is %v", n, stored, found)
				}
			}
			view.Close()
		}
		passed := 0
		for n := range int64(each) {
			if !db.ops.rulesOut(key(stored + n)) {
				passed++
			}
		}
		if err := errors.Join(err, db.Close()); err != nil || passed > each/100 {
			t.Fatalf("%d of %d absent keys passed: %v", passed, each, err)
		}
	}
}
