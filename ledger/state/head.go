package state

import (
	"slices"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/merkle"
)

// Validator is a consensus key and the governor whose it is.
type Validator struct {
	DID identity.DID       `json:"did"`
	Key identity.PublicKey `json:"key"`
}

// Commitment is what an app hash stands for.
type Commitment struct {
	Log merkle.Head `json:"log"`
	// State is a running hash of every change to a [NewTable] row.
	State identity.ID `json:"state"`
	// Governors is the [GovernorsHash] of every validator that there has been.
	Governors identity.ID `json:"governors"`
}

// AppHash returns the hash that the next block's header carries.
func (c Commitment) AppHash() identity.ID {
	return identity.Derive("hansa/app/1", Seq(c.Log.Size), string(c.Log.Root[:]), c.State.Raw(), c.Governors.Raw())
}

// GovernorsHash commits to the owners of consensus keys, so that a proof can name its signers.
func GovernorsHash(all []Validator) identity.ID {
	parts := []string{"hansa/governors/1"}
	for _, v := range all {
		parts = append(parts, string(v.DID), string(v.Key[:]))
	}
	return identity.Derive(parts...)
}

// Head is where the ledger stands after a block.
type Head struct {
	Height int64       `json:"height"`
	Time   time.Time   `json:"time"`
	Tree   merkle.Tree `json:"tree"`
	Now    Commitment  `json:"now"`
	// Signed is the commitment before this block: the one in this block's header.
	Signed Commitment `json:"signed"`
}

// ValidatorHistory is who signs blocks, and who ever has.
type ValidatorHistory struct {
	Current []Validator `json:"current"`
	Ever    []Validator `json:"ever"`
	// Changes are the heights of the blocks that changed the set. A change at H is
	// announced by header H+1 and in force from H+2.
	Changes []int64 `json:"changes"`
}

var (
	headRow    = NewIndex[Head]("head")
	validators = NewIndex[ValidatorHistory]("validators")
)

// HeadOf returns the ledger's head, or false before the genesis is stored.
func HeadOf(r Reader) (Head, bool) { return headRow.Get(r, "") }

// ValidatorsOf returns the ledger's validators.
func ValidatorsOf(r Reader) ValidatorHistory {
	h, _ := validators.Get(r, "")
	return h
}

// ValidatorUpdate adds a consensus key to the validator set or removes it.
type ValidatorUpdate struct {
	Key    identity.PublicKey
	Remove bool
}

// reseat makes want the validators. Updates are the difference between two sets,
// so none can name a stranger or repeat a key, whatever the block's operations did.
func reseat(tx *Tx, want []Validator) (updates []ValidatorUpdate, governors identity.ID) {
	h := ValidatorsOf(tx)
	holds := func(set []Validator, v Validator) bool {
		return slices.ContainsFunc(set, func(other Validator) bool { return other.Key == v.Key })
	}
	var next []Validator
	for _, v := range want {
		if holds(next, v) {
			continue
		}
		next = append(next, v)
		if !holds(h.Current, v) {
			updates = append(updates, ValidatorUpdate{Key: v.Key})
		}
		if !holds(h.Ever, v) {
			h.Ever = append(h.Ever, v)
		}
	}
	for _, v := range h.Current {
		if len(next) > 0 && !holds(next, v) {
			updates = append(updates, ValidatorUpdate{Key: v.Key, Remove: true})
		}
	}
	if len(updates) > 0 {
		if h.Current = next; tx.Height > 0 {
			h.Changes = append(h.Changes, tx.Height)
		}
		validators.Put(tx, "", h)
	}
	return updates, GovernorsHash(h.Ever)
}
