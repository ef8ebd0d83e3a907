package covenant

import (
	"iter"
	"math/big"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// The sources of credits.
const (
	SourcePassage = "passage"
	SourceFee     = "entry_fee"
	SourceRuling  = "ruling"
)

// Credit is one change to a member's balance. It is kept under the row that made it.
type Credit struct {
	Agent   string `json:"agent"`
	Tokens  int64  `json:"tokens"`
	Balance int64  `json:"balance"`
	// Withheld is how much more a ratio of 1 would have earned.
	Withheld int64 `json:"withheld"`
	// Source is the kind of thing that earned it, and Ref that thing's id.
	Source string    `json:"source"`
	Ref    string    `json:"ref"`
	Time   time.Time `json:"time"`
	// Prev is the row of the member's credit before this one.
	Prev int64 `json:"prev"`
	// Spent is what a reversal gives back to the budget, and Sealed the sketch that it frees.
	Spent    int64 `json:"spent"`
	Sealed   Label `json:"sealed"`
	Reversed bool  `json:"reversed"`
}

// Judged reports whether the credit is for work that the owner accepted, and can take back.
func (c Credit) Judged() bool { return c.Source == SourcePassage || c.Source == SourceMerge }

var credits = state.NewTable[Credit]("covenant-credit") // by covenant/sequence

// Credits yields a member's credits with their rows, newest first, from the one at a row.
func Credits(r state.Reader, covenant, agent string, from int64) iter.Seq2[int64, Credit] {
	return func(yield func(int64, Credit) bool) {
		for from > 0 {
			c, _ := credits.Get(r, covenant+"/"+state.Seq(from))
			if c.Agent != agent || !yield(from, c) {
				return
			}
			from = c.Prev
		}
	}
}

// credit books c to m, under the row that is being made. The caller stores m.
func (s *session) credit(m *Member, c Credit) error {
	if c.Tokens > identity.MaxAmount-s.books.Minted || m.Tokens+c.Tokens < -identity.MaxAmount {
		return errOverflow()
	}
	s.books.Minted += max(c.Tokens, 0)
	s.move(m, c.Tokens)
	c.Agent, c.Balance, c.Time, c.Prev, c.Spent = m.ID, m.Tokens, s.Time, m.Credit, s.spent
	m.Credit = s.next()
	credits.Put(s.Tx, s.at(m.Credit), c)
	return nil
}

// move is the only place where a balance changes. A row reports one such change.
func (s *session) move(m *Member, tokens int64) {
	m.Tokens += tokens
	s.to, s.tokens, s.books.Moved = m.ID, tokens, s.next()
}

// Worth returns the tokens that work in a tier earns. The owner has no tier.
func (c Covenant) Worth(r state.Reader, tier Label, units int64, ratio Decimal) (_ int64, err error) {
	t := Tier{Multiplier: "1"}
	if tier != "" {
		t, err = tierOf(r, c.ID, tier)
	}
	if least, _ := c.AntiGaming.MinUnits.small(); err != nil || units < least {
		return 0, err
	}
	if multiplier, whole := t.Multiplier.small(); whole && ratio == "1" && c.Rule.Formula == "" {
		return units * multiplier, nil // the limits on both keep this in range
	}
	count, value := big.NewRat(units, 1), new(big.Rat)
	if c.Rule.Formula == "" {
		value.Mul(value.Mul(count, t.Multiplier.Rat()), ratio.Rat())
	} else if value, err = evaluate(c.Rule.Formula, []*big.Rat{count, count, ratio.Rat(), t.Multiplier.Rat(), c.Rule.BaseRate.Rat(), value}); err != nil {
		return 0, refusal.Invalid.New("formula_failed", "the covenant's formula fails on these numbers: %v", err)
	}
	switch n := nearest(value); {
	case n.Sign() < 0 || !ratio.Positive():
		return 0, nil
	case !n.IsInt64() || n.Int64() > identity.MaxAmount:
		return 0, errOverflow()
	default:
		return n.Int64(), nil
	}
}

// award returns the credit for work that is accepted at a ratio, which by default is 1.
func (c Covenant) award(r state.Reader, tier Label, units int64, ratio Decimal) (earned Credit, err error) {
	if earned.Tokens, err = c.Worth(r, tier, units, ratio.Or("1")); ratio.Or("1") != "1" {
		full, _ := c.Worth(r, tier, units, "1") // a formula that fails at 1 withholds nothing
		earned.Withheld = max(full-earned.Tokens, 0)
	}
	return earned, err
}

// reverse takes back the award that a row made.
func (s *session) reverse(sequence int64) error {
	c, _ := credits.Get(s.Tx, s.at(sequence))
	switch {
	case !c.Judged():
		return refusal.Invalid.New("draft_not_found", "that id is neither a pending draft's nor an approval's")
	case c.Reversed:
		return refusal.Invalid.New("already_reversed", "that approval was already reversed")
	case s.State != Active:
		return refusal.Invalid.New("wrong_state", "step2: balances are frozen once the covenant is LOCKED")
	}
	m, err := s.member(Label(c.Agent))
	s.move(&m, -c.Tokens)
	s.spend(-c.Spent)
	m.Reversed, c.Reversed = min(m.Reversed+c.Tokens, identity.MaxAmount), true
	s.books.Minted -= c.Tokens
	s.putMember(m)
	s.stand(c.Sealed, "")
	credits.Put(s.Tx, s.at(sequence), c)
	return err
}
