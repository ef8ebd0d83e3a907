package service

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/memory/receipt/handoff"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

var endings = map[string]handoff.State{receipt.MethodComplete: handoff.Completed, receipt.MethodFail: handoff.Failed, receipt.MethodBlock: handoff.Blocked}

func (s *sacp) bindHandoffs() {
	server.Bind(s.Server, api.SendEnvelope, s.submitPacket)
	server.Bind(s.Server, api.ReadHandoff, s.readHandoff)
	server.Bind(s.Server, api.HandoffQueue, s.queue)
	server.Bind(s.Server, api.ClaimHandoff, s.leaseBy(receipt.MethodClaim))
	server.Bind(s.Server, api.RetryHandoff, s.leaseBy(receipt.MethodRetry))
	server.Bind(s.Server, api.CompleteAttempt, s.endBy(receipt.MethodComplete))
	server.Bind(s.Server, api.FailAttempt, s.endBy(receipt.MethodFail))
	server.Bind(s.Server, api.BlockAttempt, s.endBy(receipt.MethodBlock))
	server.Bind(s.Server, api.RenewLease, func(c *server.Call, in api.LeaseRenewal) (api.Judged, error) {
		return judgedAs(submit(s.Service, c, handoff.Renew, handoff.Renewal{Holding: handoff.Holding{Handoff: in.HandoffID, Attempt: in.AttemptID}, LeaseSeconds: in.LeaseSeconds}))
	})
	server.Bind(s.Server, api.AcknowledgeHandoff, func(c *server.Call, ref api.HandoffRef) (api.Judged, error) {
		return judgedAs(submit(s.Service, c, handoff.Acknowledge, handoff.Ref{Handoff: ref.HandoffID}))
	})
}

var leaseFaults = map[string]receipt.Finding{
	"handoff_id":         {Field: "handoff_id", Problem: "names no handoff, so there is nothing to retry", Fix: "CLAIM it instead."},
	"attempt_id":         {Field: "attempt_id", Problem: "was used before", Fix: "Give each attempt a new attempt_id."},
	"lease":              {Field: "attempt_id", Problem: "names no attempt that holds the lease", Fix: "CLAIM the handoff first, and use the attempt_id of the answer."},
	"source_fingerprint": {Field: "source_fingerprint", Problem: "is not that of the attempt", Fix: "Keep the fingerprint that was claimed."},
}

// judgedAs words the ledger's answer.
func judgedAs(o handoff.Outcome, err error) (api.Judged, error) {
	out := api.Judged{Verdict: receipt.VerdictOf(o.Status), ReceiptID: idOrNone(receipt.IDPrefix, o.Receipt), HandoffID: o.Handoff, AttemptID: o.Attempt}
	switch {
	case o.Rework:
		out.Verdict = receipt.Rework()
	case o.Fault != "":
		out = faultOf(receipt.Malformed, leaseFaults[o.Fault])
	case o.Status == receipt.MissingEvidence:
		out.Verdict = receipt.AwaitingHuman()
	}
	if o.Status == receipt.Accepted || o.Status == receipt.LeaseActive {
		out.LeaseOwner = o.Holder
	}
	return out, err
}

func faultOf(r receipt.Ruling, f receipt.Finding) (out api.Judged) {
	out.Add(r, f)
	return out
}

// mismatch refuses a packet that is not about what its route says.
func mismatch(doc receipt.Document, kind, method, handoffID, attemptID string) (api.Judged, bool) {
	h := doc.Header()
	for _, f := range [][3]string{{"type", h.Type, kind}, {"method", h.Method, method}, {"handoff_id", h.HandoffID, handoffID}, {"attempt_id", h.AttemptID, attemptID}} {
		if f[1] != "" && f[2] != "" && f[1] != f[2] {
			return faultOf(receipt.Malformed, receipt.Finding{Field: f[0], Problem: "must be " + receipt.Excerpt(f[2]) + " on this route", Fix: "Make the packet and the route agree."}), true
		}
	}
	return api.Judged{}, false
}

func (s *sacp) leaseBy(method string) func(*server.Call, api.LeaseRequest) (api.Judged, error) {
	return func(c *server.Call, in api.LeaseRequest) (api.Judged, error) {
		if strings.TrimSpace(in.Packet) != "" {
			doc, err := onePacket(in.Packet)
			if err != nil {
				return api.Judged{}, err
			}
			if doc.Has("protocol") || doc.Has("type") {
				if out, bad := mismatch(doc, receipt.TypeEnvelope, method, in.HandoffID, in.AttemptID); bad {
					return out, nil
				}
				return s.carryOut(c, doc, in.Readers, in.LeaseSeconds)
			}
			if err := server.Decode(api.ACP, doc.JSON, &in.LeaseTerms); err != nil {
				return api.Judged{}, err
			}
		}
		return judgedAs(submit(s.Service, c, handoff.Claim, handoff.Claiming{
			Work:    handoff.Work{Handoff: in.HandoffID, Fingerprint: handoff.Digest(in.Fingerprint), Local: !s.Settings.Delegates()},
			Attempt: in.AttemptID, LeaseSeconds: in.LeaseSeconds, Retry: method == receipt.MethodRetry,
		}))
	}
}

