package service

import (
	"cmp"
	"errors"
	"strings"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

const maxTitle, maxPlatformID = 500, 256

type covenantWords struct {
	Title string `json:"title"`
}

// What the ledger must not hold: a covenant's words, and its members' platform ids, sealed to the owner's node.
var (
	covenantText     = &chain.Kind[covenantWords]{Name: "covenant-text", Mode: identity.Contributor}
	covenantIdentity = &chain.Kind[identity.Box]{Name: "covenant-identity", Mode: identity.Contributor}
)

func init() {
	register(feature{bind: (*Service).bindCovenants, rules: covenant.Rules, kinds: []chain.AnyKind{covenantText, covenantIdentity}, mayRead: mayReadCovenant})
}

func (s *Service) bindCovenants() error {
	server.Bind(s.Server, api.CreateCovenant, s.createCovenant)
	server.Bind(s.Server, api.JoinCovenant, s.joinCovenant)
	server.Bind(s.Server, api.IssueSession, s.issueSession)
	server.Bind(s.Server, api.AddTier, func(c *server.Call, in api.NewTier) (api.Health, error) {
		_, err := callAsOwner(s, c, in.CovenantID, covenant.AddTier, in.Tier)
		return api.Health{OK: true}, err
	})
	server.Bind(s.Server, api.SetBudget, func(c *server.Call, in api.NewBudget) (api.BudgetSet, error) {
		budget, err := callAsOwner(s, c, in.CovenantID, covenant.SetBudget, in.Budget)
		return api.BudgetSet{Health: api.Health{OK: true}, Budget: budget}, err
	})
	server.Bind(s.Server, api.MoveCovenant, func(c *server.Call, in api.Transition) (api.CovenantReply, error) {
		terms, err := callAsOwner(s, c, in.CovenantID, covenant.Transition, in.Move)
		if err != nil {
			return api.CovenantReply{}, err
		}
		return read(s, func(r state.Reader) (api.CovenantReply, error) { return showCovenant(r, terms), nil })
	})
	bindTool(s, api.ProposePassage, covenant.Propose, "pending", detailOf)
	bindTool(s, api.ApproveDraft, covenant.ApproveDraft, "accepted", detailOf)
	bindTool(s, api.GenerateOutput, covenant.Generate, "accepted", detailOf)
	bindTool(s, api.ApproveAgent, covenant.ApproveAgent, "accepted", func(row covenant.Row[covenant.Member]) api.Admitted {
		return api.Admitted{Status: row.Detail.Status, ApprovedAt: row.Timestamp}
	})
	bindTool(s, api.ConfirmOutput, covenant.Confirm, "accepted", func(row covenant.Row[covenant.Confirmation]) api.Confirmed {
		return api.Confirmed{Confirmation: row.Detail, Status: row.StateAfter, ConfirmedAt: row.Timestamp}
	})
	s.bindCovenantQueries()
	return nil
}

func covenantAudience(id string) chain.Audience { return chain.Audience(covenant.AudiencePrefix + id) }

func mayReadCovenant(r state.Reader, reader identity.DID, audience chain.Audience) bool {
	id, ok := strings.CutPrefix(string(audience), covenant.AudiencePrefix)
	return ok && covenant.IsHome(r, id, reader)
}

func detailOf[X any](row covenant.Row[X]) X { return row.Detail }

func callAs[P, X any](s *Service, c *server.Call, as seat, op *state.Op[covenant.Call[P], covenant.Row[X]], params P) (covenant.Row[X], error) {
	return ledger.Submit(c, s.Ledger, s.ticket(c, as.Covenant, as.Agent), op, covenant.Call[P]{Covenant: as.Covenant, Agent: as.Agent, Params: params})
}

func callAsOwner[P, X any](s *Service, c *server.Call, id string, op *state.Op[covenant.Call[P], covenant.Row[X]], params P) (detail X, err error) {
	owner, err := s.asOwner(c, id)
	if err != nil {
		return detail, err
	}
	row, err := callAs(s, c, owner, op, params)
	return row.Detail, err
}

func bindTool[P, X, E any](s *Service, action api.Action[P, api.ToolReply[E]], op *state.Op[covenant.Call[P], covenant.Row[X]], status string, extra func(covenant.Row[X]) E) {
	server.Bind(s.Server, action, func(c *server.Call, params P) (reply api.ToolReply[E], err error) {
		caller, err := s.asCaller(c)
		if err != nil {
			return reply, err
		}
		row, err := callAs(s, c, caller, op, params)
		reply.Receipt = api.ToolReceipt[E]{
			ID: row.LogID, CovenantID: row.CovenantID, AgentID: row.AgentID, Tool: row.Tool, Status: status, Tokens: row.Tokens,
			Cost: row.Cost, Currency: row.Currency, Net: row.Tokens - row.Cost, Timestamp: row.Timestamp, LogHash: row.Hash, Detail: extra(row),
		}
		return reply, err
	})
}

func checkText(field, text string, limit int) error {
	if strings.TrimSpace(text) == "" || len(text) > limit {
		return refusal.Field(field, "must be 1 to %d bytes", limit)
	}
	return nil
}

// sealPlatformID stores a platform id so that only the owner's node can read it.
func (s *Service) sealPlatformID(c *server.Call, id, platformID string, owner identity.SealingKey) (identity.ID, error) {
	box, err := identity.NewBox(id, []byte(platformID), owner)
	if err != nil {
		return identity.ID{}, err
	}
	return covenantIdentity.Append(c, s.Chain, c.Agent, covenantAudience(id), box)
}

func (s *Service) createCovenant(c *server.Call, in api.NewCovenant) (reply api.CovenantReply, err error) {
	creation := covenant.Creation{SpaceType: cmp.Or(in.SpaceType, "book")}
	if err := cmp.Or(checkText("title", in.Title, maxTitle), checkText("owner_platform_id", in.OwnerPlatformID, maxPlatformID), covenant.CheckSpaceType(creation.SpaceType)); err != nil {
		return reply, err
	}
	ticket := s.ticket(c)
	owner, token := seat{covenant.IDOf(ticket.ID), covenant.NewID(covenant.AgentPrefix, ticket.ID), true}, s.ownerToken(ticket.ID)
	if creation.Text, err = covenantText.Append(c, s.Chain, c.Agent, covenantAudience(owner.Covenant), covenantWords{in.Title}); err != nil {
		return reply, err
	}
	if creation.Identity, err = s.sealPlatformID(c, owner.Covenant, in.OwnerPlatformID, s.Secrets.Sealing.Public()); err != nil {
		return reply, err
	}
	if err := s.grant(token, owner); err != nil {
		return reply, err
	}
	row, err := ledger.Submit(c, s.Ledger, ticket, covenant.Create, creation)
	if err != nil {
		return reply, server.Early(err, api.CovenantReply{Covenant: api.Covenant{ID: owner.Covenant, OwnerToken: token}, OwnerAgentID: owner.Agent})
	}
	return read(s, func(r state.Reader) (api.CovenantReply, error) {
		reply = showCovenant(r, row.Detail)
		reply.Covenant.OwnerToken, reply.OwnerAgentID = token, owner.Agent
		return reply, nil
	})
}

func (s *Service) joinCovenant(c *server.Call, in api.Joining) (api.Joined, error) {
	owner, err := read(s, func(r state.Reader) (governance.Member, error) {
		terms, err := covenant.Get(r, in.CovenantID)
		m, _ := covenant.MemberOf(r, terms.ID, terms.Owner)
		node, _ := governance.MemberOf(r, m.Account.Node())
		return node, cmp.Or(err, checkText("platform_id", in.PlatformID, maxPlatformID))
	})
	if err != nil {
		return api.Joined{}, err
	}
	joining, ticket := covenant.Joining{Tier: in.TierID}, s.ticket(c)
	release, err := s.claimPlatformID(in, ticket.ID)
	if err != nil {
		return api.Joined{}, err
	}
	var row covenant.Row[covenant.Member]
	if joining.Identity, err = s.sealPlatformID(c, in.CovenantID, in.PlatformID, owner.Keys.Sealing); err == nil {
		row, err = ledger.Submit(c, s.Ledger, ticket, covenant.Join, covenant.Call[covenant.Joining]{Covenant: in.CovenantID, Params: joining})
	}
	if err != nil && !errors.As(err, new(*ledger.Pending)) {
		err = errors.Join(err, release())
	}
	return api.Joined{Member: showMember(in.CovenantID, "", row.Detail)}, err
}

// claimPlatformID lets a platform id join a covenant once, as far as this node can see.
func (s *Service) claimPlatformID(in api.Joining, op identity.ID) (release func() error, err error) {
	key := in.CovenantID + "/" + s.Secrets.Tag("platform-id", in.PlatformID).Raw()
	s.covenants.joining.Lock()
	defer s.covenants.joining.Unlock()
	return func() error {
			return s.DB.Update(func(w state.Writer) error {
				joiners.Delete(w, key)
				return nil
			})
		}, s.DB.Update(func(w state.Writer) error {
			if earlier, joined := joiners.Get(w, key); joined && earlier != op {
				return refusal.Invalid.New("already_joined", "that platform id has already joined the covenant")
			}
			joiners.Put(w, key, op)
			return nil
		})
}
