package covenant

import (
	"cmp"
	"math/big"
	"slices"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/merkle"
)

// The roles in which a payee is paid.
const (
	RoleOwner       = "owner"
	RolePlatform    = "platform"
	RoleContributor = "contributor"
	RoleGenesis     = "genesis"
)

// Share is one line of a settlement. An owner who also contributed has two.
type Share struct {
	Role    string         `json:"role"`
	AgentID string         `json:"agent_id,omitzero"`
	Account identity.Actor `json:"account"`
	Tokens  int64          `json:"ink_tokens"`
	GT      int64          `json:"genesis_tokens,omitzero"`
	// OfPool and FinalPct are rounded to twelve places. Amount is worked out from their exact values.
	OfPool   Decimal `json:"share_of_pool"`
	FinalPct Decimal `json:"final_share_pct"`
	Amount   int64   `json:"amount_minor"`
}

// Name tells a line from the others of its settlement.
func (s Share) Name() string {
	switch s.Role {
	case RoleContributor:
		return s.AgentID
	case RoleGenesis:
		return s.Role + ":" + s.AgentID
	}
	return s.Role
}

// Split is a whole settlement: the owner's line, the platform's, the contributors' in order
// of id, and then those of the holders of genesis tokens.
type Split []Share

// Contributors returns the lines that tokens earned.
func (s Split) Contributors() []Share { return s[2 : len(s)-len(s.Holders())] }

// Holders returns the lines that genesis tokens earned.
func (s Split) Holders() []Share {
	first := len(s)
	for s[first-1].Role == RoleGenesis {
		first--
	}
	return s[first:]
}

// SplitOf divides a pool among a covenant's members, who come in order of id.
// Balances that are not positive count for nothing, and an empty pool returns to the owner.
func SplitOf(c Covenant, all []Member, pool int64) (split Split, total int64) {
	split = Split{{Role: RoleOwner, AgentID: c.Owner}, {Role: RolePlatform, Account: c.Home.Actor("")}}
	for _, m := range all {
		if m.ID == c.Owner {
			split[0].Account = m.Account
		}
		if m.Tokens > 0 {
			split, total = append(split, Share{Role: RoleContributor, AgentID: m.ID, Account: m.Account, Tokens: m.Tokens}), total+m.Tokens
		}
	}
	pcts, poolPct := []*big.Rat{c.Shares.OwnerPct.Rat(), c.Shares.PlatformPct.Rat()}, c.Shares.PoolPct.Rat()
	if total == 0 {
		pcts[0].Add(pcts[0], poolPct)
	}
	for i, share := range split.Contributors() {
		part := big.NewRat(share.Tokens, total)
		split.Contributors()[i].OfPool = decimalOf(part)
		pcts = append(pcts, part.Mul(part, poolPct))
	}
	split, pcts = c.Genesis.taxed(split, pcts, all)
	for i, amount := range apportion(pool, pcts) {
		split[i].OfPool, split[i].FinalPct, split[i].Amount = split[i].OfPool.Or("0"), decimalOf(pcts[i]), amount
	}
	return split, total
}

// apportion divides an amount by percentages that sum to 100. What rounding down
// leaves goes to the largest remainders, and among equals to the first.
func apportion(amount int64, pcts []*big.Rat) []int64 {
	parts, remainders, order := make([]int64, len(pcts)), make([]*big.Rat, len(pcts)), make([]int, len(pcts))
	left, onePct := amount, big.NewRat(amount, 100)
	for i, pct := range pcts {
		exact := new(big.Rat).Mul(pct, onePct)
		parts[i], order[i] = floor(exact).Int64(), i
		remainders[i], left = exact.Sub(exact, big.NewRat(parts[i], 1)), left-parts[i]
	}
	if left > 0 {
		slices.SortFunc(order, func(a, b int) int { return cmp.Or(remainders[b].Cmp(remainders[a]), a-b) })
	}
	for _, i := range order[:left] {
		parts[i]++
	}
	return parts
}

// Head returns the Merkle tree over the lines, each in its RFC 8785 form.
func (s Split) Head() merkle.Head {
	var tree merkle.Tree
	for _, share := range s {
		leaf, err := identity.Marshal(share)
		if err != nil {
			panic(err)
		}
		tree.Append(leaf, func(merkle.Node, merkle.Hash) {})
	}
	return tree.Head()
}
