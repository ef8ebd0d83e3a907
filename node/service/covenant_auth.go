package service

import (
	"encoding/hex"
	"sync"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

// seat is the member of a covenant that a token acts as.
type seat struct {
	Covenant string `json:"covenant"`
	Agent    string `json:"agent"`
	// Owner is set for an owner token, and not for a session.
	Owner bool `json:"owner"`
}

var (
	seats = state.NewLocal[seat]("covenant-token") // by the token's hash
	// joiners are the platform ids that have joined through this node, by covenant and keyed hash.
	joiners = state.NewLocal[identity.ID]("covenant-joiner")
)

type covenantState struct {
	// seats caches rows of the table, which never change.
	seats   sync.Map
	joining sync.Mutex
}

func (s *Service) grant(token string, to seat) error {
	return s.DB.Update(func(w state.Writer) error {
		seats.Put(w, identity.TokenHash(token).Raw(), to)
		return nil
	})
}

// ownerToken is made from the creating operation, so that a repeat of it gets the same token.
func (s *Service) ownerToken(op identity.ID) string {
	tag := s.Secrets.Tag("owner-token", op.Raw())
	return hex.EncodeToString(tag[:])
}

func (s *Service) seatOf(token string) (seat, error) {
	hash := identity.TokenHash(token)
	if cached, ok := s.covenants.seats.Load(hash); ok {
		return cached.(seat), nil
	}
	return read(s, func(r state.Reader) (seat, error) {
		found, ok := seats.Get(r, hash.Raw())
		if ok {
			s.covenants.seats.Store(hash, found)
		}
		return found, nil
	})
}

// asOwner returns the owner's seat if the call has that covenant's owner token.
func (s *Service) asOwner(c *server.Call, id string) (seat, error) {
	found, err := s.seatOf(c.Header.Get(api.HeaderOwnerToken))
	if err == nil && (!found.Owner || found.Covenant != id) {
		err = refusal.Unauthorized.New("unauthorized", "send this covenant's owner token as %s", api.HeaderOwnerToken)
	}
	return found, err
}

// asMember returns a member's seat if the call has its session token, or the
// bearer token of the agent that it is bound to. An empty agent means any member.
func (s *Service) asMember(c *server.Call, id, agent string) (seat, error) {
	found, err := s.seatOf(c.Header.Get(api.HeaderSessionToken))
	if err != nil || !found.Owner && found.Covenant == id && found.Agent != "" && (agent == "" || found.Agent == agent) {
		return found, err
	}
	return read(s, func(r state.Reader) (seat, error) {
		if m, err := covenant.MemberOf(r, id, agent); err != nil || c.Agent == "" || m.Account != s.actor(c) {
			return seat{}, refusal.Unauthorized.New("unauthorized", "send this member's session token as %s", api.HeaderSessionToken)
		}
		return seat{Covenant: id, Agent: agent}, nil
	})
}

// asCaller returns the seat of the member that a tool call's headers name.
func (s *Service) asCaller(c *server.Call) (seat, error) {
	id, agent := c.Header.Get(api.HeaderCovenantID), c.Header.Get(api.HeaderAgentID)
	if id == "" || agent == "" {
		return seat{}, refusal.Invalid.New("missing_header", "send the headers X-Covenant-ID and X-Agent-ID")
	}
	return s.asMember(c, id, agent)
}

func (s *Service) issueSession(c *server.Call, ref api.MemberRef) (api.SessionToken, error) {
	_, notOwner := s.asOwner(c, ref.CovenantID)
	if err := s.DB.View(func(r state.Reader) error {
		terms, _ := covenant.Get(r, ref.CovenantID)
		owner, _ := covenant.MemberOf(r, terms.ID, terms.Owner)
		// Where the owner has no token, the member's own operator issues its sessions.
		if notOwner != nil && (!c.Operator || terms.ID == "" || owner.Account.Node() == s.Secrets.DID) {
			return notOwner
		}
		m, err := covenant.MemberOf(r, terms.ID, ref.AgentID)
		if err == nil && m.Account.Node() != s.Secrets.DID {
			err = refusal.Forbidden.New("not_home", "the member's home is %s, whose operator issues its sessions", m.Account.Node())
		}
		return err
	}); err != nil {
		return api.SessionToken{}, err
	}
	token := identity.NewToken()
	return api.SessionToken{Token: token, Warning: "This token is shown once. Store it safely."},
		s.grant(token, seat{Covenant: ref.CovenantID, Agent: ref.AgentID})
}
