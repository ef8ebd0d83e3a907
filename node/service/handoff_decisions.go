package service

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/memory/receipt/handoff"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

// What starts an inbox item's id: a question by this node's agent, or a handoff of this node's that waits.
const (
	questionItem = "ask_"
	handoffItem  = "handoff:"
	// The inbox looks no further than this many questions past the oldest open one.
	maxQuestionsRead = 20000
)

// lastDecision is this operator's last word on a subject. It answers the questions up to an arrival number.
type lastDecision struct {
	Record   identity.ID `json:"record"`
	Approved bool        `json:"approved"`
	Answers  int64       `json:"answers"`
}

var (
	lastDecisions     = state.NewLocal[lastDecision]("decision") // by the subject's digest
	questionsAnswered = state.NewLocal[int64]("questions-answered")
)

func (s *sacp) bindDecisions() {
	server.Bind(s.Server, api.GetDecision, s.getDecision)
	server.Bind(s.Server, api.FindDecision, s.findDecision)
	server.Bind(s.Server, api.ReadProposal, s.readProposal)
	server.Bind(s.Server, api.MakeDecision, func(c *server.Call, in api.NewDecision) (api.DecisionRecord, error) {
		if in.Approve == nil {
			return api.DecisionRecord{}, refusal.Field("approve", "must be true or false")
		}
		return s.decide(c, receipt.Question{Subject: in.Subject, Proposal: true}, *in.Approve, in.Reason)
	})
	s.inbox = append(s.inbox,
		inboxSource{prefix: questionItem, list: s.openQuestions, answer: s.answerQuestion},
		inboxSource{prefix: handoffItem, list: s.waitingHandoffs, answer: s.answerHandoff})
}

// keep stores a packet and, with ask, a question about it for the operator. The two share one sync.
func (s *sacp) keep(p *sacpCall, kind *chain.Kind[receipt.Stored], ask bool) (identity.ID, error) {
	packet, err := kind.Draft(s.Chain, p.Agent, p.readers.Visibility, receipt.Stored{Packet: p.doc.JSON}, p.readers.Recipients.List()...)
	if err != nil {
		return identity.ID{}, err
	}
	once := s.once(p.Call)
	packet.Once = once.Part(0)
	drafts := []*chain.Draft{&packet}
	if ask {
		question, err := receipt.QuestionKind.Draft(s.Chain, p.Agent, chain.Private, receipt.Question{
			Subject: p.doc.Subject(), Text: p.doc.Summary(), AskedAt: time.Now().UTC(), Proposal: p.doc.IsProposal(), Audience: p.readers.Visibility,
		})
		if err != nil {
			return identity.ID{}, err
		}
		question.Once, drafts = once.Part(1), append(drafts, &question)
	}
	err = s.Chain.Append(p, drafts...)
	return packet.ID, err
}

// proposal is PROPOSE and PROMOTE for a memory, skill or claim.
func (s *sacp) proposal(p *sacpCall) (out api.Judged, err error) {
	in := handoff.Proposal{Item: p.doc.Subject()}
	if err := handoff.CheckID("resource_id", in.Item); err != nil {
		return out, err
	}
	if in.Envelope, err = s.keep(p, receipt.EnvelopeKind, p.verdict.StatusCode == receipt.MissingEvidence); err != nil {
		return out, err
	}
	if p.verdict.StatusCode != receipt.Accepted {
		// It stays pending, and is listed as that.
		_, err = submit(s.Service, p.Call, handoff.Propose, in)
		return api.Judged{Verdict: p.verdict}, err
	}
	op := handoff.Propose
	if approvals := p.doc.Cites(receipt.DecisionPrefix); p.Method == receipt.MethodPromote {
		op = handoff.Promote
		in.Approval, _ = recordID(cmp.Or(approvals...), receipt.DecisionPrefix)
	}
	if out, err = judgedAs(submit(s.Service, p.Call, op, in)); out.StatusCode == receipt.Accepted {
		out.NextOwner, out.RequiredFix = receipt.Human, "It is pending_verification. PROMOTE it with a person's approval to make it verified."
	}
	return out, err
}

