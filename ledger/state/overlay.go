package state

import "iter"

// Write is one change to storage. A nil Value deletes the key.
type Write struct {
	Key   string
	Value []byte
}

// Overlay yields stored rows as they are after some changes. Both come in order of key, downwards if reverse.
func Overlay(stored iter.Seq2[string, []byte], reverse bool, nextChange func() (Write, bool)) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		change, more := nextChange()
		emit := func() bool {
			w := change
			change, more = nextChange()
			return w.Value == nil || yield(w.Key, w.Value)
		}
		for key, raw := range stored {
			shadowed := false
			for more && (change.Key == key || change.Key < key != reverse) {
				if shadowed = change.Key == key; !emit() {
					return
				}
			}
			if !shadowed && !yield(key, raw) {
				return
			}
		}
		for more && emit() {
		}
	}
}
