package service

import (
	"slices"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/memory/receipt"
)

// checkOffered tells a contributor early what the owner's node would say of a receipt.
func (s *Service) checkOffered(as seat, id covenant.Label) error {
	if id == "" {
		return nil
	}
	return s.checkBacking(as.Covenant, func(state.Reader) covenant.Passage { return covenant.Passage{Author: as.Agent, Receipt: id} })
}

// checkDraft is the check that counts, since the owner's node takes nobody's word for it.
func (s *Service) checkDraft(as seat, approval covenant.Approval) error {
	return s.checkBacking(as.Covenant, func(r state.Reader) covenant.Passage {
		draft, _ := covenant.DraftOf(r, as.Covenant, approval.Sequence(as.Covenant))
		return draft
	})
}

func (s *Service) checkBacking(id string, find func(state.Reader) covenant.Passage) (refused error) {
	if s.covenants.receiptless.Contains(id) {
		return nil
	}
	terms, err := read(s, func(r state.Reader) (covenant.Covenant, error) { return covenant.Get(r, id) })
	if err != nil {
		return err
	} else if !terms.RequireReceipt {
		s.covenants.receiptless.Add(id, struct{}{})
		return nil
	}
	if err := s.viewCiting(true, func(r state.Reader) {
		if draft := find(r); draft.Receipt != "" {
			refused = s.backs(r, terms, draft)
		}
	}); err != nil {
		return err
	}
	return refused
}

// backs refuses a draft unless its receipt, as the owner sees it, is a 200 from its author's node with stored evidence.
func (s *Service) backs(r state.Reader, terms covenant.Covenant, draft covenant.Passage) error {
	no := func(format string, args ...any) error {
		return refusal.Conflict.New("receipt_insufficient", "the receipt "+format, args...)
	}
	owner, _ := covenant.MemberOf(r, terms.ID, terms.Owner)
	author, _ := covenant.MemberOf(r, terms.ID, draft.Author)
	found, ok := citedRecord(citations{r: r, reader: owner.Account}, receipt.Kind, receipt.IDPrefix, string(draft.Receipt))
	switch {
	case !ok || found.Audience == memory.Consortium && found.Author.Node() != terms.Home && !memory.MayRead(r, terms.Home, found.Audience):
		return no("is not on this node, or the covenant's owner cannot read it; store it with a wider visibility")
	case !slices.Contains([]identity.Actor{found.Author, found.Author.Node().Actor("")}, author.Account):
		return no("is not by the contribution's author")
	}
	switch v, evidence := s.receiptStanding(r, found, owner.Account); {
	case v.StatusCode != receipt.Completed:
		return no("has status %d for the covenant's owner: %s", v.StatusCode, v.RequiredFix)
	case len(evidence) == 0:
		return no("cites no stored evidence; record the work's check with `hansa run --visibility consortium`")
	}
	return nil
}
