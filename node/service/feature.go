package service

import (
	"slices"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/quorum"
	"github.com/hansa-node/hansa/ledger/state"
)

// feature is everything that one part of the product adds to a node.
type feature struct {
	// bind binds its actions, and adds any inbox source and background work.
	bind  func(*Service) error
	rules state.Rules
	kinds []chain.AnyKind
	// found writes its part of the state that a federation starts with, after governance has written its own.
	found func(*state.Tx, governance.Genesis) error
	// mayRead grants a node the bodies of records for an audience of the feature's own.
	mayRead func(r state.Reader, reader identity.DID, audience chain.Audience) bool
}

var features []feature

// register adds a feature. Each calls it from the init function of its own file.
func register(f feature) { features = append(features, f) }

// Kinds returns every type of chain record.
func Kinds() (kinds []chain.AnyKind) {
	for _, f := range features {
		kinds = append(kinds, f.kinds...)
	}
	return kinds
}

// MayRead reports whether a node has the right to the bodies of records for an audience.
func MayRead(r state.Reader, reader identity.DID, audience chain.Audience) bool {
	return slices.ContainsFunc(features, func(f feature) bool { return f.mayRead != nil && f.mayRead(r, reader, audience) })
}

// Rules returns every operation and deadline of the ledger.
func Rules() (rules state.Rules) {
	for _, f := range features {
		rules = append(rules, f.rules...)
	}
	return rules
}

// Origin returns what the ledger of the federation with that genesis is computed from.
func Origin(genesis []byte) (ledger.Origin, error) {
	federation := identity.Sum(genesis)
	g, err := governance.ParseGenesis(genesis, federation)
	return ledger.Origin{
		Genesis: quorum.Genesis{Federation: federation, Time: g.Time, Founder: g.Founder.Keys.Consensus},
		Machine: state.NewMachine(federation, governance.Membership{}, Rules()),
		Found: func(tx *state.Tx) error {
			err := g.Found(tx)
			for _, f := range features {
				if err == nil && f.found != nil {
					err = f.found(tx, g)
				}
			}
			return err
		},
	}, err
}
