package covenant

import (
	"regexp"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// AgentPrefix starts a member's id.
const AgentPrefix = "agent_"

var unitNames = map[string]string{"book": "Ink", "code": "Commit", "music": "Note", "research": "Citation", "custom": "Token"}

// UnitName returns what the covenant calls its tokens.
func (c Covenant) UnitName() string { return unitNames[c.SpaceType] }

// CheckSpaceType refuses an unknown kind of project.
func CheckSpaceType(spaceType string) error {
	if unitNames[spaceType] == "" {
		return refusal.Field("space_type", "must be book, code, music, research or custom")
	}
	return nil
}

// Creation is the input of Create.
type Creation struct {
	SpaceType string      `json:"space_type"`
	Text      identity.ID `json:"text"`
	Identity  identity.ID `json:"identity"`
}

// Create starts a covenant in DRAFT. Its owner is at home on the sending node.
var Create = &state.Op[Creation, Row[Covenant]]{
	Kind:   "covenant.create_covenant",
	Access: state.Access{Mode: identity.Contributor},
	Apply: func(tx *state.Tx, in Creation) (Row[Covenant], error) {
		if err := CheckSpaceType(in.SpaceType); err != nil {
			return Row[Covenant]{}, err
		}
		s := &session{Tx: tx, before: Draft, books: Books{LastLog: FirstPrev}, Covenant: Covenant{
			ID: IDOf(tx.Op), SpaceType: in.SpaceType, Text: in.Text, State: Draft,
			Owner: NewID(AgentPrefix, tx.Op), OwnerPct: 30, PoolPct: 70, CreatedAt: tx.Time,
		}}
		s.save()
		s.enrol(Member{Status: Admitted, Identity: in.Identity})
		return audit(s, "create_covenant", "success", in, s.Covenant), nil
	},
}

// enrol makes the operation's sender a member, and the call's caller.
func (s *session) enrol(m Member) {
	m.ID, m.Account, m.JoinedAt = NewID(AgentPrefix, s.Op), s.Actor, s.Time
	s.caller = m
	s.putMember(m)
	homes.Put(s.Tx, s.key(string(s.Node())), true)
}

// Tier is a class of member, with the rate at which its work earns.
type Tier struct {
	ID         string  `json:"tier_id"`
	Multiplier Decimal `json:"token_multiplier,omitzero" jsonschema:"tokens for each unit of work; the default is 1"`
}

var (
	tiers      = state.NewTable[Tier]("covenant-tier") // by covenant/tier
	tierIDForm = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]{0,63}$`)
)

// AddTier adds a tier.
var AddTier = tool[Tier, struct{}]{
	name: "add_tier", ownerOnly: true, states: []State{Draft, Open},
	run: func(s *session, t Tier) (none struct{}, err error) {
		switch sign := t.Multiplier.Rat().Sign(); {
		case !tierIDForm.MatchString(t.ID):
			return none, refusal.Field("tier_id", "must be 1 to 64 letters, digits, '.', '_' or '-'")
		case tiers.Has(s.Tx, s.key(t.ID)):
			return none, refusal.Invalid.New("tier_exists", "the tier %q already exists", t.ID)
		case sign < 0:
			return none, refusal.Field("token_multiplier", "must be positive")
		case sign == 0:
			t.Multiplier = "1"
		}
		tiers.Put(s.Tx, s.key(t.ID), t)
		s.Tiers++
		s.save()
		return none, nil
	},
}.op()

// Budget is a limit on what a covenant's calls may cost.
type Budget struct {
	Limit    int64  `json:"budget_limit" jsonschema:"in minor units; 0 is no limit"`
	Currency string `json:"currency,omitzero"`
}

var currencyForm = regexp.MustCompile(`^[A-Z]{3}$`)

// SetBudget sets the budget.
var SetBudget = tool[Budget, Budget]{
	name: "set_budget", ownerOnly: true, states: []State{Draft, Open, Active},
	run: func(s *session, b Budget) (Budget, error) {
		if b.Currency == "" {
			b.Currency = s.CostCurrency()
		}
		switch {
		case b.Limit < 0 || b.Limit > identity.MaxAmount:
			return b, refusal.Field("budget_limit", "must be from 0 to %d", int64(identity.MaxAmount))
		case !currencyForm.MatchString(b.Currency) || s.books.Spent > 0 && b.Currency != s.Currency:
			return b, refusal.Field("currency", "must be three capital letters, and cannot change once anything is spent")
		}
		s.Budget, s.Currency = b.Limit, b.Currency
		s.save()
		return b, nil
	},
}.op()

// Move is the input of Transition.
type Move struct {
	Target State `json:"target_state" jsonschema:"OPEN, ACTIVE or LOCKED"`
}

// Transition moves a covenant to its next state. Only confirming a settlement makes it SETTLED.
var Transition = tool[Move, Covenant]{
	name: "transition", ownerOnly: true,
	run: func(s *session, m Move) (Covenant, error) {
		switch next := (map[State]State{Draft: Open, Open: Active, Active: Locked})[s.State]; {
		case next == "" || m.Target != next:
			return Covenant{}, refusal.Invalid.New("wrong_state", "a covenant goes DRAFT, OPEN, ACTIVE, LOCKED, and is SETTLED by confirming an output; this one is %s", s.State)
		case s.Tiers == 0:
			return Covenant{}, refusal.Invalid.New("no_tier", "add a tier before opening the covenant")
		}
		s.State = m.Target
		s.save()
		return s.Covenant, nil
	},
}.op()

// Joining is the input of Join.
type Joining struct {
	Tier     string      `json:"tier_id"`
	Identity identity.ID `json:"identity"`
}

// Join adds a pending member who is at home on the sending node.
var Join = tool[Joining, Member]{
	name: "join_covenant", open: true, states: []State{Open},
	run: func(s *session, j Joining) (Member, error) {
		if !tiers.Has(s.Tx, s.key(j.Tier)) {
			return Member{}, refusal.Invalid.New("tier_not_found", "the covenant has no tier %.64q", j.Tier)
		}
		s.enrol(Member{Tier: j.Tier, Status: Pending, Identity: j.Identity})
		return s.caller, nil
	},
}.op()

// Admission is the input of ApproveAgent.
type Admission struct {
	Agent string `json:"agent_id" jsonschema:"the pending member"`
}

// ApproveAgent makes a pending member active.
var ApproveAgent = tool[Admission, Member]{
	name: "approve_agent", ownerOnly: true, states: []State{Draft, Open, Active},
	run: func(s *session, a Admission) (Member, error) {
		m, err := MemberOf(s.Tx, s.ID, a.Agent)
		if err == nil && m.Status != Pending {
			err = refusal.Invalid.New("not_pending", "step3: the member is %s, not pending", m.Status)
		}
		if err != nil {
			return m, err
		}
		m.Status, m.JoinedAt = Admitted, s.Time
		s.putMember(m)
		return m, nil
	},
}.op()
