package faults

import (
	"maps"
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/node/api"
)

// balances are the free credits of each node's agent. As an input, they are a read of them all.
type balances [nodes]int64

type payment struct {
	from, to int
	amount   int64
}

// paid is whether a payment was made, and what its sender then had.
type paid struct {
	made bool
	left int64
}

// bank is how transfers would go on one machine, one at a time.
func bank(opening balances) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return opening },
		Step: func(state, input, output any) (bool, any) {
			held := state.(balances)
			p, pays := input.(payment)
			if !pays {
				return held == input.(balances), held
			}
			if held[p.from] < p.amount {
				return !output.(paid).made, held
			}
			held[p.from] -= p.amount
			held[p.to] += p.amount
			return output == paid{true, held[p.from]}, held
		},
	}
}

// The protocol's status codes.
const granted, ended, taken, failed = 202, 409, 423, 500

type leaseVerb int

const (
	claiming leaseVerb = iota
	retrying
	failing
)

type leaseCall struct {
	handoff string
	verb    leaseVerb
	by      identity.Actor
	attempt string
}

// lease is a handoff's last attempt, and who still holds it.
type lease struct {
	attempt string
	holder  identity.Actor
}

// locks is how leases would go on one machine, one at a time.
var locks = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		each := map[string][]porcupine.Operation{}
		for _, op := range history {
			id := op.Input.(leaseCall).handoff
			each[id] = append(each[id], op)
		}
		return slices.Collect(maps.Values(each))
	},
	Init: func() any { return lease{} },
	Step: func(state, input, output any) (bool, any) {
		now, in, out := state.(lease), input.(leaseCall), output.(api.Judged)
		switch {
		case in.verb == failing && in.attempt == now.attempt:
			return out.StatusCode == failed, lease{attempt: now.attempt}
		case in.verb == failing: // a repeat, after another attempt began
			return out.StatusCode == failed && in.attempt < now.attempt, now
		case in.verb == claiming && now.holder == in.by:
			return out.StatusCode == granted && out.AttemptID == now.attempt, now
		case now.holder != "":
			return out.StatusCode == taken && out.LeaseOwner == now.holder, now
		case in.verb == claiming && now.attempt != "":
			return out.StatusCode == ended, now
		}
		return out.StatusCode == granted && out.AttemptID > now.attempt, lease{out.AttemptID, in.by}
	},
}
