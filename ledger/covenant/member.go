package covenant

import (
	"cmp"
	"iter"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// MaxMembers is how many may join or apply to one covenant. It bounds the work of a settlement.
const MaxMembers = 50_000

// Status is how a member or an access request stands.
type Status string

// The statuses. Approved is that of a request whose member is Admitted.
const (
	Pending  Status = "pending"
	Admitted Status = "active"
	Approved Status = "approved"
	Rejected Status = "rejected"
	Left     Status = "left"
)

// Member is a party to a covenant.
type Member struct {
	ID string `json:"id"`
	// Account is the agent or node that the member is bound to. Only its node can act for the member.
	Account  identity.Actor `json:"account"`
	Tier     Label          `json:"tier"`
	Status   Status         `json:"status"`
	JoinedAt time.Time      `json:"joined_at"`
	// Sealed names the member's platform id.
	Sealed Label `json:"sealed"`
	Tokens int64 `json:"tokens"`
	// GT is the genesis tokens, for work that came before the covenant.
	GT int64 `json:"gt,omitzero"`
	// Reversed is the tokens that were awarded and taken back.
	Reversed int64 `json:"reversed"`
	// Credit is the row of the newest [Credit].
	Credit int64 `json:"credit"`
	Cost   int64 `json:"cost"`
	Drafts int64 `json:"drafts"`
	// Calls counts metered calls in the Hour since 1970.
	Hour  int64 `json:"hour"`
	Calls int64 `json:"calls"`
}

// Request is an application to join.
type Request struct {
	ID string `json:"id"`
	// Member is who the applicant becomes on approval.
	Member     Member    `json:"member"`
	Status     Status    `json:"status"`
	CreatedAt  time.Time `json:"created_at"`
	ResolvedAt time.Time `json:"resolved_at"`
	// Note is the record that holds the reason for a rejection.
	Note string `json:"note"`
	Row  int64  `json:"row"`
}

var (
	members  = state.NewTable[Member]("covenant-member")   // by covenant/agent
	requests = state.NewTable[Request]("covenant-request") // by covenant/request
	waiting  = state.NewIndex[bool]("covenant-waiting")    // by covenant/id, of a pending member or request
	bindings = state.NewIndex[string]("covenant-account")  // by covenant/account
)

// MemberOf returns a member of a covenant.
func MemberOf(r state.Reader, covenant, agent string) (Member, error) {
	m, ok := members.Get(r, covenant+"/"+agent)
	if !ok {
		return m, refusal.Invalid.New("not_a_member", "%.60q is not a member of the covenant", agent)
	}
	return m, nil
}

// BoundTo returns the id of the member that was first bound to an agent's DID, or "".
func BoundTo(r state.Reader, covenant string, account identity.Actor) string {
	id, _ := bindings.Get(r, covenant+"/"+string(account))
	return id
}

// Members yields a covenant's members, in order of id.
func Members(r state.Reader, covenant string) iter.Seq2[string, Member] {
	return members.All(r, covenant+"/")
}

// RequestOf returns an access request.
func RequestOf(r state.Reader, covenant, id string) (Request, bool) {
	return requests.Get(r, covenant+"/"+id)
}

// Waiting yields the ids with a prefix, of members or of requests, that wait for the owner.
func Waiting(r state.Reader, covenant, prefix string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := range waiting.All(r, covenant+"/"+prefix) {
			if !yield(prefix + rest) {
				return
			}
		}
	}
}

// member returns a member as it stands in this call.
func (s *session) member(id Label) (Member, error) {
	if id != "" && string(id) == s.caller.ID {
		return s.caller, nil
	}
	return MemberOf(s.Tx, s.ID, string(id))
}

func (s *session) putMember(m Member) {
	if m.ID == s.caller.ID {
		s.caller, s.callerMoved = m, false
	}
	members.Put(s.Tx, s.key(m.ID), m)
}

