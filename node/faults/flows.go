package faults

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/credit"
	"github.com/hansa-node/hansa/ledger/credit/task"
	"github.com/hansa-node/hansa/ledger/verifier"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/memory/receipt/handoff"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
)

const (
	agentName = "worker"
	// Agents hold so little that transfers are often refused, and so their order shows.
	pocketMoney, mostPaid = 20, 15
)

var mix = []func(*flow){
	(*flow).claim, (*flow).claim, (*flow).receipt, (*flow).transfer, (*flow).transfer, (*flow).transfer,
	(*flow).lease, (*flow).lease, (*flow).contribute, (*flow).task, (*flow).vote,
}

// book is a covenant with its owner on the first node, and a member on each of the others.
type book struct {
	api.CovenantRef
	// seats are the owner and the members, by node.
	seats [nodes]*client.Client
	ids   [nodes]string
}

// newLoad gives each node an agent, credits, stake and a seat in one covenant.
func newLoad(ctx context.Context, operators []*client.Client) (*load, error) {
	l := &load{operators: operators, epoch: time.Now(), entries: map[string]int{}, ids: map[string]bool{}}
	f := &flow{load: l, ctx: ctx}
	for i, operator := range operators {
		l.dids[i] = await(f, operator, api.GetStatus, api.None{}, nil).DID
		l.agents = append(l.agents, operator.As(do(f, "", operator, api.AddAgent, api.AgentRef{Name: agentName}).Token))
		do(f, credit.Transfer.Kind, operators[0], api.TransferCredits, credit.Payment{To: l.dids[i].Actor(agentName), Amount: pocketMoney})
		if l.opening[i] = pocketMoney; i > 0 {
			do(f, credit.Transfer.Kind, operators[0], api.TransferCredits, credit.Payment{To: l.dids[i].Actor(""), Amount: 200_000})
		}
		do(f, credit.Stake.Kind, operator, api.StakeCredits, credit.Amount{Amount: 100_000})
	}
	made := do(f, "", l.agents[0], api.CreateCovenant, api.NewCovenant{Title: "Under faults", OwnerPlatformID: "faults:owner"})
	b := &l.book
	seat := func(node int, id string) {
		b.ids[node], b.seats[node] = id, l.agents[node].With(api.HeaderCovenantID, b.CovenantID).With(api.HeaderAgentID, id)
	}
	b.CovenantID = made.Covenant.ID
	seat(0, made.OwnerAgentID)
	b.seats[0] = b.seats[0].With(api.HeaderOwnerToken, made.Covenant.OwnerToken)
	move := func(to covenant.State) {
		do(f, "", b.seats[0], api.MoveCovenant, api.Transition{CovenantRef: b.CovenantRef, Move: covenant.Move{Target: covenant.Label(to)}})
	}
	do(f, "", b.seats[0], api.AddTier, api.NewTier{CovenantRef: b.CovenantRef, NewTier: covenant.NewTier{ID: "author", Multiplier: "1"}})
	do(f, "", b.seats[0], api.SetBudget, api.NewBudget{CovenantRef: b.CovenantRef, BudgetChange: covenant.BudgetChange{Limit: "1000000000"}})
	move(covenant.Open)
	for node := 1; node < nodes; node++ {
		await(f, l.agents[node], api.GetCovenant, b.CovenantRef, nil)
		seat(node, do(f, "", l.agents[node], api.JoinCovenant, api.NewMember(b.CovenantID, fmt.Sprint("faults:", node), "author")).Member.AgentID)
		do(f, "", b.seats[0], api.ApproveAgent, covenant.Admission{Agent: covenant.Label(b.ids[node])})
	}
	move(covenant.Active)
	l.spent = await(f, b.seats[0], api.GetBudget, b.CovenantRef, nil).BudgetSpent
	for _, operator := range operators {
		await(f, operator, api.ListVerifiers, api.None{}, func(v api.Verifiers) bool { return len(v.Items) > 0 })
	}
	if f.err != nil {
		return nil, f.err
	}
	// Seating the governors took proposals and votes.
	seen, err := survey(ctx, operators[0])
	for _, kind := range []string{governance.Propose.Kind, governance.Vote.Kind} {
		l.entries[kind] = seen.entries[kind]
	}
	return l, err
}

