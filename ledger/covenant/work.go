package covenant

import (
	"math/big"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

const maxUnits = 1_000_000_000

// Passage is a contribution that waits for the owner.
type Passage struct {
	Author string `json:"author"`
	Units  int64  `json:"units"`
}

var drafts = state.NewTable[Passage]("covenant-draft") // by covenant/draft

// Offer is the input of Propose.
type Offer struct {
	Units int64 `json:"unit_count" jsonschema:"the size of the work, such as words or lines"`
}

// Proposed is the result of Propose.
type Proposed struct {
	DraftID string `json:"draft_id"`
}

// Propose records a contribution as a draft.
var Propose = tool[Offer, Proposed]{
	name: "propose_passage", states: []State{Active}, cost: 10,
	run: func(s *session, o Offer) (Proposed, error) {
		if o.Units < 1 || o.Units > maxUnits {
			return Proposed{}, refusal.Field("unit_count", "must be from 1 to %d", maxUnits)
		}
		id := NewID("draft_", s.Op)
		drafts.Put(s.Tx, s.key(id), Passage{s.caller.ID, o.Units})
		return Proposed{id}, nil
	},
}.op()

// Approval is the input of ApproveDraft.
type Approval struct {
	DraftID string  `json:"draft_id"`
	Units   int64   `json:"unit_count" jsonschema:"the units accepted; at most those proposed"`
	Ratio   Decimal `json:"acceptance_ratio,omitzero" jsonschema:"from 0 to 1; the default is 1"`
}

// Award is the result of ApproveDraft.
type Award struct {
	Beneficiary string `json:"beneficiary"`
}

// ApproveDraft consumes a draft and credits its author.
var ApproveDraft = tool[Approval, Award]{
	name: "approve_draft", ownerOnly: true, states: []State{Active}, cost: 5,
	run: func(s *session, a Approval) (none Award, err error) {
		draft, pending := drafts.Get(s.Tx, s.key(a.DraftID))
		ratio := a.Ratio.Or("1").Rat()
		switch {
		case !pending:
			return none, refusal.Invalid.New("draft_not_found", "step3: there is no pending draft %.60q", a.DraftID)
		case a.Units < 1 || a.Units > draft.Units:
			return none, refusal.Field("unit_count", "must be from 1 to the %d that were proposed", draft.Units)
		case ratio.Sign() < 0 || ratio.Cmp(big.NewRat(1, 1)) > 0:
			return none, refusal.Field("acceptance_ratio", "must be from 0 to 1")
		}
		author, err := MemberOf(s.Tx, s.ID, draft.Author)
		if err != nil {
			return none, err
		}
		tier, _ := tiers.Get(s.Tx, s.key(author.Tier))
		ratio.Mul(ratio.Mul(ratio, tier.Multiplier.Or("1").Rat()), big.NewRat(a.Units, 1))
		if s.tokens, err = round(ratio); err != nil || s.tokens > identity.MaxAmount-s.books.Tokens {
			return none, errOverflow()
		}
		author.Tokens += s.tokens
		s.books.Tokens += s.tokens
		s.putMember(author)
		drafts.Delete(s.Tx, s.key(a.DraftID))
		return Award{author.ID}, nil
	},
}.op()
