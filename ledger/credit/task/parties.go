package task

import (
	"cmp"
	"slices"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/credit"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Bounds on a task's windows, in seconds.
const (
	hour, day = 3600, 24 * 3600
	maxWindow = 365 * day
	// A jury that is given less could miss an honest output, or fail to judge a bad one.
	minVerify = 10
)

// Normal returns the terms with their defaults, or refuses them.
func (t Terms) Normal(r state.Reader) (_ Terms, err error) {
	t.AcceptSeconds, t.WorkSeconds, t.VerifySeconds = cmp.Or(t.AcceptSeconds, day), cmp.Or(t.WorkSeconds, day), cmp.Or(t.VerifySeconds, hour)
	t.Executor, err = credit.Payee(r, "executor_id", t.Executor)
	window := func(field string, seconds, least int64) error {
		if seconds < least || seconds > maxWindow {
			return refusal.Field(field, "must be from %d to %d", least, maxWindow)
		}
		return nil
	}
	return t, cmp.Or(err, credit.CheckAmount("bond", t.Bond, 1), credit.CheckAmount("reward", t.Reward, 0),
		window("accept_seconds", t.AcceptSeconds, 1), window("work_seconds", t.WorkSeconds, 1), window("verify_seconds", t.VerifySeconds, minVerify))
}

// Proposal is the terms of a task, and its spec sealed to Jury.
type Proposal struct {
	Terms
	Spec Sealed         `json:"spec"`
	Jury []identity.DID `json:"jury"`
}

// Ref names a task.
type Ref struct {
	ID string `json:"task_id"`
}

var asContributor = state.Access{Mode: identity.Contributor}

// Offer puts a task to an executor, locks the reward, and fixes the jury and the verifier's version.
var Offer = &state.Op[Proposal, Task]{
	Kind: "task.offer", Access: asContributor,
	Apply: func(tx *state.Tx, p Proposal) (t Task, err error) {
		t = Task{ID: Prefix + tx.Op.String(), State: Offered, Client: tx.Actor, Spec: p.Spec, OfferedAt: tx.Time}
		if t.Terms, err = p.Normal(tx); err != nil {
			return t, err
		}
		switch t.Version, err = Pin(tx, t.Verifier); {
		case err != nil:
			return t, err
		case t.Executor == t.Client:
			return t, refusal.Field("executor_id", "cannot be the client")
		case !slices.Equal(p.Jury, governance.Governors(tx)):
			return t, refusal.Conflict.New("jury_changed", "the governors changed while the offer was on its way; make it again")
		}
		if t.Covenant != "" || t.Units != 0 {
			if err := covenant.CheckTask(tx, t.Covenant, t.Client, t.work()); err != nil {
				return t, err
			}
		}
		for _, did := range p.Jury {
			t.Jury = append(t.Jury, Juror{DID: did})
		}
		at := state.Seq(tx.LogIndex())
		order.Put(tx, at, t.ID)
		byParty.Put(tx, string(t.Client)+"/"+at, t.ID)
		byParty.Put(tx, string(t.Executor)+"/"+at, t.ID)
		live.Put(tx, t.ID, true)
		callJury(tx, t)
		return t.await(tx, t.AcceptSeconds), credit.Move(tx, t.Reward, credit.At(t.Client, credit.Free), credit.At(t.Client, credit.Locked), "reward locked", t.ID)
	},
}

func (t Task) work() covenant.TaskWork {
	return covenant.TaskWork{Task: t.ID, Executor: t.Executor, Units: t.Units}
}

// earn credits a valid task's covenant. If that has been locked meanwhile, the task is still rewarded.
func (t *Task) earn(tx *state.Tx) {
	if t.Covenant == "" {
		return
	}
	if refused := tx.Try(func() (err error) {
		t.Tokens, err = covenant.CreditTask(tx, t.Covenant, t.work())
		return err
	}); refused != nil {
		t.Tokens, t.NoTokens = 0, refused.Code
	}
}

// await stores a task that has moved on, with its next deadline.
func (t Task) await(tx *state.Tx, seconds int64) Task {
	tasks.Put(tx, t.ID, t)
	deadline.Set(tx, t.ID, time.Duration(seconds)*time.Second)
	tx.Subject(t.ID)
	return t
}

// Expect refuses an actor that is not the executor, or a task that is not in that state.
func (t Task) Expect(executor identity.Actor, want State) error {
	switch {
	case executor != t.Executor:
		return refusal.Forbidden.New("not_executor", "only the executor, %s, can do this", t.Executor)
	case t.State != want:
		return refusal.Conflict.New("wrong_state", "this needs a task that is %s, and this one is %s", want, t.State)
	}
	return nil
}

// Accept opens a task and locks its bond. Only the executor can, so nobody's stake is put at risk by another.
var Accept = &state.Op[Ref, Task]{
	Kind: "task.accept", Access: asContributor,
	Apply: func(tx *state.Tx, ref Ref) (Task, error) {
		t, err := Get(tx, ref.ID)
		if err := cmp.Or(err, t.Expect(tx.Actor, Offered)); err != nil {
			return t, err
		}
		if !t.Held() || t.juryBroken(tx) {
			return t, refusal.Conflict.New("spec_not_held", "a quorum of the jury does not hold the spec; try again later")
		}
		t.State = Open
		return t.await(tx, t.WorkSeconds), credit.Move(tx, t.Bond, credit.At(t.Executor, credit.Staked), credit.At(t.Executor, credit.Locked), "bond locked", t.ID)
	},
}

// Cancel ends an offer that has not been accepted. Either side can.
var Cancel = &state.Op[Ref, Task]{
	Kind: "task.cancel",
	Apply: func(tx *state.Tx, ref Ref) (Task, error) {
		switch t, err := Get(tx, ref.ID); {
		case err != nil:
			return t, err
		case tx.Actor != t.Client && tx.Actor != t.Executor:
			return t, refusal.Forbidden.New("not_a_party", "only the client or the executor can cancel a task")
		case t.State != Offered:
			return t, refusal.Conflict.New("wrong_state", "only an offer can be cancelled, and this task is %s", t.State)
		case tx.Actor == t.Client:
			return t.settle(tx, Cancelled, Withdrawn)
		default:
			return t.settle(tx, Cancelled, Declined)
		}
	},
}

// Submission is an executor's one output.
type Submission struct {
	Ref
	Output Sealed `json:"output"`
}

// Submit puts an output before the jury.
var Submit = &state.Op[Submission, Task]{
	Kind: "task.submit", Access: asContributor,
	Apply: func(tx *state.Tx, s Submission) (Task, error) {
		t, err := Get(tx, s.ID)
		if err := cmp.Or(err, t.Expect(tx.Actor, Open)); err != nil {
			return t, err
		}
		if t.State, t.Output = Submitted, s.Output; t.juryBroken(tx) {
			return t.settle(tx, Refunded, JuryBroken)
		}
		callJury(tx, t)
		return t.await(tx, t.VerifySeconds), nil
	},
}
