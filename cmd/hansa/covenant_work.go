package main

import (
	"fmt"
	"strings"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
)

type newcomerFlags struct {
	PlatformID string         `arg:"" help:"Who this is, such as github:name."`
	Tier       covenant.Label `required:"" help:"The tier."`
}

type covenantJoinCmd struct{ newcomerFlags }

func (c *covenantJoinCmd) Run(e *env, in *covenantCmd) error {
	return showIn(e, in, api.JoinCovenant, api.NewMember(in.ref().CovenantID, c.PlatformID, c.Tier), printJoined)
}

func printJoined(p *page, j api.Joined) {
	if p.line("%s is %s.", j.Member.AgentID, j.Member.Status); j.Member.Account.Agent() == "" {
		p.line("It needs a token to work: `hansa covenant session %s`, on its home node.", j.Member.AgentID)
	}
}

type covenantAdmitCmd struct {
	newcomerFlags
	Account identity.Actor `placeholder:"DID" help:"The agent or node that the member is bound to. The default is this node."`
}

func (c *covenantAdmitCmd) Run(e *env, in *covenantCmd) error {
	j := api.NewMember(in.ref().CovenantID, c.PlatformID, c.Tier)
	return showIn(e, in, api.AdmitMember, api.Invitation{Newcomer: j.Newcomer, Invitation: covenant.Invitation{Joining: j.Joining, Account: c.Account}}, printJoined)
}

type covenantMembersCmd struct{}

func (covenantMembersCmd) Run(e *env, in *covenantCmd) error {
	return showIn(e, in, api.ListCovenantRoster, in.ref(), func(p *page, r api.Roster) {
		if printMembers(p, r.Members); len(r.Requests) > 0 {
			p.row()
			p.row("REQUEST", "TIER", "PAYMENT", "DECLARATION")
		}
		for _, req := range r.Requests {
			p.row(req.RequestID, req.TierID, req.PaymentRef, req.SelfDeclaration)
		}
	})
}

func printMembers(p *page, members []api.CovenantMember) {
	p.row("MEMBER", "STATUS", "TIER", "TOKENS", "ACCOUNT")
	for _, m := range members {
		if m.IsOwner {
			m.TierID = "(owner)"
		}
		p.row(m.AgentID, m.Status, m.TierID, m.Tokens, m.Account)
	}
}

type covenantSessionCmd struct {
	Member string `arg:"" id:"" help:"The member's agent id."`
	Revoke bool   `help:"Stop all of its session tokens from working."`
}

func (c *covenantSessionCmd) Run(e *env, in *covenantCmd) error {
	member := api.MemberRef{CovenantRef: in.ref(), AgentID: c.Member}
	if c.Revoke {
		return showIn(e, in, api.RevokeSessions, member, func(p *page, r api.Revoked) { p.line("Revoked %s tokens.", r.Count) })
	}
	return showIn(e, in, api.IssueSession, member, func(p *page, s api.SessionToken) {
		p.line("The token is shown once. The member runs:\n\nexport ACP_SESSION_TOKEN=%s", s.Token)
	})
}

type reasonFlag struct {
	Reason string `help:"Why."`
}

type covenantLeaveCmd struct{ reasonFlag }

func (c *covenantLeaveCmd) Run(e *env, in *covenantCmd) error {
	return showIn(e, in, api.LeaveCovenant, api.Reasoned(c.reasonFlag), printDecision)
}

type covenantProposeCmd struct {
	File    string `arg:"" optional:"" help:"The work, as text, or - for standard input. It is hashed and compared, and not kept."`
	Units   number `help:"The size of the work. The default is the words in the file."`
	Summary string `help:"A line for the owner."`
	Chapter string `help:"Which part of the project it is."`
}

func (c *covenantProposeCmd) Run(e *env, in *covenantCmd) error {
	passage := api.Passage{Offer: covenant.Offer{Units: c.Units.exact()}, Summary: c.Summary, Chapter: c.Chapter}
	if c.File != "" {
		text, err := readText(c.File, api.MaxContent)
		if err != nil {
			return err
		}
		if passage.Content = string(text); strings.ToValidUTF8(passage.Content, "") != passage.Content || strings.ContainsRune(passage.Content, 0) {
			return fmt.Errorf("%s is not UTF-8 text; save it as that, or leave it out and give --units", c.File)
		}
		passage.Units = passage.Units.Or(covenant.Int(int64(len(strings.Fields(passage.Content)))))
	}
	return showIn(e, in, api.ProposePassage, passage, func(p *page, r api.ToolReply[api.Proposed]) {
		p.line("Proposed %s units as %s, which waits for the owner.", passage.Units, r.Receipt.Detail.DraftID)
	})
}

type covenantDraftsCmd struct {
	Cursor string `help:"Where the page before ended."`
}

