package covenant

import (
	"iter"
	"slices"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// The statuses of a dispute.
const (
	DisputeOpen     = "open"
	DisputeResolved = "resolved"
)

// Dispute is a member's objection to an output. No output can be confirmed while one is open.
type Dispute struct {
	ID          string       `json:"dispute_id"`
	OutputID    string       `json:"output_id"`
	RaisedBy    string       `json:"raised_by"`
	RaisedAt    time.Time    `json:"raised_at"`
	Against     Label        `json:"disputed_agent,omitzero"`
	Status      string       `json:"status"`
	Adjustments []Adjustment `json:"adjustments,omitzero"`
	ResolvedAt  time.Time    `json:"resolved_at,omitzero"`
	// ReasonNote and RulingNote are the records that hold the two sides' words.
	ReasonNote string `json:"reason_note,omitzero"`
	RulingNote string `json:"ruling_note,omitzero"`
}

var (
	disputes = state.NewTable[Dispute]("covenant-dispute") // by covenant/dispute
	// disputeWindow is open, by output, while confirming must wait.
	disputeWindow = &state.Timer{Kind: "settlement.window", Fire: func(*state.Tx, string) error { return nil }}
)

// DisputeWindow returns how long an output waits before it can be confirmed.
func (c Covenant) DisputeWindow() time.Duration {
	n, _ := c.Shares.DisputeSeconds.small()
	return time.Duration(n) * time.Second
}

// WindowLeft returns how much longer an output must wait.
func WindowLeft(r state.Reader, output string) (time.Duration, bool) {
	return disputeWindow.Left(r, output)
}

// Disputes yields a covenant's disputes.
func Disputes(r state.Reader, covenant string) iter.Seq2[string, Dispute] {
	return disputes.All(r, covenant+"/")
}

// putDispute stores a dispute that has just opened or closed, and counts it against its output.
func (s *session) putDispute(d Dispute, change int64) error {
	out, err := OutputOf(s.Tx, s.ID, Label(d.OutputID))
	s.books.Disputes, out.OpenDisputes, out.Status = s.books.Disputes+change, out.OpenDisputes+change, Unconfirmed
	if out.OpenDisputes > 0 {
		out.Status = Disputed
	}
	outputs.Put(s.Tx, s.key(out.ID), out)
	disputes.Put(s.Tx, s.key(d.ID), d)
	return err
}

// Objection is the input of RaiseDispute.
type Objection struct {
	Confirmation
	Against Label `json:"disputed_agent,omitzero" jsonschema:"in a dispute, the member whose share is questioned"`
}

// RaiseDispute objects to an output. A member can do so once for each, so nobody can block a settlement for ever.
var RaiseDispute = tool[Objection, Dispute]{
	name: "dispute_settlement_output", role: activeMember, states: []State{Active, Locked},
	run: func(s *session, o Objection) (Dispute, error) {
		out, err := OutputOf(s.Tx, s.ID, o.OutputID)
		if err == nil && o.Against != "" {
			_, err = s.member(o.Against)
		}
		d := Dispute{
			ID: NewID(DisputePrefix, identity.Derive(out.ID, s.caller.ID)), OutputID: out.ID, RaisedBy: s.caller.ID,
			RaisedAt: s.Time, Against: o.Against, Status: DisputeOpen, ReasonNote: string(s.Cited.Note),
		}
		switch _, open := WindowLeft(s.Tx, out.ID); {
		case err != nil:
			return d, err
		case !open && s.DisputeWindow() > 0:
			return d, refusal.Invalid.New("dispute_window_closed", "the time for disputing that output has passed")
		case disputes.Has(s.Tx, s.key(d.ID)):
			return d, refusal.Invalid.New("already_disputed", "this member has already disputed that output")
		}
		return d, s.putDispute(d, +1)
	},
}.op()

// Adjustment is a change to a balance that a ruling orders.
type Adjustment struct {
	Agent  Label `json:"agent_id"`
	Tokens int64 `json:"tokens_delta" jsonschema:"tokens to add, or to take away if negative"`
}

// Ruling is the input of ResolveDispute.
type Ruling struct {
	Dispute     Label        `json:"dispute_id" jsonschema:"from get_settlement_output"`
	Adjustments []Adjustment `json:"adjustments,omitzero" jsonschema:"with none, the output is upheld; with any, generate another"`
}

const maxAdjustments, maxAdjustment = 100, 1_000_000_000_000

// ResolveDispute closes a dispute. It is the one way to move a balance once the covenant is LOCKED.
var ResolveDispute = tool[Ruling, Dispute]{
	name: "resolve_dispute", states: []State{Active, Locked},
	run: func(s *session, r Ruling) (Dispute, error) {
		d, _ := disputes.Get(s.Tx, s.key(string(r.Dispute)))
		switch {
		case len(r.Adjustments) > maxAdjustments || slices.ContainsFunc(r.Adjustments, func(a Adjustment) bool {
			return a.Tokens == 0 || a.Tokens > maxAdjustment || a.Tokens < -maxAdjustment
		}):
			return d, refusal.Field("adjustments", "must be at most %d, each with a tokens_delta of 1 to %d either way", maxAdjustments, maxAdjustment)
		case d.Status != DisputeOpen:
			return d, refusal.Invalid.New("dispute_not_found", "the covenant has no open dispute %.60q", r.Dispute)
		}
		d.Status, d.ResolvedAt, d.Adjustments, d.RulingNote = DisputeResolved, s.Time, r.Adjustments, string(s.Cited.Note)
		return d, s.putDispute(d, -1)
	},
	then: func(s *session, r Ruling, _ Row[Dispute]) error {
		for _, a := range r.Adjustments {
			m, err := s.member(a.Agent)
			if err == nil && m.Status != Admitted && m.Status != Left {
				err = refusal.Invalid.New("not_a_member", "%s is %s, and has no balance", m.ID, m.Status)
			}
			if err == nil {
				err = s.credit(&m, Credit{Tokens: a.Tokens, Source: SourceRuling, Ref: string(r.Dispute)})
			}
			if err != nil {
				return err
			}
			s.putMember(m)
			emitRow(s, "adjust_balance", a, None{})
		}
		if len(r.Adjustments) > 0 && s.State == Locked {
			s.snap()
			s.save()
		}
		return nil
	},
}.op()
