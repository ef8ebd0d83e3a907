package governance

import (
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/state"
)

// Predecessor is the federation that this one carries on from, after that lost its quorum for good.
type Predecessor struct {
	Federation identity.ID `json:"federation"`
	Height     int64       `json:"height"`
	AppHash    identity.ID `json:"app_hash"`
	// Estate commits to the members and balances that are carried over. They are
	// not in the genesis themselves, since that is part of every proof.
	Estate identity.ID `json:"estate"`
}

// Heir is a member of the predecessor, and the signing key with which it may join under the same DID.
type Heir struct {
	DID identity.DID       `json:"did"`
	Key identity.PublicKey `json:"key"`
}

var (
	predecessorRow = state.NewTable[Predecessor]("predecessor")
	heirs          = state.NewTable[identity.PublicKey]("heir")
)

// PredecessorOf returns the zero value for a federation that began from nothing.
func PredecessorOf(r state.Reader) Predecessor {
	p, _ := predecessorRow.Get(r, "")
	return p
}

// Name reserves a DID for an heir.
func (h Heir) Name(tx *state.Tx) { heirs.Put(tx, string(h.DID), h.Key) }

// MayJoinAs reports whether a new member's signing key gives it the right to its DID.
func MayJoinAs(r state.Reader, claim identity.KeyClaim) bool {
	if key, reserved := heirs.Get(r, string(claim.DID)); reserved {
		return key == claim.Keys.Signing
	}
	return claim.DID == identity.NewDID(claim.Keys.Signing)
}
