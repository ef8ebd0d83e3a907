package state

import (
	"bytes"

	lru "github.com/hashicorp/golang-lru/v2"
)

type decoded[V any] struct {
	raw   []byte
	value V
}

// Shared returns the table with a memory of so many rows as last decoded, for one that callers
// outside a block read far more often than it changes. They must not change what they get.
// Rules decode their own copies, so that nothing a node did before can reach a block's outcome.
func (t Table[V]) Shared(rows int) Table[V] {
	t.memo, _ = lru.New[string, decoded[V]](rows) // it fails only on a size below 1
	return t
}

func (t Table[V]) decodeShared(key string, raw []byte) V {
	if t.memo == nil {
		return t.decode(key, raw)
	}
	last, ok := t.memo.Get(key)
	if !ok || !bytes.Equal(last.raw, raw) {
		last = decoded[V]{raw, t.decode(key, raw)}
		t.memo.Add(key, last)
	}
	return last.value
}