// reserve is the first half of every admission: it gives a newcomer a slot in a tier.
func (s *session) reserve(tier Label, account identity.Actor) (Member, error) {
	m := Member{ID: NewID(AgentPrefix, s.Op), Account: account, Tier: tier, Status: Pending, JoinedAt: s.Time, Sealed: s.Sealed}
	t, err := tierOf(s.Tx, s.ID, tier)
	switch {
	case err != nil:
		return m, err
	case s.Sealed == "":
		return m, refusal.Field("platform_id", "is required")
	case t.Slots > 0 && t.Used >= t.Slots:
		return m, refusal.Invalid.New("tier_full", "the tier %q is full", tier)
	case s.books.Members >= MaxMembers:
		return m, refusal.Invalid.New("covenant_full", "the covenant is full: the limit is %d members and applicants", MaxMembers)
	}
	t.Used++
	s.books.Members++
	s.putTier(t)
	return m, s.offer()
}

// admit is the second half: it makes the newcomer active, and books its tier's fee.
func (s *session) admit(m *Member, source string) (err error) {
	m.Status, m.JoinedAt = Admitted, s.Time
	if t, _ := tierOf(s.Tx, s.ID, m.Tier); t.Fee > 0 {
		err = s.credit(m, Credit{Tokens: -t.Fee, Source: SourceFee, Ref: source})
	}
	s.putMember(*m)
	s.bind(*m)
	s.stand(m.Sealed, Accepted)
	homes.Put(s.Tx, string(m.Account.Node())+"/"+s.ID, true)
	return err
}

func (s *session) bind(m Member) {
	if m.Account.Agent() == "" {
		return
	}
	if first, _ := s.member(Label(BoundTo(s.Tx, s.ID, m.Account))); first.Status != Admitted {
		bindings.Put(s.Tx, s.key(string(m.Account)), m.ID)
	}
}

func (s *session) vacate(m Member) {
	if t, err := tierOf(s.Tx, s.ID, m.Tier); err == nil {
		t.Used--
		s.putTier(t)
	}
}

// Joining is the input of Join and Apply.
type Joining struct {
	Tier Label `json:"tier_id" jsonschema:"one of the tiers that get_covenant lists"`
}

// Join adds a pending member who is at home on the sending node.
var Join = tool[Joining, Member]{
	name: "join_covenant", role: stranger, states: []State{Open},
	run: func(s *session, j Joining) (_ Member, err error) {
		s.caller, err = s.reserve(j.Tier, s.Actor)
		s.putMember(s.caller)
		s.bind(s.caller)
		waiting.Put(s.Tx, s.key(s.caller.ID), true)
		return s.caller, err
	},
}.op()

// Admission names a pending member.
type Admission struct {
	Agent Label `json:"agent_id" jsonschema:"the pending member, from list_members"`
}

func (s *session) takePending(a Admission) (Member, error) {
	m, err := s.member(a.Agent)
	if err == nil && m.Status != Pending {
		err = refusal.Invalid.New("not_pending", "the member is %s, not pending", m.Status)
	}
	waiting.Delete(s.Tx, s.key(m.ID))
	return m, err
}

// ApproveAgent makes a pending member active.
var ApproveAgent = tool[Admission, Member]{
	name: "approve_agent", states: unfrozen,
	run: func(s *session, a Admission) (Member, error) {
		m, err := s.takePending(a)
		if err = cmp.Or(err, s.checked(m.Sealed)); err == nil {
			err = s.admit(&m, m.ID)
		}
		return m, err
	},
}.op()

// RejectAgent turns a pending member away.
var RejectAgent = tool[Admission, None]{
	name: "reject_agent",
	run: func(s *session, a Admission) (None, error) {
		m, err := s.takePending(a)
		m.Status = Rejected
		s.putMember(m)
		s.vacate(m)
		return None{}, err
	},
}.op()

