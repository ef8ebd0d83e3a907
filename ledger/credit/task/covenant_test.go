package task_test

import (
	"testing"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/covenant/audit"
	"github.com/hansa-node/hansa/ledger/credit"
	"github.com/hansa-node/hansa/ledger/credit/task"
	"github.com/hansa-node/hansa/ledger/state/statetest"
)

const day = 24 * time.Hour

// project is a covenant of the market's client, with 90 credits in escrow, that the executor has joined.
type project struct {
	market
	id, owner, member string
}

func by[P any](p project, agent string, params P) covenant.Call[P] {
	return covenant.Call[P]{Covenant: p.id, Agent: covenant.Label(agent), Params: params}
}

func own[P, X any](p project, tool *covenant.Tool[P, X], params P) X {
	p.T.Helper()
	return statetest.Do(p.Ledger, p.client, tool, by(p, p.owner, params)).Detail
}

func deny[P, X any](p project, code string, tool *covenant.Tool[P, X], params P) {
	p.T.Helper()
	statetest.Refused(p.Ledger, code, p.client, tool, by(p, p.owner, params))
}

func newProject(t *testing.T) project {
	p := project{market: newMarket(t, covenant.Rules, covenant.EscrowRules)}
	made := statetest.Do(p.Ledger, p.client, covenant.Create, covenant.Call[covenant.Creation]{Params: covenant.Creation{SpaceType: "book"}}).Detail
	p.id, p.owner = made.ID, made.Owner
	lock := covenant.Locking{Deposit: covenant.Deposit{Amount: 90}, TimeoutDays: 30}
	deny(p, "escrow_terms", covenant.LockEscrow, lock)
	own(p, covenant.SetShares, covenant.Shares{DisputeSeconds: "60"})
	deny(p, "insufficient_free", covenant.LockEscrow, covenant.Locking{Deposit: covenant.Deposit{Amount: 101}})
	own(p, covenant.LockEscrow, lock)
	deny(p, "escrow_locked", covenant.LockEscrow, lock)
	deny(p, "escrow_terms", covenant.SetShares, covenant.Shares{DisputeSeconds: "0"})
	own(p, covenant.AddTier, covenant.NewTier{ID: "t", Multiplier: "2"})
	own(p, covenant.Transition, covenant.Move{Target: "OPEN"})
	p.member = p.admit(p.executor)
	own(p, covenant.Transition, covenant.Move{Target: "ACTIVE"})
	return p
}

func (p project) admit(account identity.Actor) string {
	join := by(p, "", covenant.Joining{Tier: "t"})
	join.Sealed = "platform-id"
	id := statetest.Do(p.Ledger, account, covenant.Join, join).Detail.ID
	approve := by(p, p.owner, covenant.Admission{Agent: covenant.Label(id)})
	approve.Finding = covenant.Clear
	statetest.Do(p.Ledger, p.client, covenant.ApproveAgent, approve)
	return id
}

func (p project) contribute() {
	row := statetest.Do(p.Ledger, p.executor, covenant.Propose, by(p, p.member, covenant.Offer{Units: "10"}))
	own(p, covenant.ApproveDraft, covenant.Approval{LogID: covenant.Label(row.LogID()), Units: "10"})
}

func (p project) holds(owner, member credit.Balance) {
	p.T.Helper()
	if a, b := credit.BalanceOf(p, p.client), credit.BalanceOf(p, p.executor); a != owner || b != member {
		p.T.Errorf("the owner holds %+v and the member %+v; want %+v and %+v", a, b, owner, member)
	}
}

