package handoff

import (
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

var operator = state.Access{Mode: identity.Contributor, Human: true}

// Ruling is an operator's decision, whose reasons are in a chain record.
type Ruling struct {
	// Subject is a handoff for [Decide], and a memory, skill or claim for [Approve].
	Subject  string      `json:"subject"`
	Approved bool        `json:"approved"`
	Record   identity.ID `json:"record"`
}

// Decide lets a handoff go on, or supersedes it. Only its creator's operator can.
var Decide = &state.Op[Ruling, Outcome]{Kind: "handoff.decide", Access: operator, Apply: func(tx *state.Tx, in Ruling) (Outcome, error) {
	h, err := find(tx, in.Subject)
	if err != nil {
		return Outcome{}, err
	}
	if tx.Node() != h.Creator.Node() {
		return Outcome{}, refusal.Forbidden.New("not_the_creator", "only the operator of the node that made a handoff can decide on it")
	}
	status := accepted
	if h.Waiting, h.Superseded, h.Decision = false, !in.Approved, in.Record; h.Superseded {
		if status = superseded; h.State == Leased {
			h.State, h.Attempt.State, h.Attempt.Status = Blocked, Blocked, superseded
			lease.Cancel(tx, h.ID)
		}
	}
	put(tx, h)
	tx.Subject(Subject(h.ID))
	return h.outcome(status, h.Attempt), nil
}}

// Item is a memory, skill or claim that was proposed. It is verified once it has an approver.
type Item struct {
	ID         string         `json:"resource_id"`
	ProposedBy identity.Actor `json:"proposed_by"`
	Envelope   identity.ID    `json:"envelope_record,omitzero"`
	ApprovedBy identity.DID   `json:"approved_by,omitzero"`
	Approval   identity.ID    `json:"approval_record,omitzero"`
	Since      time.Time      `json:"since"`
}

var (
	items   = state.NewTable[Item]("sacp-item")
	rulings = state.NewTable[Ruling]("sacp-ruling") // each node's last word, by item/node
	// Each node promotes for itself, so that none can use up another's turn. The item keeps the first.
	promotions = state.NewTable[Item]("sacp-promotion") // by item/node
)

// ItemOf returns a proposed item.
func ItemOf(r state.Reader, id string) (Item, bool) {
	if CheckID("", id) != nil {
		return Item{}, false
	}
	return items.Get(r, id)
}

// PromotedBy returns an item as the approval of one node's operator made it verified.
func PromotedBy(r state.Reader, id string, node identity.DID) (Item, bool) {
	if CheckID("", id) != nil {
		return Item{}, false
	}
	return promotions.Get(r, id+"/"+string(node))
}

// Proposal names an item, the packet that is about it, and for [Promote] the approval's record.
type Proposal struct {
	Item     string      `json:"resource_id"`
	Envelope identity.ID `json:"envelope"`
	Approval identity.ID `json:"approval"`
}

func (p Proposal) load(tx *state.Tx) (item Item, known bool, err error) {
	if item, known = ItemOf(tx, p.Item); !known {
		item = Item{ID: p.Item, ProposedBy: tx.Actor, Envelope: p.Envelope, Since: tx.Time}
	}
	return item, known, CheckID("resource_id", p.Item)
}

// Propose lists an item as pending verification.
var Propose = &state.Op[Proposal, Outcome]{Kind: "sacp.propose", Access: worker, Apply: func(tx *state.Tx, in Proposal) (Outcome, error) {
	item, known, err := in.load(tx)
	if err != nil || known {
		return Outcome{Status: noAction}, err
	}
	items.Put(tx, item.ID, item)
	return Outcome{Status: accepted}, nil
}}

// Approve records an operator's word on an item, for that node's agents to cite.
var Approve = &state.Op[Ruling, Outcome]{Kind: "sacp.approve", Access: operator, Apply: func(tx *state.Tx, in Ruling) (Outcome, error) {
	if err := CheckID("subject", in.Subject); err != nil {
		return Outcome{}, err
	}
	rulings.Put(tx, in.Subject+"/"+string(tx.Node()), in)
	return Outcome{Status: accepted}, nil
}}

// Promote makes an item verified, if the last word of the sender's operator is the approval that it cites.
var Promote = &state.Op[Proposal, Outcome]{Kind: "sacp.promote", Access: worker, Apply: func(tx *state.Tx, in Proposal) (Outcome, error) {
	item, _, err := in.load(tx)
	if err != nil {
		return Outcome{}, err
	}
	key := item.ID + "/" + string(tx.Node())
	switch last, decided := rulings.Get(tx, key); {
	case decided && !last.Approved:
		return Outcome{Status: superseded}, nil
	case !decided || last.Record != in.Approval:
		return Outcome{Status: unapproved}, nil
	case promotions.Has(tx, key):
		return Outcome{Status: noAction}, nil
	}
	first, subject := item.ApprovedBy == "", "promotion:"+item.ID
	item.ApprovedBy, item.Approval, item.Since = tx.Node(), in.Approval, tx.Time
	if promotions.Put(tx, key, item); first {
		items.Put(tx, item.ID, item)
	} else {
		subject += "@" + string(tx.Node())
	}
	state.Emit(tx, "sacp.promoted", subject, item)
	return Outcome{Status: completed}, nil
}}