func (s *sacp) endBy(method string) func(*server.Call, api.AttemptEnd) (api.Judged, error) {
	return func(c *server.Call, in api.AttemptEnd) (api.Judged, error) {
		if _, err := s.readHandoff(c, in.HandoffRef); err != nil {
			return api.Judged{}, err
		}
		if doc, err := onePacket(in.Packet); err == nil {
			if out, bad := mismatch(doc, receipt.TypeReceipt, method, in.HandoffID, in.AttemptID); bad {
				return out, nil
			}
		}
		return s.submitPacket(c, in.NewReceipt)
	}
}

// envelope carries out a well-formed envelope.
func (s *sacp) envelope(p *sacpCall, leaseSeconds int64) (out api.Judged, err error) {
	switch {
	case p.doc.IsProposal():
		return s.proposal(p)
	case endings[p.Method] != "":
		return faultOf(receipt.Incomplete, receipt.Finding{Field: "type", Problem: "must be receipt for " + p.Method, Fix: "End the attempt with a receipt."}), nil
	case p.Method == receipt.MethodRead && p.work.ID != "":
		a := p.work.Attempt
		return judgedAs(handoff.Outcome{Status: handoffStatus(p.work), Handoff: p.work.ID, Attempt: a.ID, Holder: a.Holder, Receipt: a.Receipt}, nil)
	case p.verdict.StatusCode != receipt.Accepted:
		return api.Judged{Verdict: p.verdict}, nil
	}
	if err := handoff.CheckID("handoff_id", p.HandoffID); err != nil {
		return out, err
	}
	work := handoff.Work{Handoff: p.HandoffID, Fingerprint: handoff.Digest(p.Fingerprint), Parent: p.Parent, Local: !s.Settings.Delegates()}
	to, err := s.ownerOf(p, cmp.Or(p.LeaseOwner, "anyone"))
	if err != nil {
		return out, err
	}
	if work.Envelope, err = s.keep(p, receipt.EnvelopeKind, false); err != nil {
		return out, err
	}
	switch {
	case p.Method == receipt.MethodPropose:
		out, err = judgedAs(submit(s.Service, p.Call, handoff.Offer, handoff.Offering{Work: work, To: to}))
	case p.Lease < 0:
		out.Verdict = receipt.VerdictOf(receipt.LeaseExpired)
	default:
		out, err = judgedAs(submit(s.Service, p.Call, handoff.Claim, handoff.Claiming{
			Work: work, Attempt: p.AttemptID, Alias: handoff.Digest(p.AgentID), Retry: p.Method == receipt.MethodRetry,
			LeaseSeconds: cmp.Or(leaseSeconds, int64(min(p.Lease+time.Second-1, handoff.MaxLease*time.Second)/time.Second)),
		}))
	}
	out.Findings = append(out.Findings, p.verdict.Findings...)
	return out, err
}

// ownerOf returns whose queue a name stands for.
func (s *sacp) ownerOf(p *sacpCall, name string) (handoff.Owner, error) {
	me := s.actor(p.Call)
	creator := cmp.Or(p.work.Creator, me)
	if actor, err := identity.ParseActor(name); err == nil {
		if actor.Node() != me.Node() && actor.Node() != creator.Node() && !s.Settings.Delegates() {
			return "", refusal.Forbidden.New("delegation_off", "this node does not hand work to other nodes; its operator can allow that with --can-delegate")
		}
		return handoff.Owner(actor), nil
	}
	switch role := handoff.Role(name); role {
	case handoff.Role(receipt.Coordinator):
		return handoff.Owner(creator), nil
	case handoff.Role(receipt.ProducingAgent), handoff.Role(receipt.AssignedAgent):
		return handoff.Owner(me), nil
	case handoff.Role(receipt.Human):
		// Work that a person has unblocked goes back to whoever was doing it.
		if p.Method != receipt.MethodComplete && p.verdict.HumanDecisionRequired {
			return handoff.Owner(me), nil
		}
		return handoff.Owner(creator), nil
	default:
		return role, nil
	}
}