func (c *covenantDraftsCmd) Run(e *env, in *covenantCmd) error {
	return showIn(e, in, api.ListDrafts, api.DraftQuery{CovenantRef: in.ref(), Paging: api.Paging{Cursor: c.Cursor}}, func(p *page, list api.Drafts) {
		p.row("DRAFT", "MEMBER", "UNITS", "PROPOSED", "SUMMARY")
		for _, d := range list.Drafts {
			p.row(d.ID, d.AgentID, d.Units, d.ProposedAt, d.Summary)
		}
		if list.NextCursor != "" {
			p.line("\nThere are more: --cursor %s", list.NextCursor)
		}
	})
}

type covenantApproveCmd struct {
	ID    covenant.Label `arg:"" id:"" help:"A draft, a pending member or an access request."`
	Units number         `help:"For a draft: the units accepted. The default is all."`
	Ratio number         `help:"For a draft: how much of their worth to award, from 0 to 1."`
	Tier  covenant.Label `help:"For a draft: value it at this tier in place of its author's."`
}

func (c *covenantApproveCmd) Run(e *env, in *covenantCmd) error {
	switch {
	case strings.HasPrefix(string(c.ID), covenant.AgentPrefix):
		return showIn(e, in, api.ApproveAgent, covenant.Admission{Agent: c.ID}, printDecision)
	case strings.HasPrefix(string(c.ID), covenant.RequestPrefix):
		return showIn(e, in, api.ApproveAccess, covenant.Access{Request: c.ID}, printDecision)
	}
	approval := covenant.Approval{DraftID: c.ID, Units: c.Units.exact(), Ratio: c.Ratio.exact(), Tier: c.Tier}
	if approval.Units == "" {
		units, err := proposedUnits(e, in, string(c.ID))
		if err != nil {
			return err
		}
		approval.Units = covenant.Int(units)
	}
	return showIn(e, in, api.ApproveDraft, api.Approval{Approval: approval}, func(p *page, r api.ToolReply[api.Crowding]) {
		p.line("Awarded %s tokens. To reverse that: `hansa covenant reject %s`.", r.Receipt.Tokens, r.Receipt.ID)
		for _, h := range r.Receipt.Detail.Warnings {
			p.line("%s holds %s%% of the tokens.", h.AgentID, h.Pct)
		}
	})
}

func proposedUnits(e *env, in *covenantCmd, draft string) (int64, error) {
	e, err := in.seated(e)
	if err != nil {
		return 0, err
	}
	terms, err := call(e, api.GetCovenantState, api.StateQuery{CovenantRef: in.ref()})
	if err != nil {
		return 0, err
	}
	before := max(covenant.SequenceOf(terms.CovenantID, draft)-1, 0)
	next, err := call(e, api.ListDrafts, api.DraftQuery{CovenantRef: in.ref(), Paging: api.Paging{Limit: 1, Cursor: state.Seq(before)}})
	if err != nil {
		return 0, err
	}
	if next.Count == 0 || next.Drafts[0].ID != draft {
		return 0, fmt.Errorf("there is no pending draft %s; `hansa covenant drafts` shows what waits", draft)
	}
	return next.Drafts[0].Units, nil
}

type covenantRejectCmd struct {
	ID covenant.Label `arg:"" id:"" help:"A draft, a pending member, an access request, or the receipt of an approval."`
	reasonFlag
}

func (c *covenantRejectCmd) Run(e *env, in *covenantCmd) error {
	switch why := api.Reasoned(c.reasonFlag); {
	case strings.HasPrefix(string(c.ID), covenant.AgentPrefix):
		return showIn(e, in, api.RejectAgent, api.AgentRejection{Admission: covenant.Admission{Agent: c.ID}, Reasoned: why}, printDecision)
	case strings.HasPrefix(string(c.ID), covenant.RequestPrefix):
		return showIn(e, in, api.RejectAccess, api.AccessRejection{Access: covenant.Access{Request: c.ID}, Reasoned: why}, printDecision)
	default:
		return showIn(e, in, api.RejectDraft, api.DraftRejection{Rejection: covenant.Rejection{LogID: c.ID}, Reasoned: why}, printDecision)
	}
}

func printDecision(p *page, r api.ToolReply[api.Decision]) {
	d := r.Receipt.Detail
	if p.row("Status", d.Status); d.AgentID != "" {
		p.row("Member", d.AgentID)
	}
	if r.Receipt.Tokens != 0 {
		p.row("Tokens", r.Receipt.Tokens)
	}
}

type covenantBalanceCmd struct{}

func (covenantBalanceCmd) Run(e *env, in *covenantCmd) error {
	if _, err := in.seated(e); err != nil {
		return err
	}
	return show(e, api.GetTokenBalance, api.MemberRef{CovenantRef: in.ref(), AgentID: e.seat.AgentID}, func(p *page, b api.Balance) {
		p.row("Confirmed", b.Confirmed)
		p.row("Pending", b.Pending)
		p.row("Reversed", b.Rejected)
		p.row("Rank", b.Rank)
	})
}
