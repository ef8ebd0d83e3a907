package covenant

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/hansa-node/hansa/ledger/merkle"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// The statuses of an output.
const (
	Unconfirmed = "pending_confirmation"
	Disputed    = "disputed"
	Confirmed   = "confirmed"
)

// OutputKind is the kind of the log entry that a proof of an output shows.
const OutputKind = "settlement.output"

// linesAtOnce is how many lines of a settlement one step logs, which keeps it within the limit on writes.
const linesAtOnce = 500

// Output is a settlement: how the reward is split. Its lines are not stored,
// since they follow from the balances; Payees commits to them.
type Output struct {
	ID             string      `json:"output_id"`
	CovenantID     string      `json:"covenant_id"`
	TriggerLogID   string      `json:"trigger_log_id"`
	TriggerLogHash string      `json:"trigger_log_hash"`
	SnapshotHash   string      `json:"snapshot_hash,omitzero"`
	TotalTokens    int64       `json:"total_tokens"`
	OwnerPct       Decimal     `json:"owner_share_pct"`
	PlatformPct    Decimal     `json:"platform_share_pct"`
	PoolPct        Decimal     `json:"contributor_pool_pct"`
	Pool           int64       `json:"pool_minor"`
	Currency       Label       `json:"pool_currency,omitzero"`
	OwnerAmount    int64       `json:"owner_amount_minor"`
	PlatformAmount int64       `json:"platform_amount_minor"`
	Payees         merkle.Head `json:"payees"`
	// Distributions are the contributors' lines. A log entry has them unless they are too many.
	Distributions []Share `json:"distributions"`
	// Genesis are the lines of the holders of genesis tokens, likewise.
	Genesis      []Share   `json:"genesis_distributions,omitempty"`
	Status       string    `json:"status"`
	OpenDisputes int64     `json:"open_disputes,omitzero"`
	GeneratedAt  time.Time `json:"generated_at"`
	ConfirmedAt  time.Time `json:"confirmed_at,omitzero"`
}

var (
	outputs      = state.NewTable[Output]("covenant-output") // by covenant/output
	payeesLogged = state.NewTable[int]("covenant-payees")    // by covenant, until all are
)

// OutputOf returns one of a covenant's outputs, without its lines.
func OutputOf(r state.Reader, covenant string, id Label) (Output, error) {
	out, ok := outputs.Get(r, covenant+"/"+string(id))
	if !ok {
		return out, refusal.Invalid.New("output_not_found", "the covenant has no output %.60q; list_settlement_outputs shows them", id)
	}
	return out, nil
}

// Outputs yields a covenant's outputs, without their lines.
func Outputs(r state.Reader, covenant string) iter.Seq2[string, Output] {
	return outputs.All(r, covenant+"/")
}

// Row returns the number of the row that generated the output.
func (o Output) Row() int64 { return SequenceOf(o.CovenantID, o.TriggerLogID) }

// Stale reports whether a balance has moved since the output was generated.
func (o Output) Stale(b Books) bool { return b.Moved > o.Row() }

// Roster returns a covenant's members, in order of id.
func Roster(r state.Reader, covenant string) (all []Member) {
	for _, m := range Members(r, covenant) {
		all = append(all, m)
	}
	return all
}

func (s *session) split(pool int64) (Split, int64) {
	return SplitOf(s.Covenant, Roster(s.Tx, s.ID), pool)
}

// snap takes the snapshot: a roll-up of every member's tokens and costs.
func (s *session) snap() {
	var hashes []string
	for id, m := range Members(s.Tx, s.ID) {
		if id == s.Owner {
			m.Cost = s.books.OwnerCost
		}
		if m.Tokens != 0 || m.Cost != 0 {
			hashes = append(hashes, HexSum(fmt.Appendf(nil, "%s|%s|%d|%d|%s", s.ID, id, m.Tokens, m.Cost, s.Time.Format(time.RFC3339Nano)))+"\n")
		}
	}
	slices.Sort(hashes)
	if s.Snapshot = ""; len(hashes) > 0 {
		s.Snapshot = HexSum([]byte(strings.Join(hashes, "")))
	}
}

// publish stores an output, and logs it as what a proof of its id shows.
func (s *session) publish(out Output, split Split) {
	outputs.Put(s.Tx, s.key(out.ID), out)
	if len(split) <= linesAtOnce {
		out.Distributions, out.Genesis = split.Contributors(), split.Holders()
	}
	state.Emit(s.Tx, OutputKind, out.ID, out)
}

// Generated is the outcome of Generate.
type Generated struct {
	OutputID string `json:"output_id"`
}

