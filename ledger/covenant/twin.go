package covenant

import (
	"cmp"
	"slices"

	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// SourceMerge is the source of tokens that merged work earned.
const SourceMerge = "merge"

// Twin is the repository that a covenant is bound to. It is the zero value for none.
type Twin struct {
	Provider Label `json:"provider"`
	// Note is the record with the repository's address and the rules for counting.
	Note string `json:"note"`
}

// Binding is the input of BindTwin.
type Binding struct {
	Provider Label `json:"git_twin_provider,omitzero" jsonschema:"github, gitlab, gitea or local-hook"`
}

// Check refuses an unknown provider.
func (b Binding) Check() error {
	if !slices.Contains([]Label{"github", "gitlab", "gitea", "local-hook"}, b.Provider) {
		return refusal.Field("git_twin_provider", "must be github, gitlab, gitea or local-hook")
	}
	return nil
}

// BindTwin binds the covenant to a repository, or with no provider to none.
var BindTwin = tool[Binding, None]{
	name: "set_git_twin", states: []State{Draft},
	run: func(s *session, b Binding) (none None, err error) {
		switch s.Twin = (Twin{}); {
		case b.Provider == "":
		case s.RequireReceipt:
			err = refusal.Invalid.New("receipt_required", "this covenant needs a receipt with each contribution, and a merge has none")
		default:
			s.Twin, err = Twin{b.Provider, string(s.Cited.Note)}, b.Check()
		}
		s.save()
		return none, err
	},
}.op()

// RequireTwin refuses a covenant that is bound to no repository.
func (c Covenant) RequireTwin() error {
	if c.Twin == (Twin{}) {
		return refusal.Invalid.New("no_git_twin", "the covenant is bound to no repository; its owner binds one, in DRAFT, with `hansa git link`")
	}
	return nil
}

// Merge is one author's part of work that has reached the default branch.
type Merge struct {
	// Mark names the work. A covenant pays each mark once.
	Mark   Label   `json:"mark"`
	Author Label   `json:"author,omitzero"`
	Commit Label   `json:"commit,omitzero"`
	Tier   Label   `json:"tier_id,omitzero"`
	Units  Decimal `json:"unit_count"`
	Ratio  Decimal `json:"acceptance_ratio,omitzero"`
	// Reported is set if a bridge gave the numbers. The protocol then wants rows for a proposal and an approval.
	Reported bool `json:"reported,omitzero"`
}

// Size returns the units of the work, and refuses numbers that are out of range.
func (m Merge) Size() (int64, error) {
	units, err := m.Units.whole("unit_count", 1, maxUnits)
	return units, cmp.Or(err, m.Ratio.within("acceptance_ratio", 1))
}

// Value returns the credit that the work earns its author.
func (c Covenant) Value(r state.Reader, m Merge, author Member) (Credit, error) {
	units, err := m.Size()
	if err != nil {
		return Credit{}, err
	}
	earned, err := c.award(r, cmp.Or(m.Tier, author.Tier), units, m.Ratio)
	earned.Source, earned.Ref = SourceMerge, string(cmp.Or(m.Commit, m.Mark))
	return earned, err
}

var merges = state.NewTable[int64]("covenant-merge") // by covenant/mark

// MergeRow returns the row that paid a mark, or 0.
func MergeRow(r state.Reader, covenant string, mark Label) int64 {
	row, _ := merges.Get(r, covenant+"/"+string(mark))
	return row
}

// CreditMerge pays merged work with no approval: the owner's node vouches that it was merged.
var CreditMerge = tool[Merge, None]{
	name: "credit_merge", states: []State{Active},
	run: func(s *session, m Merge) (none None, _ error) {
		author, err := s.member(m.Author)
		switch err = cmp.Or(s.RequireTwin(), err); {
		case err != nil:
			return none, err
		case author.Status != Admitted:
			return none, refusal.Invalid.New("member_not_active", "the author is %s, not active", author.Status)
		case MergeRow(s.Tx, s.ID, m.Mark) != 0:
			return none, refusal.Conflict.New("already_paid", "that work has been paid")
		}
		if merges.Put(s.Tx, s.key(string(m.Mark)), s.next()); m.Reported {
			return none, nil
		}
		return none, s.payMerge(m)
	},
	then: func(s *session, m Merge, _ Row[None]) error {
		if !m.Reported {
			return nil
		}
		owner := s.caller
		s.caller, _ = s.member(m.Author)
		s.cost = proposeCost
		unpaid := s.charge(false)
		s.storeCaller()
		emitRow(s, "propose_passage", Offer{Units: m.Units}, None{})
		s.caller, _ = MemberOf(s.Tx, s.ID, owner.ID)
		s.cost = approveCost
		if err := cmp.Or(unpaid, s.charge(false), s.payMerge(m)); err != nil {
			return err
		}
		emitRow(s, "approve_draft", Approval{LogID: Label(LogID(s.ID, s.books.Rows)), Units: m.Units, Ratio: m.Ratio}, Award{})
		return nil
	},
}.op()

func (s *session) payMerge(m Merge) error {
	author, missing := s.member(m.Author)
	earned, unvalued := s.Value(s.Tx, m, author)
	err := cmp.Or(missing, unvalued, s.credit(&author, earned))
	s.putMember(author)
	return err
}

// TwinEvent is something that happened in the repository and earns nothing.
type TwinEvent struct {
	Kind Label `json:"event_kind"`
	// Actor is the member who did it, if that is known.
	Actor Label `json:"actor,omitzero"`
}

// RecordTwinEvent logs an event, under its actor or else the owner.
var RecordTwinEvent = tool[TwinEvent, None]{
	name: "record_git_twin_event",
	run: func(s *session, e TwinEvent) (none None, err error) {
		if e.Kind == "" {
			return none, refusal.Field("event_kind", "is required")
		}
		if e.Actor != "" {
			s.caller, err = s.member(e.Actor)
		}
		return none, cmp.Or(s.RequireTwin(), err)
	},
}.op()
