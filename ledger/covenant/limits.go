package covenant

import (
	"cmp"
	"math/big"
	"regexp"
	"slices"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

const maxCost = 1_000_000_000

// Budget is a limit on what a covenant's calls may cost. Until one is set its currency is empty, and costs are not counted.
type Budget struct {
	Limit       int64 `json:"budget_limit"`
	Currency    Label `json:"currency"`
	MemberLimit int64 `json:"member_cost_limit,omitzero"`
}

// BudgetChange is the input of SetBudget.
type BudgetChange struct {
	Limit       Decimal `json:"budget_limit,omitzero" jsonschema:"required; in minor units, such as cents; 0 is no limit"`
	Currency    Label   `json:"currency,omitzero" jsonschema:"three capital letters; the default is USD"`
	MemberLimit Decimal `json:"member_cost_limit,omitzero" jsonschema:"the most that the calls of any one member may cost in all; 0 is no limit"`
}

var currencyForm = regexp.MustCompile(`^[A-Z]{3}$`)

func checkCurrency(currency Label) error {
	if !currencyForm.MatchString(string(currency)) {
		return refusal.Field("currency", "must be three capital letters, such as USD")
	}
	return nil
}

// SetBudget sets or changes the budget.
var SetBudget = tool[BudgetChange, Budget]{
	name: "set_budget", states: unfrozen,
	run: func(s *session, change BudgetChange) (Budget, error) {
		limit, badLimit := change.Limit.Or("-1").whole("budget_limit", 0, identity.MaxAmount)
		each, badEach := change.MemberLimit.Or(Int(s.Budget.MemberLimit)).whole("member_cost_limit", 0, identity.MaxAmount)
		b := Budget{limit, cmp.Or(change.Currency, Label(s.CostCurrency())), each}
		switch err := cmp.Or(badLimit, badEach, checkCurrency(b.Currency)); {
		case err != nil:
			return b, err
		case s.books.Spent > 0 && b.Currency != s.Budget.Currency:
			return b, refusal.Field("currency", "cannot change from %s once anything is spent", s.Budget.Currency)
		case limit > 0 && limit < s.books.Spent:
			return b, refusal.Field("budget_limit", "cannot be under the %d that is already spent", s.books.Spent)
		}
		s.Budget = b
		s.save()
		return b, nil
	},
}.op()

// charge books the call's cost to the caller and the budget.
func (s *session) charge(essential bool) error {
	if s.cost == 0 {
		return nil
	}
	total, limit := &s.books.OwnerCost, int64(identity.MaxAmount)
	if s.caller.ID != s.Owner {
		total, limit, s.callerMoved = &s.caller.Cost, cmp.Or(s.Budget.MemberLimit, limit), true
	}
	own, shared := max(limit-*total, 0), cmp.Or(s.Budget.Limit, identity.MaxAmount)-s.books.Spent
	switch {
	case essential:
		s.cost = min(s.cost, own, shared)
	case s.cost > shared:
		return refusal.Invalid.New("budget_exhausted", "step2.5: budget exhausted: the call costs %d and %d is left", s.cost, shared)
	case s.cost > own:
		return refusal.Invalid.New("budget_exhausted", "step2.5: budget exhausted: the call costs %d and %d is left of this member's limit", s.cost, own)
	}
	if *total += s.cost; s.Budget.Currency != "" {
		s.spend(s.cost)
	}
	return nil
}

func (s *session) spend(amount int64) { s.spent, s.books.Spent = s.spent+amount, s.books.Spent+amount }

// AntiGaming are a covenant's guards. Zero turns one off; in a change, one that is not given is kept.
type AntiGaming struct {
	RatePerHour   Decimal `json:"rate_limit_per_hour,omitzero" jsonschema:"proposals by each member in a UTC clock hour; 0 is no limit"`
	Concentration Decimal `json:"concentration_warn_pct,omitzero" jsonschema:"warn when one member holds more than this percentage; 0 to 100"`
	Similarity    Decimal `json:"similarity_threshold,omitzero" jsonschema:"refuse content that is more like accepted work than this; 0 to 1, such as 0.8; 0 is off"`
	MinUnits      Decimal `json:"min_word_count,omitzero" jsonschema:"smaller work earns nothing"`
}

// SetAntiGaming changes the guards.
var SetAntiGaming = tool[AntiGaming, AntiGaming]{
	name: "configure_anti_gaming", states: unfrozen,
	run: func(s *session, a AntiGaming) (AntiGaming, error) {
		if a == (AntiGaming{}) {
			return a, refusal.Field("params", "must have rate_limit_per_hour, concentration_warn_pct, similarity_threshold or min_word_count")
		}
		old := s.AntiGaming
		rate, badRate := a.RatePerHour.Or(old.RatePerHour).whole("rate_limit_per_hour", 0, maxUnits)
		least, badLeast := a.MinUnits.Or(old.MinUnits).whole("min_word_count", 0, maxUnits)
		s.AntiGaming = AntiGaming{Int(rate), a.Concentration.Or(old.Concentration), a.Similarity.Or(old.Similarity), Int(least)}
		s.save()
		return s.AntiGaming, cmp.Or(badRate, badLeast, a.Concentration.within("concentration_warn_pct", 100), a.Similarity.within("similarity_threshold", 1))
	},
}.op()

// meter counts the call towards the caller's rate limit.
func (s *session) meter() error {
	const hour = 3600
	limit, _ := s.AntiGaming.RatePerHour.small()
	if limit == 0 {
		return nil
	}
	now := s.Time.Unix()
	if s.caller.Hour != now/hour {
		s.caller.Hour, s.caller.Calls = now/hour, 0
	}
	if s.caller.Calls >= limit {
		return refusal.Throttled.New(CodeRateLimited, "step1.5: rate limit exceeded: a member may propose %d times in a clock hour", limit).After(hour - now%hour)
	}
	s.caller.Calls++
	s.callerMoved = true
	return nil
}

// Holding is one member's part of the positive balances.
type Holding struct {
	AgentID string  `json:"agent_id"`
	Tokens  int64   `json:"tokens"`
	Pct     Decimal `json:"share_pct"`
}

// Concentration is how a covenant's tokens are spread. Warnings are the entries above the threshold.
type Concentration struct {
	Threshold Decimal   `json:"threshold_pct"`
	Total     int64     `json:"total_tokens"`
	Entries   []Holding `json:"entries"`
	Warnings  []Holding `json:"warnings"`
}

// ConcentrationOf returns the positive balances, largest first.
func ConcentrationOf(r state.Reader, c Covenant) Concentration {
	out := Concentration{Threshold: c.AntiGaming.Concentration}
	for id, m := range Members(r, c.ID) {
		if m.Tokens > 0 {
			out.Entries, out.Total = append(out.Entries, Holding{AgentID: id, Tokens: m.Tokens}), out.Total+m.Tokens
		}
	}
	slices.SortStableFunc(out.Entries, func(a, b Holding) int { return cmp.Compare(b.Tokens, a.Tokens) })
	threshold := out.Threshold.Rat()
	for i, h := range out.Entries {
		pct := big.NewRat(100*h.Tokens, out.Total)
		if out.Entries[i].Pct = decimalOf(pct); threshold.Sign() > 0 && pct.Cmp(threshold) > 0 {
			out.Warnings = out.Entries[:i+1]
		}
	}
	return out
}
