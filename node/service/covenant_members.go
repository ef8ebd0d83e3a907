package service

import (
	"cmp"
	"errors"
	"slices"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

type decided = api.ToolReply[api.Decision]

func (s *covenants) bindAdmission() {
	bindRoute(s, api.JoinCovenant, func(c *server.Call, as seat, in api.Joining) (api.Joined, error) {
		row, op, err := enter(s, c, seat{Covenant: as.Covenant}, covenant.Join, in.Joining, sealed{PlatformID: in.PlatformID})
		return joined(as.Covenant, op, row, err)
	})
	bindRoute(s, api.AdmitMember, func(c *server.Call, as seat, in api.Invitation) (api.Joined, error) {
		if err := in.Check(); err != nil {
			return api.Joined{}, err
		}
		row, op, err := enter(s, c, as, covenant.Admit, in.Invitation, sealed{PlatformID: in.PlatformID})
		return joined(as.Covenant, op, row, err)
	})
	bindRoute(s, api.ApplyToCovenant, s.apply)
	bindTool(s, api.ApproveAgent, s.approveAgent)
	bindTool(s, api.RejectAgent, s.rejectAgent)
	bindTool(s, api.ApproveAccess, s.approveAccess)
	bindTool(s, api.RejectAccess, s.rejectAccess)
	bindTool(s, api.LeaveCovenant, func(c *server.Call, as seat, in api.Reasoned) (decided, error) {
		return invoke(s, c, as, covenant.Leave, errand[covenant.None]{words: reasonWords(in)}, always[covenant.None](api.Decision{Status: covenant.Left}))
	})
	bindQuery(s, api.ListCovenantRoster, s.roster)
	bindRoute(s, api.GetAccessStatus, s.accessStatus)
}

func reasonWords(r api.Reasoned) covenant.Words { return covenant.Words{"reason": r.Reason} }

func rejected(r api.Reasoned) api.Decision {
	return api.Decision{Status: covenant.Rejected, Reason: &r.Reason}
}

// enter performs a call that brings someone new. It also returns the operation, from which the new ids are made.
func enter[P, X any](s *covenants, c *server.Call, as seat, tool *covenant.Tool[P, X], params P, who sealed) (row covenant.Row[X], op identity.ID, _ error) {
	home, err := look(s, as, func(v view) (identity.DID, error) { return v.Home, nil })
	if err = cmp.Or(err, requireText("platform_id", who.PlatformID, maxPlatformID)); err != nil {
		return row, op, err
	}
	if len(who.PaymentRef) > maxWords || len(who.SelfDeclaration) > maxWords {
		return row, op, refusal.Field("payment_ref and self_declaration", "are each limited to %d bytes", maxWords)
	}
	ticket := s.ticket(c, as.Covenant, as.Agent)
	row, err = attempt(s, c, ticket, as, tool, errand[P]{params: params, prepare: s.introduce(c, as.Covenant, home, who)})
	return row, ticket.ID, err
}

func joined(id string, op identity.ID, row covenant.Row[covenant.Member], err error) (api.Joined, error) {
	row.Detail.ID = covenant.NewID(covenant.AgentPrefix, op)
	reply := api.Joined{Member: showMember(id, "", row.Detail)}
	return reply, server.Early(err, reply)
}

func (s *covenants) apply(c *server.Call, as seat, in api.Application) (api.AccessRequest, error) {
	who := sealed{PlatformID: in.PlatformID, PaymentRef: in.PaymentRef, SelfDeclaration: in.SelfDeclaration}
	row, op, err := enter(s, c, seat{Covenant: as.Covenant}, covenant.Apply, in.Joining.Joining, who)
	row.Detail.ID = covenant.NewID(covenant.RequestPrefix, op)
	reply := showRequest(as.Covenant, row.Detail, who)
	return reply, server.Early(err, reply.AccessRef)
}

func (s *covenants) approveAgent(c *server.Call, as seat, in covenant.Admission) (decided, error) {
	return invoke(s, c, as, covenant.ApproveAgent, errand[covenant.Admission]{params: in, prepare: s.vet(c, as.Covenant, func(r state.Reader) covenant.Member {
		m, _ := covenant.MemberOf(r, as.Covenant, string(in.Agent))
		return m
	})}, func(row covenant.Row[covenant.Member]) api.Decision {
		return api.Decision{Status: covenant.Admitted, ApprovedAt: wholeSeconds(row)}
	})
}

func (s *covenants) rejectAgent(c *server.Call, as seat, in api.AgentRejection) (decided, error) {
	return invoke(s, c, as, covenant.RejectAgent, errand[covenant.Admission]{params: in.Admission, words: reasonWords(in.Reasoned)}, always[covenant.None](rejected(in.Reasoned)))
}

// applicant returns who a pending request would admit.
func applicant(r state.Reader, id string, a covenant.Access) covenant.Member {
	if req, _ := covenant.RequestOf(r, id, string(a.Request)); req.Status == covenant.Pending {
		return req.Member
	}
	return covenant.Member{}
}

func (s *covenants) approveAccess(c *server.Call, as seat, in covenant.Access) (decided, error) {
	return invoke(s, c, as, covenant.ApproveAccess, errand[covenant.Access]{params: in, prepare: s.vet(c, as.Covenant, func(r state.Reader) covenant.Member {
		return applicant(r, as.Covenant, in)
	})}, func(row covenant.Row[covenant.Member]) api.Decision {
		return api.Decision{Status: covenant.Approved, AgentID: row.Detail.ID, TierID: row.Detail.Tier}
	})
}

func (s *covenants) rejectAccess(c *server.Call, as seat, in api.AccessRejection) (decided, error) {
	// The reason is for the applicant, whose node may be home to no member.
	reader, err := look(s, as, func(v view) (identity.Actor, error) {
		if node := applicant(v, v.ID, in.Access).Account.Node(); !covenant.IsHome(v, v.ID, node) {
			return node.Actor(""), nil
		}
		return "", nil
	})
	if err != nil {
		return decided{}, err
	}
	return invoke(s, c, as, covenant.RejectAccess, errand[covenant.Access]{params: in.Access, words: reasonWords(in.Reasoned), reader: reader}, always[covenant.None](rejected(in.Reasoned)))
}

func showMember(id, owner string, m covenant.Member) api.CovenantMember {
	return api.CovenantMember{
		MemberRef: api.MemberRef{CovenantRef: api.CovenantRef{CovenantID: id}, AgentID: m.ID},
		Account:   m.Account, TierID: m.Tier, IsOwner: m.ID == owner, Status: m.Status, JoinedAt: m.JoinedAt, Tokens: m.Tokens, GT: m.GT,
	}
}

func showRequest(id string, req covenant.Request, who sealed) api.AccessRequest {
	status := api.AccessStatus{
		AccessRef: api.AccessRef{CovenantRef: api.CovenantRef{CovenantID: id}, RequestID: req.ID},
		TierID:    req.Member.Tier, Status: req.Status, CreatedAt: req.CreatedAt, ResolvedAt: req.ResolvedAt,
	}
	if req.Status == covenant.Approved {
		status.AgentID = req.Member.ID
	}
	return api.AccessRequest{AccessStatus: status, HashPrefix: who.hashPrefix(), PaymentRef: who.PaymentRef, SelfDeclaration: who.SelfDeclaration}
}

func (s *covenants) roster(v view, _ api.CovenantRef) (roster api.Roster, failed error) {
	// A member whose node sent nothing that can be read is still listed, so that the owner can reject it.
	who := func(m covenant.Member) sealed {
		d, err := s.unseal(v, v.ID, m.Sealed)
		if !errors.Is(err, errNotHere) && !errors.Is(err, errUnreadable) {
			failed = cmp.Or(failed, err)
		}
		return d
	}
	for _, m := range covenant.Members(v, v.ID) {
		shown := showMember(v.ID, v.Owner, m)
		shown.HashPrefix = who(m).hashPrefix()
		roster.Members = append(roster.Members, shown)
	}
	slices.SortStableFunc(roster.Members, func(a, b api.CovenantMember) int { return a.JoinedAt.Compare(b.JoinedAt) })
	for _, req := range v.pendingRequests() {
		roster.Requests = append(roster.Requests, showRequest(v.ID, req, who(req.Member)))
	}
	return roster, failed
}

func (v view) pendingRequests() (pending []covenant.Request) {
	for id := range covenant.Waiting(v, v.ID, covenant.RequestPrefix) {
		req, _ := covenant.RequestOf(v, v.ID, id)
		pending = append(pending, req)
	}
	slices.SortFunc(pending, func(a, b covenant.Request) int { return cmp.Compare(a.Row, b.Row) })
	return pending
}

func (s *covenants) accessStatus(_ *server.Call, as seat, ref api.AccessRef) (api.AccessStatus, error) {
	return read(s.Service, func(r state.Reader) (api.AccessStatus, error) {
		req, found := covenant.RequestOf(r, as.Covenant, ref.RequestID)
		err := requireText("request_id", ref.RequestID, 64)
		if err == nil && !found {
			err = refusal.NotFound.New("request_not_found", "there is no such request in such a covenant")
		}
		status := showRequest(as.Covenant, req, sealed{}).AccessStatus
		status.RejectReason = wordsOf(r, as.Covenant, req.Note)["reason"]
		return status, err
	})
}
