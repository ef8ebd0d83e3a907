package store_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/ledger/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestStagedRowsReadAsStoredOnesDo(t *testing.T) {
	dir, random, want := t.TempDir(), rand.New(rand.NewPCG(1, 2)), map[string]string{}
	db := statetest.Must(store.Open(dir, quiet))
	key := func() string { return fmt.Sprintf("%c/%02d", "ais"[random.IntN(3)], random.IntN(30)) }
	for step := range 2000 {
		w := state.Write{Key: key()}
		if delete(want, w.Key); random.IntN(3) > 0 {
			want[w.Key] = fmt.Sprint(step)
			w.Value = []byte(want[w.Key])
		}
		must(t, db.Stage([]state.Write{w}))
		if step%500 == 499 {
			must(t, db.Close())
			db = statetest.Must(store.Open(dir, quiet))
		} else if random.IntN(40) == 0 {
			must(t, db.Checkpoint())
		}
		at := key()
		span := state.Range{Prefix: at[:2], From: at[2 : 2+2*random.IntN(2)], Reverse: random.IntN(2) == 0}
		var got, expected []string
		for _, k := range slices.Sorted(maps.Keys(want)) {
			if strings.HasPrefix(k, span.Prefix) && (span.From == "" || k == at || k > at != span.Reverse) {
				expected = append(expected, k+"="+want[k])
			}
		}
		if span.Reverse {
			slices.Reverse(expected)
		}
		view := db.Snapshot()
		for k, value := range view.Scan(span) {
			got = append(got, k+"="+string(value))
		}
		value, ok := view.Get(at)
		view.Close()
		if !slices.Equal(got, expected) || string(value) != want[at] || ok != (want[at] != "") {
			t.Fatalf("step %d: %+v gave %v, not %v; %s is %q, and should be %q", step, span, got, expected, at, value, want[at])
		}
	}
	must(t, db.Close())
}

func TestAViewIsOfOneMomentWhileRowsMoveToDisk(t *testing.T) {
	db := statetest.Must(store.Open(t.TempDir(), quiet))
	const steps = 600
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			for last := int64(0); last < steps; {
				view := db.Snapshot()
				even, _ := view.Get("s/0")
				odd, _ := view.Get("s/1")
				view.Close()
				a, _ := state.ParseSeq(string(even))
				b, _ := state.ParseSeq(string(odd))
				if max(a, b) < last || max(a-b, b-a) > 1 {
					t.Errorf("read %d and %d, after %d", a, b, last)
					return
				}
				last = max(a, b)
			}
		})
	}
	for n := int64(1); n <= steps; n++ {
		must(t, db.Stage([]state.Write{{Key: fmt.Sprint("s/", n%2), Value: []byte(state.Seq(n))}}))
		if n%3 == 0 {
			must(t, db.Checkpoint())
		}
	}
	readers.Wait()
	must(t, db.Close())
}
