package covenant

import (
	"math/big"
	"strings"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Output is a settlement: how the reward is split.
type Output struct {
	ID            string    `json:"output_id"`
	CovenantID    string    `json:"covenant_id"`
	TotalTokens   int64     `json:"total_tokens"`
	OwnerPct      int64     `json:"owner_share_pct"`
	PlatformPct   int64     `json:"platform_share_pct"`
	PoolPct       int64     `json:"contributor_pool_pct"`
	Distributions []Share   `json:"distributions"`
	Status        string    `json:"status"`
	GeneratedAt   time.Time `json:"generated_at"`
	ConfirmedAt   time.Time `json:"confirmed_at,omitzero"`
}

// Share is one contributor's part of a settlement.
type Share struct {
	AgentID  string         `json:"agent_id"`
	Account  identity.Actor `json:"account"`
	Tokens   int64          `json:"ink_tokens"`
	OfPool   Decimal        `json:"share_of_pool"`
	FinalPct Decimal        `json:"final_share_pct"`
}

var outputs = state.NewTable[Output]("covenant-output")

func decimalOf(x *big.Rat) Decimal {
	return Decimal(strings.TrimSuffix(strings.TrimRight(x.FloatString(12), "0"), "."))
}

// Generated is the result of Generate.
type Generated struct {
	OutputID string `json:"output_id"`
}

// Generate works out a settlement from the balances.
var Generate = tool[struct{}, Generated]{
	name: "generate_settlement_output", ownerOnly: true, states: []State{Active, Locked}, cost: 20,
	run: func(s *session, _ struct{}) (Generated, error) {
		out := Output{
			ID: NewID("sout_", s.Op), CovenantID: s.ID, TotalTokens: s.books.Tokens, Status: "pending_confirmation",
			OwnerPct: s.OwnerPct, PlatformPct: s.PlatformPct, PoolPct: s.PoolPct, GeneratedAt: s.Time,
		}
		for _, m := range Members(s.Tx, s.ID) {
			if m.Tokens > 0 {
				share := big.NewRat(m.Tokens, out.TotalTokens)
				final := new(big.Rat).Mul(share, big.NewRat(s.PoolPct, 1))
				out.Distributions = append(out.Distributions, Share{m.ID, m.Account, m.Tokens, decimalOf(share), decimalOf(final)})
			}
		}
		s.putOutput(out)
		return Generated{out.ID}, nil
	},
}.op()

func (s *session) putOutput(out Output) {
	outputs.Put(s.Tx, out.ID, out)
	state.Emit(s.Tx, "covenant.settlement", out.ID, out)
}

// Confirmation is the input and result of Confirm.
type Confirmation struct {
	OutputID string `json:"settlement_output_id"`
}

// Confirm settles a locked covenant on an output that matches its balances.
var Confirm = tool[Confirmation, Confirmation]{
	name: "confirm_settlement_output", ownerOnly: true, states: []State{Locked},
	run: func(s *session, c Confirmation) (Confirmation, error) {
		out, _ := outputs.Get(s.Tx, c.OutputID)
		switch {
		case out.CovenantID != s.ID:
			return c, refusal.Invalid.New("output_not_found", "step3: the covenant has no output %.60q", c.OutputID)
		case out.TotalTokens != s.books.Tokens:
			return c, refusal.Invalid.New("output_stale", "step3: the balances have changed since that output; generate another")
		}
		out.Status, out.ConfirmedAt = "confirmed", s.Time
		s.putOutput(out)
		s.State = Settled
		s.save()
		return c, nil
	},
}.op()
