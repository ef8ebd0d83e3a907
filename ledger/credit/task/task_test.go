package task_test

import (
	"testing"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/credit"
	"github.com/hansa-node/hansa/ledger/credit/task"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/state/statetest"
)

// market is four governors, a client with 100 free credits, and an executor with 100 staked.
type market struct {
	*statetest.Ledger
	client, executor identity.Actor
}

func newMarket(t testing.TB, rules ...state.Rules) market {
	l := statetest.New(t, 4, append(rules, credit.Rules, task.Rules)...)
	m := market{l, l.Join(identity.Contributor).Actor("client"), l.Join(identity.Contributor).Actor("executor")}
	for i := range 4 {
		statetest.Do(l, l.Operator(i), task.Declare, task.Offering{Verifiers: []task.Verifier{{Name: "json_schema", Version: "1"}}})
	}
	for _, to := range []identity.Actor{m.client, m.executor} {
		l.Carry(statetest.Propose(l, credit.KindGrant, credit.Payment{To: to, Amount: 100}))
	}
	statetest.Do(l, m.executor, credit.Stake, credit.Amount{Amount: 100})
	return m
}

func (m market) proposal(bond, reward int64) task.Proposal {
	return task.Proposal{Jury: governance.Governors(m), Terms: task.Terms{
		Executor: m.executor, Bond: bond, Reward: reward, Verifier: "json_schema", AcceptSeconds: 60, WorkSeconds: 60, VerifySeconds: 60,
	}}
}

// say has the jurors speak in order. One whose finding is "" is silent.
func (m market) say(ref task.Ref, findings ...task.Finding) {
	for i, f := range findings {
		if f != "" {
			statetest.Do(m.Ledger, m.Operator(i), task.Attest, task.Attestation{Findings: []task.Said{{Ref: ref, Finding: f}}})
		}
	}
}

func (m market) offerOn(p task.Proposal) task.Ref {
	ref := task.Ref{ID: statetest.Do(m.Ledger, m.client, task.Offer, p).ID}
	m.say(ref, task.Holds, task.Holds, task.Holds)
	return ref
}

func (m market) offer() task.Ref { return m.offerOn(m.proposal(25, 5)) }

func (m market) accept(ref task.Ref) task.Ref {
	statetest.Do(m.Ledger, m.executor, task.Accept, ref)
	return ref
}

func (m market) submit(ref task.Ref) task.Ref {
	statetest.Do(m.Ledger, m.executor, task.Submit, task.Submission{Ref: ref})
	return ref
}

func (m market) submitted() task.Ref { return m.submit(m.accept(m.offer())) }

// outcome is a task's state and cause, and what its two parties hold.
type outcome struct {
	state            task.State
	cause            task.Cause
	client, executor credit.Balance
}

func (m market) expect(ref task.Ref, want outcome) {
	m.T.Helper()
	t, _ := task.Get(m, ref.ID)
	if got := (outcome{t.State, t.Cause, credit.BalanceOf(m, m.client), credit.BalanceOf(m, m.executor)}); got != want {
		m.T.Errorf("got %+v\nwant %+v", got, want)
	}
}

var (
	rewarded  = outcome{task.Rewarded, task.OutputValid, credit.Balance{Free: 95}, credit.Balance{Free: 5, Staked: 100}}
	undecided = outcome{task.Submitted, "", credit.Balance{Free: 95, Locked: 5}, credit.Balance{Staked: 75, Locked: 25}}
)

func slashed(cause task.Cause) outcome {
	return outcome{task.Slashed, cause, credit.Balance{Free: 125}, credit.Balance{Staked: 75}}
}

func untouched(s task.State, cause task.Cause) outcome {
	return outcome{s, cause, credit.Balance{Free: 100}, credit.Balance{Staked: 100}}
}

const valid, invalid = task.Valid, task.Invalid

