package service

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/covenant/audit"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/twin"
	"github.com/hansa-node/hansa/ledger/twin/forge"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

func (t *twins) requireBridge(c *server.Call) error {
	if !forge.Equal(c.Header.Get(api.HeaderBridgeSecret), t.bridgeSecret) {
		return refusal.Unauthorized.New("unauthorized", "this needs the header %s, with the ACP_BRIDGE_SECRET that the node was started with", api.HeaderBridgeSecret)
	}
	return nil
}

func bindBridged[In, Out any](t *twins, action api.Action[In, Out], handle func(*server.Call, In) (Out, error)) {
	server.Bind(t.Server, action, func(c *server.Call, in In) (out Out, _ error) {
		if err := t.requireBridge(c); err != nil {
			return out, err
		}
		return handle(c, in)
	})
}

func (t *twins) bindBridge() {
	bindBridged(t, api.ListBound, func(_ *server.Call, q api.RepositoryQuery) (out api.BoundCovenants, _ error) {
		all, err := t.allBound(q.URL)
		for _, b := range all {
			out.IDs = append(out.IDs, b.ID)
		}
		return out, cmp.Or(requireText("repo_url", q.URL, maxWords), err)
	})
	bindBridged(t, api.ReportMerge, t.reportMerge)
	bindBridged(t, api.ReportEvent, t.reportEvent)
}

func (t *twins) memberFor(f *follower, id, platformID string) (covenant.Label, error) {
	members, err := read(t.Service, func(r state.Reader) (roll, error) { return t.roll(r, f, id) })
	return covenant.Label(members.of(platformID).ID), err
}

func (t *twins) reportMerge(c *server.Call, in api.MergeReport) (reply api.MergeReply, _ error) {
	id := in.CovenantID
	work := owed{
		PlatformID: in.Author, Merge: covenant.Merge{Mark: t.mark(id, in.Ref), Units: in.Units, Ratio: in.Ratio, Reported: true},
		Words: covenant.Words{"chapter": in.Ref, "summary": twin.Cut(in.Summary, twin.MaxTitle), "content_hash": twin.Cut(in.ContentHash, 128)},
	}
	_, badSize := work.Merge.Size()
	if err := cmp.Or(requireText("covenant_id", id, 64), requireText("author_platform_id", in.Author, maxPlatformID), requireText("draft_ref", in.Ref, maxWords), badSize); err != nil {
		return reply, err
	}
	err := t.withBook(id, func(f *follower) error {
		b, unbound := t.bound(id)
		paid, err := t.receipts(id, work.Merge.Mark)
		if err = cmp.Or(unbound, err); err != nil {
			return err
		}
		if paid != nil {
			reply = api.MergeReply{Idempotent: true, Status: string(covenant.Approved), ProposalID: paid[0].ID, ApprovalID: paid[1].ID}
			return nil
		}
		if b.State != covenant.Active {
			return refusal.Invalid.New("wrong_state", "step2: a merge needs the covenant ACTIVE, and it is %s", b.State)
		}
		if work.Merge.Author, err = t.memberFor(f, id, in.Author); err == nil {
			err = t.useSource(id, fromBridge)
		}
		if err != nil {
			return err
		}
		if work.Merge.Author == "" {
			reply = api.MergeReply{
				Unmapped: true, HashPrefix: sealed{PlatformID: in.Author}.hashPrefix(), CovenantID: id, Ref: in.Ref, Detail: "the author is not an active member; the work waits until it is",
			}
			return t.putOff(c, b, work)
		}
		if _, err = t.discharge(c, b.owner(), work); err == nil {
			paid, err = t.receipts(id, work.Merge.Mark)
		}
		if paid != nil {
			paid[0].Status = string(covenant.Pending)
			reply = api.MergeReply{Proposal: &paid[0], Approval: &paid[1], AgentID: paid[0].AgentID}
		}
		return err
	})
	return reply, err
}

// putOff keeps work until its author joins, and logs that once.
func (t *twins) putOff(c *server.Call, b bound, work owed) error {
	var known bool
	if err := t.vault.update(func(w state.Writer) error {
		if known = vaultRows.Has(w, work.key(b.ID)); known {
			return nil
		}
		return t.putOwed(w, b.ID, []owed{work})
	}); err != nil || known {
		return err
	}
	_, err := perform(t.covenants, ownCall(c), b.owner(), covenant.RecordTwinEvent, errand[covenant.TwinEvent]{params: covenant.TwinEvent{Kind: "merge.unmapped"}, words: work.Words})
	return err
}

// receipts returns those of the proposal and the approval of a reported merge, or nil if it is not paid.
func (t *twins) receipts(id string, mark covenant.Label) ([]api.ToolReceipt[api.None], error) {
	return read(t.Service, func(r state.Reader) (both []api.ToolReceipt[api.None], _ error) {
		if row := covenant.MergeRow(r, id, mark); row != 0 {
			for l := range audit.Lines(r, id, row+1, row+2) {
				both = append(both, toolReceipt(l.Row, l.Tool(), api.None{}))
			}
		}
		return both, nil
	})
}

func (t *twins) reportEvent(c *server.Call, in api.EventReport) (reply api.EventReply, _ error) {
	e := errand[covenant.TwinEvent]{
		params: covenant.TwinEvent{Kind: in.Kind},
		words:  covenant.Words{"ref": in.Ref, "commit_head": in.Commit, "summary": twin.Cut(in.Summary, twin.MaxTitle), "source_ref": in.Source},
	}
	if in.Actor != "" {
		e.words["actor_platform_id"] = fmt.Sprintf("*** (length: %d)", utf8.RuneCountInString(in.Actor))
	}
	b, err := t.bound(in.CovenantID)
	if err = cmp.Or(requireText("covenant_id", in.CovenantID, 64), requireText("event_kind", string(in.Kind), maxWords), err); err == nil {
		err = t.withBook(b.ID, func(f *follower) (err error) {
			e.params.Actor, err = t.memberFor(f, b.ID, strings.TrimSpace(in.Actor))
			return err
		})
	}
	if err != nil {
		return reply, err
	}
	reply.ToolReply, err = invoke(t.covenants, c, b.owner(), covenant.RecordTwinEvent, e, always[covenant.None](e.params))
	reply.AgentID, reply.Mapped = reply.Receipt.AgentID, e.params.Actor != ""
	return reply, err
}
