package store_test

import (
	"errors"
	"testing"

	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/ledger/store"
)

func TestARowThatWasReadBeforeIsNeverStale(t *testing.T) {
	db := statetest.Must(store.Open(t.TempDir(), quiet))
	defer db.Close()
	const key = state.HashedSpace + "row"
	expect := func(r state.Reader, want string) {
		t.Helper()
		if got, found := r.Get(key); string(got) != want || found != (want != "") {
			t.Errorf("read %q (%v), want %q", got, found, want)
		}
	}
	staged := func(value []byte) error {
		return errors.Join(db.Stage([]state.Write{{Key: key, Value: value}}), db.Checkpoint())
	}
	last := ""
	for _, c := range []struct {
		want   string
		change func() error
	}{
		{"staged", func() error { return staged([]byte("staged")) }},
		{"", func() error { return staged(nil) }},
		{"set", func() error {
			return db.Update(func(w state.Writer) error {
				expect(w, "")
				w.Set(key, []byte("set"))
				expect(w, "set")
				return nil
			})
		}},
		{"set", func() error {
			_ = db.Update(func(w state.Writer) error {
				w.Delete(key)
				expect(w, "")
				return errors.New("undone")
			})
			return nil
		}},
		{"", func() error { return db.Apply([]state.Write{{Key: key}}) }},
	} {
		before := db.Snapshot()
		must(t, c.change())
		expect(before, last) // first, so that it would leave the old row for the newer view to find
		after := db.Snapshot()
		expect(after, c.want)
		expect(before, last)
		before.Close()
		after.Close()
		last = c.want
	}
}
