package state

import (
	"iter"

	"github.com/hansa-node/hansa/identity"
)

// IDsUnder yields, in order and starting at from, the raw ids that are the keys of a space.
func IDsUnder(r Reader, space string, from identity.ID) iter.Seq[identity.ID] {
	return func(yield func(identity.ID) bool) {
		for key := range r.Scan(Range{Prefix: space, From: from.Raw()}) {
			if !yield(identity.ID([]byte(key[len(space):]))) {
				return
			}
		}
	}
}

// OpsFrom yields the ids of committed operations in order, starting at from.
func OpsFrom(r Reader, from identity.ID) iter.Seq[identity.ID] { return IDsUnder(r, OpSpace, from) }

// SubjectsStarting yields the log's subjects that start with prefix, less those that extend another.
func SubjectsStarting(r Reader, prefix string) iter.Seq[string] {
	return keysStarting(r, subjectSpace, prefix)
}

// KeysStarting yields the keys of the rows under scope that start with prefix, less those that extend another.
func (t Table[V]) KeysStarting(r Reader, scope, prefix string) iter.Seq[string] {
	return keysStarting(r, t.prefix+scope, prefix)
}

func keysStarting(r Reader, space, prefix string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for from := ""; ; {
			found := ""
			for key := range r.Scan(Range{Prefix: space + prefix, From: from}) {
				found = key[len(space):]
				break
			}
			if found == "" || !yield(found) {
				return
			}
			from = found[len(prefix):] + "\xff"
		}
	}
}
