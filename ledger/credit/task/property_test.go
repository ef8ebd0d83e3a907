package task_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/credit"
	"github.com/hansa-node/hansa/ledger/credit/task"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/state/statetest"
)

// player makes random moves, most of them legal.
type player struct {
	market
	*rand.Rand
	tasks []task.Ref
	sent  []func()
}

func pick[T any](p *player, from ...T) T { return from[p.IntN(len(from))] }

func (p *player) amount() int64 {
	return pick[int64](p, 1, 2, 5, 10, 25, 0, -1, identity.MaxAmount, 1<<62)
}

func (p *player) anyone() identity.Actor { return pick(p, p.client, p.executor, p.Operator(0)) }

// send carries out an operation, and keeps it to be sent again.
func send[In, Out any](p *player, actor identity.Actor, op *state.Op[In, Out], in In) (out Out) {
	request := statetest.Request(p.Ledger, actor.Agent(), op, in)
	result := p.Block(p.Batch(actor.Node(), request)).Results[request.ID(actor.Node())]
	if out, _ = op.Decode(result); result.Refusal != nil && result.Refusal.Code == "rule_failed" {
		p.T.Fatal(result.Refusal)
	}
	p.sent = append(p.sent, func() {
		if len(p.Block(p.Batch(actor.Node(), request)).Results) > 0 {
			p.T.Fatalf("%s was carried out twice", op.Kind)
		}
	})
	return out
}

func (p *player) move() {
	ref := pick(p, p.tasks[max(len(p.tasks)-3, 0):]...)
	t, _ := task.Get(p, ref.ID)
	switch n := p.IntN(20); {
	case n < 3:
		offer := p.proposal(p.amount(), p.amount())
		offer.Executor = p.anyone()
		if made := send(p, p.anyone(), task.Offer, offer); made.ID != "" {
			p.tasks = append(p.tasks, task.Ref{ID: made.ID})
		}
	case n < 8:
		usual := pick(p, valid, invalid, task.Unavailable, task.Inconclusive)
		for i := range 4 {
			said := []task.Said{{Ref: ref, Finding: pick(p, task.Holds, task.Holds, task.Holds, task.Holds, task.Broken)}, {Ref: ref, Finding: pick(p, usual, usual, valid, "")}}
			send(p, p.Operator(i), task.Attest, task.Attestation{Findings: said})
		}
	case n < 13:
		send(p, t.Executor, task.Submit, task.Submission{Ref: ref})
		send(p, pick(p, t.Executor, t.Executor, t.Client), task.Accept, ref)
	case n == 13:
		send(p, p.anyone(), task.Cancel, ref)
	case n == 14:
		send(p, p.anyone(), credit.Transfer, credit.Payment{To: p.anyone(), Amount: p.amount()})
	case n == 15:
		send(p, p.anyone(), pick(p, credit.Stake, credit.Stake, credit.Unstake), credit.Amount{Amount: p.amount()})
	case n == 16 && len(p.sent) > 0:
		pick(p, p.sent...)()
	case n == 17:
		p.Carry(statetest.Propose(p.Ledger, credit.KindGrant, credit.Payment{To: p.anyone(), Amount: 10}))
	default:
		pick(p, p.Pass, p.Outage)(time.Duration(p.IntN(70)) * time.Second)
	}
}

// audit checks the books, and returns what is locked.
func (p *player) audit() (locked int64) {
	owed := map[identity.Actor]int64{}
	for _, ref := range p.tasks {
		if t, _ := task.Get(p, ref.ID); !t.State.Final() {
			if owed[t.Client] += t.Reward; t.State != task.Offered {
				owed[t.Executor] += t.Bond
			}
		}
	}
	var total int64
	for owner, b := range credit.Balances(p, "") {
		if total, locked = total+b.Total(), locked+b.Locked; min(b.Free, b.Staked) < 0 || b.Locked != owed[owner] {
			p.T.Fatalf("%s holds %+v, and its tasks lock %d", owner, b, owed[owner])
		}
	}
	if total != credit.Granted(p) {
		p.T.Fatalf("the accounts hold %d of %d", total, credit.Granted(p))
	}
	return locked
}

func TestCreditsAreConservedAndNothingStaysLocked(t *testing.T) {
	ends := map[task.State]int{}
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			p := &player{market: newMarket(t), Rand: rand.New(rand.NewPCG(seed, 0))}
			p.tasks = append(p.tasks, p.offer())
			for range 250 {
				p.move()
				p.audit()
			}
			if seed%2 == 0 {
				p.Carry(statetest.Propose(p.Ledger, governance.KindExpel, governance.Expulsion{Node: p.executor.Node()}))
			}
			if p.Pass(2 * time.Minute); p.audit() != 0 {
				t.Error("credits are still locked after every deadline")
			}
			for owner, b := range credit.Balances(p, "") {
				var sum int64
				for _, line := range credit.Statement(p, owner, 0) {
					sum += line.Change.Total()
				}
				if sum != b.Total() {
					t.Errorf("the statement of %s adds up to %d, not %d", owner, sum, b.Total())
				}
			}
			for _, ref := range p.tasks {
				ended, _ := task.Get(p, ref.ID)
				ends[ended.State]++
			}
		})
	}
	if len(ends) != 4 {
		t.Errorf("the moves reached only %v", ends)
	}
}