// probe returns once the ledger has committed a new operation of a node's.
func (l *load) probe(ctx context.Context, node int) error {
	f := &flow{load: l, ctx: ctx}
	do(f, credit.Stake.Kind, l.operators[node], api.StakeCredits, credit.Amount{Amount: 1})
	return f.err
}

func (f *flow) recorded(id string) {
	if f.err == nil {
		f.locked(func() { f.ids[bare(id)], f.records = true, f.records+1 })
	}
}

func (f *flow) committed(id string) {
	if f.err == nil {
		f.locked(func() { f.ids[bare(id)] = true })
	}
}

// bare returns an id without the prefix that says what it names.
func bare(id string) string { return id[strings.LastIndexByte(id, '_')+1:] }

func (f *flow) name() string { return fmt.Sprintf("%d-%d-%d", f.seed, f.node, f.turn) }

func (f *flow) claim() {
	in := api.NewMemory{Statement: memory.Statement{
		Type: "claim", Content: jsontext.Value(`"Trial ` + f.name() + ` met its target"`), Confidence: new(0.8),
		Provenance: memory.Provenance{Method: "measured", Sources: []string{"urn:example:trial"}},
	}}
	if f.random.IntN(2) == 0 { // the others' bodies travel point to point
		in.Visibility = chain.Public
	}
	f.recorded(do(f, "", f.agents[f.node], api.PublishMemory, in).MemoryID)
}

func packet(method string, status int, verification, handoffID, attemptID string) api.NewReceipt {
	return api.NewReceipt{Packet: fmt.Sprintf(`protocol: SACP/0.1
type: receipt
method: %s
status_code: %d
handoff_id: %s
attempt_id: %s
agent_id: %s
verification: {status: %s, method: "ran the trial"}
next_owner: %[5]s
human_decision_required: false
claims: [{text: "The trial ran.", claim_type: tool_result, support_status: supported, source_id: trial-log}]
`, method, status, handoffID, attemptID, agentName, verification)}
}

func (f *flow) receipt() {
	f.recorded(do(f, "", f.agents[f.node], api.SubmitReceipt, packet(receipt.MethodComplete, 200, "passed", "hf_done_"+f.name(), "attempt_001")).ReceiptID)
}

func (f *flow) transfer() {
	in := payment{f.node, (f.node + 1 + f.random.IntN(nodes-1)) % nodes, 1 + f.random.Int64N(mostPaid)}
	called := f.now()
	moved, err := try(f.ctx, f.agents[f.node], api.TransferCredits, credit.Payment{To: f.account(in.to), Amount: in.amount})
	if err != nil && client.Code(err) != "insufficient_free" {
		f.err = fmt.Errorf("transfer: %w", err)
		return
	}
	op := porcupine.Operation{Input: in, Call: called, Output: paid{err == nil, moved.Balance.Free}, Return: f.now()}
	f.locked(func() {
		if f.transfers = append(f.transfers, op); err == nil {
			f.entries[credit.Transfer.Kind]++
			f.ids[moved.ID.String()] = true
		}
	})
}

func (l *load) account(node int) identity.Actor { return l.dids[node].Actor(agentName) }

