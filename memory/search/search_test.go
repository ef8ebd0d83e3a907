package search

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/ledger/store"
)

// shelf is an index over documents in a slice. An erased one has no author.
type shelf struct {
	*Index
	t    *testing.T
	docs []Doc
}

func newShelf(t *testing.T) *shelf {
	db := statetest.Must(store.Open(t.TempDir(), slog.New(slog.DiscardHandler)))
	t.Cleanup(func() { _ = db.Close() })
	s := &shelf{t: t}
	s.Index = New(db, identity.ID{1}, func(_ state.Reader, after int64) iter.Seq[Doc] {
		return slices.Values(slices.DeleteFunc(slices.Clone(s.docs[after:]), func(d Doc) bool { return d.Author == "" }))
	})
	return s
}

func (s *shelf) add(reach Reach, texts ...string) {
	for _, text := range texts {
		s.docs = append(s.docs, Doc{Arrival: int64(len(s.docs) + 1), Author: "node#a", Type: "claim", Reach: reach, Text: text})
	}
}

func (s *shelf) find(q Query) []Hit {
	q.UpTo, q.Limit, q.Weight = cmp.Or(q.UpTo, int64(len(s.docs))), cmp.Or(q.Limit, 10), func(identity.Actor) float32 { return 1 }
	if err := s.CatchUp(s.t.Context(), int64(len(s.docs))); err != nil {
		s.t.Fatal(err)
	}
	return statetest.Must(s.Search(q))
}

func TestWordsAreFoundInAnyScriptAndSpelling(t *testing.T) {
	s := newShelf(t)
	cases := [][2]string{
		{"The CAFÉ opens late", "cafe"}, {"Die Straße ist naß", "STRASSE"}, {"Ｆｕｌｌｗｉｄｔｈ text", "fullwidth"},
		{"東京都の人口は増加した", "人口"}, {"我的猫很可爱", "猫"}, {"データベースが遅い", "ﾃﾞｰﾀ"}, {"서울에서 회의가 열렸다", "서울"},
		{"ภาษาไทยไม่มีช่องว่าง", "ไทย"}, {"Привет, МИР!", "мир"}, {"كَتَبَ الولد", "كتب"}, {"שָׁלוֹם עולם", "שלום"},
		{"भारत की राजधानी", "राजधानी"}, {"ΟΔΟΣ κλειστή", "οδός"}, {"使用GPU训练", "gpu"}, {"re\u0301sume\u0301 sent", "résumé"}, {"launch 🚀", "🚀"},
	}
	for _, c := range cases {
		s.add(Shared, c[0])
	}
	for i, c := range cases {
		if hits := s.find(Query{Text: c[1]}); len(hits) != 1 || hits[0].Arrival != int64(i+1) {
			t.Errorf("%q in %q: %v", c[1], c[0], hits)
		}
	}
	for _, absent := range []string{"caf", "京人", "?!", ""} {
		if hits := s.find(Query{Text: absent}); len(hits) > 0 {
			t.Errorf("%q: %v", absent, hits)
		}
	}
}

func TestRankingFavoursMoreAndRarerTermsAndIgnoresWhatIsHidden(t *testing.T) {
	s := newShelf(t)
	s.add(Shared, "pump pressure fell", "pump is on", "pressure is low", "pump is off", "nothing to see")
	q := Query{Text: "pump pressure", Filter: Filter{Reader: "node#b"}}
	before := s.find(q)
	if len(before) != 4 || before[0].Arrival != 1 || before[1].Arrival != 3 || before[2].Arrival != 4 {
		t.Errorf("ranked %v", before)
	}
	s.add(Private, "pressure pressure, and a secret")
	if after := s.find(q); !slices.Equal(before, after) {
		t.Errorf("another's private document shows: %v, then %v", before, after)
	}
}

func TestPagesHoldAcrossRunsArrivalsRestartsAndErasure(t *testing.T) {
	s := newShelf(t)
	for i := range runDocs + 500 {
		s.add(Shared, fmt.Sprintf("common w%d %s", i%100, strings.Repeat("pad ", i%7)))
	}
	q, seen := Query{Text: "w7", UpTo: int64(len(s.docs)), Limit: 50}, map[int64]bool{}
	for hits := s.find(q); len(hits) > 0; hits = s.find(q) {
		for _, hit := range hits {
			if seen[hit.Arrival] || hit.Arrival%100 != 8 {
				t.Fatalf("a repeated or wrong hit %v", hit)
			}
			seen[hit.Arrival], q.After = true, hit
		}
		s.add(Shared, "w7 came later")
		s.Index = New(s.db, identity.ID{1}, s.source)
	}
	if want := (runDocs + 500 + 92) / 100; len(seen) != want {
		t.Errorf("found %d of %d", len(seen), want)
	}

	s.docs[7].Author, s.docs[len(s.docs)-1].Author = "", ""
	if err := errors.Join(s.Forget(7, int64(len(s.docs))), s.Purge(t.Context())); err != nil {
		t.Fatal(err)
	}
	s.Index = New(s.db, identity.ID{1}, s.source)
	if hits := s.find(Query{Text: "w7", Limit: 1000}); len(hits) < len(seen) || slices.ContainsFunc(hits, func(h Hit) bool { return h.Arrival == 8 }) {
		t.Errorf("after an erasure there are %d hits, or it is among them", len(hits))
	}
}