func TestEscrowIsReleasedInTheConfirmingStep(t *testing.T) {
	p := newProject(t)
	p.contribute()
	own(p, covenant.Transition, covenant.Move{Target: "LOCKED"})
	early := covenant.Confirmation{OutputID: covenant.Label(own(p, covenant.Generate, covenant.Pool{}).OutputID)}
	statetest.Refused(p.Ledger, "not_funder", p.client.Node().Actor("other"), covenant.TopUpEscrow, by(p, p.owner, covenant.Deposit{Amount: 1}))
	own(p, covenant.TopUpEscrow, covenant.Deposit{Amount: 9})
	deny(p, "invalid_field", covenant.Generate, covenant.Pool{Amount: "1"})
	output := covenant.Confirmation{OutputID: covenant.Label(own(p, covenant.Generate, covenant.Pool{}).OutputID)}
	deny(p, "dispute_window_open", covenant.Confirm, output)
	p.Pass(time.Minute + time.Second)
	deny(p, "output_stale", covenant.Confirm, early)
	p.holds(credit.Balance{Free: 1, Escrowed: 99}, credit.Balance{Staked: 100})
	own(p, covenant.Confirm, output)
	p.holds(credit.Balance{Free: 31}, credit.Balance{Free: 69, Staked: 100})
	deny(p, "wrong_state", covenant.Confirm, output)
}

func TestARefundNeedsAHumanAndNoWork(t *testing.T) {
	for _, worked := range []bool{false, true} {
		p := newProject(t)
		refund, operator := by(p, p.owner, covenant.None{}), p.client.Node().Actor("")
		deny(p, "human_required", covenant.RefundEscrow, covenant.None{})
		if worked {
			statetest.Do(p.Ledger, p.executor, covenant.Propose, by(p, p.member, covenant.Offer{Units: "1"}))
			statetest.Refused(p.Ledger, "escrow_claimed", operator, covenant.RefundEscrow, refund)
			continue
		}
		statetest.Do(p.Ledger, operator, covenant.RefundEscrow, refund)
		statetest.Refused(p.Ledger, "escrow_not_locked", operator, covenant.RefundEscrow, refund)
		p.holds(credit.Balance{Free: 100}, credit.Balance{Staked: 100})
	}
}

func TestMembersCanSettleWhenTheOwnerVanishes(t *testing.T) {
	p := newProject(t)
	settle := by(p, p.member, covenant.None{})
	p.Pass(29 * day)
	p.contribute()
	p.Pass(29 * day)
	statetest.Refused(p.Ledger, "not_abandoned", p.executor, covenant.SettleAbandoned, settle)
	p.Pass(5 * day)
	statetest.Do(p.Ledger, p.executor, covenant.SettleAbandoned, settle)
	p.holds(credit.Balance{Free: 37}, credit.Balance{Free: 63, Staked: 100})
	statetest.Refused(p.Ledger, "wrong_state", p.executor, covenant.SettleAbandoned, settle)
	if c, _ := covenant.Get(p, p.id); c.State != covenant.Settled {
		t.Errorf("the covenant is %s", c.State)
	}
}

func TestAValidTaskEarnsTokensIfTheOwnerAllowedIt(t *testing.T) {
	p := newProject(t)
	offer := p.proposal(25, 0)
	offer.Covenant, offer.Units = p.id, 40
	statetest.Refused(p.Ledger, "tasks_not_allowed", p.client, task.Offer, offer)
	own(p, covenant.AllowTasks, covenant.TaskClients{Clients: []identity.Actor{p.client}})
	stranger := offer
	stranger.Executor = p.Operator(0)
	statetest.Refused(p.Ledger, "not_a_member", p.client, task.Offer, stranger)
	run := func() task.Ref { return p.submit(p.accept(p.offerOn(offer))) }
	p.say(run(), invalid, invalid, invalid)
	p.say(run(), valid, valid, valid)
	late := run()
	own(p, covenant.Transition, covenant.Move{Target: "LOCKED"})
	p.say(late, valid, valid, valid)
	m, _ := covenant.MemberOf(p, p.id, p.member)
	replayed := audit.Replay(p, p.id, covenant.BooksOf(p, p.id).Rows).Balances[p.member]
	if ended, _ := task.Get(p, late.ID); m.Tokens != 80 || replayed != 80 || ended.State != task.Rewarded || ended.NoTokens != "wrong_state" {
		t.Errorf("the member has %d tokens, the log gives %d, and the late task is %+v", m.Tokens, replayed, ended)
	}
}
