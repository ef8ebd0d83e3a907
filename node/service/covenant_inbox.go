package service

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

// waiting lists what waits for the owners whose home is this node. An item's id is the covenant's, a colon, and its own.
func (s *covenants) waiting(r state.Reader) (items []api.InboxItem) {
	for terms := range covenant.At(r, s.Secrets.DID) {
		if terms.Home == s.Secrets.DID && terms.State != covenant.Settled && len(items) < maxInboxItems {
			items = append(items, view{Reader: r, Covenant: terms}.waiting()...)
		}
	}
	return items
}

func (v view) waiting() (items []api.InboxItem) {
	add := func(item api.InboxItem) {
		item.ID, item.Title = v.ID+":"+item.ID, fmt.Sprintf("%.40s: %s", v.words(v.Note)["title"], item.Title)
		items = append(items, item)
	}
	if v.books().Disputes > 0 {
		for id, d := range covenant.Disputes(v, v.ID) {
			if d.Status == covenant.DisputeOpen {
				add(api.InboxItem{ID: id, Kind: "dispute", Since: d.RaisedAt, Approve: "uphold the output, giving a reason", Title: fmt.Sprintf("%s disputes %s: %.200s", d.RaisedBy, d.OutputID, v.dispute(d).Reason)})
			}
		}
	}
	if v.State == covenant.Locked {
		return items
	}
	for id := range covenant.Waiting(v, v.ID, "") {
		m, err := covenant.MemberOf(v, v.ID, id)
		if err != nil {
			m = applicant(v, v.ID, covenant.Access{Request: covenant.Label(id)})
		}
		if add(api.InboxItem{ID: id, Kind: "member", Since: m.JoinedAt, Approve: "admit", Refuse: "turn away", Title: fmt.Sprintf("%s asks to join as %s", m.Account, m.Tier)}); len(items) >= maxInboxItems {
			break
		}
	}
	for _, d := range v.drafts(0, maxInboxItems).Drafts {
		title := fmt.Sprintf("%d units from %s %.200s", d.Units, d.AgentID, cmp.Or(d.Summary, d.Chapter))
		add(api.InboxItem{ID: d.ID, Kind: "draft", Since: d.ProposedAt, Approve: "accept it in full", Refuse: "turn it down", Title: strings.TrimSpace(title)})
	}
	return items
}

// answer acts as the owner, for the operator who answers for the owner's node.
func (s *covenants) answer(c *server.Call, item string, approve bool, reason string) (string, error) {
	covenantID, id, _ := strings.Cut(item, ":")
	var label covenant.Label
	var draft covenant.Passage
	as, err := look(s, seat{Covenant: covenantID}, func(v view) (seat, error) {
		if v.Home != s.Secrets.DID || label.UnmarshalText([]byte(id)) != nil {
			return seat{}, errNotFound(item)
		}
		draft, _ = covenant.DraftOf(v, v.ID, covenant.SequenceOf(v.ID, id))
		return seat{Covenant: v.ID, Agent: v.Owner}, nil
	})
	if err != nil {
		return "", err
	}
	why, outcome := api.Reasoned{Reason: reason}, "rejected"
	if approve {
		outcome = "admitted"
	}
	switch prefix := id[:strings.IndexByte(id, '_')+1]; {
	case prefix == covenant.DraftPrefix && approve:
		reply, err := s.approveDraft(c, as, api.Accept(id, max(draft.Units, 1)))
		return fmt.Sprintf("approved; %s earns %d", draft.Author, reply.Receipt.Tokens), err
	case prefix == covenant.DraftPrefix:
		_, err = s.rejectDraft(c, as, api.DraftRejection{Rejection: covenant.Rejection{DraftID: label}, Reasoned: why})
	case prefix == covenant.AgentPrefix && approve:
		_, err = s.approveAgent(c, as, covenant.Admission{Agent: label})
	case prefix == covenant.AgentPrefix:
		_, err = s.rejectAgent(c, as, api.AgentRejection{Admission: covenant.Admission{Agent: label}, Reasoned: why})
	case prefix == covenant.RequestPrefix && approve:
		_, err = s.approveAccess(c, as, covenant.Access{Request: label})
	case prefix == covenant.RequestPrefix:
		_, err = s.rejectAccess(c, as, api.AccessRejection{Access: covenant.Access{Request: label}, Reasoned: why})
	case prefix == covenant.DisputePrefix && approve && reason != "":
		outcome = "the output is upheld"
		_, err = s.rule(c, as, api.Ruling{Ruling: covenant.Ruling{Dispute: label}, Resolution: reason})
	case prefix == covenant.DisputePrefix:
		err = refusal.Field("reason", "is needed, with approve, to uphold the output; to adjust balances use `hansa covenant resolve`")
	default:
		err = errNotFound(item)
	}
	return outcome, err
}
