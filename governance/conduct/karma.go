// Package conduct holds the ledger's rules for how agents behave: karma, strikes,
// referees, snapshots, heartbeats and rollback, and the cases that they put before
// a person. It is pure: see package state.
package conduct

import (
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/state"
)

// Deed is something that moves karma. Its value is how far. Mere agreement is not one.
type Deed int64

// The deeds.
const (
	Conceded        Deed = 1
	ChallengeUpheld Deed = 3
	ClaimVerified   Deed = 2
	TaskPassed      Deed = 2
	Struck          Deed = -3
	Slashed         Deed = -5
)

var karma = state.NewTable[int64]("karma")

// Score moves an actor's karma for a deed.
func Score(tx *state.Tx, actor identity.Actor, deed Deed) {
	karma.Put(tx, string(actor), KarmaOf(tx, actor)+int64(deed))
}

// KarmaOf returns an actor's karma, which starts at 0. It weights how claims rank, and never a vote.
func KarmaOf(r state.Reader, actor identity.Actor) int64 {
	k, _ := karma.Get(r, string(actor))
	return k
}