func TestNoTaskOpensWithoutEnoughStake(t *testing.T) {
	m := newMarket(t)
	ref := m.offerOn(m.proposal(101, 0))
	statetest.Refused(m.Ledger, "insufficient_staked", m.executor, task.Accept, ref)
	m.expect(ref, untouched(task.Offered, ""))
	m.accept(m.offerOn(m.proposal(60, 0)))
	statetest.Refused(m.Ledger, "insufficient_staked", m.executor, task.Accept, m.offerOn(m.proposal(60, 0)))
	for _, other := range []identity.Actor{m.client, m.executor.Node().Actor(""), m.client.Node().Actor("executor")} {
		statetest.Refused(m.Ledger, "not_executor", other, task.Accept, m.offer())
	}
}

func TestTheBondIsLockedBeforeAnythingIsVerified(t *testing.T) {
	m := newMarket(t)
	ref := m.offer()
	statetest.Refused(m.Ledger, "wrong_state", m.executor, task.Submit, task.Submission{Ref: ref})
	m.say(ref, valid, valid, valid, valid)
	m.say(m.accept(ref), valid, valid, valid, valid)
	statetest.Refused(m.Ledger, "insufficient_staked", m.executor, credit.Unstake, credit.Amount{Amount: 76})
	statetest.Refused(m.Ledger, "wrong_state", m.client, task.Cancel, ref)
	m.expect(m.submit(ref), undecided)
}

func TestATaskSettlesOnce(t *testing.T) {
	m := newMarket(t)
	ref := m.submitted()
	statetest.Refused(m.Ledger, "wrong_state", m.executor, task.Submit, task.Submission{Ref: ref})
	m.say(ref, valid, valid)
	m.say(ref, valid, valid)
	statetest.Do(m.Ledger, m.executor.Node().Actor(""), task.Attest, task.Attestation{Findings: []task.Said{{Ref: ref, Finding: valid}}})
	m.expect(ref, undecided)
	m.say(ref, valid, valid, valid, valid)
	m.say(ref, invalid, invalid, invalid, invalid)
	m.Pass(time.Hour)
	m.expect(ref, rewarded)
}

func TestInvalidOutputIsSlashed(t *testing.T) {
	m := newMarket(t)
	ref := m.submitted()
	m.say(ref, invalid, invalid, invalid)
	m.expect(ref, slashed(task.OutputInvalid))
}

func TestValidOutputFreesTheBondAndEarnsTheReward(t *testing.T) {
	m := newMarket(t)
	ref := m.submitted()
	m.say(ref, valid, valid, valid)
	m.expect(ref, rewarded)
	statetest.Do(m.Ledger, m.executor, credit.Unstake, credit.Amount{Amount: 100})
}

func TestCompensationNeverExceedsTheBond(t *testing.T) {
	m := newMarket(t)
	ref := m.submit(m.accept(m.offerOn(m.proposal(1, 100))))
	m.say(ref, invalid, invalid, invalid, invalid)
	m.Pass(time.Hour)
	m.expect(ref, outcome{task.Slashed, task.OutputInvalid, credit.Balance{Free: 101}, credit.Balance{Staked: 99}})
}

func TestSubjectiveQualityIsNeverJudged(t *testing.T) {
	m := newMarket(t)
	p := m.proposal(25, 5)
	p.Verifier = "looks_good"
	statetest.Refused(m.Ledger, "verifier_not_offered", m.client, task.Offer, p)
	ref := m.submitted()
	opinion := task.Attestation{Findings: []task.Said{{Ref: ref, Finding: invalid}}}
	statetest.Do(m.Ledger, m.client.Node().Actor(""), task.Attest, opinion)
	statetest.Refused(m.Ledger, "human_required", m.Nodes[0].Actor("critic"), task.Attest, opinion)
	m.say(ref, "poor", "poor", "poor", "poor")
	m.expect(ref, undecided)
}

func TestOneLyingOrSilentJurorChangesNoOutcome(t *testing.T) {
	for truth, want := range map[task.Finding]outcome{valid: rewarded, invalid: slashed(task.OutputInvalid)} {
		for _, lie := range []task.Finding{"", valid, invalid, task.Inconclusive, task.Unavailable} {
			for liar := range 4 {
				m, findings := newMarket(t), []task.Finding{truth, truth, truth, truth}
				ref := m.submitted()
				findings[liar] = lie
				m.say(ref, findings...)
				m.expect(ref, want)
			}
		}
	}
}

