package store

import (
	"context"
	"hash/maphash"
	"strings"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"

	"github.com/hansa-node/hansa/ledger/state"
)

// With a million operations, the filter lets one absent key in a thousand through. Past maxFiltered it would let most.
const filterWords, maxFiltered = 1 << 19, 16 << 20

// opFilter is a Bloom filter over the index of operations. Each new operation is looked for there
// and missed, which in Badger costs a search of each memtable and a filter in each level.
type opFilter struct {
	seed  maphash.Seed
	words []atomic.Uint64
	// whole is set once it has the keys that were stored before the store was opened.
	whole atomic.Bool
}

func newOpFilter() *opFilter {
	return &opFilter{seed: maphash.MakeSeed(), words: make([]atomic.Uint64, filterWords)}
}

// place puts all of a key's bits in one word, so that a lookup is one read of memory.
func (f *opFilter) place(key string) (word *atomic.Uint64, bits uint64) {
	h := maphash.String(f.seed, key)
	return &f.words[h>>32%filterWords], 1<<(h&63) | 1<<(h>>6&63) | 1<<(h>>12&63) | 1<<(h>>18&63)
}

// add must come before any view can have the key.
func (f *opFilter) add(key string) {
	if strings.HasPrefix(key, state.OpSpace) {
		word, bits := f.place(key)
		word.Or(bits)
	}
}

// rulesOut reports whether a key has certainly never been written.
func (f *opFilter) rulesOut(key string) bool {
	if !strings.HasPrefix(key, state.OpSpace) || !f.whole.Load() {
		return false
	}
	word, bits := f.place(key)
	return word.Load()&bits != bits
}

// fill adds the stored keys. If it cannot get through them, the filter stays out of use.
func (f *opFilter) fill(ctx context.Context, view *Txn) {
	_ = Tolerate(func() error {
		it := view.badger.NewIterator(badger.IteratorOptions{Prefix: []byte(state.OpSpace)})
		defer it.Close()
		it.Rewind()
		for n := 0; it.Valid() && n < maxFiltered && ctx.Err() == nil; n++ {
			f.add(string(it.Item().Key()))
			it.Next()
		}
		f.whole.Store(!it.Valid())
		return nil
	})
}
