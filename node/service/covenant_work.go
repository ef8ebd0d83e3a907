package service

import (
	"slices"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

// maxHistory is how many credits one answer has.
const maxHistory = 10_000

func (s *covenants) bindWork() {
	bindTool(s, api.ProposePassage, s.propose)
	bindTool(s, api.ApproveDraft, s.approveDraft)
	bindTool(s, api.RejectDraft, s.rejectDraft)
	bindQuery(s, api.ListDrafts, func(v view, q api.DraftQuery) (api.Drafts, error) {
		limit, after, err := pageOf(q.Paging)
		return v.drafts(after, limit), err
	})
	bindQuery(s, api.GetConcentration, func(v view, _ api.CovenantRef) (covenant.Concentration, error) {
		return covenant.ConcentrationOf(v, v.Covenant), nil
	})
	server.Bind(s.Server, api.GetTokenBalance, func(c *server.Call, ref api.MemberRef) (api.Balance, error) {
		return lookAtOwn(s, c, ref, view.balance)
	})
	server.Bind(s.Server, api.GetTokenHistory, func(c *server.Call, q api.HistoryQuery) (api.History, error) {
		return lookAtOwn(s, c, q.MemberRef, func(v view, m covenant.Member) (api.History, error) { return v.history(m, q) })
	})
}

func (s *covenants) propose(c *server.Call, as seat, in api.Passage) (reply api.ToolReply[api.Proposed], err error) {
	if in.Units, err = unitCount(in.Units, in.Counted); err != nil {
		return reply, err
	}
	if err := s.checkOffered(as, in.Receipt); err != nil {
		return reply, err
	}
	e := errand[covenant.Offer]{params: in.Offer, cost: in.Cost}
	if in.Chapter != "" || in.Summary != "" {
		e.words = covenant.Words{"chapter": in.Chapter, "summary": in.Summary}
	}
	if in.Content != "" || in.ContentHash != "" {
		e.prepare = s.describe(c, as, in.Content, in.ContentHash)
	}
	reply, err = invoke(s, c, as, covenant.Propose, e, func(row covenant.Row[covenant.Proposed]) api.Proposed {
		return api.Proposed{DraftID: covenant.DraftID(row.Covenant, row.Sequence)}
	})
	reply.Receipt.Status = string(covenant.Pending)
	return reply, err
}

func (s *covenants) approveDraft(c *server.Call, as seat, in api.Approval) (reply api.ToolReply[api.Crowding], err error) {
	if in.Units, err = unitCount(in.Units, in.Counted); err != nil {
		return reply, err
	}
	if err := s.checkDraft(as, in.Approval); err != nil {
		return reply, err
	}
	e := errand[covenant.Approval]{params: in.Approval, cost: in.Cost, prepare: s.review(c, as, in.Approval)}
	return invoke(s, c, as, covenant.ApproveDraft, e, func(row covenant.Row[covenant.Award]) (crowding api.Crowding) {
		if row.Detail.Watched {
			// The approval stands whether or not the warning can be read.
			spread, _ := look(s, as, func(v view) (covenant.Concentration, error) { return covenant.ConcentrationOf(v, v.Covenant), nil })
			if len(spread.Warnings) > 0 {
				crowding = api.Crowding{Warnings: spread.Warnings, Total: spread.Total}
			}
		}
		return crowding
	})
}

func (s *covenants) rejectDraft(c *server.Call, as seat, in api.DraftRejection) (decided, error) {
	e := errand[covenant.Rejection]{params: in.Rejection, words: reasonWords(in.Reasoned)}
	return invoke(s, c, as, covenant.RejectDraft, e, func(row covenant.Row[covenant.None]) api.Decision {
		decision := rejected(in.Reasoned)
		decision.Returned = new(-row.Tokens)
		return decision
	})
}

func (v view) drafts(after int64, limit int) (page api.Drafts) {
	for sequence, d := range covenant.Drafts(v, v.ID, after) {
		if page.Count == limit {
			page.NextCursor = state.Seq(after)
			break
		}
		words, age := v.words(d.Note), state.Clock(v)-time.Duration(d.Clock)*time.Second
		head, _ := state.HeadOf(v)
		page.Drafts = append(page.Drafts, api.Draft{
			ID: covenant.DraftID(v.ID, sequence), LogID: covenant.LogID(v.ID, sequence), AgentID: d.Author, Units: d.Units, Chapter: words["chapter"],
			Summary: words["summary"], ContentHash: d.ContentHash, Receipt: d.Receipt, ProposedAt: d.Time, ExpiresAt: head.Time.Add(covenant.DraftLife - age).Truncate(time.Second),
		})
		page.Count, after = page.Count+1, sequence
	}
	return page
}

// lookAtOwn reads what only the member itself may ask for.
func lookAtOwn[Out any](s *covenants, c *server.Call, ref api.MemberRef, show func(view, covenant.Member) (Out, error)) (out Out, _ error) {
	as, err := s.named(c, api.Party, ref)
	if err != nil {
		return out, err
	}
	return look(s, as, func(v view) (Out, error) {
		m, err := covenant.MemberOf(v, v.ID, as.Agent)
		if err != nil {
			return out, err
		}
		return show(v, m)
	})
}

func (v view) balance(m covenant.Member) (api.Balance, error) {
	out := api.Balance{Confirmed: m.Tokens, Rejected: m.Reversed}
	if left := m.Drafts; left > 0 && v.State == covenant.Active {
		for _, d := range covenant.Drafts(v, v.ID, 0) {
			if d.Author == m.ID {
				worth, _ := v.Worth(v, m.Tier, d.Units, "1") // a draft that cannot be valued is worth nothing yet
				if out.Pending, left = min(out.Pending+worth, identity.MaxAmount), left-1; left == 0 {
					break
				}
			}
		}
	}
	if out.Total = min(out.Confirmed+out.Pending, identity.MaxAmount); m.Tokens > 0 {
		higher := map[int64]bool{}
		for _, other := range covenant.Members(v, v.ID) {
			if other.Tokens > m.Tokens {
				higher[other.Tokens] = true
			}
		}
		out.Rank = len(higher) + 1
	}
	return out, nil
}

func (v view) history(m covenant.Member, q api.HistoryQuery) (out api.History, _ error) {
	_, from, err := pageOf(api.Paging{Cursor: q.Cursor})
	if err != nil {
		return out, err
	}
	if !slices.Contains([]string{"", covenant.Confirmed, string(covenant.Rejected)}, q.Status) {
		return out, refusal.Field("status", "must be confirmed or rejected")
	}
	if from == 0 {
		from = m.Credit
	}
	for sequence, c := range covenant.Credits(v, v.ID, m.ID, from) {
		if c.Time.Before(q.From) {
			break
		}
		if len(out.Entries) == maxHistory {
			out.NextCursor = state.Seq(sequence)
			break
		}
		status, id := covenant.Confirmed, covenant.LogID(v.ID, sequence)
		if c.Reversed {
			status = string(covenant.Rejected)
		}
		if (q.Status == "" || q.Status == status) && (q.To.IsZero() || !c.Time.After(q.To)) {
			out.Entries = append(out.Entries, api.Credit{ID: id, LogID: id, Tokens: c.Tokens, Balance: c.Balance, Source: c.Source, Ref: c.Ref, Status: status, Timestamp: c.Time})
		}
	}
	slices.Reverse(out.Entries)
	out.Count = len(out.Entries)
	return out, nil
}
