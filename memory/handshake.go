package memory

import (
	"errors"
	"math"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/state"
)

// HandshakeKind is the chain record of a node's signed [identity.Handshake].
var HandshakeKind = &chain.Kind[jsontext.Value]{
	Name: "handshake",
	Mode: identity.Observer,
	Check: func(r chain.Record[jsontext.Value], from chain.Origin) error {
		h, err := identity.VerifyHandshake(r.Body, from.Key, from.Federation)
		if err == nil && (r.Author != h.NodeID.Actor("") || r.Audience != chain.Public) {
			err = errors.New("node_id: a handshake is public, and by the node that it names")
		}
		return err
	},
}

// Handshakes returns each node's newest handshake, as it was signed.
func Handshakes(r state.Reader) map[identity.DID]jsontext.Value {
	newest := map[identity.DID]jsontext.Value{}
	for _, record := range HandshakeKind.Before(r, math.MaxInt64) {
		if newest[record.Author.Node()] == nil {
			newest[record.Author.Node()] = record.Body
		}
	}
	return newest
}
