// Package governance holds the ledger's rules for who is a member, who governs,
// and how governors decide. It is pure: see package state.
package governance

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Rules are this package's operations and deadlines.
var Rules = state.Rules{Join, TakeSeat, Propose, Vote, voteDeadline}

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
	Credits int64 `json:"credits,omitzero"`
}

// DefaultCredits are a new federation's opening credits.
const DefaultCredits = 1_000_000

// Params are the numbers that a federation runs by.
type Params struct {
	VoteSeconds   int64       `json:"vote_seconds"`
	MaxMembers    int64       `json:"max_members"`
	Quota         state.Quota `json:"quota"`
	ObserverQuota state.Quota `json:"observer_quota"`
}

// DefaultParams are a new federation's parameters.
func DefaultParams() Params {
	return Params{
		VoteSeconds:   7 * 24 * 3600,
		MaxMembers:    256,
		Quota:         state.Quota{Burst: 1 << 30, PerHour: 64 << 20},
		ObserverQuota: state.Quota{Burst: 4 << 20, PerHour: 256 << 10},
	}
}

// Check refuses parameters that a federation could not run by.
func (p Params) Check() error {
	if p.VoteSeconds < 1 || p.VoteSeconds > 365*24*3600 {
		return refusal.Field("vote_seconds", "must be from a second to a year")
	}
	if p.MaxMembers < 1 || p.MaxMembers > 1024 {
		return refusal.Field("max_members", "must be from 1 to 1024")
	}
	for _, q := range []state.Quota{p.Quota, p.ObserverQuota} {
		if q.Burst < 2*state.MaxBatchBytes || q.Burst > 1<<40 || q.PerHour < 4096 || q.PerHour > 1<<40 {
			return refusal.Field("quota", "must have a burst of 1 MiB to 1 TiB, and refill at 4 KiB to 1 TiB an hour")
		}
	}
	return nil
}

// ConstitutionHash returns the form in which handshakes and the genesis name a text.
func ConstitutionHash(text string) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text)))
}

// Charter is what the federation has agreed on.
type Charter struct {
	Constitution string `json:"constitution_hash"`
	Params       Params `json:"params"`
}

var charterRow = state.NewTable[Charter]("charter")

// CharterOf returns the constitution and parameters in force.
func CharterOf(r state.Reader) Charter {
	c, _ := charterRow.Get(r, "")
	return c
}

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
	charterRow.Put(tx, "", Charter{g.Constitution, g.Params})
	return enrol(tx, g.Founder, identity.ID{}, Member{Mode: identity.Governor, Scopes: DefaultScopes()})
}
