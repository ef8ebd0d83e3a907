package governance

import (
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Limits on a proposal's text, in bytes.
const (
	MaxTitle = 300
	MaxText  = 32 << 10
)

// ProposalPrefix starts a proposal's id; the rest is the id of the operation that opened it.
const ProposalPrefix = "prop_"

// ProposalState is how far a proposal has got.
type ProposalState string

// The states. A proposal is failed if it passed and its change could no longer be made.
const (
	Open     ProposalState = "open"
	Passed   ProposalState = "passed"
	Rejected ProposalState = "rejected"
	Expired  ProposalState = "expired"
	Failed   ProposalState = "failed"
)

// Choice is a vote.
type Choice string

// The choices.
const (
	Yes     Choice = "yes"
	No      Choice = "no"
	Abstain Choice = "abstain"
)

// Check refuses what is not a choice.
func (c Choice) Check() error {
	if c != Yes && c != No && c != Abstain {
		return refusal.Field("choice", "must be yes, no or abstain")
	}
	return nil
}

// Motion is what is proposed. All of it is public for ever.
type Motion struct {
	Kind   string         `json:"kind" jsonschema:"what sort of decision this is; text changes nothing by itself"`
	Title  string         `json:"title"`
	Text   string         `json:"text,omitzero"`
	Change jsontext.Value `json:"change,omitzero" jsonschema:"what happens if it passes; its fields depend on the kind"`
}

// Ballot is one governor's vote.
type Ballot struct {
	Governor identity.DID `json:"governor"`
	Choice   Choice       `json:"choice"`
}

// Proposal is a motion and its vote.
type Proposal struct {
	ID string `json:"proposal_id"`
	Motion
	Proposer   identity.Actor `json:"proposer"`
	State      ProposalState  `json:"state"`
	Electorate []identity.DID `json:"electorate"`
	Needed     int            `json:"needed" jsonschema:"how many yes votes pass it"`
	Votes      []Ballot       `json:"votes"`
	Challenges int            `json:"challenges,omitzero" jsonschema:"how many challenges are attached"`
	// Advice is never stored: a node adds it for its operator.
	Advice string `json:"advice,omitzero" jsonschema:"how many failures the governors would survive if it passed"`
	// Reason is the code of the refusal that made the proposal fail.
	Reason   string    `json:"reason,omitzero"`
	OpenedAt time.Time `json:"opened_at"`
	ClosedAt time.Time `json:"closed_at,omitzero"`
}

var (
	proposals     = state.NewTable[Proposal]("proposal")
	proposalOrder = state.NewIndex[string]("proposal-order") // by log index
	openProposals = state.NewIndex[bool]("proposal-open")
)

// ProposalOf returns a proposal.
func ProposalOf(r state.Reader, id string) (Proposal, error) {
	p, ok := proposals.Get(r, id)
	if !ok {
		return p, refusal.NotFound.New("not_found", "there is no proposal %.80q", id)
	}
	return p, nil
}

// Proposals returns up to limit proposals, newest first, from before a cursor
// ("" for the newest), and the cursor of the last.
func Proposals(r state.Reader, cursor string, limit int) (page []Proposal, next string) {
	next = cursor
	for key, id := range proposalOrder.Scan(r, state.Range{From: cursor, Reverse: true}) {
		if len(page) == limit {
			break
		}
		if key != cursor {
			p, _ := proposals.Get(r, id)
			page, next = append(page, p), key
		}
	}
	return page, next
}

// OpenProposals returns the proposals that are being voted on.
func OpenProposals(r state.Reader) (open []Proposal) {
	for id := range openProposals.All(r, "") {
		p, _ := proposals.Get(r, id)
		open = append(open, p)
	}
	return open
}

// Check refuses a motion whose text breaks a limit.
func (m Motion) Check() error {
	switch {
	case strings.TrimSpace(m.Title) == "" || len(m.Title) > MaxTitle:
		return refusal.Field("title", "must be 1 to %d bytes", MaxTitle)
	case len(m.Text) > MaxText:
		return refusal.Field("text", "is over the limit of %d bytes", MaxText)
	}
	_, err := kindNamed(m.Kind)
	return err
}

var errDryRun = refusal.Invalid.New("dry_run", "the change was only tried")

// Propose opens a vote. Proposing is not voting.
var Propose = &state.Op[Motion, Proposal]{
	Kind:   "proposal.open",
	Access: state.Access{Mode: identity.Contributor, Governance: true},
	Apply: func(tx *state.Tx, m Motion) (Proposal, error) {
		if err := m.Check(); err != nil {
			return Proposal{}, err
		}
		k := kinds[m.Kind]
		if refused := tx.Try(func() error {
			if err := k.enact(tx, m.Change); err != nil {
				return err
			}
			return errDryRun
		}); refused.Code != errDryRun.Code {
			return Proposal{}, refused
		}
		p := Proposal{
			ID: ProposalPrefix + tx.Op.String(), Motion: m, Proposer: tx.Actor, State: Open,
			Electorate: Governors(tx), OpenedAt: tx.Time,
		}
		p.Needed = k.threshold.of(len(p.Electorate))
		proposals.Put(tx, p.ID, p)
		proposalOrder.Put(tx, state.Seq(tx.LogIndex()), p.ID)
		openProposals.Put(tx, p.ID, true)
		voteDeadline.Set(tx, p.ID, time.Duration(CharterOf(tx).Params.VoteSeconds)*time.Second)
		tx.Subject(p.ID)
		return p, nil
	},
}

// Casting is a vote on one proposal.
type Casting struct {
	ProposalID string `json:"proposal_id"`
	Choice     Choice `json:"choice" jsonschema:"yes, no or abstain"`
}

// Vote casts the node's vote, and closes the proposal once its outcome is certain.
var Vote = &state.Op[Casting, Proposal]{
	Kind:   "proposal.vote",
	Access: state.Access{Mode: identity.Governor, Human: true, Governance: true},
	Apply: func(tx *state.Tx, c Casting) (Proposal, error) {
		p, err := ProposalOf(tx, c.ProposalID)
		switch {
		case c.Choice.Check() != nil:
			return p, c.Choice.Check()
		case err != nil:
			return p, err
		case p.State != Open:
			return p, refusal.Conflict.New("vote_closed", "the vote is closed: the proposal is %s", p.State)
		case !slices.Contains(p.Electorate, tx.Node()):
			return p, refusal.Forbidden.New("not_in_electorate", "this node was not a governor when the vote opened")
		case p.HasVoted(tx.Node()):
			return p, refusal.Conflict.New("already_voted", "this node has already voted on the proposal")
		}
		p.Votes = append(p.Votes, Ballot{tx.Node(), c.Choice})
		switch yes := p.Count(Yes); {
		case yes >= p.Needed:
			p.State = Passed
			if refused := tx.Try(func() error { return p.enact(tx) }); refused != nil {
				p.State, p.Reason = Failed, refused.Code
			}
		case yes+len(p.Electorate)-len(p.Votes) < p.Needed:
			p.State = Rejected
		}
		if p.State != Open {
			voteDeadline.Cancel(tx, p.ID)
			p.close(tx)
		}
		proposals.Put(tx, p.ID, p)
		tx.Subject(p.ID)
		return p, nil
	},
}

func (p Proposal) enact(tx *state.Tx) error {
	err := kinds[p.Kind].enact(tx, p.Change)
	for _, b := range p.Votes {
		if err == nil && p.Kind == amendName && b.Choice == Yes { // to vote for a text is to accept it
			_, err = accept(tx, b.Governor)
		}
	}
	return err
}

var voteDeadline = &state.Timer{
	Kind: "proposal.deadline",
	Fire: func(tx *state.Tx, id string) error {
		p, err := ProposalOf(tx, id)
		p.State = Expired
		p.close(tx)
		proposals.Put(tx, p.ID, p)
		state.Emit(tx, "proposal.expired", p.ID, p)
		return err
	},
}

func (p *Proposal) close(tx *state.Tx) {
	p.ClosedAt = tx.Time
	openProposals.Delete(tx, p.ID)
}

// HasVoted reports whether the governor has voted on p.
func (p Proposal) HasVoted(governor identity.DID) bool {
	return slices.ContainsFunc(p.Votes, func(b Ballot) bool { return b.Governor == governor })
}

// Count returns how many governors made that choice.
func (p Proposal) Count(choice Choice) (n int) {
	for _, b := range p.Votes {
		if b.Choice == choice {
			n++
		}
	}
	return n
}