func (s *sacp) readProposal(_ *server.Call, ref api.ProposalItemRef) (api.ProposalItem, error) {
	return read(s.Service, func(r state.Reader) (api.ProposalItem, error) {
		item, ok := handoff.PromotedBy(r, ref.ID, s.Secrets.DID)
		if !ok {
			item, ok = handoff.ItemOf(r, ref.ID)
		}
		switch {
		case !ok:
			return api.ProposalItem{}, errNotFound(ref.ID)
		case item.ApprovedBy == "":
			return api.ProposalItem{Item: item, State: "pending_verification"}, nil
		}
		return api.ProposalItem{Item: item, State: "verified"}, nil
	})
}

func isAnswered(r state.Reader, n int64, q receipt.Question) bool {
	last, _ := lastDecisions.Get(r, handoff.Digest(q.Subject).Raw())
	return n <= last.Answers
}

// openQuestions shows the first open question on each subject.
func (s *sacp) openQuestions(r state.Reader) (items []api.InboxItem) {
	from, _ := questionsAnswered.Get(r, "")
	seen, count := map[string]bool{}, 0
	for n, q := range receipt.QuestionKind.After(r, from) {
		if count++; count > maxQuestionsRead || len(items) == maxInboxItems {
			break
		}
		if seen[q.Body.Subject] || q.Author.Node() != s.Secrets.DID || isAnswered(r, n, q.Body) {
			continue
		}
		item := api.InboxItem{
			ID: questionItem + q.ID.String(), Kind: "approval", Since: q.Body.AskedAt,
			Title:   fmt.Sprintf("%s asks about %s: %s", cmp.Or(q.Author.Agent(), "the operator"), receipt.Excerpt(q.Body.Subject), q.Body.Text),
			Approve: "sign an approval that a receipt can cite", Refuse: "sign a refusal, which supersedes the work",
		}
		if q.Body.Proposal {
			item.Kind, item.Title = "promotion", fmt.Sprintf("%s asks to make %s verified", cmp.Or(q.Author.Agent(), "the operator"), q.Body.Subject)
		}
		seen[q.Body.Subject], items = true, append(items, item)
	}
	return items
}

func (s *sacp) answerQuestion(c *server.Call, id string, approve bool, reason string) (string, error) {
	q, err := readRecord(s.Service, c, receipt.QuestionKind, questionItem, id)
	if err != nil {
		return "", err
	}
	return decisionOutcome(s.decide(c, q.Body, approve, reason))
}

func (s *sacp) askedOf(r state.Reader, h handoff.Handoff) string {
	return citations{r: r, reader: s.Secrets.DID.Actor("")}.packet(receipt.Kind, h.Attempt.Receipt).Summary()
}

func (s *sacp) waitingHandoffs(r state.Reader) (items []api.InboxItem) {
	for id := range handoff.WaitingOn(r, s.Secrets.DID) {
		h, _ := handoff.Get(r, id)
		if items = append(items, api.InboxItem{
			ID: handoffItem + id, Kind: "handoff", Since: h.Since, Title: fmt.Sprintf("%s is %s and waits for you: %s", id, h.State, s.askedOf(r, h)),
			Approve: "sign an approval, and let the work go on", Refuse: "sign a refusal, which supersedes the work",
		}); len(items) == maxInboxItems {
			break
		}
	}
	return items
}

func (s *sacp) answerHandoff(c *server.Call, id string, approve bool, reason string) (string, error) {
	q, err := read(s.Service, func(r state.Reader) (receipt.Question, error) {
		h, ok := handoff.Get(r, strings.TrimPrefix(id, handoffItem))
		if !ok {
			return receipt.Question{}, errNotFound(id)
		}
		return receipt.Question{Subject: h.ID, Text: s.askedOf(r, h)}, nil
	})
	if err != nil {
		return "", err
	}
	return decisionOutcome(s.decide(c, q, approve, reason))
}

