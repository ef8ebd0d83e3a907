package service

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/gossip"
	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

const defaultInviteLife, maxInviteLife = 24 * 3600, 30 * 24 * 3600 // seconds

func init() {
	register(feature{bind: (*Service).bindMembers, rules: governance.Rules, kinds: []chain.AnyKind{memory.HandshakeKind}})
}

func (s *Service) bindMembers() error {
	server.Bind(s.Server, api.CreateInvite, s.createInvite)
	server.Bind(s.Server, api.ListNodes, s.listNodes)
	server.Bind(s.Server, api.FindNodes, func(c *server.Call, q api.MemberQuery) (api.List[api.Member], error) {
		list, err := s.listNodes(c, api.None{})
		list.Items = slices.DeleteFunc(list.Items, func(m api.Member) bool {
			return q.Capability != "" && (m.Status != governance.Active || !slices.Contains(m.Capabilities, q.Capability))
		})
		return list, err
	})
	policy := chain.Policy{Height: func() int64 { return s.Ledger.Head().Height }}
	if s.Settings.Limits().PublicOnly {
		policy.Declines = []chain.Audience{memory.Consortium}
	}
	s.Chain.SetPolicy(policy)
	s.Host.ServeJoin(s.knocked)
	s.background = append(s.background,
		s.onMembers(s.keepGate),
		s.onMembers(s.answerLedger),
		s.onMembers(s.shakeHands))
	return nil
}

// onMembers returns work that runs step now and after each change to a member, and again if it fails.
func (s *Service) onMembers(step func(context.Context) error) func(context.Context) {
	return func(ctx context.Context) {
		// The epoch too, since new keys are taken up just after the block that shows them is stored.
		for seen, epoch := int64(-1), int64(0); s.Ledger.Await(ctx, func(r state.Reader) bool {
			before, epochBefore := seen, epoch
			seen, epoch = governance.Revision(r), s.Secrets.Now().Epoch
			return seen != before || epoch != epochBefore
		}) == nil; {
			if err := step(ctx); err != nil && ctx.Err() == nil {
				s.Log.Warn("cannot follow a change of membership", "err", err)
				seen = -1
				notify.Wait(ctx, nil, time.Second)
			}
		}
	}
}

func (s *Service) me() (governance.Member, error) {
	return read(s, func(r state.Reader) (governance.Member, error) { return s.self(r), nil })
}

// acts reports whether this node is the member that the ledger shows. It is not while it replays the time before a recovery.
func (s *Service) acts(me governance.Member) bool {
	return me.Status == governance.Active && me.Keys == s.Secrets.Public()
}

// answerLedger takes a seat that this node was elected to, and declares its limits if they have changed.
func (s *Service) answerLedger(ctx context.Context) error {
	me, err := s.me()
	limits := s.Settings.Limits()
	switch {
	case err != nil || !s.acts(me):
	case me.Limits != limits:
		_, err = submitPatiently(ctx, s, governance.Declare, limits)
	case me.Elected && cmp.Or(limits.Mode, identity.Governor) == identity.Governor:
		_, err = submitPatiently(ctx, s, governance.TakeSeat, struct{}{})
	}
	return err
}

// shakeHands publishes this node's handshake if it differs from the last.
func (s *Service) shakeHands(ctx context.Context) error {
	// A recovered node first gets its own chain back, or it would fork it.
	if err := s.Chain.Grew.Until(ctx, func() (bool, error) {
		return read(s, func(r state.Reader) (bool, error) {
			return chain.HeadOf(r, s.Secrets.DID).Seq >= heads.AnchorOf(r, s.Secrets.DID).Seq, nil
		})
	}); err != nil {
		return err
	}
	due, err := read(s, func(r state.Reader) ([]byte, error) {
		me := s.self(r)
		if !s.acts(me) {
			return nil, nil
		}
		hello := s.Settings.Handshake(s.Secrets, me.InForce(), me.ScopesInForce())
		hello.ConstitutionHash = cmp.Or(me.Accepted, governance.CharterOf(r).Constitution)
		doc, err := hello.Sign(s.Secrets.Now().Signing, s.Federation)
		if bytes.Equal(doc, memory.Handshakes(r)[me.DID]) {
			return nil, err
		}
		return doc, err
	})
	if err == nil && due != nil {
		_, err = memory.HandshakeKind.Append(ctx, s.Chain, "", chain.Public, due)
	}
	return err
}

func (s *Service) createInvite(_ *server.Call, terms api.InviteTerms) (api.Invite, error) {
	if terms.Contact {
		contact := s.Host.Contact()
		return api.Invite{Invite: contact.Text(), Addrs: contact.Addrs}, nil
	}
	if err := s.DB.View(func(r state.Reader) error { return governance.Require(r, s.Secrets.DID, identity.Governor) }); err != nil {
		return api.Invite{}, err
	}
	if terms.Mode == "" {
		terms.Mode = identity.Contributor
	}
	if terms.TTLSeconds == 0 {
		terms.TTLSeconds = defaultInviteLife
	}
	if terms.Scopes == nil {
		terms.Scopes = governance.DefaultScopes()
	}
	if terms.TTLSeconds < 0 || terms.TTLSeconds > maxInviteLife {
		return api.Invite{}, refusal.Field("ttl_seconds", "must be from 1 to %d", maxInviteLife)
	}
	grant := governance.Grant{Mode: terms.Mode, Scopes: terms.Scopes, Expires: time.Now().UTC().Add(time.Duration(terms.TTLSeconds) * time.Second)}
	invite, err := s.Host.Invite(s.Secrets.Now().Signing, grant)
	return api.Invite{Invite: invite.Text(), Mode: grant.Mode, Addrs: invite.Addrs, ExpiresAt: grant.Expires}, err
}

