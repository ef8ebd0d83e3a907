package memory

import (
	"errors"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
)

// Erasure is an author's request that every node erase some of its records' bodies.
type Erasure struct {
	Audience chain.Audience `json:"audience"`
	Records  []identity.ID  `json:"records"`
}

// ErasureKind is the chain record of an [Erasure]. A node that can no longer write may still erase.
var ErasureKind = &chain.Kind[Erasure]{
	Name: "erasure", Mode: identity.Observer,
	Check: func(r chain.Record[Erasure], _ chain.Origin) error {
		if _, err := CheckVisibility(r.Body.Audience); err != nil || len(r.Body.Records) > 1+MaxEvidence/EvidencePart {
			return errors.New("an erasure is of one statement or file")
		}
		return nil
	},
}
