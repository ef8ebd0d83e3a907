package covenant

import (
	"cmp"
	"slices"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/credit"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// EscrowRules are the operations and deadlines of escrow.
var EscrowRules = state.Rules{LockEscrow, TopUpEscrow, RefundEscrow, SettleAbandoned, escrowWatch, AllowTasks}

// EscrowCurrency is the pool_currency of an output that escrow pays.
const EscrowCurrency Label = "credits"

// The statuses of an escrow.
const (
	EscrowLocked   = "LOCKED"
	EscrowReleased = "RELEASED"
	EscrowRefunded = "REFUNDED"
)

const (
	minTimeout, defaultTimeout, maxTimeout = 30, 180, 730 // days
	// The timeout is watched in this many steps, which keeps it off the path of approvals.
	watchSteps = 10
)

// Escrow is credits that are set aside as a covenant's pool.
type Escrow struct {
	Status string `json:"status"`
	Amount int64  `json:"amount"`
	// Funder holds the credits, in its escrowed pocket.
	Funder      identity.Actor `json:"funder"`
	TimeoutDays int64          `json:"settlement_timeout_days"`
	// Quiet counts the steps in which no balance has moved since the row Seen.
	Quiet int64 `json:"quiet_steps"`
	Seen  int64 `json:"seen_row"`
}

var escrows = state.NewTable[Escrow]("covenant-escrow")

// EscrowOf returns a covenant's escrow, whose status is empty if it never had one.
func EscrowOf(r state.Reader, covenant string) Escrow {
	e, _ := escrows.Get(r, covenant)
	return e
}

// Abandoned reports whether the timeout has passed with no award, so that any member can settle.
func (e Escrow) Abandoned(b Books) bool {
	return e.Status == EscrowLocked && e.Quiet >= watchSteps && e.Seen == b.Moved
}

func (s *session) lockedEscrow() (Escrow, error) {
	e := EscrowOf(s.Tx, s.ID)
	if e.Status != EscrowLocked {
		return e, refusal.Invalid.New("escrow_not_locked", "the covenant has no locked escrow")
	}
	return e, nil
}

// checkEscrowTerms refuses shares that would let an owner settle an escrow unheard, or on other money.
func checkEscrowTerms(c Covenant) error {
	if c.DisputeWindow() == 0 || c.Shares.Pool != (Pool{}) {
		return refusal.Invalid.New("escrow_terms", "escrow needs a dispute_window_seconds above 0 and no pool_minor; set those with set_shares, in DRAFT")
	}
	return nil
}

// Deposit is the input of TopUpEscrow.
type Deposit struct {
	Amount int64 `json:"amount" jsonschema:"credits, from the account of the bearer token's holder"`
}

// Locking is the input of LockEscrow.
type Locking struct {
	Deposit
	TimeoutDays int64 `json:"settlement_timeout_days,omitzero" jsonschema:"how long with no award before any member can settle: 30 to 730, and by default 180"`
}

func (s *session) deposit(e Escrow, d Deposit) (Escrow, error) {
	e.Amount += d.Amount
	escrows.Put(s.Tx, s.ID, e)
	if err := credit.CheckAmount("amount", d.Amount, 1); err != nil {
		return e, err
	}
	return e, credit.Move(s.Tx, d.Amount, credit.At(e.Funder, credit.Free), credit.At(e.Funder, credit.Escrowed), "escrow locked", s.Op.String())
}

// LockEscrow makes the sender's credits the covenant's pool, before work begins.
var LockEscrow = tool[Locking, Escrow]{
	name: "lock_escrow", states: []State{Draft, Open},
	run: func(s *session, l Locking) (Escrow, error) {
		e := Escrow{Status: EscrowLocked, Funder: s.Actor, TimeoutDays: cmp.Or(l.TimeoutDays, defaultTimeout), Seen: s.books.Moved}
		switch err := checkEscrowTerms(s.Covenant); {
		case err != nil:
			return e, err
		case e.TimeoutDays < minTimeout || e.TimeoutDays > maxTimeout:
			return e, refusal.Field("settlement_timeout_days", "must be from %d to %d", minTimeout, maxTimeout)
		case EscrowOf(s.Tx, s.ID).Status == EscrowLocked:
			return e, refusal.Invalid.New("escrow_locked", "the escrow is locked already; add to it with top_up_escrow")
		}
		escrowWatch.Set(s.Tx, s.ID, e.step())
		return s.deposit(e, l.Deposit)
	},
}.op()

// TopUpEscrow adds to the pool. Outputs made before it can no longer be confirmed.
var TopUpEscrow = tool[Deposit, Escrow]{
	name: "top_up_escrow", states: []State{Draft, Open, Active, Locked},
	run: func(s *session, d Deposit) (Escrow, error) {
		e, err := s.lockedEscrow()
		if err == nil && e.Funder != s.Actor {
			err = refusal.Forbidden.New("not_funder", "only %s, who locked the escrow, can add to it", e.Funder)
		}
		if err != nil {
			return e, err
		}
		return s.deposit(e, d)
	},
}.op()

// RefundEscrow returns the credits, as long as nobody else has worked for them.
// After that the only way out is a settlement, which members can dispute.
var RefundEscrow = tool[None, Escrow]{
	name: "refund_to_owner", states: []State{Draft, Open, Active, Locked},
	run: func(s *session, _ None) (Escrow, error) {
		e, err := s.lockedEscrow()
		switch {
		case err != nil:
			return e, err
		case s.Actor.Agent() != "":
			return e, refusal.Forbidden.New("human_required", "a refund needs the operator's credential as well as the owner's")
		case s.State != Draft && s.State != Open && slices.ContainsFunc(Roster(s.Tx, s.ID), func(m Member) bool {
			return m.ID != s.Owner && (m.Tokens > 0 || m.Reversed > 0 || m.Drafts > 0 || m.Cost > 0)
		}):
			return e, refusal.Invalid.New("escrow_claimed", "members have worked under this escrow; settle the covenant to release it")
		}
		e = s.closeEscrow(e, EscrowRefunded)
		return e, credit.Move(s.Tx, e.Amount, credit.At(e.Funder, credit.Escrowed), credit.At(e.Funder, credit.Free), "escrow refunded", s.Op.String())
	},
}.op()

func (s *session) closeEscrow(e Escrow, status string) Escrow {
	e.Status = status
	escrows.Put(s.Tx, s.ID, e)
	escrowWatch.Cancel(s.Tx, s.ID)
	return e
}

// poolOf returns the money that an output splits: the escrow if there is one.
func (s *session) poolOf(named Pool) (Pool, error) {
	if e := EscrowOf(s.Tx, s.ID); e.Status == EscrowLocked && named != (Pool{}) {
		return named, refusal.Field("pool_minor", "is the escrow's %d credits", e.Amount)
	} else if e.Status == EscrowLocked {
		return Pool{Int(e.Amount), EscrowCurrency}, nil
	}
	p := cmp.Or(s.Shares.Pool, named)
	err := p.settle(s.CostCurrency())
	return p, err
}

// releaseEscrow refuses an output that does not split exactly what is in escrow. Its lines are paid as they are logged.
func (s *session) releaseEscrow(out Output) error {
	e := EscrowOf(s.Tx, s.ID)
	if locked := e.Status == EscrowLocked; locked != (out.Currency == EscrowCurrency) || locked && out.Pool != e.Amount {
		return refusal.Invalid.New("output_stale", "the escrow has changed since that output; generate another")
	} else if locked {
		s.closeEscrow(e, EscrowReleased)
	}
	return nil
}

func (s *session) pay(out Output, line Share) error {
	if out.Currency != EscrowCurrency {
		return nil
	}
	from := credit.At(EscrowOf(s.Tx, s.ID).Funder, credit.Escrowed)
	return credit.Move(s.Tx, line.Amount, from, credit.At(line.Account, credit.Free), "escrow released", PayeeID(out.ID, line))
}

func (e Escrow) step() time.Duration {
	return time.Duration(e.TimeoutDays) * 24 * time.Hour / watchSteps
}

var escrowWatch = &state.Timer{Kind: "escrow.watch"}

func init() {
	escrowWatch.Fire = func(tx *state.Tx, id string) error {
		e, moved := EscrowOf(tx, id), BooksOf(tx, id).Moved
		if e.Quiet = min(e.Quiet+1, watchSteps); moved != e.Seen {
			e.Quiet, e.Seen = 0, moved
		}
		escrows.Put(tx, id, e)
		escrowWatch.Set(tx, id, e.step())
		return nil
	}
}

// SettleAbandoned is the members' way out when the owner has vanished. It settles
// on the balances as they stand: drafts that wait earn nothing, and disputes lapse.
var SettleAbandoned = tool[None, Generated]{
	name: "settle_abandoned", role: anyMember, states: []State{Open, Active, Locked},
	run: func(s *session, _ None) (Generated, error) {
		switch e, err := s.lockedEscrow(); {
		case err != nil:
			return Generated{}, err
		case s.caller.Status != Admitted && s.caller.Status != Left:
			return Generated{}, refusal.Forbidden.New("member_not_active", "step1.forbidden: the member is %s", s.caller.Status)
		case !e.Abandoned(s.books):
			return Generated{}, refusal.Invalid.New("not_abandoned", "this needs %d days in which no work is approved", e.TimeoutDays)
		}
		s.snap()
		s.State = Settled
		return Generated{NewID(OutputPrefix, s.Op)}, nil
	},
	then: func(s *session, _ None, row Row[Generated]) error {
		out, _, err := s.output(Pool{}, row)
		if err != nil {
			return err
		}
		return s.confirm(out)
	},
}.op()
