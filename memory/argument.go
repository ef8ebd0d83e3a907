package memory

import (
	"strings"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// MaxArgument is the size limit of an argument, in bytes.
const MaxArgument = 32 << 10

// ArgumentKind is the chain record of the words of a review or a challenge.
// Every member may write one, since every member may challenge.
var ArgumentKind = &chain.Kind[string]{
	Name: "argument", Mode: identity.Observer, Expires: true,
	Check: func(r chain.Record[string], _ chain.Origin) error {
		if strings.TrimSpace(r.Body) == "" || len(r.Body) > MaxArgument {
			return refusal.Field("argument", "must be 1 to %d bytes", MaxArgument)
		}
		_, err := CheckVisibility(r.Audience)
		return err
	},
}

// ArgumentOf returns the words that an operation cites, if they are its sender's own and for this reader.
func ArgumentOf(r state.Reader, id identity.ID, by, reader identity.Actor) string {
	if words, ok := ArgumentKind.Get(r, id); ok && words.Author == by && Shows(words, reader) {
		return words.Body
	}
	return ""
}
