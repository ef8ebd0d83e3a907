package state

import (
	"slices"
	"strings"
	"testing"
)

// ShelfEntries lets the tests outside the package find the shelves' edges.
const ShelfEntries = shelfEntries

func TestTheOldLogLiesBeyondAllThatIsStillWritten(t *testing.T) {
	var l logWriter
	for range 2*shelfEntries + 1 {
		l.append(Result{Entry: []byte("entry")})
	}
	l.flush()
	var shelves []string
	for _, w := range l.writes {
		if strings.HasPrefix(w.Key, LogSpace) {
			shelves = append(shelves, w.Key[:len(shelfOf(0))])
		}
	}
	shelves = slices.Compact(shelves)
	if slices.Reverse(shelves); len(shelves) != 3 || !slices.IsSorted(shelves) {
		t.Errorf("from the newest, the shelves are %q", shelves)
	}
}
