package service

import (
	"slices"
	"strings"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/memory/receipt/handoff"
)

var (
	runShares    = state.NewLocal[identity.ID]("run-share") // by run/share
	sharesListed = state.NewLocal[int64]("run-shares-listed")
)

// viewCiting is a view of the store. With shares, it first lists the shared runs that have arrived.
func (s *Service) viewCiting(shares bool, look func(state.Reader)) error {
	const batch = 256
	for {
		behind := false
		err := s.DB.View(func(r state.Reader) error {
			if shares {
				listed, _ := sharesListed.Get(r, "")
				for range receipt.ShareKind.After(r, listed) {
					behind = true
					return nil
				}
			}
			look(r)
			return nil
		})
		if err != nil || !behind {
			return err
		}
		if err := s.DB.Update(func(w state.Writer) error {
			listed, _ := sharesListed.Get(w, "")
			var found [][2]identity.ID
			for n, share := range receipt.ShareKind.After(w, listed) {
				if listed, found = n, append(found, [2]identity.ID{identity.Sum(share.Body.Record), share.ID}); len(found) == batch {
					break
				}
			}
			for _, ids := range found {
				runShares.Put(w, ids[0].String()+"/"+ids[1].String(), ids[1])
			}
			sharesListed.Put(w, "", listed)
			return nil
		}); err != nil {
			return err
		}
	}
}

// citations finds what one author's packet cites, as one reader may see it.
type citations struct {
	r              state.Reader
	author, reader identity.Actor
}

// citedRecord returns a record if the reader may see it.
func citedRecord[T any](c citations, kind *chain.Kind[T], prefix, id string) (chain.Record[T], bool) {
	if hash, valid := recordID(id, prefix); valid && !hash.IsZero() {
		if found, ok := kind.Get(c.r, hash); ok && memory.Shows(found, c.reader) {
			return found, true
		}
	}
	return chain.Record[T]{}, false
}

func (c citations) run(id string) (chain.Record[receipt.Run], bool) {
	hash, valid := recordID(id, receipt.EvidencePrefix)
	if !valid {
		return chain.Record[receipt.Run]{}, false
	}
	for _, shareID := range runShares.All(c.r, hash.String()+"/") {
		if share, ok := citedRecord(c, receipt.ShareKind, "", shareID.String()); ok {
			run, err := share.Body.Run()
			run.Audience = share.Audience
			return run, err == nil
		}
	}
	return citedRecord(c, receipt.EvidenceKind, receipt.EvidencePrefix, id)
}

func (c citations) Evidence(id string) (receipt.Run, bool) {
	if strings.HasPrefix(id, receipt.EvidencePrefix) {
		run, ok := c.run(id)
		return run.Body, ok
	}
	file, ok := citedRecord(c, memory.EvidenceKind, memory.EvidencePrefix, id)
	if !ok || file.Body.Size > memory.EvidencePart {
		return receipt.Run{File: true}, ok
	}
	data, err := memory.ReadFile(c.r, file)
	return receipt.Run{File: true, Output: string(data)}, err == nil
}

// Decision takes the word of the handoff's creator, or else of the author's own operator.
func (c citations) Decision(id, subject string) (receipt.Decision, bool) {
	decider := c.author.Node()
	if h, ok := handoff.Get(c.r, subject); ok {
		decider = h.Creator.Node()
	}
	found, ok := citedRecord(c, receipt.DecisionKind, receipt.DecisionPrefix, id)
	return found.Body, ok && found.Body.Subject == subject && found.Author.Node() == decider
}

func (c citations) HasReceipt(id string) bool {
	_, ok := citedRecord(c, receipt.Kind, receipt.IDPrefix, id)
	return ok
}

func (c citations) StopRule(id string) string {
	const generations = 16
	for range generations {
		h, ok := handoff.Get(c.r, id)
		if !ok {
			break
		}
		if rule := c.packet(receipt.EnvelopeKind, h.Envelope).Header().StopRule; rule != "" {
			return rule
		}
		// What the parent's receipt made of the rule comes before what the parent was given.
		parent, _ := handoff.Get(c.r, h.Parent)
		if rule := c.packet(receipt.Kind, parent.Attempt.Receipt).Header().StopRule; rule != "" && parent.State == handoff.Completed {
			return rule
		}
		id = h.Parent
	}
	return ""
}

// packet returns a stored packet, or an empty document.
func (c citations) packet(kind *chain.Kind[receipt.Stored], id identity.ID) (doc receipt.Document) {
	if found, ok := citedRecord(c, kind, "", id.String()); ok {
		doc, _ = receipt.Load(found.Body.Packet) // a record is valid JSON
	}
	return doc
}

// judgePacket adds to a packet's own verdict any later refusal by this node's operator.
func (s *Service) judgePacket(r state.Reader, doc receipt.Document, author, reader identity.Actor) receipt.Verdict {
	v := receipt.Judge(doc, citations{r, author, reader})
	if author.Node() == s.Secrets.DID && v.StatusCode != receipt.InvalidPacket {
		if last, ok := lastDecisions.Get(r, handoff.Digest(doc.Subject()).Raw()); ok && !last.Approved {
			v.Override(receipt.VerdictOf(receipt.Superseded))
		}
	}
	return v
}

// receiptStanding returns a stored receipt's verdict, and the stored evidence that bears on it.
// A receipt that the ledger did not accept for its attempt does not count as success.
func (s *Service) receiptStanding(r state.Reader, found chain.Record[receipt.Stored], reader identity.Actor) (v receipt.Verdict, evidence []string) {
	doc, err := receipt.Load(found.Body.Packet)
	if err != nil || doc.Type() != receipt.TypeReceipt {
		return receipt.VerdictOf(receipt.InvalidPacket), nil
	}
	v, h := s.judgePacket(r, doc, found.Author, reader), doc.Header()
	if a, ok := handoff.AttemptOf(r, h.HandoffID, h.AttemptID); ok && a.Holder == found.Author && v.StatusCode < receipt.Superseded {
		switch work, _ := handoff.Get(r, h.HandoffID); {
		case work.Superseded:
			v.Override(receipt.VerdictOf(receipt.Superseded))
		case a.Receipt.IsZero():
			v.Override(receipt.VerdictOf(a.Status))
		case a.Receipt != found.ID:
			v.Override(receipt.VerdictOf(receipt.Duplicate))
		}
	}
	return v, slices.DeleteFunc(doc.Evidence(), func(id string) bool {
		_, readable := citations{r, found.Author, reader}.Evidence(id)
		return !readable
	})
}

func idOrNone(prefix string, id identity.ID) string {
	if id.IsZero() {
		return ""
	}
	return prefix + id.String()
}
