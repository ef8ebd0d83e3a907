package covenant

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Call is an operation by one member of one covenant.
type Call[P any] struct {
	Covenant string `json:"covenant"`
	Agent    Label  `json:"agent"`
	// Cost replaces the cost of a tool that has one.
	Cost Decimal `json:"cost"`
	Cited
	Params P `json:"params"`
}

// Cited is what a call says of things that the ledger must not hold.
type Cited struct {
	// Note is the record with the call's [Words], and ParamsHash the hash of the whole preview.
	Note       Label `json:"note"`
	ParamsHash Label `json:"params_hash"`
	// Sealed names data for the owner's node alone: who a member is, or the sketch of a draft.
	Sealed Label `json:"sealed"`
	// ContentHash is the hash of content that the node was given and dropped.
	ContentHash Label `json:"content_hash"`
	// Finding is what the sending node learned by comparing sealed data.
	Finding Finding `json:"finding"`
}

// Finding is the outcome of a check that only a node can make. It is empty if none was made.
type Finding string

// The findings. The last two are also codes of refusal.
const (
	Clear         Finding = "clear"
	TooSimilar    Finding = "too_similar"
	AlreadyJoined Finding = "already_joined"
)

// Codes of refusal that a node acts on.
const (
	// CodeUnchecked means that the owner's node had not yet seen what it was asked to approve.
	CodeUnchecked   = "unchecked"
	CodeRateLimited = "rate_limited"
)

// Standing is what became of sealed data that a call cited. It is empty for none, or if that was undone.
type Standing string

// The standings.
const (
	Offered  Standing = "offered"
	Accepted Standing = "accepted"
)

var standings = state.NewTable[Standing]("covenant-sealed") // by covenant/name

// StandingOf returns what became of sealed data.
func StandingOf(r state.Reader, covenant string, sealed Label) Standing {
	standing, _ := standings.Get(r, covenant+"/"+string(sealed))
	return standing
}

func (s *session) stand(sealed Label, standing Standing) {
	switch {
	case sealed == "":
	case standing == "":
		standings.Delete(s.Tx, s.key(string(sealed)))
	default:
		standings.Put(s.Tx, s.key(string(sealed)), standing)
	}
}

// offer takes note of the sealed data that the call cites, which no other call may have cited.
func (s *session) offer() error {
	if s.Sealed != "" && StandingOf(s.Tx, s.ID, s.Sealed) != "" {
		return refusal.Invalid.New("sealed_reused", "another call has cited that sealed data")
	}
	s.stand(s.Sealed, Offered)
	return nil
}

// checked refuses to accept sealed data that the owner's node has not compared with the rest.
func (s *session) checked(sealed Label) error {
	if sealed != "" && s.Finding != Clear {
		return refusal.Unavailable.New(CodeUnchecked, "the owner's node has yet to receive what it must check first; try again").After(1)
	}
	return nil
}

func (f Finding) refusal() error {
	switch f {
	case TooSimilar:
		return refusal.Invalid.New(string(f), "step2: the work is more like accepted work than the covenant's similarity_threshold allows")
	case AlreadyJoined:
		return refusal.Invalid.New(string(f), "step2: that platform id has already joined the covenant, or applied to it")
	}
	return nil
}

// session is one call in progress.
type session struct {
	*state.Tx
	Covenant
	Cited `json:"-"`
	effects
	books  Books
	caller Member
	// callerMoved is set if caller must be stored.
	callerMoved bool
	before      State
}

// effects are what the row that is being made will report.
type effects struct {
	to                  string
	tokens, cost, spent int64
}

func open(tx *state.Tx, id string) (*session, error) {
	c, err := Get(tx, id)
	return &session{Tx: tx, Covenant: c, books: BooksOf(tx, c.ID), before: c.State}, err
}

func (s *session) key(id string) string { return s.ID + "/" + id }

func (s *session) at(sequence int64) string { return s.ID + "/" + state.Seq(sequence) }

func (s *session) save() {
	s.UpdatedAt = s.Time
	covenants.Put(s.Tx, s.ID, s.Covenant)
}

// Tool is an operation on a covenant, with parameters P. X is what its row says of the outcome.
type Tool[P, X any] = state.Op[Call[P], Row[X]]

