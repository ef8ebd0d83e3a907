package reputation_test

import (
	"testing"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/credit"
	"github.com/hansa-node/hansa/ledger/credit/task"
	"github.com/hansa-node/hansa/ledger/reputation"
	"github.com/hansa-node/hansa/ledger/state/statetest"
)

// market is one governor, and a worker on another node who has a stake.
type market struct {
	*statetest.Ledger
	worker identity.Actor
}

// seat is a member of a covenant.
type seat struct {
	account  identity.Actor
	covenant string
	agent    covenant.Label
}

func do[P, X any](m market, as seat, tool *covenant.Tool[P, X], params P) covenant.Row[X] {
	call := covenant.Call[P]{Covenant: as.covenant, Agent: as.agent, Params: params}
	if _, admits := any(params).(covenant.Invitation); admits {
		call.Sealed = "worker"
	}
	return statetest.Do(m.Ledger, as.account, tool, call)
}

// work has 100 units accepted at a ratio in a covenant that then settles. With no ratio, the worker leaves.
func (m market) work(account identity.Actor, ratio covenant.Decimal) {
	made := do(m, seat{account: account}, covenant.Create, covenant.Creation{SpaceType: "code"}).Detail
	owner := seat{account, made.ID, covenant.Label(made.Owner)}
	do(m, owner, covenant.AddTier, covenant.NewTier{ID: "t"})
	do(m, owner, covenant.Transition, covenant.Move{Target: "OPEN"})
	do(m, owner, covenant.Transition, covenant.Move{Target: "ACTIVE"})
	worker := seat{m.worker, made.ID, covenant.Label(do(m, owner, covenant.Admit, covenant.Invitation{Joining: covenant.Joining{Tier: "t"}, Account: m.worker}).Detail.ID)}
	if ratio == "" {
		do(m, worker, covenant.Leave, covenant.None{})
		return
	}
	draft := do(m, worker, covenant.Propose, covenant.Offer{Units: "100"}).LogID()
	do(m, owner, covenant.ApproveDraft, covenant.Approval{LogID: covenant.Label(draft), Units: "100", Ratio: ratio})
	do(m, owner, covenant.Transition, covenant.Move{Target: "LOCKED"})
	do(m, owner, covenant.Confirm, covenant.Confirmation{OutputID: covenant.Label(do(m, owner, covenant.Generate, covenant.Pool{}).Detail.OutputID)})
}

func (m market) task(client identity.Actor, verdict task.Finding) {
	ref := task.Ref{ID: statetest.Do(m.Ledger, client, task.Offer, task.Proposal{Jury: governance.Governors(m), Terms: task.Terms{Executor: m.worker, Bond: 1, Verifier: "json_schema"}}).ID}
	say := func(f task.Finding) {
		statetest.Do(m.Ledger, m.Operator(0), task.Attest, task.Attestation{Findings: []task.Said{{Ref: ref, Finding: f}}})
	}
	say(task.Holds)
	statetest.Do(m.Ledger, m.worker, task.Accept, ref)
	statetest.Do(m.Ledger, m.worker, task.Submit, task.Submission{Ref: ref})
	say(verdict)
}

func TestOnlyTrustedDealingsCount(t *testing.T) {
	l := statetest.New(t, 1, covenant.Rules, credit.Rules, task.Rules)
	m, reader, accomplice := market{l, l.Join(identity.Contributor).Actor("worker")}, l.Operator(0), l.Join(identity.Contributor).Actor("")
	statetest.Do(l, reader, task.Declare, task.Offering{Verifiers: []task.Verifier{{Name: "json_schema", Version: "1"}}})
	l.Carry(statetest.Propose(l, credit.KindGrant, credit.Payment{To: m.worker, Amount: 10}))
	statetest.Do(l, m.worker, credit.Stake, credit.Amount{Amount: 10})
	trust := reputation.Trust{reader, m.worker, m.worker.Node().Actor("")}
	scores := func(want int64) reputation.Report {
		t.Helper()
		got := reputation.Of(m, m.worker, trust)
		if got.Score != want {
			t.Fatalf("got %+v, want a score of %d", got, want)
		}
		return got
	}

	m.work(reader, "1")
	m.work(reader.Node().Actor("editor"), "0.8")
	scores(0)
	m.work(reader, "0.6")
	m.work(reader, "")
	want := reputation.Covenants{Score: 4800, Settled: 3, Left: 1, Acceptance: 8000, Completion: 7500, Consistency: 8000}
	if got := scores(4800).Covenants; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for _, verdict := range []task.Finding{task.Valid, task.Invalid, task.Valid, task.Invalid} {
		m.task(reader, verdict)
	}
	const earned = (4800 + 5000) / 2 * 94 / 100
	scores(earned)

	for _, friend := range []identity.Actor{accomplice, accomplice, m.worker.Node().Actor("sibling")} {
		m.work(friend, "1")
		m.task(friend, task.Valid)
	}
	m.work(m.worker, "1")
	if got := scores(earned); got.Covenants.Ignored != 4 || got.Tasks.Ignored != 3 || got.Karma != (reputation.Karma{Total: -2, Counted: -6, PenaltyPct: 6}) {
		t.Errorf("got %+v", got)
	}
	if got := reputation.Of(m, m.worker, append(trust, accomplice)); got.Score <= earned {
		t.Errorf("a reader who trusts the accomplice gets %+v", got)
	}
}
