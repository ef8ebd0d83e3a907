package governance

import (
	"slices"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// What is signed on the way in: a governor signs a grant, and the grant's one-use key signs the joiner's DID.
const (
	GrantDomain     identity.Domain = "hansa/invite/1"
	AdmissionDomain identity.Domain = "hansa/admission/1"
)

// Grant is the signed part of an invite.
type Grant struct {
	Issuer  identity.DID       `json:"issuer"`
	Key     identity.PublicKey `json:"key"`
	Mode    identity.Mode      `json:"mode"`
	Scopes  []string           `json:"scopes"`
	Expires time.Time          `json:"expires"`
}

// Check refuses a grant that no invite can give.
func (g Grant) Check() error {
	if g.Mode != identity.Observer && g.Mode != identity.Contributor {
		return refusal.Field("mode", "must be observer or contributor; a governor needs a vote")
	}
	return checkScopes(g.Scopes)
}

func checkScopes(scopes []string) error {
	for i, scope := range scopes {
		if !slices.Contains(DefaultScopes(), scope) || slices.Contains(scopes[:i], scope) {
			return refusal.Field("scopes", "may hold public and consortium, once each")
		}
	}
	return nil
}

// Application asks for a node to be admitted: on an invite, or with none as an observer of an open federation.
type Application struct {
	Claim     identity.KeyClaim      `json:"claim"`
	Grant     identity.Signed[Grant] `json:"grant,omitzero"`
	Admission identity.Signature     `json:"admission,omitzero"`
}

var usedInvites = state.NewTable[identity.DID]("invite")

// ErrInviteUsed refuses an invite that has admitted a node already.
func ErrInviteUsed() error {
	return refusal.Forbidden.New("invite_used", "the invite has already been used; ask for another")
}

// Check returns the application's grant if it admits the node at that time.
func (a Application) Check(r state.Reader, federation identity.ID, at time.Time) (Grant, error) {
	if len(a.Grant.Payload) == 0 {
		if !CharterOf(r).Params.OpenAdmission {
			return Grant{}, refusal.Forbidden.New("invite_needed", "this federation admits only by invite; ask a governor for one")
		}
		return Grant{Mode: identity.Observer, Scopes: DefaultScopes()}, nil
	}
	g, err := a.Grant.Unverified()
	issuer, _ := MemberOf(r, g.Issuer)
	switch {
	case err != nil || !a.Grant.SignedBy(issuer.Keys.Signing, GrantDomain, federation):
		return g, refusal.Forbidden.New("invite_wrong", "the invite is wrong: no member of this federation signed it with its current key")
	case !issuer.Is(identity.Governor):
		return g, refusal.Forbidden.New("invite_wrong", "the invite is wrong: its issuer is not a governor; ask a governor for another")
	case !g.Key.Verify(AdmissionDomain, federation, []byte(a.Claim.DID), a.Admission):
		return g, refusal.Forbidden.New("invite_wrong", "the invite is wrong: its key did not sign this node's DID")
	case usedInvites.Has(r, g.Key.String()):
		return g, ErrInviteUsed()
	case at.After(g.Expires):
		return g, refusal.Forbidden.New("invite_expired", "the invite expired at %s; ask for another", g.Expires.Format(time.RFC3339))
	}
	return g, g.Check()
}

// Join admits a node. Any member may send it on the joiner's behalf.
var Join = &state.Op[Application, Member]{
	Kind:   "member.join",
	Access: state.Access{Governance: true},
	Apply: func(tx *state.Tx, a Application) (Member, error) {
		g, err := a.Check(tx, tx.Federation, tx.Time)
		if err != nil {
			return Member{}, err
		}
		if g.Issuer != "" {
			usedInvites.Put(tx, g.Key.String(), a.Claim.DID)
		}
		err = enrol(tx, a.Claim, tx.Federation, Member{Mode: g.Mode, Scopes: g.Scopes, InvitedBy: g.Issuer})
		m, _ := MemberOf(tx, a.Claim.DID)
		return m, err
	},
}
