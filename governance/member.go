package governance

import (
	"iter"
	"slices"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Status says whether a node is still a member.
type Status string

// The statuses.
const (
	Active   Status = "active"
	Expelled Status = "expelled"
	Left     Status = "left"
	// Revoked is a member with no keys, until its recovery key gives it some.
	Revoked Status = "revoked"
)

// The scopes of shared memory that a member can be granted.
const (
	ScopePublic     = "public"
	ScopeConsortium = "consortium"
)

// DefaultScopes are what a contributor or governor reads unless its invite says less.
func DefaultScopes() []string { return []string{ScopePublic, ScopeConsortium} }

// Member is a node that is, or once was, in the federation.
type Member struct {
	DID  identity.DID  `json:"did"`
	Keys identity.Keys `json:"keys"`
	// Epoch counts the times that the keys have been replaced.
	Epoch  int64  `json:"key_epoch,omitzero"`
	Status Status `json:"status"`
	// Mode and Scopes are what the ledger granted. See [Member.InForce].
	Mode   identity.Mode `json:"mode"`
	Scopes []string      `json:"scopes"`
	Limits Limits        `json:"limits,omitzero"`
	// Accepted is the last constitution that the node accepted, if there has been an amendment since.
	Accepted string `json:"accepted,omitzero"`
	// Departing is set on a last governor until its successor takes its seat.
	Departing Departure `json:"departing,omitzero"`
	// Elected is set from the vote that makes a node a governor until it takes its seat.
	Elected bool `json:"elected,omitzero"`
	// Wrote is set once the node has had the right to write, since its records outlive that right.
	Wrote       bool         `json:"wrote,omitzero"`
	InvitedBy   identity.DID `json:"invited_by,omitzero"`
	JoinedAt    time.Time    `json:"joined_at"`
	EndedAt     time.Time    `json:"ended_at,omitzero"`
	EndedHeight int64        `json:"ended_height,omitzero"`
}

// InForce returns the lower of the mode that m was granted and the one that it
// declared. A node that has not accepted the constitution is an observer.
func (m Member) InForce() identity.Mode {
	switch {
	case m.Accepted != "":
		return identity.Observer
	case m.Limits.Mode != "" && m.Mode.AtLeast(m.Limits.Mode):
		return m.Limits.Mode
	}
	return m.Mode
}

// Is reports whether m is an active member with at least that mode in force.
func (m Member) Is(least identity.Mode) bool { return m.Status == Active && m.InForce().AtLeast(least) }

// Seated reports whether m is a validator, which a governor stays whatever its mode in force.
func (m Member) Seated() bool { return m.Status == Active && m.Mode == identity.Governor }

// ScopesInForce returns the shared memory that m reads. Public memory is for every member.
func (m Member) ScopesInForce() []string {
	if !m.Limits.PublicOnly && (m.Is(identity.Governor) || m.Is(identity.Contributor) && slices.Contains(m.Scopes, ScopeConsortium)) {
		return DefaultScopes()
	}
	return []string{ScopePublic}
}

func (m *Member) end(tx *state.Tx, as Status) {
	if m.Status == Active {
		m.EndedHeight, m.EndedAt = tx.Height, tx.Time
	}
	m.Status = as
}

// roll is the membership in brief. It is rewritten at every change to who may do what.
type roll struct {
	Revision   int64          `json:"revision"`
	Active     int64          `json:"active"`
	Writers    int64          `json:"writers"`
	Restraints int64          `json:"restraints"`
	Paused     bool           `json:"paused"`
	Governors  []identity.DID `json:"governors"`
}

func rollOf(r state.Reader) roll {
	roll, _ := rollRow.Get(r, "")
	return roll
}

func (r roll) put(tx *state.Tx) {
	r.Revision++
	rollRow.Put(tx, "", r)
}

func (r *roll) count(m Member, change int64) {
	if m.Status == Active {
		r.Active += change
	}
	if m.Is(identity.Contributor) {
		r.Writers += change
	}
}

var (
	members = state.NewTable[Member]("member").Shared(256)
	rollRow = state.NewTable[roll]("roll").Shared(1)
)

// MemberOf returns a present or past member.
func MemberOf(r state.Reader, did identity.DID) (Member, bool) { return members.Get(r, string(did)) }

// Members yields every present and past member, in order of DID.
func Members(r state.Reader) iter.Seq2[string, Member] { return members.All(r, "") }

// Governors returns the governors, in the order in which they took their seats.
func Governors(r state.Reader) []identity.DID {
	return slices.Clone(rollOf(r).Governors)
}

// Revision changes whenever any member does.
func Revision(r state.Reader) int64 { return rollOf(r).Revision }

// Headcount returns how many members are active, and how many of those can write.
func Headcount(r state.Reader) (active, writers int64) {
	roll := rollOf(r)
	return roll.Active, roll.Writers
}

// Tolerance returns how many of so many governors can fail without stopping the ledger.
func Tolerance(governors int) int { return max(governors-1, 0) / 3 }

func activeMember(r state.Reader, did identity.DID) (Member, error) {
	m, _ := MemberOf(r, did)
	if m.Status != Active {
		return m, errNotMember(did)
	}
	return m, nil
}

func errNotMember(did identity.DID) error {
	return refusal.NotFound.New("not_a_member", "%.80q is not a member of this federation", did)
}

// putMember is the one way to change a member. It refuses to leave no governor.
func putMember(tx *state.Tx, m Member) error {
	old, _ := MemberOf(tx, m.DID)
	roll := rollOf(tx)
	roll.count(old, -1)
	roll.count(m, +1)
	switch was, is := old.Seated(), m.Seated(); {
	case is && !was:
		roll.Governors = append(roll.Governors, m.DID)
	case was && !is && len(roll.Governors) == 1:
		return refusal.Conflict.New("last_governor", "%s is the last governor; make another node a governor first", m.DID)
	case was && !is:
		roll.Governors = slices.DeleteFunc(roll.Governors, func(d identity.DID) bool { return d == m.DID })
	}
	granted := m.Mode.AtLeast(identity.Contributor)
	if old.DID == "" || granted != old.Mode.AtLeast(identity.Contributor) {
		setBarred(tx, m.DID.Actor(""), !granted)
	}
	m.Wrote = m.Wrote || granted
	members.Put(tx, string(m.DID), m)
	roll.put(tx)
	return nil
}

// enrol adds a new member with the keys that it claims.
func enrol(tx *state.Tx, claim identity.KeyClaim, federation identity.ID, m Member) error {
	if !MayJoinAs(tx, claim) {
		return refusal.Invalid.New("bad_keys", "a new node's DID must be made from its signing key")
	}
	if old, known := MemberOf(tx, claim.DID); known {
		return refusal.Conflict.New("already_known", "%s has joined before, and is %s", claim.DID, old.Status)
	}
	if roll := rollOf(tx); roll.Active >= CharterOf(tx).Params.MaxMembers {
		return refusal.Conflict.New("federation_full", "the federation has its limit of %d members", roll.Active)
	}
	if err := takeKeys(tx, claim, federation, 0); err != nil {
		return err
	}
	m.DID, m.Keys, m.Status, m.JoinedAt = claim.DID, claim.Keys, Active, tx.Time
	return putMember(tx, m)
}

// Membership tells the state machine who may do what. It implements [state.Charter].
type Membership struct{}

// Sender implements [state.Charter].
func (Membership) Sender(r state.Reader, node identity.DID) (state.Sender, bool) {
	m, _ := MemberOf(r, node)
	params := CharterOf(r).Params
	quota := params.Quota
	if m.Mode == identity.Observer {
		quota = params.ObserverQuota
	}
	return state.Sender{Key: m.Keys.Signing, Quota: quota}, m.Status == Active
}

// Permit implements [state.Charter].
func (Membership) Permit(tx *state.Tx, access state.Access) error {
	return Permit(tx, tx.Actor, access)
}

// Validators implements [state.Charter].
func (Membership) Validators(tx *state.Tx) ([]state.Validator, bool) {
	if !rollRow.Changed(tx, "") {
		return nil, false
	}
	var validators []state.Validator
	for _, did := range Governors(tx) {
		m, _ := MemberOf(tx, did)
		validators = append(validators, state.Validator{DID: did, Key: m.Keys.Consensus})
	}
	return validators, true
}
