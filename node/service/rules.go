package service

import (
	"strings"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/quorum"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/memory/receipt"
)

// features bind the actions.
var features = []func(*Service) error{
	(*Service).bindNode,
	(*Service).bindAgents,
	(*Service).bindInbox,
	(*Service).bindProofs,
	(*Service).bindMembers,
	(*Service).bindProposals,
	(*Service).bindAnchors,

	(*Service).bindMemory,

	(*Service).bindReceipts,

	(*Service).bindCovenants,
}

// rules are every operation and deadline of the ledger.
var rules = []state.Rules{
	governance.Rules,
	heads.Rules,

	covenant.Rules,
}

// Kinds are every type of chain record.
var Kinds = []chain.AnyKind{
	memory.HandshakeKind,
	memory.Kind,

	receipt.Kind,

	covenantText,
	covenantIdentity,
}

// MayRead reports whether a node has the right to the bodies of records for an audience.
func MayRead(r state.Reader, reader identity.DID, audience chain.Audience) bool {
	if id, ok := strings.CutPrefix(string(audience), covenant.AudiencePrefix); ok {
		return covenant.IsHome(r, id, reader)
	}
	return audience == memory.Consortium && memory.InConsortium(r, reader)
}

// Origin returns what the ledger of the federation with that genesis is computed from.
func Origin(genesis []byte) (ledger.Origin, error) {
	federation := identity.Sum(genesis)
	g, err := governance.ParseGenesis(genesis, federation)
	return ledger.Origin{
		Genesis: quorum.Genesis{Federation: federation, Time: g.Time, Founder: g.Founder.Keys.Consensus},
		Machine: state.NewMachine(federation, governance.Membership{}, rules...),
		Found:   g.Found,
	}, err
}
