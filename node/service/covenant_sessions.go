package service

import (
	"cmp"
	"encoding/hex"
	"sync"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

// rotationGrace is how long a session token works after it has been replaced.
const rotationGrace = 30 * time.Second

// seat is the member of a covenant that a token acts as.
type seat struct {
	Covenant string `json:"covenant"`
	Agent    string `json:"agent"`
	// Owner is set for an owner token, and not for a session.
	Owner bool `json:"owner"`
	// Expires is set once a session has been rotated out.
	Expires time.Time `json:"expires"`
}

func (s seat) lapsed() bool { return !s.Expires.IsZero() && time.Now().After(s.Expires) }

var (
	seats    = state.NewLocal[seat]("covenant-token")   // by the token's hash
	sessions = state.NewLocal[bool]("covenant-session") // by covenant/agent/hash
)

// seatCache holds the rows of seats that have been used.
type seatCache struct {
	byHash sync.Map
	// mu is held to change the table or to fill the cache.
	mu sync.Mutex
}

func (s *covenants) bindSessions() {
	server.Bind(s.Server, api.WhoAmI, s.whoAmI)
	server.Bind(s.Server, api.IssueSession, func(c *server.Call, ref api.MemberRef) (api.SessionToken, error) {
		member, err := s.issuedBy(c, ref)
		if err != nil {
			return api.SessionToken{}, err
		}
		return s.newSession(c, member, covenant.IssueSession, "This token is shown once. Store it safely.", func(old seat) seat { return old })
	})
	server.Bind(s.Server, api.RotateSession, s.rotateSession)
	server.Bind(s.Server, api.RevokeSessions, s.revokeSessions)
}

// seatOf returns the seat of the token in a header, or the zero seat.
func (s *covenants) seatOf(c *server.Call, header string) seat {
	token := c.Header.Get(header)
	if token == "" {
		return seat{}
	}
	hash := identity.TokenHash(token)
	cached, ok := s.tokens.byHash.Load(hash)
	if !ok {
		cached = s.loadSeat(hash)
	}
	if found := cached.(seat); !found.lapsed() && found.Owner == (header == api.HeaderOwnerToken) {
		return found
	}
	return seat{}
}

func (s *covenants) loadSeat(hash identity.ID) (found seat) {
	s.tokens.mu.Lock()
	defer s.tokens.mu.Unlock()
	if err := s.DB.View(func(r state.Reader) error {
		if found, _ = seats.Get(r, hash.Raw()); found.Agent != "" {
			s.tokens.byHash.Store(hash, found)
		}
		return nil
	}); err != nil {
		panic(state.Fault{Err: err}) // which the server catches
	}
	return found
}

func (s *covenants) isGuest(c *server.Call) bool {
	open := s.Settings.OpenCovenants
	return open != nil && *open || s.tokenSeat(c).Agent != ""
}

func (s *covenants) tokenSeat(c *server.Call) seat {
	return cmp.Or(s.seatOf(c, api.HeaderSessionToken), s.seatOf(c, api.HeaderOwnerToken))
}

// covenantID resolves [api.Self].
func (s *covenants) covenantID(c *server.Call, id string) (string, error) {
	if id == api.Self {
		if id = s.tokenSeat(c).Covenant; id == "" && cmp.Or(c.Header.Get(api.HeaderSessionToken), c.Header.Get(api.HeaderOwnerToken)) != "" {
			return "", refusal.Unauthorized.New("unauthorized", "the owner or session token is not one of this node's, or no longer works")
		}
	}
	if id == "" || len(id) > 64 {
		return "", refusal.Field("covenant_id", "is required, as create_covenant or list_covenants gives it")
	}
	return id, nil
}

// seatFor returns the seat that a call's credentials give it in a covenant. They must be those of agent.
func (s *covenants) seatFor(c *server.Call, who api.Who, id, agent string) (seat, error) {
	fits := func(found seat) bool { return found.Covenant == id && (agent == api.Self || agent == found.Agent) }
	owner := s.seatOf(c, api.HeaderOwnerToken)
	if owner.Covenant == id && (who == api.Owner || who == api.OwnerSession) {
		return owner, nil
	}
	if who == api.Owner {
		return seat{}, refusal.Unauthorized.New("unauthorized", "this needs the covenant's owner token: the header %s, or the argument owner_token", api.HeaderOwnerToken)
	}
	if session := s.seatOf(c, api.HeaderSessionToken); fits(session) {
		if !session.Expires.IsZero() {
			c.Reply.Set(api.HeaderTokenWarning, "This token was rotated out, and stops working at "+session.Expires.Format(time.RFC3339)+".")
		}
		return session, nil
	}
	if who != api.Session && fits(owner) {
		return owner, nil
	}
	bound, err := s.boundSeat(c, id, agent)
	if err == nil && bound.Agent == "" && who != api.Guest && who != api.Anyone {
		err = refusal.Unauthorized.New("unauthorized", "this needs the member's session token (the header %s, or the argument session_token), or the bearer token of the agent that joined", api.HeaderSessionToken)
	}
	return bound, err
}

// boundSeat returns the seat of a member that is bound to the calling agent. It has no agent if there is none.
func (s *covenants) boundSeat(c *server.Call, id, agent string) (seat, error) {
	if c.Agent == "" {
		return seat{Covenant: id}, nil
	}
	return read(s.Service, func(r state.Reader) (seat, error) {
		if agent == api.Self {
			agent = covenant.BoundTo(r, id, s.actor(c))
		}
		if m, err := covenant.MemberOf(r, id, agent); err != nil || m.Account != s.actor(c) {
			agent = ""
		}
		return seat{Covenant: id, Agent: agent}, nil
	})
}

// caller returns the seat of the member that a tool call's headers name.
func (s *covenants) caller(c *server.Call, who api.Who) (seat, error) {
	id, agent := c.Header.Get(api.HeaderCovenantID), c.Header.Get(api.HeaderAgentID)
	if agent == "" && (who == api.Owner || c.Header.Get(api.HeaderSessionToken) == "" && (c.Agent != "" || c.Header.Get(api.HeaderOwnerToken) != "")) {
		agent = api.Self
	}
	if id == "" || agent == "" {
		return seat{}, refusal.Invalid.New("missing_header", "send the header X-Covenant-ID, and with a session token X-Agent-ID")
	}
	return s.named(c, who, api.MemberRef{CovenantRef: api.CovenantRef{CovenantID: id}, AgentID: agent})
}

// named returns the seat of a member whose credentials the call must have.
func (s *covenants) named(c *server.Call, who api.Who, ref api.MemberRef) (seat, error) {
	id, err := s.covenantID(c, ref.CovenantID)
	if err = cmp.Or(err, requireText("agent_id", ref.AgentID, 64)); err != nil {
		return seat{}, err
	}
	return s.seatFor(c, who, id, ref.AgentID)
}

func (s *covenants) whoAmI(c *server.Call, _ api.None) (api.Credentials, error) {
	session := s.seatOf(c, api.HeaderSessionToken)
	who := api.Credentials{Operator: c.Operator, Guest: c.Known() || s.isGuest(c), Owns: s.seatOf(c, api.HeaderOwnerToken).Covenant}
	if c.Known() {
		who.DID = s.actor(c)
	}
	if session.Agent == "" {
		return who, nil
	}
	who.Session = &api.MemberRef{CovenantRef: api.CovenantRef{CovenantID: session.Covenant}, AgentID: session.Agent}
	return look(s, session, func(v view) (api.Credentials, error) {
		who.OwnerSession = v.Owner == session.Agent
		return who, nil
	})
}

// ownerToken is made from the creating operation, so that a repeat of it gets the same token.
func (s *covenants) ownerToken(op identity.ID) string {
	tag := s.Secrets.Tag("owner-token", op.Raw())
	return hex.EncodeToString(tag[:])
}

// issuedBy returns the seat of a member whose sessions the caller may issue and revoke.
func (s *covenants) issuedBy(c *server.Call, ref api.MemberRef) (seat, error) {
	id, err := s.covenantID(c, ref.CovenantID)
	if err != nil {
		return seat{}, err
	}
	owner, notOwner := s.seatFor(c, api.Owner, id, api.Self)
	if ref.AgentID == api.Self {
		ref.AgentID = owner.Agent
	}
	return read(s.Service, func(r state.Reader) (seat, error) {
		// Where the owner has no token, the member's own operator issues its sessions.
		if terms, _ := covenant.Get(r, id); notOwner != nil && (!c.Operator || terms.ID == "" || terms.Home == s.Secrets.DID) {
			return seat{}, notOwner
		}
		m, err := covenant.MemberOf(r, id, ref.AgentID[:min(len(ref.AgentID), 64)])
		if err == nil && m.Account.Node() != s.Secrets.DID {
			err = refusal.Forbidden.New("not_home", "the member's home is %s, whose operator issues its sessions", m.Account.Node())
		}
		return seat{Covenant: id, Agent: m.ID}, err
	})
}

// changeSessions replaces each of a member's sessions with what change makes of it, where the zero seat
// removes it, and then adds the token fresh, if there is one. It returns how many there were.
func (s *covenants) changeSessions(member seat, fresh string, change func(seat) seat) (count int, err error) {
	s.tokens.mu.Lock()
	defer s.tokens.mu.Unlock()
	prefix := member.Covenant + "/" + member.Agent + "/"
	err = s.DB.Update(func(w state.Writer) error {
		var hashes []string
		for hash := range sessions.All(w, prefix) {
			hashes = append(hashes, hash)
		}
		for _, hash := range hashes {
			s.tokens.byHash.Delete(identity.ID([]byte(hash)))
			old, _ := seats.Get(w, hash)
			if !old.lapsed() {
				count++
			}
			if next := change(old); old.lapsed() || next.Agent == "" {
				seats.Delete(w, hash)
				sessions.Delete(w, prefix+hash)
			} else if next != old {
				seats.Put(w, hash, next)
			}
		}
		if fresh != "" {
			hash := identity.TokenHash(fresh).Raw()
			seats.Put(w, hash, seat{Covenant: member.Covenant, Agent: member.Agent})
			sessions.Put(w, prefix+hash, true)
		}
		return nil
	})
	return count, err
}

// newSession logs a new session and then stores its token, so that none works unlogged.
func (s *covenants) newSession(c *server.Call, member seat, notice *covenant.Tool[covenant.None, covenant.None], warning string, others func(seat) seat) (api.SessionToken, error) {
	_, err := perform(s, c, member, notice, errand[covenant.None]{})
	if !tookEffect(err) {
		return api.SessionToken{}, err
	}
	made := api.SessionToken{Token: identity.NewToken(), Warning: warning}
	if _, err := s.changeSessions(member, made.Token, others); err != nil {
		return api.SessionToken{}, err
	}
	return made, server.Early(err, made)
}

func (s *covenants) rotateSession(c *server.Call, ref api.MemberRef) (api.SessionToken, error) {
	// Rotations of one token take turns, so that only the first succeeds.
	defer s.rotations.lock(c.Header.Get(api.HeaderSessionToken))()
	member, err := s.named(c, api.Session, ref)
	if err == nil && !member.Expires.IsZero() {
		err = refusal.Unauthorized.New("token_rotated", "this token was rotated out, and cannot be rotated again; use the one that replaced it")
	}
	if err != nil {
		return api.SessionToken{}, err
	}
	const warning = "This token is shown once. Your other session tokens stop working in 30 seconds."
	c.Reply.Set(api.HeaderTokenWarning, warning)
	return s.newSession(c, member, covenant.RotateSession, warning, func(old seat) seat {
		old.Expires = cmp.Or(old.Expires, time.Now().Add(rotationGrace).UTC())
		return old
	})
}

func (s *covenants) revokeSessions(c *server.Call, ref api.MemberRef) (api.Revoked, error) {
	member, err := s.named(c, api.Session, ref)
	if err != nil {
		member, err = s.issuedBy(c, ref)
	}
	if err != nil {
		return api.Revoked{}, err
	}
	// The tokens stop at once, whether or not the ledger can log that now.
	count, err := s.changeSessions(member, "", func(seat) seat { return seat{} })
	if err == nil {
		_, err = perform(s, c, member, covenant.RevokeSessions, errand[covenant.None]{})
	}
	return api.Revoked{Count: count}, err
}
