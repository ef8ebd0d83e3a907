package service

import (
	"cmp"
	"sync"

	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/memory/receipt/doctor"
	"github.com/hansa-node/hansa/memory/receipt/handoff"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

func init() {
	register(feature{bind: bindReceipts, rules: handoff.Rules, kinds: []chain.AnyKind{
		receipt.Kind, receipt.EnvelopeKind, receipt.EvidenceKind, receipt.ShareKind, receipt.DecisionKind, receipt.QuestionKind,
	}})
}

// sacp carries out the actions on receipts, handoffs, runs and approvals.
type sacp struct {
	*Service
	deciding sync.Mutex
}

func bindReceipts(service *Service) error {
	s := &sacp{Service: service}
	server.Bind(s.Server, api.SubmitReceipt, s.submitPacket)
	server.Bind(s.Server, api.GetReceipt, s.getReceipt)
	server.Bind(s.Server, api.ReadReceipt, s.getReceipt)
	server.Bind(s.Server, api.ListReceipts, s.listReceipts)
	server.Bind(s.Server, api.DiagnoseReport, s.diagnose)
	s.bindHandoffs()
	s.bindRuns()
	s.bindDecisions()
	return nil
}

// onePacket reads a request's body.
func onePacket(text string) (receipt.Document, error) {
	docs, err := receipt.Parse([]byte(text))
	if err != nil {
		return receipt.Document{}, err
	}
	if len(docs) > 1 {
		return receipt.Document{}, refusal.Invalid.New("several_packets", "the body has %d packets; send one at a time, as `hansa receipt submit` does", len(docs))
	}
	return docs[0], nil
}

func (s *sacp) submitPacket(c *server.Call, in api.NewReceipt) (api.Judged, error) {
	doc, err := onePacket(in.Packet)
	if refusal.Code(err) == "unreadable_packet" && !receipt.IsPacket([]byte(in.Packet)) {
		// Prose is no receipt, whatever it says.
		var out api.Judged
		out.Add(receipt.Incomplete, receipt.Finding{Quote: in.Packet, Problem: "is not a SACP packet", Fix: "Send a receipt. `hansa receipt diagnose` makes one from a report."})
		return out, nil
	} else if err != nil {
		return api.Judged{}, err
	}
	return s.carryOut(c, doc, in.Readers, 0)
}

// sacpCall is a packet that has been judged.
type sacpCall struct {
	*server.Call
	receipt.Header
	doc     receipt.Document
	readers api.Readers
	verdict receipt.Verdict
	// work is the handoff that it is about, if the ledger has one.
	work handoff.Handoff
}

func (s *sacp) carryOut(c *server.Call, doc receipt.Document, readers api.Readers, leaseSeconds int64) (out api.Judged, err error) {
	p := &sacpCall{Call: c, Header: doc.Header(), doc: doc, readers: readers}
	if p.readers.Visibility, err = memory.CheckVisibility(readers.Visibility); err != nil {
		return out, err
	}
	if err := s.viewCiting(len(doc.Cites(receipt.EvidencePrefix)) > 0, func(r state.Reader) {
		p.work, _ = handoff.Get(r, p.HandoffID)
		p.verdict = s.judgePacket(r, doc, s.actor(c), s.actor(c))
	}); err != nil {
		return out, err
	}
	switch {
	case p.verdict.StatusCode == receipt.InvalidPacket && !doc.WellFormed():
		return api.Judged{Verdict: p.verdict}, nil
	case p.Type == receipt.TypeEnvelope:
		return s.envelope(p, leaseSeconds)
	case p.work.ID != "" && endings[p.Method] != "":
		return s.end(p)
	}
	return s.file(p)
}

// file stores a receipt that ends no attempt in the ledger.
func (s *sacp) file(p *sacpCall) (api.Judged, error) {
	id, err := s.keep(p, receipt.Kind, p.verdict.HumanDecisionRequired && p.verdict.StatusCode != receipt.Superseded)
	return api.Judged{ReceiptID: receipt.IDPrefix + id.String(), Verdict: p.verdict}, err
}

func (s *sacp) showReceipt(c *server.Call, r state.Reader, found chain.Record[receipt.Stored]) api.Receipt {
	out := api.Receipt{Author: found.Author, Visibility: found.Audience, Packet: found.Body.Packet}
	out.Verdict, out.Runs = s.receiptStanding(r, found, s.actor(c))
	out.ReceiptID = receipt.IDPrefix + found.ID.String()
	return out
}

func (s *sacp) getReceipt(c *server.Call, ref api.ReceiptRef) (out api.Receipt, err error) {
	found, err := readRecord(s.Service, c, receipt.Kind, receipt.IDPrefix, ref.ID)
	if err == nil {
		err = s.viewCiting(true, func(r state.Reader) { out = s.showReceipt(c, r, found) })
	}
	return out, err
}

func (s *sacp) listReceipts(c *server.Call, q api.ReceiptQuery) (page api.Page[api.Receipt], err error) {
	limit, position, err := pageOf(q.Paging)
	if err != nil {
		return page, err
	}
	err = s.viewCiting(true, func(r state.Reader) {
		size, receipts := 0, receipt.Kind.After(r, position)
		if q.Newest {
			receipts = receipt.Kind.Before(r, cmp.Or(position, chain.Arrivals(r)+1))
		}
		for n, found := range receipts {
			if position = n; memory.Shows(found, s.actor(c)) {
				page.Items, size = append(page.Items, s.showReceipt(c, r, found)), size+len(found.Body.Packet)
			}
			if len(page.Items) == limit || size > maxPageBytes {
				break
			}
		}
	})
	page.NextCursor = state.Seq(position)
	return page, err
}

func (s *sacp) diagnose(c *server.Call, in api.Report) (out api.Diagnosed, err error) {
	viewErr := s.viewCiting(true, func(r state.Reader) {
		out.Diagnosis, err = doctor.Diagnose([]byte(in.Text), doctor.Options{AgentID: string(s.actor(c)), Records: citations{r, s.actor(c), s.actor(c)}})
	})
	if err = cmp.Or(viewErr, err); err != nil || !in.Store {
		return out, err
	}
	out.ReceiptID, err = s.issue(c, out.Receipt, in.Readers)
	return out, err
}

// issue stores a receipt that the node wrote for its caller. It is private by default.
func (s *sacp) issue(c *server.Call, made receipt.Receipt, readers api.Readers) (string, error) {
	packet, err := made.JSON()
	if err != nil {
		return "", err
	}
	doc, err := receipt.Load(packet)
	if err != nil {
		return "", err
	}
	readers.Visibility = cmp.Or(readers.Visibility, chain.Private)
	verdict := receipt.Verdict{StatusCode: made.StatusCode, HumanDecisionRequired: made.HumanDecisionRequired}
	out, err := s.file(&sacpCall{Call: c, doc: doc, readers: readers, verdict: verdict})
	return out.ReceiptID, err
}