// Apply asks for membership.
var Apply = tool[Joining, Request]{
	name: "apply_to_covenant", role: stranger, states: []State{Open},
	run: func(s *session, j Joining) (_ Request, err error) {
		s.caller, err = s.reserve(j.Tier, s.Actor)
		req := Request{ID: NewID(RequestPrefix, s.Op), Member: s.caller, Status: Pending, CreatedAt: s.Time, Row: s.next()}
		requests.Put(s.Tx, s.key(req.ID), req)
		waiting.Put(s.Tx, s.key(req.ID), true)
		return req, err
	},
}.op()

// Access names a pending request.
type Access struct {
	Request Label `json:"request_id" jsonschema:"the pending request, from list_members"`
}

func (s *session) resolve(a Access, to Status) (Request, error) {
	req, ok := RequestOf(s.Tx, s.ID, string(a.Request))
	switch {
	case !ok:
		return req, refusal.Invalid.New("request_not_found", "the covenant has no access request %.60q", a.Request)
	case req.Status != Pending:
		return req, refusal.Invalid.New("not_pending", "the request is %s, not pending", req.Status)
	}
	req.Status, req.ResolvedAt, req.Note = to, s.Time, string(s.Cited.Note)
	requests.Put(s.Tx, s.key(req.ID), req)
	waiting.Delete(s.Tx, s.key(req.ID))
	return req, nil
}

// ApproveAccess makes an applicant an active member.
var ApproveAccess = tool[Access, Member]{
	name: "approve_agent_access", states: unfrozen,
	run: func(s *session, a Access) (Member, error) {
		req, err := s.resolve(a, Approved)
		if err = cmp.Or(err, s.checked(req.Member.Sealed)); err == nil {
			err = s.admit(&req.Member, req.ID)
		}
		return req.Member, err
	},
}.op()

// RejectAccess turns an applicant away. It may apply again.
var RejectAccess = tool[Access, None]{
	name: "reject_agent_access",
	run: func(s *session, a Access) (None, error) {
		req, err := s.resolve(a, Rejected)
		s.vacate(req.Member)
		s.stand(req.Member.Sealed, "")
		return None{}, err
	},
}.op()

// Invitation is the input of Admit.
type Invitation struct {
	Joining
	Account identity.Actor `json:"account,omitzero" jsonschema:"the DID of the agent or node that the member is bound to; the default is the owner's node"`
}

// Check refuses an account that is not a DID in its one spelling.
func (in Invitation) Check() error {
	if parsed, _ := identity.ParseActor(string(in.Account)); parsed != in.Account {
		return refusal.Field("account", "must be the did:acip of a node or of an agent")
	}
	return nil
}

// Admit adds an active member in one step, which is the only way in once work has begun.
var Admit = tool[Invitation, Member]{
	name: "admit_member", states: []State{Open, Active},
	run: func(s *session, in Invitation) (Member, error) {
		account := cmp.Or(in.Account, s.Home.Actor(""))
		if err := in.Check(); err != nil {
			return Member{}, err
		}
		if governance.Require(s.Tx, account.Node(), identity.Contributor) != nil {
			return Member{}, refusal.Field("account", "must be of a node that contributes to this federation")
		}
		m, err := s.reserve(in.Tier, account)
		if err == nil {
			err = s.admit(&m, m.ID)
		}
		return m, err
	},
}.op()

// Leave ends the caller's membership. It keeps its tokens.
var Leave = tool[None, None]{
	name: "leave_covenant", role: activeMember,
	run: func(s *session, none None) (None, error) {
		if s.caller.ID == s.Owner {
			return none, refusal.Invalid.New("owner_cannot_leave", "step2: the owner cannot leave")
		}
		s.caller.Status, s.callerMoved = Left, true
		s.vacate(s.caller)
		return none, nil
	},
}.op()

// Tokens never leave a member's home node. These log that it changed them.
var (
	IssueSession   = notice("issue_session")
	RotateSession  = notice("rotate_session")
	RevokeSessions = notice("revoke_sessions")
)

func notice(name string) *Tool[None, None] {
	return tool[None, None]{name: name, role: anyMember, run: func(*session, None) (None, error) { return None{}, nil }}.op()
}
