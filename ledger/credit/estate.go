package credit

import (
	"cmp"
	"slices"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// parcelItems keeps a parcel inside one operation.
const parcelItems = 128

// Parcel is part of what a new federation inherits. Each commits to the next, and the genesis to the first.
type Parcel struct {
	Heirs    []governance.Heir `json:"heirs,omitempty"`
	Accounts []Legacy          `json:"accounts,omitempty"`
	Next     identity.ID       `json:"next,omitzero"`
}

// Legacy is an account that is carried over. Tasks and covenants are not, so what they held is free again.
type Legacy struct {
	Owner  identity.Actor `json:"owner"`
	Free   int64          `json:"free"`
	Staked int64          `json:"staked"`
}

// ID returns the parcel's digest.
func (p Parcel) ID() identity.ID {
	doc, _ := identity.Marshal(p) // one that does not encode matches no digest
	return identity.Sum(doc)
}

// Estate returns a ledger's members and balances, in the order in which [Inherit] takes them.
func Estate(r state.Reader) (parcels []Parcel) {
	var heirs []governance.Heir
	for _, m := range governance.Members(r) {
		heir := governance.Heir{DID: m.DID}
		if m.Status != governance.Revoked { // otherwise no key fits, since a thief may hold the last
			heir.Key = m.Keys.Signing
		}
		heirs = append(heirs, heir)
	}
	var accounts []Legacy
	for owner, b := range Balances(r, "") {
		if b.Total() > 0 {
			accounts = append(accounts, Legacy{owner, b.Total() - b.Staked, b.Staked})
		}
	}
	for some := range slices.Chunk(heirs, parcelItems) {
		parcels = append(parcels, Parcel{Heirs: some})
	}
	for some := range slices.Chunk(accounts, parcelItems) {
		parcels = append(parcels, Parcel{Accounts: some})
	}
	for i := len(parcels) - 2; i >= 0; i-- {
		parcels[i].Next = parcels[i+1].ID()
	}
	return parcels
}

// inherited holds the digest of the next parcel, once the first is in.
var inherited = state.NewTable[Parcel]("credit-inherited")

// Awaited returns the digest of the next parcel, or zero if none is to come.
func Awaited(r state.Reader) identity.ID {
	if last, begun := inherited.Get(r, ""); begun {
		return last.Next
	}
	return governance.PredecessorOf(r).Estate
}

// Inherit takes the next parcel that the genesis commits to, and no other.
var Inherit = &state.Op[Parcel, Parcel]{
	Kind: "credit.inherit",
	Apply: func(tx *state.Tx, p Parcel) (Parcel, error) {
		if p.ID() != Awaited(tx) {
			return Parcel{}, refusal.Conflict.New("not_the_estate", "this is not the next part of what the genesis carries over")
		}
		for _, heir := range p.Heirs {
			heir.Name(tx)
		}
		for _, a := range p.Accounts {
			granted := Granted(tx) + a.Free + a.Staked
			if err := cmp.Or(CheckAmount("free", a.Free, 0), CheckAmount("staked", a.Staked, 0), CheckAmount("all credits", granted, 0)); err != nil {
				return Parcel{}, err
			}
			grantedRow.Put(tx, "", granted)
			post(tx, a.Owner, Line{Reason: "carried over", Ref: tx.Op.String(), Change: Balance{Free: a.Free, Staked: a.Staked}})
		}
		inherited.Put(tx, "", Parcel{Next: p.Next})
		return p, nil
	},
}
