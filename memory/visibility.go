package memory

import (
	"slices"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Visibility says who ever receives a record's body. It is the record's audience.
type Visibility = chain.Audience

// Consortium is for governors, and contributors whose scopes include it. It is the default.
const Consortium Visibility = governance.ScopeConsortium

// CheckVisibility returns the visibility that a caller means.
func CheckVisibility(v Visibility) (Visibility, error) {
	switch v {
	case "":
		return Consortium, nil
	case chain.Public, Consortium, chain.Sealed, chain.Private:
		return v, nil
	}
	return v, refusal.Field("visibility", "must be public, consortium, sealed or private")
}

// MayRead reports whether v is a visibility whose records a node may be sent, besides the public ones.
func MayRead(r state.Reader, node identity.DID, v Visibility) bool {
	if v != Consortium {
		return false
	}
	m, _ := governance.MemberOf(r, node)
	return slices.Contains(m.ScopesInForce(), governance.ScopeConsortium)
}

// Shows reports whether a record that is on the reader's node may be shown to
// that reader. A private one is for its author and the node's operator. A sealed
// one is also for its recipients: an agent and its operator, or all of a node.
func Shows[T any](record chain.Record[T], reader identity.Actor) bool {
	if record.Audience != chain.Private && record.Audience != chain.Sealed {
		return true
	}
	answersFor := func(a identity.Actor) bool { return a == reader || a.Node().Actor("") == reader }
	return answersFor(record.Author) ||
		slices.ContainsFunc(record.Recipients, func(a identity.Actor) bool { return answersFor(a) || a == reader.Node().Actor("") })
}
