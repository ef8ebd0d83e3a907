// Package governance holds the ledger's rules for who is a member, who governs,
// and how governors decide. It is pure: see package state.
package governance

import (
	"fmt"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/state"
)

// Rules are this package's operations and deadlines.
var Rules = state.Rules{
	Join, TakeSeat, StepDown, Leave, Declare, Accept, Rotate, Recover, Revoke,
	Propose, Vote, Challenge, voteDeadline, Pause, callsLapse, pauseLapse,
}

// GenesisFormat is the version of [Genesis].
const GenesisFormat = 1

// Genesis is a federation's first document. The federation's id is the multihash of its canonical form.
type Genesis struct {
	Format       int               `json:"format"`
	Time         time.Time         `json:"time"`
	Founder      identity.KeyClaim `json:"founder"`
	Constitution string            `json:"constitution_hash"`
	Params       Params            `json:"params"`
	// Credits are the opening credits, which the founder holds.
	Credits     int64       `json:"credits,omitzero"`
	Predecessor Predecessor `json:"predecessor,omitzero"`
}

// DefaultCredits are a new federation's opening credits.
const DefaultCredits = 1_000_000

// ParseGenesis reads the genesis of the federation with that id.
func ParseGenesis(doc []byte, federation identity.ID) (Genesis, error) {
	if got := identity.Sum(doc); got != federation {
		return Genesis{}, fmt.Errorf("the genesis is that of federation %s, not %s", got, federation)
	}
	g, err := identity.Unmarshal[Genesis](doc)
	switch {
	case err != nil:
		return Genesis{}, fmt.Errorf("genesis: %w", err)
	case g.Format != GenesisFormat:
		return Genesis{}, fmt.Errorf("the genesis has format %d and this release reads format %d", g.Format, GenesisFormat)
	}
	return g, nil
}

// Found writes the state that a federation starts with.
func (g Genesis) Found(tx *state.Tx) error {
	charterRow.Put(tx, "", Charter{Constitution: g.Constitution, RulesVersion: 1, Params: g.Params})
	if g.Predecessor != (Predecessor{}) {
		predecessorRow.Put(tx, "", g.Predecessor)
		Heir{g.Founder.DID, g.Founder.Keys.Signing}.Name(tx)
	}
	return enrol(tx, g.Founder, identity.ID{}, Member{Mode: identity.Governor, Scopes: DefaultScopes()})
}
