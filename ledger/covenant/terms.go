package covenant

import (
	"cmp"
	"iter"
	"math/big"
	"regexp"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// None is the parameters or the outcome of a tool that has none.
type None = struct{}

var unitNames = map[string]string{"book": "Ink", "code": "Commit", "music": "Note", "research": "Citation", "custom": "Token"}

// UnitName returns what the covenant calls its tokens.
func (c Covenant) UnitName() string { return unitNames[c.SpaceType] }

// Creation is the input of Create.
type Creation struct {
	RequireReceipt bool   `json:"require_receipt,omitzero"`
	SpaceType      string `json:"space_type"`
}

// Check refuses an unknown kind of project.
func (c Creation) Check() error {
	if unitNames[c.SpaceType] == "" {
		return refusal.Field("space_type", "must be book, code, music, research or custom")
	}
	return nil
}

// Create starts a covenant in DRAFT. Its owner is at home on the sending node.
var Create = &Tool[Creation, Covenant]{
	Kind:   KindPrefix + "create_covenant",
	Access: state.Access{Mode: identity.Contributor},
	Apply: func(tx *state.Tx, call Call[Creation]) (row Row[Covenant], err error) {
		s := &session{Tx: tx, Cited: call.Cited, before: Draft, Covenant: Covenant{
			ID: IDOf(tx.Op), SpaceType: call.Params.SpaceType, Note: string(call.Note), State: Draft, Owner: NewID(AgentPrefix, tx.Op),
			Home: tx.Node(), Shares: Shares{OwnerPct: "30", PlatformPct: "0", PoolPct: "70"}, CreatedAt: tx.Time, RequireReceipt: call.Params.RequireReceipt,
		}}
		s.save()
		s.caller, s.books.Members = Member{ID: s.Owner, Account: tx.Actor, Sealed: call.Sealed}, 1
		if err := cmp.Or(call.Params.Check(), s.admit(&s.caller, "")); err != nil {
			return row, err
		}
		return audit(s, "create_covenant", Success, call.Params, s.Covenant), nil
	},
}

// Tier is a class of member or of work, with the rate at which it earns.
type Tier struct {
	ID         Label   `json:"tier_id"`
	Multiplier Decimal `json:"token_multiplier"`
	// Slots is 0 for no limit. Used counts the members and applicants who hold one.
	Slots int64 `json:"max_slots,omitzero"`
	Used  int64 `json:"used_slots"`
	Fee   int64 `json:"entry_fee_tokens"`
	// Note is the record that holds the display name.
	Note string `json:"note,omitzero"`
}

// NewTier is the input of AddTier.
type NewTier struct {
	ID         Label   `json:"tier_id,omitzero" jsonschema:"a short name, such as author; required without preset"`
	Multiplier Decimal `json:"token_multiplier,omitzero" jsonschema:"tokens for each unit of work; the default is 1"`
	Slots      Decimal `json:"max_slots,omitzero" jsonschema:"how many may join; the default is no limit"`
	Fee        Decimal `json:"entry_fee_tokens,omitzero" jsonschema:"tokens that a new member starts by owing"`
	Preset     Label   `json:"preset,omitzero" jsonschema:"standard adds four tiers at once: core (x3), feature (x2), review (x1.5) and docs (x1)"`
}

const maxTiers, maxMultiplier, maxFee = 64, 1_000_000, 1_000_000_000

var (
	tiers      = state.NewTable[Tier]("covenant-tier")     // by covenant/tier
	tierIDForm = regexp.MustCompile(`^[^._:-][^:]{0,63}$`) // of a Label

	standardTiers = []NewTier{{ID: "core", Multiplier: "3"}, {ID: "feature", Multiplier: "2"}, {ID: "review", Multiplier: "1.5"}, {ID: "docs"}}
)

// StandardMultipliers returns those of the standard preset, by tier.
func StandardMultipliers() map[Label]Decimal {
	all := map[Label]Decimal{}
	for _, t := range standardTiers {
		all[t.ID] = t.Multiplier.Or("1")
	}
	return all
}

// Tiers yields a covenant's tiers, in order of id.
func Tiers(r state.Reader, covenant string) iter.Seq2[string, Tier] {
	return tiers.All(r, covenant+"/")
}

func tierOf(r state.Reader, covenant string, id Label) (Tier, error) {
	t, ok := tiers.Get(r, covenant+"/"+string(id))
	if !ok {
		return t, refusal.Invalid.New("tier_not_found", "the covenant has no tier %.64q; get_covenant lists them", id)
	}
	return t, nil
}

func (s *session) putTier(t Tier) { tiers.Put(s.Tx, s.key(string(t.ID)), t) }

// AddTier adds a tier, or those of a preset.
var AddTier = tool[NewTier, None]{
	name: "add_tier", states: []State{Draft, Open},
	run: func(s *session, t NewTier) (none None, err error) {
		switch {
		case t.Preset == "":
			err = s.addTier(t)
		case t != NewTier{Preset: "standard"}:
			err = refusal.Field("preset", "must be standard, with no other field")
		default:
			for _, t := range standardTiers {
				err = cmp.Or(err, s.addTier(t))
			}
		}
		s.save()
		return none, err
	},
}.op()

func (s *session) addTier(in NewTier) error {
	slots, badSlots := in.Slots.whole("max_slots", 0, MaxMembers)
	fee, badFee := in.Fee.whole("entry_fee_tokens", 0, maxFee)
	switch err := cmp.Or(badSlots, badFee, in.Multiplier.within("token_multiplier", maxMultiplier)); {
	case !tierIDForm.MatchString(string(in.ID)):
		return refusal.Field("tier_id", "must be 1 to 64 letters, digits, '.', '_' or '-'")
	case err != nil:
		return err
	case tiers.Has(s.Tx, s.key(string(in.ID))):
		return refusal.Invalid.New("tier_exists", "the tier %q already exists", in.ID)
	case s.Tiers == maxTiers:
		return refusal.Invalid.New("too_many_tiers", "a covenant has at most %d tiers", maxTiers)
	case !in.Multiplier.Positive():
		in.Multiplier = "1"
	}
	s.putTier(Tier{ID: in.ID, Multiplier: in.Multiplier, Slots: slots, Fee: fee, Note: string(s.Cited.Note)})
	s.Tiers++
	return nil
}

// Shares are the terms of the settlement. In a change, what is not given is kept.
type Shares struct {
	OwnerPct    Decimal `json:"owner_share_pct,omitzero" jsonschema:"the default is 30"`
	PlatformPct Decimal `json:"platform_share_pct,omitzero" jsonschema:"the default is 0"`
	PoolPct     Decimal `json:"contributor_pool_pct,omitzero" jsonschema:"the default is what the other two leave of 100"`
	Pool
	DisputeSeconds Decimal `json:"dispute_window_seconds,omitzero" jsonschema:"how long members have to dispute an output before it can be confirmed; the default is 0, and the limit 30 days"`
}

// Pool is money to split.
type Pool struct {
	Amount   Decimal `json:"pool_minor,omitzero" jsonschema:"money to split, in minor units such as cents"`
	Currency Label   `json:"pool_currency,omitzero" jsonschema:"three capital letters; the default is the budget's"`
}

// settle checks a pool, and gives it a currency if it has money.
func (p *Pool) settle(currency string) error {
	amount, err := p.Amount.whole("pool_minor", 0, identity.MaxAmount)
	if err == nil && !p.Amount.Rat().IsInt() {
		err = refusal.Field("pool_minor", "must be a whole number of minor units, such as cents")
	}
	if err != nil || amount == 0 {
		*p = Pool{}
		return err
	}
	*p = Pool{Int(amount), cmp.Or(p.Currency, Label(currency))}
	return checkCurrency(p.Currency)
}

const maxDisputeSeconds = 30 * 24 * 3600

// SetShares changes the terms of the settlement.
var SetShares = tool[Shares, Shares]{
	name: "set_shares", states: []State{Draft},
	run: func(s *session, in Shares) (Shares, error) {
		old := s.Shares
		window, badWindow := in.DisputeSeconds.Or(old.DisputeSeconds).whole("dispute_window_seconds", 0, maxDisputeSeconds)
		next := Shares{
			OwnerPct: in.OwnerPct.Or(old.OwnerPct), PlatformPct: in.PlatformPct.Or(old.PlatformPct), DisputeSeconds: Int(window),
			Pool: Pool{in.Amount.Or(old.Amount), cmp.Or(in.Currency, old.Currency)},
		}
		rest := big.NewRat(100, 1)
		rest.Sub(rest.Sub(rest, next.OwnerPct.Rat()), next.PlatformPct.Rat())
		next.PoolPct = in.PoolPct.Or(decimalOf(rest))
		if err := cmp.Or(badWindow, next.OwnerPct.within("owner_share_pct", 100), next.PlatformPct.within("platform_share_pct", 100), next.settle(s.CostCurrency())); err != nil {
			return next, err
		}
		if rest.Sign() < 0 || rest.Cmp(next.PoolPct.Rat()) != 0 {
			return next, refusal.Field("contributor_pool_pct", "must make 100 with owner_share_pct and platform_share_pct, to at most 12 decimals")
		}
		s.Shares = next
		if s.save(); EscrowOf(s.Tx, s.ID).Status == EscrowLocked {
			return next, checkEscrowTerms(s.Covenant)
		}
		return next, nil
	},
}.op()

// TokenRule says what a contribution earns.
type TokenRule struct {
	Tool     Label   `json:"tool_name" jsonschema:"propose_passage; rules for other tools have no effect"`
	Formula  string  `json:"formula" jsonschema:"+ - * / ( ), floor, ceil, round, min and max over unit_count, acceptance_ratio, tier_multiplier and base_rate"`
	BaseRate Decimal `json:"base_rate,omitzero"`
	Pending  *bool   `json:"pending,omitzero" jsonschema:"has no effect"`
}

// RuleList is a list of rules. The protocol reads anything else as an empty one.
type RuleList []TokenRule

// UnmarshalJSON implements json.Unmarshaler.
func (l *RuleList) UnmarshalJSON(text []byte) error {
	if *l = (RuleList{}); text[0] != '[' {
		return nil
	}
	return json.Unmarshal(text, (*[]TokenRule)(l))
}

// TokenRules is the input of SetTokenRules.
type TokenRules struct {
	Rules RuleList `json:"rules,omitzero" jsonschema:"required; an empty list restores unit_count * tier_multiplier * acceptance_ratio"`
}

const maxRules = 16

// Check refuses rules that cannot be worked out.
func (t TokenRules) Check() error {
	if t.Rules == nil || len(t.Rules) > maxRules {
		return refusal.Field("rules", "must be a list of at most %d rules", maxRules)
	}
	for _, rule := range t.Rules {
		if rule.Tool == "" {
			return refusal.Field("tool_name", "is required in each rule")
		}
		if _, err := evaluate(rule.Formula, nil); err != nil {
			return refusal.Field("formula", "is not valid: %v", err)
		}
		if err := rule.BaseRate.within("base_rate", maxUnits); err != nil {
			return err
		}
	}
	return nil
}

// SetTokenRules replaces the formula for awards.
var SetTokenRules = tool[TokenRules, None]{
	name: "configure_token_rules", states: []State{Draft},
	run: func(s *session, t TokenRules) (None, error) {
		s.Rule = TokenRule{}
		for _, rule := range t.Rules {
			if rule.Tool == "propose_passage" {
				s.Rule = rule
			}
		}
		s.save()
		return None{}, t.Check()
	},
}.op()

// Move is the input of Transition.
type Move struct {
	Target Label `json:"target_state" jsonschema:"the next of OPEN (members join), ACTIVE (work is done) and LOCKED (balances freeze)"`
}

// Transition moves a covenant to its next state. Only confirming a settlement makes it SETTLED.
var Transition = tool[Move, Covenant]{
	name: "transition",
	run: func(s *session, m Move) (Covenant, error) {
		switch next := (map[State]State{Draft: Open, Open: Active, Active: Locked})[s.State]; {
		case next == "" || State(m.Target) != next:
			return Covenant{}, refusal.Invalid.New("wrong_state", "a covenant goes DRAFT, OPEN, ACTIVE, LOCKED, and is SETTLED by confirming an output; this one is %s", s.State)
		case s.Tiers == 0:
			return Covenant{}, refusal.Invalid.New("no_tier", "add a tier before opening the covenant")
		}
		if s.State = State(m.Target); s.State == Locked {
			s.snap()
		}
		s.save()
		return s.Covenant, nil
	},
}.op()