// lease competes for a handoff with the other nodes' agents, and half of the time gives it up again.
func (f *flow) lease() {
	ref, agent := api.HandoffRef{HandoffID: fmt.Sprintf("hf_%d_%d", f.seed, f.turn/16)}, f.agents[f.node]
	note := func(verb leaseVerb, attempt string, call func() api.Judged) api.Judged {
		called := f.now()
		out := call()
		op := porcupine.Operation{Input: leaseCall{ref.HandoffID, verb, f.account(f.node), attempt}, Call: called, Output: out, Return: f.now()}
		f.locked(func() { f.leases = append(f.leases, op) })
		return out
	}
	ask := api.LeaseRequest{HandoffRef: ref, LeaseTerms: api.LeaseTerms{LeaseSeconds: handoff.MaxLease}}
	got := note(claiming, "", func() api.Judged { return do(f, handoff.Claim.Kind, agent, api.ClaimHandoff, ask) })
	if got.StatusCode == ended {
		got = note(retrying, "", func() api.Judged { return do(f, handoff.Claim.Kind, agent, api.RetryHandoff, ask) })
	}
	if got.StatusCode == granted && f.random.IntN(2) == 0 {
		end := api.AttemptEnd{AttemptRef: api.AttemptRef{HandoffRef: ref, AttemptID: got.AttemptID}, NewReceipt: packet(receipt.MethodFail, failed, "failed", ref.HandoffID, got.AttemptID)}
		if out := note(failing, got.AttemptID, func() api.Judged { return do(f, "", agent, api.FailAttempt, end) }); f.err == nil {
			f.committed(out.ReceiptID)
		}
	}
}

func (f *flow) contribute() {
	if f.node == 0 || f.spared == 0 {
		f.claim()
		return
	}
	units := 100 * (1 + f.random.Int64N(9))
	work := api.Units(units)
	work.Cost = covenant.Int(1 + f.random.Int64N(9))
	proposed := do(f, "", f.book.seats[f.node], api.ProposePassage, work).Receipt
	approved := do(f, "", f.book.seats[0], api.ApproveDraft, api.Accept(proposed.Detail.DraftID, units)).Receipt
	f.locked(func() {
		f.spent += proposed.Cost + approved.Cost
		f.earned[f.node] += approved.Tokens
		f.entries[covenant.Propose.Kind]++
		f.entries[covenant.ApproveDraft.Kind]++
	})
}

// task is between operators, whose accounts the transfers leave alone.
func (f *flow) task() {
	other, output, want := f.other(), `{"done": true}`, task.Rewarded
	if f.random.IntN(2) == 0 {
		output, want = `[]`, task.Slashed
	}
	executor := f.operators[other]
	ref := task.Ref{ID: do(f, task.Offer.Kind, f.operators[f.node], api.OfferTask, api.NewTask{
		Spec: jsontext.Value(`{"type": "object"}`), Terms: task.Terms{Executor: f.dids[other].Actor(""), Bond: 3, Reward: 2, Verifier: verifier.JSONSchema},
	}).ID}
	f.committed(ref.ID)
	await(f, executor, api.GetTask, api.TaskQuery{Ref: ref}, func(t api.Task) bool { return t.SpecText != "" && t.Held() })
	do(f, task.Accept.Kind, executor, api.AcceptTask, ref)
	do(f, task.Submit.Kind, executor, api.SubmitOutput, api.TaskOutput{Ref: ref, Output: jsontext.Value(output)})
	if got := await(f, executor, api.GetTask, api.TaskQuery{Ref: ref, Wait: true}, func(t api.Task) bool { return t.State.Final() }); f.err == nil && got.State != want {
		f.err = fmt.Errorf("task %s is %s, and should be %s: %s", ref.ID, got.State, want, got.Reason)
	}
}

func (f *flow) vote() {
	id := do(f, governance.Propose.Kind, f.operators[f.node], api.Propose, governance.Motion{Kind: governance.KindText, Title: "Motion " + f.name()}).ID
	f.committed(id)
	for node, state := 0, governance.Open; f.err == nil && node < nodes && state == governance.Open; node++ {
		if node != f.spared {
			state = do(f, governance.Vote.Kind, f.operators[node], api.Vote, governance.Casting{ProposalID: id, Choice: governance.Yes}).State
		}
	}
}
