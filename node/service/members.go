package service

import (
	"bytes"
	"context"
	"errors"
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

// introducers are peers that this node was given. They are admitted until the
// ledger says otherwise, since a new node's ledger knows only the founder.
var introducers = state.NewLocal[gossip.Peer]("introducer")

// Introduce admits a peer that the ledger may not show yet.
func Introduce(w state.Writer, peer gossip.Peer) { introducers.Put(w, string(peer.DID), peer) }

func init() {
	register(feature{bind: (*Service).bindMembers, rules: governance.Rules, kinds: []chain.AnyKind{memory.HandshakeKind}})
}

func (s *Service) bindMembers() error {
	server.Bind(s.Server, api.CreateInvite, s.createInvite)
	server.Bind(s.Server, api.ListNodes, s.listNodes)
	s.Host.ServeJoin(s.admit)
	s.background = append(s.background,
		s.onMembers(func(context.Context) error { return s.OpenGate() }),
		s.onMembers(s.takeSeat),
		s.onMembers(s.shakeHands))
	return nil
}

// onMembers returns work that runs step now and after each change to a member, and again if it fails.
func (s *Service) onMembers(step func(context.Context) error) func(context.Context) {
	return func(ctx context.Context) {
		for seen := int64(-1); s.Ledger.Await(ctx, func(r state.Reader) bool {
			before := seen
			seen = governance.Revision(r)
			return seen != before
		}) == nil; {
			if err := step(ctx); err != nil && ctx.Err() == nil {
				s.Log.Warn("cannot follow a change of membership", "err", err)
				seen = -1
				notify.Wait(ctx, nil, time.Second)
			}
		}
	}
}

// OpenGate admits the ledger's members, and nobody else.
func (s *Service) OpenGate() error {
	return s.DB.View(func(r state.Reader) error {
		var peers []gossip.Peer
		for _, m := range governance.Members(r) {
			if m.Status == governance.Active {
				peers = append(peers, gossip.Peer{DID: m.DID, Transport: m.Keys.Transport})
			}
		}
		for _, p := range introducers.All(r, "") {
			if _, known := governance.MemberOf(r, p.DID); !known {
				peers = append(peers, p)
			}
		}
		s.Host.SetPeers(peers)
		s.Chain.MembersChanged()
		return nil
	})
}

func (s *Service) me() (governance.Member, error) {
	return read(s, func(r state.Reader) (governance.Member, error) {
		m, _ := governance.MemberOf(r, s.Secrets.DID)
		return m, nil
	})
}

func (s *Service) takeSeat(ctx context.Context) error {
	me, err := s.me()
	if err == nil && me.Elected {
		_, err = submitPatiently(ctx, s, governance.TakeSeat, struct{}{})
	}
	return err
}

// shakeHands publishes this node's handshake if it differs from the last.
func (s *Service) shakeHands(ctx context.Context) error {
	due, err := read(s, func(r state.Reader) ([]byte, error) {
		me, _ := governance.MemberOf(r, s.Secrets.DID)
		if me.Status != governance.Active {
			return nil, nil
		}
		doc, err := s.Settings.Handshake(s.Secrets, me.Mode, me.Scopes).Sign(s.Secrets.Signing, s.Federation)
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
	invite, err := s.Host.Invite(s.Secrets.Signing, grant)
	return api.Invite{Invite: invite.Text(), Mode: grant.Mode, Addrs: invite.Addrs, ExpiresAt: grant.Expires}, err
}

// admit checks a stranger's request here first, so that a bad one costs the ledger nothing.
func (s *Service) admit(ctx context.Context, req gossip.JoinRequest) (gossip.Welcome, error) {
	if req.Federation != s.Federation {
		return gossip.Welcome{}, refusal.Forbidden.New("federation_mismatch", "the invite is wrong: it is for federation %s, and that node is in %s", req.Federation, s.Federation)
	}
	a, err := identity.Unmarshal[governance.Application](req.Application)
	if err == nil {
		err = a.Claim.Verify(s.Federation)
	}
	if err != nil {
		return gossip.Welcome{}, refusal.Invalid.New("malformed_application", "the request to join is malformed: %.200s", err.Error())
	}
	hello, err := identity.VerifyHandshake(req.Handshake, a.Claim.Keys.Signing, s.Federation)
	if err != nil || hello.NodeID != a.Claim.DID || a.Claim.DID != identity.NewDID(a.Claim.Keys.Signing) {
		return gossip.Welcome{}, refusal.Invalid.New("bad_handshake", "the handshake is not the joining node's: %v", err)
	}
	joined, err := read(s, func(r state.Reader) (bool, error) {
		if m, _ := governance.MemberOf(r, a.Claim.DID); m.Status == governance.Active && m.Keys == a.Claim.Keys {
			return true, nil // it stopped before it stored the answer
		}
		if ours := governance.CharterOf(r).Constitution; hello.ConstitutionHash != ours {
			return false, refusal.Forbidden.New("constitution_mismatch", "the constitutions differ: the federation's is %s, and this node accepts %s", ours, hello.ConstitutionHash)
		}
		_, err := a.Check(r, s.Federation, time.Now())
		return false, err
	})
	if err == nil && !joined {
		// One ticket for each invite, so that a holder cannot fill the outbox while there is no quorum.
		key := s.Secrets.Tag("join", a.Grant.ID().Raw())
		_, err = ledger.Submit(ctx, s.Ledger, s.Ledger.KeyedTicket("", key, s.Secrets.Tag(string(req.Application))), governance.Join, a)
	}
	switch {
	case errors.As(err, new(*ledger.Pending)):
		err = refusal.Unavailable.New("no_quorum", "the federation has no quorum of governors at present; run the same command again later")
	case refusal.Code(err) == refusal.KeyReused().Code:
		err = governance.ErrInviteUsed()
	case err == nil:
		err = s.OpenGate()
	}
	return gossip.Welcome{Genesis: s.Genesis}, err
}

func (s *Service) listNodes(*server.Call, api.None) (api.List[api.Member], error) {
	return read(s, func(r state.Reader) (list api.List[api.Member], _ error) {
		handshakes := memory.Handshakes(r)
		for _, m := range governance.Members(r) {
			var hello identity.Handshake
			_ = json.Unmarshal(handshakes[m.DID], &hello) // it may not have arrived yet
			list.Items = append(list.Items, api.Member{
				Member: m, Name: hello.Operator.Name, Handshake: handshakes[m.DID],
				Connected: m.DID == s.Secrets.DID || s.Host.Connected(m.DID), Suspended: heads.Suspended(r, m.DID),
				Segments: chain.HeadOf(r, m.DID).Seq, Anchored: heads.AnchorOf(r, m.DID).Seq,
			})
		}
		return list, nil
	})
}