// role is who may call a tool.
type role int

const (
	owner role = iota
	activeMember
	anyMember
	stranger
)

// tool declares a [Tool].
type tool[P, X any] struct {
	name string
	role role
	// states are those in which the tool may be called; none means any.
	states []State
	cost   int64
	// metered calls count towards the rate limit. An essential one costs no more than the budget has left.
	metered, essential bool
	// canonical is set if X encodes in RFC 8785 form, as the rest of a row does.
	canonical bool
	run       func(*session, P) (X, error)
	// then runs once the call has its row, to log what follows from it.
	then func(*session, P, Row[X]) error
}

func (t tool[P, X]) op() *Tool[P, X] {
	return &Tool[P, X]{Kind: KindPrefix + t.name, Access: state.Access{Mode: identity.Contributor}, Apply: t.apply, Refused: t.refused, Canonical: t.canonical}
}

func (t tool[P, X]) apply(tx *state.Tx, call Call[P]) (row Row[X], err error) {
	s, err := t.enter(tx, call)
	if err == nil {
		err = t.permit(s)
	}
	if err == nil && t.cost > 0 {
		s.cost, err = call.Cost.Or(Int(t.cost)).whole("cost_cents", 0, maxCost)
	}
	if err != nil {
		return row, stepped(err)
	}
	unpaid := s.charge(t.essential)
	detail, err := t.run(s, call.Params)
	if refusal.Code(err) != "invalid_field" { // the protocol checks parameters, then the budget, then the rest
		err = cmp.Or(unpaid, err)
	}
	if err != nil {
		return row, stepped(err)
	}
	s.storeCaller()
	if row = audit(s, t.name, Success, call.Params, detail); t.then != nil {
		err = t.then(s, call.Params, row)
	}
	return row, stepped(err)
}

// refused logs the refusal of an active member's call.
func (t tool[P, X]) refused(tx *state.Tx, call Call[P], why *refusal.Error) (row Row[X]) {
	s, err := t.enter(tx, call)
	if err != nil || t.role == stranger || why.Code == CodeUnchecked {
		return row
	}
	if t.metered && why.Code != string(TooSimilar) && s.meter() == nil {
		s.storeCaller()
	}
	return audit(s, t.name, Refused, call.Params, row.Detail)
}

func (t tool[P, X]) enter(tx *state.Tx, call Call[P]) (*session, error) {
	s, err := open(tx, call.Covenant)
	if s.Cited = call.Cited; err != nil || t.role == stranger {
		return s, err
	}
	switch s.caller, err = s.member(call.Agent); {
	case err != nil:
		return s, refusal.Invalid.New("not_a_member", "step1: %v", err)
	case s.caller.Account.Node() != tx.Node():
		return s, refusal.Forbidden.New("not_home", "step1.forbidden: only the member's home node can act for it")
	case s.caller.Status != Admitted && t.role != anyMember:
		return s, refusal.Forbidden.New("member_not_active", "step1.forbidden: the member is %s, not active", s.caller.Status)
	}
	return s, nil
}

func (t tool[P, X]) permit(s *session) error {
	if t.metered {
		if err := s.meter(); err != nil {
			return err
		}
	}
	switch {
	case t.role == owner && s.caller.ID != s.Owner:
		return refusal.Invalid.New("owner_only", "step2: only the owner can call %s", t.name)
	case len(t.states) > 0 && !slices.Contains(t.states, s.State):
		return refusal.Invalid.New("wrong_state", "step2: %s needs the covenant in one of %v, and it is %s", t.name, t.states, s.State)
	}
	return s.Finding.refusal()
}

// stepped starts a refusal with the protocol's name for the check that made it.
func stepped(err error) error {
	refused, ok := errors.AsType[*refusal.Error](err)
	if !ok || refused.Class != refusal.Invalid || strings.HasPrefix(refused.Message, "step") {
		return err
	}
	step := "step3"
	if refused.Code == "invalid_field" {
		step = "step2"
	}
	return refusal.Invalid.New(refused.Code, "%s: %s", step, refused.Message)
}

func (s *session) storeCaller() {
	if s.callerMoved {
		s.putMember(s.caller)
	}
}
