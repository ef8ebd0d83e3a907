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
	DID    identity.DID  `json:"did"`
	Keys   identity.Keys `json:"keys"`
	Status Status        `json:"status"`
	Mode   identity.Mode `json:"mode"`
	Scopes []string      `json:"scopes"`
	// Elected is set from the vote that makes a node a governor until it takes its seat.
	Elected bool `json:"elected,omitzero"`
	// Wrote is set once the node has had the right to write, since its records outlive that right.
	Wrote     bool         `json:"wrote,omitzero"`
	InvitedBy identity.DID `json:"invited_by,omitzero"`
	JoinedAt  time.Time    `json:"joined_at"`
}

// Is reports whether m is an active member with at least that mode.
func (m Member) Is(least identity.Mode) bool { return m.Status == Active && m.Mode.AtLeast(least) }

// roll is the membership in brief. It is rewritten at every change to a member.
type roll struct {
	Revision  int64          `json:"revision"`
	Active    int64          `json:"active"`
	Governors []identity.DID `json:"governors"`
}

var (
	members   = state.NewTable[Member]("member")
	rollRow   = state.NewTable[roll]("roll")
	keyOwners = state.NewTable[identity.DID]("key-owner")
)

// MemberOf returns a present or past member.
func MemberOf(r state.Reader, did identity.DID) (Member, bool) { return members.Get(r, string(did)) }

// Members yields every present and past member, in order of DID.
func Members(r state.Reader) iter.Seq2[string, Member] { return members.All(r, "") }

// Governors returns the governors, in the order in which they took their seats.
func Governors(r state.Reader) []identity.DID {
	roll, _ := rollRow.Get(r, "")
	return slices.Clone(roll.Governors)
}

// Revision changes whenever any member does.
func Revision(r state.Reader) int64 {
	roll, _ := rollRow.Get(r, "")
	return roll.Revision
}

// Tolerance returns how many of so many governors can fail without stopping the ledger.
func Tolerance(governors int) int { return max(governors-1, 0) / 3 }

func activeMember(r state.Reader, did identity.DID) (Member, error) {
	m, _ := MemberOf(r, did)
	if m.Status != Active {
		return m, refusal.NotFound.New("not_a_member", "%.80q is not a member of this federation", did)
	}
	return m, nil
}

// putMember is the one way to change a member. It refuses to leave no governor.
func putMember(tx *state.Tx, m Member) error {
	old, _ := MemberOf(tx, m.DID)
	roll, _ := rollRow.Get(tx, "")
	roll.Revision++
	if old.Status == Active {
		roll.Active--
	}
	if m.Status == Active {
		roll.Active++
	}
	switch was, is := old.Is(identity.Governor), m.Is(identity.Governor); {
	case is && !was:
		roll.Governors = append(roll.Governors, m.DID)
	case was && !is && len(roll.Governors) == 1:
		return refusal.Conflict.New("last_governor", "%s is the last governor; make another node a governor first", m.DID)
	case was && !is:
		roll.Governors = slices.DeleteFunc(roll.Governors, func(d identity.DID) bool { return d == m.DID })
	}
	m.Wrote = m.Wrote || m.Is(identity.Contributor)
	members.Put(tx, string(m.DID), m)
	rollRow.Put(tx, "", roll)
	return nil
}

// enrol adds a new member with the keys that it claims.
func enrol(tx *state.Tx, claim identity.KeyClaim, federation identity.ID, m Member) error {
	if claim.DID != identity.NewDID(claim.Keys.Signing) {
		return refusal.Invalid.New("bad_keys", "a new node's DID must be made from its signing key")
	}
	if err := claim.Verify(federation); err != nil {
		return refusal.Invalid.New("bad_keys", "%v", err)
	}
	if old, known := MemberOf(tx, claim.DID); known {
		return refusal.Conflict.New("already_known", "%s has joined before, and is %s", claim.DID, old.Status)
	}
	if roll, _ := rollRow.Get(tx, ""); roll.Active >= CharterOf(tx).Params.MaxMembers {
		return refusal.Conflict.New("federation_full", "the federation has its limit of %d members", roll.Active)
	}
	for _, key := range []identity.PublicKey{claim.Keys.Signing, claim.Keys.Transport, claim.Keys.Consensus} {
		if keyOwners.Has(tx, key.String()) {
			return refusal.Conflict.New("key_in_use", "the key %s has been used before", key)
		}
		keyOwners.Put(tx, key.String(), claim.DID)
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
	if access.Human && tx.Actor.Agent() != "" {
		return refusal.Forbidden.New("human_required", "this needs the operator's credential; an agent cannot do it")
	}
	return Require(tx, tx.Node(), access.Mode)
}

// Require refuses a node that is not an active member with at least that mode.
func Require(r state.Reader, node identity.DID, least identity.Mode) error {
	switch m, _ := MemberOf(r, node); {
	case m.Status != Active:
		return refusal.Forbidden.New("not_a_member", "this node is not a member of the federation")
	case !m.Is(least):
		return refusal.Forbidden.New("mode_too_low", "this needs a %s node, and this one's mode is %s; governors can change that by a vote", least, m.Mode)
	}
	return nil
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
