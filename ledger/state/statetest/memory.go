package statetest

import (
	"iter"
	"slices"
	"strings"

	"github.com/hansa-node/hansa/ledger/state"
)

// Memory is a [state.Reader] over a map.
type Memory map[string][]byte

// Get implements [state.Reader].
func (m Memory) Get(key string) ([]byte, bool) {
	value, ok := m[key]
	return value, ok
}

// Scan implements [state.Reader].
func (m Memory) Scan(span state.Range) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		var keys []string
		for key := range m {
			rest, ok := strings.CutPrefix(key, span.Prefix)
			if ok && (span.From == "" || rest == span.From || rest > span.From != span.Reverse) {
				keys = append(keys, key)
			}
		}
		if slices.Sort(keys); span.Reverse {
			slices.Reverse(keys)
		}
		for _, key := range keys {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}

// Apply stores a block's writes.
func (m Memory) Apply(writes []state.Write) {
	for _, w := range writes {
		if m[w.Key] = w.Value; w.Value == nil {
			delete(m, w.Key)
		}
	}
}
