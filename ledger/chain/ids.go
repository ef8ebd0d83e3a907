package chain

import (
	"iter"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/state"
)

// IDsFrom yields the ids of stored records in order, starting at from.
func IDsFrom(r state.Reader, from identity.ID) iter.Seq[identity.ID] {
	return state.IDsUnder(r, placeSpace, from)
}