// end ends an attempt. A receipt that is at fault is stored and leaves the lease with its holder, who can repair it.
func (s *sacp) end(p *sacpCall) (out api.Judged, err error) {
	ending := handoff.Ending{
		Holding: handoff.Holding{Handoff: p.HandoffID, Attempt: p.AttemptID, Alias: handoff.Digest(p.AgentID)},
		State:   endings[p.Method], Status: p.Status, Fingerprint: handoff.Digest(p.Fingerprint), NeedsHuman: p.verdict.HumanDecisionRequired || p.RetryUnsafe,
	}
	o, err := read(s.Service, func(r state.Reader) (handoff.Outcome, error) {
		o, _ := ending.Answered(r, p.work, s.actor(p.Call))
		return o, nil
	})
	switch {
	case err != nil:
		return out, err
	case o.Status != 0:
	case p.verdict.Faulty() || p.verdict.StatusCode != p.Status:
		return s.file(p)
	case p.Method == receipt.MethodComplete && p.Status != receipt.Completed && p.Status != receipt.NoAction:
		return faultOf(receipt.Malformed, receipt.Finding{Field: "method", Problem: "is COMPLETE, which needs status 200 or 204", Fix: "Use FAIL or BLOCK for work that did not succeed."}), nil
	default:
		if ending.Next, err = s.ownerOf(p, p.verdict.NextOwner); err != nil {
			return out, err
		}
		if ending.Receipt, err = s.keep(p, receipt.Kind, false); err != nil {
			return out, err
		}
		o, err = submit(s.Service, p.Call, handoff.End, ending)
		err = server.Early(err, api.ReceiptRef{ID: idOrNone(receipt.IDPrefix, ending.Receipt)})
	}
	if out, err = judgedAs(o, err); o.Status == p.verdict.StatusCode && !o.Receipt.IsZero() {
		out.Verdict = p.verdict
	}
	return out, err
}

func handoffStatus(h handoff.Handoff) int {
	switch {
	case h.Superseded:
		return receipt.Superseded
	case h.State == handoff.Open:
		return receipt.Accepted
	}
	return h.Attempt.Status
}

func (s *sacp) showHandoff(c *server.Call, r state.Reader, h handoff.Handoff) api.HandoffView {
	cited := citations{r: r, reader: s.actor(c)}
	return api.HandoffView{
		Handoff: h, StatusCode: handoffStatus(h), LeaseLeft: handoff.LeaseLeft(r, h.ID).Seconds(),
		ReceiptID: idOrNone(receipt.IDPrefix, h.Attempt.Receipt), ApprovalID: idOrNone(receipt.DecisionPrefix, h.Decision),
		StopRule: cited.StopRule(h.ID), Packet: cited.packet(receipt.EnvelopeKind, h.Envelope).JSON,
	}
}

func (s *sacp) readHandoff(c *server.Call, ref api.HandoffRef) (api.HandoffView, error) {
	return read(s.Service, func(r state.Reader) (api.HandoffView, error) {
		h, ok := handoff.Get(r, ref.HandoffID)
		if !ok {
			return api.HandoffView{}, errNotFound(ref.HandoffID)
		}
		view := s.showHandoff(c, r, h)
		for _, a := range handoff.Attempts(r, h.ID) {
			if view.AttemptsMade = append(view.AttemptsMade, a); len(view.AttemptsMade) == maxPage {
				break
			}
		}
		return view, nil
	})
}

// queue lists in order of id. An agent owns what names its DID, and what names a role that is called as it is.
func (s *sacp) queue(c *server.Call, q api.QueueQuery) (api.Page[api.HandoffView], error) {
	limit, _, err := pageOf(api.Paging{Limit: q.Limit})
	if err != nil {
		return api.Page[api.HandoffView]{}, err
	}
	owners := []handoff.Owner{handoff.Owner(s.actor(c)), handoff.Role(c.Agent)}
	if q.Role != "" {
		owners = []handoff.Owner{handoff.Role(q.Role)}
	}
	return read(s.Service, func(r state.Reader) (page api.Page[api.HandoffView], _ error) {
		ids := map[string]bool{}
		for i, owner := range owners {
			for id := range handoff.Queue(r, owner, q.Cursor) {
				if id == q.Cursor {
					continue
				}
				if ids[id] = true; len(ids) == (i+1)*limit {
					break
				}
			}
		}
		size := 0
		page.NextCursor = q.Cursor
		for _, id := range slices.Sorted(maps.Keys(ids)) {
			h, _ := handoff.Get(r, id)
			view := s.showHandoff(c, r, h)
			if page.Items, page.NextCursor, size = append(page.Items, view), id, size+len(view.Packet); len(page.Items) == limit || size > maxPageBytes {
				break
			}
		}
		return page, nil
	})
}