func decisionOutcome(d api.DecisionRecord, err error) (string, error) {
	if d.Approved {
		return "approved as " + d.ID, err
	}
	return "refused as " + d.ID, err
}

// decide signs a decision, and tells the ledger if that governs the subject.
func (s *sacp) decide(c *server.Call, q receipt.Question, approve bool, reason string) (out api.DecisionRecord, err error) {
	work, err := read(s.Service, func(r state.Reader) (handoff.Handoff, error) {
		h, _ := handoff.Get(r, q.Subject)
		return h, nil
	})
	if err != nil {
		return out, err
	}
	// Whoever can read the packet that asked must be able to read the answer, and no more of the question.
	audience := memory.Consortium
	if q.Audience == chain.Public {
		audience = chain.Public
	} else if q.Audience != memory.Consortium {
		q.Text = ""
	}
	stored, err := record(s.Service, c, receipt.DecisionKind, audience, receipt.Decision{Subject: q.Subject, Approved: approve, Question: q.Text, Reason: reason, DecidedAt: time.Now().UTC()})
	if err != nil {
		return out, err
	}
	out = showDecision(stored)
	if err := s.noteDecision(q.Subject, lastDecision{Record: stored.ID, Approved: approve}); err != nil {
		return out, err
	}
	ruling := handoff.Ruling{Subject: q.Subject, Approved: approve, Record: stored.ID}
	if work.ID != "" && work.Creator.Node() == s.Secrets.DID {
		_, err = submit(s.Service, c, handoff.Decide, ruling)
	} else if q.Proposal && handoff.CheckID("subject", q.Subject) == nil {
		_, err = submit(s.Service, c, handoff.Approve, ruling)
	}
	return out, server.Early(err, out.DecisionRef)
}

// noteDecision closes the questions on a subject, and moves the inbox's start past those that are closed.
func (s *sacp) noteDecision(subject string, last lastDecision) error {
	s.deciding.Lock()
	defer s.deciding.Unlock()
	return s.DB.Update(func(w state.Writer) error {
		last.Answers = chain.Arrivals(w)
		lastDecisions.Put(w, handoff.Digest(subject).Raw(), last)
		from, _ := questionsAnswered.Get(w, "")
		for n, q := range receipt.QuestionKind.After(w, from) {
			if q.Author.Node() == s.Secrets.DID && !isAnswered(w, n, q.Body) {
				break
			}
			from = n
		}
		questionsAnswered.Put(w, "", from)
		return nil
	})
}

func showDecision(r chain.Record[receipt.Decision]) api.DecisionRecord {
	return api.DecisionRecord{DecisionRef: api.DecisionRef{ID: receipt.DecisionPrefix + r.ID.String()}, By: r.Author, Decision: r.Body}
}

func (s *sacp) getDecision(c *server.Call, ref api.DecisionRef) (api.DecisionRecord, error) {
	found, err := readRecord(s.Service, c, receipt.DecisionKind, receipt.DecisionPrefix, ref.ID)
	return showDecision(found), err
}

func (s *sacp) findDecision(c *server.Call, q api.DecisionQuery) (api.DecisionRecord, error) {
	id, err := read(s.Service, func(r state.Reader) (identity.ID, error) {
		h, _ := handoff.Get(r, q.Subject)
		last, _ := lastDecisions.Get(r, handoff.Digest(q.Subject).Raw())
		if id := cmp.Or(h.Decision, last.Record); !id.IsZero() {
			return id, nil
		}
		return identity.ID{}, refusal.NotFound.New("not_found", "nobody has decided on %.80q yet", q.Subject)
	})
	if err != nil {
		return api.DecisionRecord{}, err
	}
	return s.getDecision(c, api.DecisionRef{ID: receipt.DecisionPrefix + id.String()})
}