// Generate works out a settlement from the balances. It may name a pool if the terms have none.
var Generate = tool[Pool, Generated]{
	name: "generate_settlement_output", states: []State{Active, Locked}, cost: 20, essential: true,
	run: func(s *session, p Pool) (Generated, error) {
		if p != (Pool{}) && s.Shares.Pool != (Pool{}) {
			return Generated{}, refusal.Field("pool_minor", "was fixed in DRAFT, at %s", s.Shares.Amount)
		}
		return Generated{NewID(OutputPrefix, s.Op)}, nil
	},
	then: func(s *session, p Pool, row Row[Generated]) error {
		out, split, err := s.output(p, row)
		if err != nil {
			return err
		}
		s.publish(out, split)
		if window := s.DisputeWindow(); window > 0 {
			disputeWindow.Set(s.Tx, row.Detail.OutputID, window)
		}
		return nil
	},
}.op()

// output works out the settlement that a row asked for.
func (s *session) output(named Pool, row Row[Generated]) (Output, Split, error) {
	p, err := s.poolOf(named)
	if err != nil {
		return Output{}, nil, err
	}
	amount := p.Amount.Rat().Num().Int64()
	split, total := s.split(amount)
	return Output{
		ID: row.Detail.OutputID, CovenantID: s.ID, TriggerLogID: row.LogID(), TriggerLogHash: row.Hash, SnapshotHash: s.Snapshot,
		TotalTokens: total, OwnerPct: s.Shares.OwnerPct, PlatformPct: s.Shares.PlatformPct, PoolPct: s.Shares.PoolPct,
		Pool: amount, Currency: p.Currency, OwnerAmount: split[0].Amount, PlatformAmount: split[1].Amount,
		Payees: split.Head(), Status: Unconfirmed, GeneratedAt: s.Time,
	}, split, nil
}

// Confirmation names an output.
type Confirmation struct {
	OutputID Label `json:"settlement_output_id" jsonschema:"the output_id that generate_settlement_output gave"`
}

// Confirm settles a locked covenant on an output that matches its snapshot.
var Confirm = tool[Confirmation, None]{
	name: "confirm_settlement_output", states: []State{Locked},
	run: func(s *session, c Confirmation) (none None, _ error) {
		out, err := OutputOf(s.Tx, s.ID, c.OutputID)
		if err != nil {
			return none, err
		}
		switch left, open := WindowLeft(s.Tx, out.ID); {
		case out.Stale(s.books):
			return none, refusal.Invalid.New("output_stale", "the balances have changed since that output; generate another")
		case s.books.Disputes > 0:
			return none, refusal.Invalid.New("output_disputed", "%d disputes are open; rule on each with resolve_dispute", s.books.Disputes)
		case open:
			return none, refusal.Invalid.New("dispute_window_open", "members can dispute that output for another %s", max(left.Round(time.Second), time.Second)).After(seconds(left) + 1)
		}
		return none, s.confirm(out)
	},
}.op()

func (s *session) confirm(out Output) error {
	if err := s.releaseEscrow(out); err != nil {
		return err
	}
	out.Status, out.ConfirmedAt, out.SnapshotHash = Confirmed, s.Time, s.Snapshot
	s.State, s.Output = Settled, out.ID
	s.save()
	split, _ := s.split(out.Pool)
	s.publish(out, split)
	return s.logPayees(out, split, 0)
}

// Payee is a line of a confirmed settlement, as the entry that proves it.
type Payee struct {
	OutputID   string `json:"output_id"`
	CovenantID string `json:"covenant_id"`
	Currency   Label  `json:"pool_currency,omitzero"`
	Share
}

// PayeeID returns the id under which a line of a confirmed settlement can be proved.
func PayeeID(output string, line Share) string { return output + ":" + line.Name() }

// payeeLogging carries the lines of a large settlement over to later blocks.
var payeeLogging = &state.Timer{Kind: "settlement.payees"}

func init() {
	payeeLogging.Fire = func(tx *state.Tx, id string) error {
		s, err := open(tx, id)
		out, missing := OutputOf(tx, id, Label(s.Output))
		done, _ := payeesLogged.Get(tx, id)
		payeesLogged.Delete(tx, id)
		split, _ := s.split(out.Pool)
		return cmp.Or(err, missing, s.logPayees(out, split, done))
	}
}

func (s *session) logPayees(out Output, split Split, done int) (err error) {
	end := min(done+linesAtOnce, len(split))
	for _, line := range split[done:end] {
		state.Emit(s.Tx, "settlement.payee", PayeeID(out.ID, line), Payee{out.ID, s.ID, out.Currency, line})
		err = cmp.Or(err, s.pay(out, line))
	}
	if end < len(split) {
		payeesLogged.Put(s.Tx, s.ID, end)
		payeeLogging.Set(s.Tx, s.ID, 0)
	}
	return err
}
