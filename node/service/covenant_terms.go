package service

import (
	"cmp"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

const maxTitle, maxPlatformID = 500, 256

func (s *covenants) bindTerms() {
	server.Bind(s.Server, api.CreateCovenant, s.create)
	server.Bind(s.Server, api.ListCovenants, s.list)
	bindQuery(s, api.GetCovenant, func(v view, _ api.CovenantRef) (api.CovenantReply, error) {
		reply := api.CovenantReply{Covenant: v.terms()}
		if v.admitted() {
			for _, m := range covenant.Members(v, v.ID) {
				reply.Members = append(reply.Members, showMember(v.ID, v.Owner, m))
			}
		}
		return reply, nil
	})
	bindQuery(s, api.GetCovenantState, view.state)
	bindQuery(s, api.GetBudget, func(v view, _ api.CovenantRef) (api.Budget, error) {
		return api.Budget{CovenantID: v.ID, BudgetLimit: v.Budget.Limit, BudgetSpent: v.books().Spent, Currency: string(v.Budget.Currency)}, nil
	})
	bindRoute(s, api.AddTier, func(c *server.Call, as seat, in api.NewTier) (api.Health, error) {
		_, err := perform(s, c, as, covenant.AddTier, errand[covenant.NewTier]{params: in.NewTier, words: covenant.Words{"display_name": in.DisplayName}})
		return api.Health{OK: true}, err
	})
	bindRoute(s, api.SetBudget, func(c *server.Call, as seat, in api.NewBudget) (api.BudgetSet, error) {
		row, err := perform(s, c, as, covenant.SetBudget, errand[covenant.BudgetChange]{params: in.BudgetChange})
		return api.BudgetSet{Health: api.Health{OK: true}, Budget: row.Detail}, err
	})
	bindRoute(s, api.SetShares, func(c *server.Call, as seat, in api.NewShares) (api.CovenantReply, error) {
		_, err := perform(s, c, as, covenant.SetShares, errand[covenant.Shares]{params: in.Shares})
		return s.showAfter(as, err)
	})
	bindRoute(s, api.MoveCovenant, func(c *server.Call, as seat, in api.Transition) (api.CovenantReply, error) {
		if covenant.State(in.Target) == covenant.Locked {
			if err := s.twins.payBeforeLock(c, as.Covenant); err != nil {
				return api.CovenantReply{}, err
			}
		}
		_, err := perform(s, c, as, covenant.Transition, errand[covenant.Move]{params: in.Move})
		return s.showAfter(as, err)
	})
	bindTool(s, api.SetTokenRules, func(c *server.Call, as seat, rules covenant.TokenRules) (api.ToolReply[api.Health], error) {
		if err := rules.Check(); err != nil { // what is not a formula is free text, and stays out of the ledger
			return api.ToolReply[api.Health]{}, err
		}
		return invoke(s, c, as, covenant.SetTokenRules, errand[covenant.TokenRules]{params: rules}, always[covenant.None](api.Health{OK: true}))
	})
	bindTool(s, api.SetAntiGaming, func(c *server.Call, as seat, in covenant.AntiGaming) (api.ToolReply[covenant.AntiGaming], error) {
		return invoke(s, c, as, covenant.SetAntiGaming, errand[covenant.AntiGaming]{params: in}, detailOf)
	})
}

func (s *covenants) create(c *server.Call, in api.NewCovenant) (api.CovenantReply, error) {
	creation := covenant.Creation{SpaceType: cmp.Or(in.SpaceType, "book"), RequireReceipt: in.RequireReceipt}
	if err := cmp.Or(requireText("title", in.Title, maxTitle), requireText("owner_platform_id", in.OwnerPlatformID, maxPlatformID), creation.Check()); err != nil {
		return api.CovenantReply{}, err
	}
	ticket := s.ticket(c)
	owner := seat{Covenant: covenant.IDOf(ticket.ID), Agent: covenant.NewID(covenant.AgentPrefix, ticket.ID), Owner: true}
	token := s.ownerToken(ticket.ID)
	_, err := attempt(s, c, ticket, owner, covenant.Create, errand[covenant.Creation]{
		params: creation, words: covenant.Words{"title": in.Title, "description": in.Description},
		prepare: func(op identity.ID, cited *covenant.Cited) (func(error), error) {
			if err := s.DB.Update(func(w state.Writer) error {
				seats.Put(w, identity.TokenHash(token).Raw(), owner)
				return nil
			}); err != nil {
				return nil, err
			}
			return s.introduce(c, owner.Covenant, s.Secrets.DID, sealed{PlatformID: in.OwnerPlatformID})(op, cited)
		},
	})
	reply, err := s.showAfter(owner, err)
	reply.Covenant.ID, reply.Covenant.OwnerToken, reply.OwnerAgentID = owner.Covenant, token, owner.Agent
	return reply, server.Early(err, reply)
}

// showAfter answers a change to a covenant's terms with those terms.
func (s *covenants) showAfter(as seat, err error) (api.CovenantReply, error) {
	if err != nil {
		return api.CovenantReply{}, err
	}
	return look(s, as, func(v view) (api.CovenantReply, error) { return api.CovenantReply{Covenant: v.terms()}, nil })
}

// list shows an agent its own covenants, and the operator those of the whole node.
func (s *covenants) list(c *server.Call, p api.Paging) (api.Page[api.Covenant], error) {
	return read(s.Service, func(r state.Reader) (page api.Page[api.Covenant], _ error) {
		limit, _, err := pageOf(api.Paging{Limit: p.Limit})
		page.NextCursor = p.Cursor
		for terms := range covenant.At(r, s.Secrets.DID) {
			if len(page.Items) == limit {
				break
			}
			if agent := covenant.BoundTo(r, terms.ID, s.actor(c)); terms.ID > p.Cursor && (c.Operator || agent != "") {
				page.Items, page.NextCursor = append(page.Items, view{r, terms, seat{Agent: agent}}.terms()), terms.ID
			}
		}
		return page, err
	})
}

// admitted reports whether the caller is a member, or was one and left.
func (v view) admitted() bool {
	m, _ := covenant.MemberOf(v, v.ID, v.as.Agent)
	return m.Status == covenant.Admitted || m.Status == covenant.Left
}

func (v view) terms() api.Covenant {
	words := v.words(v.Note)
	out := api.Covenant{
		ID: v.ID, Version: "ACP@1.0", SpaceType: v.SpaceType, UnitName: v.UnitName(), Title: words["title"], Description: words["description"],
		State: v.State, OwnerID: v.Owner, Home: v.Home, RequireReceipt: v.RequireReceipt, Shares: v.Shares, AntiGaming: v.AntiGaming, Formula: v.Rule.Formula, BaseRate: v.Rule.BaseRate,
		Currency: v.CostCurrency(), CostWeight: 1, SnapshotHash: v.Snapshot, OutputID: v.Output, Genesis: v.Genesis, CreatedAt: v.CreatedAt, UpdatedAt: v.UpdatedAt,
	}
	for _, tier := range covenant.Tiers(v, v.ID) {
		name := v.words(tier.Note)["display_name"]
		tier.Note = ""
		out.Tiers = append(out.Tiers, api.Tier{Tier: tier, DisplayName: name})
	}
	if v.admitted() {
		out.BudgetLimit, out.Repository = &v.Budget.Limit, v.repository()
	}
	return out
}

func (v view) state(q api.StateQuery) (api.CovenantState, error) {
	if q.AgentID == api.Self {
		q.AgentID = v.as.Agent
	}
	m, _ := covenant.MemberOf(v, v.ID, q.AgentID)
	out := api.CovenantState{CovenantRef: api.CovenantRef{CovenantID: v.ID}, State: v.State, AgentID: m.ID, AgentStatus: m.Status}
	if v.admitted() {
		out.Budget = &api.BudgetState{Limit: v.Budget.Limit, Spent: v.books().Spent, Remaining: -1, Currency: string(v.Budget.Currency)}
		if v.Budget.Limit > 0 {
			out.Budget.Remaining = v.Budget.Limit - out.Budget.Spent
		}
	}
	return out, nil
}
