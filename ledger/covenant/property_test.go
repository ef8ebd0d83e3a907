package covenant_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/covenant/audit"
	"github.com/hansa-node/hansa/ledger/state"
)

func TestPayoutsSumToThePool(t *testing.T) {
	for seed := range uint64(500) {
		rng := rand.New(rand.NewPCG(seed, 1))
		owner := rng.IntN(10_001)
		platform := rng.IntN(10_001 - owner)
		pct := func(n int) covenant.Decimal { return covenant.Decimal(fmt.Sprintf("%d.%02d", n/100, n%100)) }
		terms := covenant.Covenant{Shares: covenant.Shares{OwnerPct: pct(owner), PlatformPct: pct(platform), PoolPct: pct(10_000 - owner - platform)}}
		members := make([]covenant.Member, rng.IntN(20))
		for i := range members {
			members[i] = covenant.Member{ID: fmt.Sprint(i), Tokens: rng.Int64N(1<<rng.IntN(48)) - 3}
		}
		pool := rng.Int64N(identity.MaxAmount >> rng.IntN(52))
		split, total := covenant.SplitOf(terms, members, pool)
		var sum int64
		for _, line := range split {
			if sum += line.Amount; line.Role != covenant.RoleContributor {
				continue
			}
			off := big.NewRat(line.Tokens, total)
			off.Mul(off.Mul(off, terms.Shares.PoolPct.Rat()), big.NewRat(pool, 100))
			if off.Abs(off.Sub(off, big.NewRat(line.Amount, 1))).Cmp(big.NewRat(1, 1)) >= 0 {
				t.Fatalf("seed %d: %+v is a unit or more from its exact share", seed, line)
			}
		}
		equal(t, fmt.Sprint("seed ", seed), sum, pool)
	}
}

func TestTheBudgetHoldsAndTheLogRebuildsEveryBalance(t *testing.T) {
	for seed := range uint64(20) {
		rng, p := rand.New(rand.NewPCG(seed, 2)), newProject(t)
		limit := 200 + rng.Int64N(1500)
		do(p, p.owner, covenant.SetBudget, covenant.BudgetChange{Limit: covenant.Int(limit)})
		do(p, p.owner, covenant.AddTier, covenant.NewTier{ID: "paid", Multiplier: "1.7", Fee: "13"})
		members := []label{p.owner, p.start(), p.admit("paid"), p.admit("paid")}
		for range 40 {
			var block []state.Request
			for range 1 + rng.IntN(12) {
				recent := label(covenant.LogID(p.id, max(covenant.BooksOf(p, p.id).Rows+3-rng.Int64N(12), 1)))
				units, ratio := covenant.Int(rng.Int64N(50)), covenant.Decimal(fmt.Sprintf("0.%d", rng.IntN(100)))
				block = append(block, []state.Request{
					request(p, members[rng.IntN(4)], covenant.Propose, covenant.Offer{Units: "40"}),
					request(p, p.owner, covenant.ApproveDraft, covenant.Approval{LogID: recent, Units: units, Ratio: ratio}),
					request(p, p.owner, covenant.RejectDraft, covenant.Rejection{LogID: recent}),
					request(p, p.owner, covenant.Generate, covenant.Pool{}),
				}[rng.IntN(13)/4])
			}
			for _, result := range p.Block(p.Batch(p.Nodes[0], block...)).Results {
				if result.Refusal != nil && result.Refusal.Class != 400 {
					t.Fatalf("seed %d: %v", seed, result.Refusal)
				}
			}
			if spent := covenant.BooksOf(p, p.id).Spent; spent < 0 || spent > limit {
				t.Fatalf("seed %d: spent %d of %d", seed, spent, limit)
			}
		}
		books, balances := covenant.BooksOf(p, p.id), map[string]int64{}
		var spent int64
		for line := range audit.Lines(p, p.id, 1, books.Rows) {
			balances[line.Row.To] += line.Row.Tokens
			spent += line.Row.Spent
		}
		equal(t, "spent", spent, books.Spent)
		for id, m := range covenant.Members(p, p.id) {
			equal(t, fmt.Sprint("seed ", seed, ", ", id), balances[id], m.Tokens)
		}
		p.mustVerify()
	}
}