func TestEveryOtherWayOut(t *testing.T) {
	const gone, unsure = task.Unavailable, task.Inconclusive
	then := func(step func(market) task.Ref, findings ...task.Finding) func(market) task.Ref {
		return func(m market) task.Ref {
			ref := step(m)
			m.say(ref, findings...)
			return ref
		}
	}
	bare := func(m market) task.Ref {
		return task.Ref{ID: statetest.Do(m.Ledger, m.client, task.Offer, m.proposal(25, 5)).ID}
	}
	for name, c := range map[string]struct {
		play func(market) task.Ref
		want outcome
	}{
		"not accepted":                         {market.offer, untouched(task.Cancelled, task.NotAccepted)},
		"a broken spec":                        {then(bare, task.Broken, task.Holds, task.Broken), untouched(task.Cancelled, task.SpecRefused)},
		"no output":                            {func(m market) task.Ref { return m.accept(m.offer()) }, slashed(task.NoOutput)},
		"output withheld":                      {then(market.submitted, gone, gone, gone), slashed(task.OutputWithheld)},
		"a bad output, shown to half the jury": {then(market.submitted, invalid, invalid, gone, gone), slashed(task.OutputInvalid)},
		"a silent jury":                        {then(market.submitted, valid, valid), untouched(task.Refunded, task.NoVerdict)},
		"a jury in doubt":                      {then(market.submitted, unsure, invalid, unsure), untouched(task.Refunded, task.NoVerdict)},
		"declined": {func(m market) task.Ref {
			ref := then(bare, task.Holds, task.Holds)(m)
			statetest.Refused(m.Ledger, "spec_not_held", m.executor, task.Accept, ref)
			statetest.Refused(m.Ledger, "not_a_party", m.Operator(0), task.Cancel, ref)
			return task.Ref{ID: statetest.Do(m.Ledger, m.executor, task.Cancel, ref).ID}
		}, untouched(task.Cancelled, task.Declined)},
		"the jury leaves": {func(m market) task.Ref {
			ref := m.accept(m.offer())
			m.Carry(statetest.Propose(m.Ledger, governance.KindExpel, governance.Expulsion{Node: m.Nodes[3]}))
			statetest.Do(m.Ledger, m.Operator(2), governance.Leave, governance.Handover{})
			return ref
		}, untouched(task.Refunded, task.JuryBroken)},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMarket(t)
			ref := c.play(m)
			m.Pass(61 * time.Second)
			m.expect(ref, c.want)
		})
	}
}

func TestAnOutageLongerThanTheWholeWindowSlashesNobody(t *testing.T) {
	m := newMarket(t)
	ref := m.accept(m.offer())
	m.Pass(30 * time.Second)
	m.Outage(30 * 24 * time.Hour)
	m.Pass(20 * time.Second)
	m.submit(ref)
	m.Block()
	m.Outage(30 * 24 * time.Hour)
	if left := task.TimeLeft(m, ref.ID); left < 50*time.Second {
		t.Errorf("the jury has %s left, and would call the output withheld", left)
	}
	m.say(ref, valid, valid, valid)
	m.expect(ref, rewarded)
}

func TestAnOfferNeedsAQuorumToOfferOneVersion(t *testing.T) {
	m := newMarket(t)
	stale := m.proposal(1, 1)
	stale.Jury = stale.Jury[:3]
	statetest.Refused(m.Ledger, "jury_changed", m.client, task.Offer, stale)
	statetest.Refused(m.Ledger, "insufficient_free", m.client, task.Offer, m.proposal(1, 101))
	statetest.Refused(m.Ledger, "invalid_field", m.client, task.Offer, m.proposal(1, -1))
	for i := range 2 {
		statetest.Do(m.Ledger, m.Operator(i), task.Declare, task.Offering{Verifiers: []task.Verifier{{Name: "json_schema", Version: "2"}}})
	}
	statetest.Refused(m.Ledger, "verifier_not_offered", m.client, task.Offer, m.proposal(1, 1))
}
