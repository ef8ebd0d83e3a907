package store

import (
	"log/slog"
	"testing"

	"github.com/dgraph-io/badger/v4"

	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/state/statetest"
)

func TestCompactionKeepsWhatOpenViewsNeedAndNoMore(t *testing.T) {
	db := statetest.Must(Open(t.TempDir(), slog.New(slog.DiscardHandler)))
	defer db.Close()
	set := func(value string) {
		if err := db.Apply([]state.Write{{Key: "k", Value: []byte(value)}}); err != nil {
			t.Fatal(err)
		}
	}
	set("first")
	set("second")
	view := db.Snapshot()
	defer view.Close()
	set("third")
	set("last")
	// Dropping a prefix is Badger's one way to have the memtable flushed and compacted at once.
	if err := db.Apply([]state.Write{{Key: "dropped", Value: []byte{1}}}); err != nil || db.badger.DropPrefix([]byte("dropped")) != nil {
		t.Fatal("cannot compact", err)
	}
	if got, _ := view.Get("k"); string(got) != "second" {
		t.Errorf("the view reads %q", got)
	}
	all := view.badger.NewKeyIterator([]byte("k"), badger.IteratorOptions{})
	defer all.Close()
	for all.Rewind(); all.Valid(); all.Next() {
		if got := value(all.Item()); string(got) != "second" {
			t.Errorf("%q was kept, though no view can read it", got)
		}
	}
}