// knocked checks a stranger's request here first, so that a bad one costs the ledger nothing.
func (s *Service) knocked(ctx context.Context, req gossip.JoinRequest) (_ gossip.Welcome, err error) {
	switch {
	case req.Federation != s.Federation:
		err = refusal.Forbidden.New("federation_mismatch", "the invite is wrong: it is for federation %s, and that node is in %s", req.Federation, s.Federation)
	case len(req.Recovery) > 0:
		err = s.relayRecovery(ctx, req.Recovery)
	default:
		err = s.admit(ctx, req)
	}
	if errors.As(err, new(*ledger.Pending)) {
		err = refusal.Unavailable.New("no_quorum", "the federation has no quorum of governors at present; run the same command again later")
	} else if err == nil {
		err = s.OpenGate()
	}
	return gossip.Welcome{Genesis: s.Genesis, Node: s.Secrets.DID}, err
}

func (s *Service) admit(ctx context.Context, req gossip.JoinRequest) error {
	a, err := identity.Unmarshal[governance.Application](req.Application)
	if err == nil {
		err = a.Claim.Verify(s.Federation)
	}
	if err != nil {
		return refusal.Invalid.New("malformed_application", "the request to join is malformed: %.200s", err.Error())
	}
	hello, err := identity.VerifyHandshake(req.Handshake, a.Claim.Keys.Signing, s.Federation)
	if err != nil || hello.NodeID != a.Claim.DID {
		return refusal.Invalid.New("bad_handshake", "the handshake is not the joining node's: %v", cmp.Or(err, errors.New("node_id is another's")))
	}
	joined, err := read(s, func(r state.Reader) (bool, error) {
		charter := governance.CharterOf(r)
		if m, _ := governance.MemberOf(r, a.Claim.DID); m.Status == governance.Active && m.Keys == a.Claim.Keys {
			return true, nil // a vote admitted it, or it stopped before it stored the answer
		}
		if !governance.MayJoinAs(r, a.Claim) {
			return false, refusal.Invalid.New("bad_handshake", "the handshake is not the joining node's: node_id is another's")
		}
		if hello.ConstitutionHash != charter.Constitution {
			return false, refusal.Forbidden.New("constitution_mismatch", "the constitutions differ: the federation's is %s, and this node accepts %s; "+
				"get the text from a member, and accept it with --accept-constitution %[1]s", charter.Constitution, hello.ConstitutionHash)
		}
		grant, err := a.Check(r, s.Federation, time.Now())
		// Anyone can make keys, so strangers must not take the places of those who are invited, or fill the outbox.
		if active, _ := governance.Headcount(r); err == nil && grant.Issuer == "" && (4*active >= 3*charter.Params.MaxMembers || !s.Ledger.Quorate()) {
			err = refusal.Unavailable.New("invite_needed", "this federation is taking no more observers without an invite at present")
		}
		return false, err
	})
	if err != nil || joined {
		return err
	}
	// One ticket for each invite, so that a holder cannot fill the outbox while there is no quorum.
	key := s.Secrets.Tag("join", cmp.Or(string(a.Grant.Payload), string(a.Claim.DID)))
	_, err = ledger.Submit(ctx, s.Ledger, s.Ledger.KeyedTicket("", key, s.Secrets.Tag(string(req.Application))), governance.Join, a)
	if refusal.Code(err) == refusal.KeyReused().Code {
		return governance.ErrInviteUsed()
	}
	return err
}

func (s *Service) listNodes(*server.Call, api.None) (api.List[api.Member], error) {
	return read(s, func(r state.Reader) (list api.List[api.Member], _ error) {
		handshakes := memory.Handshakes(r)
		for _, m := range governance.Members(r) {
			var hello identity.Handshake
			_ = json.Unmarshal(handshakes[m.DID], &hello) // it may not have arrived yet
			list.Items = append(list.Items, api.Member{
				Member: m, Name: hello.Operator.Name, Capabilities: hello.Capabilities,
				ModeInForce: m.InForce(), ScopesInForce: m.ScopesInForce(), ChainBytes: chain.Usage(r, m.DID), Handshake: handshakes[m.DID],
				Connected: m.DID == s.Secrets.DID || s.Host.Connected(m.DID), Suspended: heads.Suspended(r, m.DID),
				Segments: chain.HeadOf(r, m.DID).Seq, Anchored: heads.AnchorOf(r, m.DID).Seq,
			})
		}
		return list, nil
	})
}
