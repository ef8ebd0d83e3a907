// Package credit holds the ledger's rules for credits, the federation's unit of
// account. It is pure: see package state.
//
// Credits are made only by the genesis or a vote. Everything else is a [Move]
// from one pocket to another, so free + staked + locked + escrowed is always
// all that was ever granted.
package credit

import (
	"iter"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Rules are this package's operations.
var Rules = state.Rules{Transfer, Stake, Unstake, Inherit}

// Balance is what an account holds, or how that changed.
type Balance struct {
	Free int64 `json:"free"`
	// Staked credits can be put behind tasks.
	Staked int64 `json:"staked"`
	// Locked credits are the bonds and rewards of open tasks.
	Locked int64 `json:"locked"`
	// Escrowed credits wait for covenants to settle.
	Escrowed int64 `json:"escrowed"`
}

// Total returns all that the balance holds.
func (b Balance) Total() int64 { return b.Free + b.Staked + b.Locked + b.Escrowed }

// Pocket is one part of a balance.
type Pocket string

// The pockets.
const (
	Free     Pocket = "free"
	Staked   Pocket = "staked"
	Locked   Pocket = "locked"
	Escrowed Pocket = "escrowed"
)

func (b *Balance) pocket(p Pocket) *int64 {
	switch p {
	case Staked:
		return &b.Staked
	case Locked:
		return &b.Locked
	case Escrowed:
		return &b.Escrowed
	}
	return &b.Free
}

type account struct {
	Balance
	Lines int64 `json:"lines"`
}

// Line is one change to an account.
type Line struct {
	Number int64     `json:"number"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
	// Ref is the id of the task, covenant or operation, which has a proof.
	Ref          string         `json:"ref"`
	Counterparty identity.Actor `json:"counterparty,omitzero"`
	Change       Balance        `json:"change"`
	After        Balance        `json:"after"`
}

var (
	accounts   = state.NewTable[account]("credit-account")
	grantedRow = state.NewTable[int64]("credit-granted")
	lines      = state.NewIndex[Line]("credit-line") // by account/number
)

// BalanceOf returns what a node or an agent holds.
func BalanceOf(r state.Reader, owner identity.Actor) Balance {
	a, _ := accounts.Get(r, string(owner))
	return a.Balance
}

// Balances yields the accounts whose owners start with prefix, in order.
func Balances(r state.Reader, prefix string) iter.Seq2[identity.Actor, Balance] {
	return func(yield func(identity.Actor, Balance) bool) {
		for rest, a := range accounts.All(r, prefix) {
			if !yield(identity.Actor(prefix+rest), a.Balance) {
				return
			}
		}
	}
}

// Granted returns all the credits that there are.
func Granted(r state.Reader) int64 {
	n, _ := grantedRow.Get(r, "")
	return n
}

// Statement yields an account's lines after a number, oldest first.
func Statement(r state.Reader, owner identity.Actor, after int64) iter.Seq2[string, Line] {
	return lines.Scan(r, state.Range{Prefix: string(owner) + "/", From: state.Seq(after + 1)})
}

// Place is a pocket of an account.
type Place struct {
	Owner  identity.Actor
	Pocket Pocket
}

// At returns a pocket of an account.
func At(owner identity.Actor, pocket Pocket) Place { return Place{owner, pocket} }

// Move takes credits from one place to another, or refuses if they are not there. Moving none does nothing.
func Move(tx *state.Tx, amount int64, from, to Place, reason, ref string) error {
	held := BalanceOf(tx, from.Owner)
	switch has := *held.pocket(from.Pocket); {
	case amount == 0:
		return nil
	case amount < 0:
		return refusal.Field("amount", "cannot be negative")
	case amount > has:
		return refusal.Conflict.New("insufficient_"+string(from.Pocket), "this needs %d %s credits, and %s has %d", amount, from.Pocket, from.Owner, has)
	}
	out, in := Line{Reason: reason, Ref: ref}, Line{Reason: reason, Ref: ref}
	*out.Change.pocket(from.Pocket) -= amount
	if from.Owner == to.Owner {
		*out.Change.pocket(to.Pocket) += amount
	} else {
		*in.Change.pocket(to.Pocket) += amount
		out.Counterparty, in.Counterparty = to.Owner, from.Owner
		post(tx, to.Owner, in)
	}
	post(tx, from.Owner, out)
	return nil
}

func post(tx *state.Tx, owner identity.Actor, line Line) {
	a, _ := accounts.Get(tx, string(owner))
	c := line.Change
	a.Balance = Balance{a.Free + c.Free, a.Staked + c.Staked, a.Locked + c.Locked, a.Escrowed + c.Escrowed}
	a.Lines++
	line.Number, line.Time, line.After = a.Lines, tx.Time, a.Balance
	accounts.Put(tx, string(owner), a)
	lines.Put(tx, string(owner)+"/"+state.Seq(a.Lines), line)
}

// CheckAmount refuses an amount that is under least or too large.
func CheckAmount(field string, amount, least int64) error {
	if amount < least || amount > identity.MaxAmount {
		return refusal.Field(field, "must be a whole number from %d to %d", least, int64(identity.MaxAmount))
	}
	return nil
}

// Payee returns the one spelling of an account that can be paid: a current member's, or one of its agents'.
func Payee(r state.Reader, field string, text identity.Actor) (identity.Actor, error) {
	actor, err := identity.ParseActor(string(text))
	if err != nil {
		return "", refusal.Field(field, "must be the DID of a node or an agent: %v", err)
	}
	if m, _ := governance.MemberOf(r, actor.Node()); m.Status != governance.Active {
		return "", refusal.Field(field, "is not of a member of this federation")
	}
	return actor, nil
}

// Payment is credits for an account.
type Payment struct {
	To     identity.Actor `json:"to" jsonschema:"the DID of a node, or of an agent: did:acip:...#name"`
	Amount int64          `json:"amount"`
}

// KindGrant is the proposal that makes new credits. Its change is a [Payment].
var KindGrant = governance.DeclareKind("grant", governance.OverTwoThirds, Grant)

// Grant makes new credits. Only the genesis and a vote may call it.
func Grant(tx *state.Tx, p Payment) error {
	to, err := Payee(tx, "to", p.To)
	switch granted := Granted(tx); {
	case err != nil:
		return err
	case p.Amount < 1 || p.Amount > identity.MaxAmount-granted:
		return refusal.Field("amount", "must be from 1 to %d, which brings all credits to their limit", identity.MaxAmount-granted)
	default:
		grantedRow.Put(tx, "", granted+p.Amount)
	}
	post(tx, to, Line{Reason: "grant", Ref: tx.Op.String(), Change: Balance{Free: p.Amount}})
	return nil
}

// Moved is the result of a transfer or a change of stake.
type Moved struct {
	// ID is the operation's, and has a proof.
	ID      identity.ID    `json:"operation_id"`
	From    identity.Actor `json:"from"`
	To      identity.Actor `json:"to"`
	Amount  int64          `json:"amount"`
	Balance Balance        `json:"balance" jsonschema:"the sender's, afterwards"`
}

func move(tx *state.Tx, amount int64, from Pocket, to Place, reason string) (Moved, error) {
	err := CheckAmount("amount", amount, 1)
	if err == nil {
		err = Move(tx, amount, Place{tx.Actor, from}, to, reason, tx.Op.String())
	}
	return Moved{tx.Op, tx.Actor, to.Owner, amount, BalanceOf(tx, tx.Actor)}, err
}

// Transfer pays free credits from the sender's own account. An observer may, so that losing a mode loses no credits.
var Transfer = &state.Op[Payment, Moved]{
	Kind: "credit.transfer",
	Apply: func(tx *state.Tx, p Payment) (Moved, error) {
		to, err := Payee(tx, "to", p.To)
		if err != nil {
			return Moved{}, err
		}
		if to == tx.Actor {
			return Moved{}, refusal.Field("to", "is the sender's own account")
		}
		return move(tx, p.Amount, Free, Place{to, Free}, "transfer")
	},
}

// Amount is a number of credits.
type Amount struct {
	Amount int64 `json:"amount"`
}

// Stake sets free credits aside, to be put behind tasks.
var Stake = &state.Op[Amount, Moved]{
	Kind:   "credit.stake",
	Access: state.Access{Mode: identity.Contributor},
	Apply: func(tx *state.Tx, a Amount) (Moved, error) {
		return move(tx, a.Amount, Free, Place{tx.Actor, Staked}, "stake")
	},
}

// Unstake frees stake that is not behind a task.
var Unstake = &state.Op[Amount, Moved]{
	Kind: "credit.unstake",
	Apply: func(tx *state.Tx, a Amount) (Moved, error) {
		return move(tx, a.Amount, Staked, Place{tx.Actor, Free}, "unstake")
	},
}
