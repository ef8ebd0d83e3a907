package task

import (
	"cmp"
	"slices"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/governance/conduct"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/credit"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// MaxFindings is how many findings one attestation holds.
const MaxFindings = 64

// Said is a juror's finding on one task.
type Said struct {
	Ref
	Finding Finding     `json:"finding"`
	Reason  identity.ID `json:"reason,omitzero"`
}

// Attestation is a juror's findings. A juror's first word on a spec or an output is its last.
type Attestation struct {
	Findings []Said `json:"findings"`
}

// Counted says how many findings counted. The others came late, twice, or from outside the jury.
type Counted struct {
	Counted int `json:"counted"`
}

// Attest records a juror's findings, and settles the tasks that they decide.
var Attest = &state.Op[Attestation, Counted]{
	Kind:   "task.attest",
	Access: state.Access{Human: true},
	Apply: func(tx *state.Tx, a Attestation) (out Counted, _ error) {
		if len(a.Findings) > MaxFindings {
			return out, refusal.Field("findings", "is over the limit of %d", MaxFindings)
		}
		for _, said := range a.Findings {
			if !IsLive(tx, said.ID) { // the last jurors' verdicts, as a rule
				continue
			}
			t, _ := tasks.Get(tx, said.ID)
			seat := t.Seat(tx.Node())
			if seat < 0 || !t.note(seat, said) {
				continue
			}
			out.Counted++
			if next, cause := t.decide(tx); cause == "" {
				tasks.Put(tx, t.ID, t)
			} else if _, err := t.settle(tx, next, cause); err != nil {
				return out, err
			}
		}
		return out, nil
	},
}

func (t *Task) note(seat int, said Said) bool {
	j := t.Jury[seat]
	switch {
	case t.State == Offered && j.Spec == "" && (said.Finding == Holds || said.Finding == Broken):
		j.Spec = said.Finding
	case t.State == Submitted && j.Verdict == "" && slices.Contains([]Finding{Valid, Invalid, Inconclusive, Unavailable}, said.Finding):
		j.Verdict = said.Finding
	default:
		return false
	}
	j.Reason = said.Reason
	t.Jury = slices.Clone(t.Jury)
	t.Jury[seat] = j
	return true
}

// present counts the jurors that are still members and of which is is true.
func (t Task) present(r state.Reader, is func(Juror) bool) int {
	return t.count(func(j Juror) bool {
		m, _ := governance.MemberOf(r, j.DID)
		return is(j) && m.Status == governance.Active
	})
}

func (t Task) juryBroken(r state.Reader) bool {
	return t.present(r, func(Juror) bool { return true }) < t.Quorum()
}

// decide returns how a task ends, if the findings so far make that certain.
func (t Task) decide(r state.Reader) (State, Cause) {
	valid, against := t.Agreeing(Valid), t.Agreeing(Invalid, Unavailable)
	switch {
	case t.State == Offered && t.count(func(j Juror) bool { return j.Spec != Broken }) < t.Quorum():
		return Cancelled, SpecRefused
	case t.State == Offered:
	case valid >= t.Quorum():
		return Rewarded, OutputValid
	case against >= t.Quorum() && t.Agreeing(Unavailable) > t.Agreeing(Invalid):
		return Slashed, OutputWithheld
	case against >= t.Quorum():
		return Slashed, OutputInvalid
	case max(valid, against)+t.present(r, func(j Juror) bool { return j.Verdict == "" }) < t.Quorum():
		return Refunded, t.undecided(r)
	}
	return t.State, ""
}

func (t Task) undecided(r state.Reader) Cause {
	if t.juryBroken(r) {
		return JuryBroken
	}
	return NoVerdict
}

var deadline = &state.Timer{Kind: "task.deadline"}

// Fire is set here because settling cancels the timer, which Go would call a cycle.
func init() { deadline.Fire = expire }

func expire(tx *state.Tx, id string) error {
	t, err := Get(tx, id)
	switch {
	case err != nil:
	case t.State == Offered:
		_, err = t.settle(tx, Cancelled, NotAccepted)
	case t.State == Open && !t.juryBroken(tx):
		_, err = t.settle(tx, Slashed, NoOutput)
	default:
		_, err = t.settle(tx, Refunded, t.undecided(tx))
	}
	return err
}

// settle is the one way that a task ends, and that its credits are unlocked.
func (t Task) settle(tx *state.Tx, end State, cause Cause) (Task, error) {
	bond, bondTo, bondWhy := t.Bond, credit.At(t.Executor, credit.Staked), "bond returned"
	rewardTo, rewardWhy := credit.At(t.Client, credit.Free), "reward returned"
	switch end {
	case Rewarded:
		rewardTo, rewardWhy = credit.At(t.Executor, credit.Free), "reward paid"
		t.earn(tx)
		if t.Client.Node() != t.Executor.Node() { // a node cannot earn karma from itself
			conduct.Score(tx, t.Executor, conduct.TaskPassed)
		}
	case Slashed:
		bondTo, bondWhy = credit.At(t.Client, credit.Free), "bond slashed"
		conduct.Score(tx, t.Executor, conduct.Slashed)
	case Cancelled:
		bond = 0
	}
	t.State, t.Cause, t.SettledAt = end, cause, tx.Time
	err := cmp.Or(
		credit.Move(tx, bond, credit.At(t.Executor, credit.Locked), bondTo, bondWhy, t.ID),
		credit.Move(tx, t.Reward, credit.At(t.Client, credit.Locked), rewardTo, rewardWhy, t.ID))
	tasks.Put(tx, t.ID, t)
	live.Delete(tx, t.ID)
	deadline.Cancel(tx, t.ID)
	state.Emit(tx, "task.settled", t.ID, t)
	return t, err
}
