package node_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/credit"
	"github.com/hansa-node/hansa/ledger/credit/task"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/verifier"
	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/nodetest"
)

const riskSchema = `{"type":"object","required":["summary"],"title":"a secret spec"}`

// deal is a client and a staked executor.
type deal struct {
	t                *testing.T
	client, executor *client.Client
	terms            task.Terms
}

func newDeal(t *testing.T, founder, buyer, seller *nodetest.Node) deal {
	d := deal{t, buyer.Agent("client"), seller.Agent("executor"), task.Terms{Executor: seller.DID().Actor("executor"), Bond: 25, Reward: 5, Verifier: verifier.JSONSchema}}
	for _, to := range []identity.Actor{buyer.DID().Actor("client"), d.terms.Executor} {
		nodetest.Must(t, founder.Operator, api.TransferCredits, credit.Payment{To: to, Amount: 100})
	}
	nodetest.Must(t, d.executor, api.StakeCredits, credit.Amount{Amount: 100})
	return d
}

func (d deal) open(spec []byte) task.Ref {
	d.t.Helper()
	nodetest.Await(d.t, d.client, api.ListVerifiers, api.None{}, func(v api.Verifiers) bool {
		return slices.ContainsFunc(v.Items, func(s task.Support) bool { return s.Name == d.terms.Verifier && s.Usable })
	})
	ref := task.Ref{ID: nodetest.Must(d.t, d.client, api.OfferTask, api.NewTask{Terms: d.terms, Spec: spec}).ID}
	nodetest.Await(d.t, d.executor, api.GetTask, api.TaskQuery{Ref: ref}, func(t api.Task) bool { return t.Held() && t.SpecText != "" })
	nodetest.Must(d.t, d.executor, api.AcceptTask, ref)
	return ref
}

func (d deal) submit(ref task.Ref, output string) task.Ref {
	d.t.Helper()
	nodetest.Must(d.t, d.executor, api.SubmitOutput, api.TaskOutput{Ref: ref, Output: toJSON(d.t, output)})
	return ref
}

// ends waits until the client sees the task settled, with its reason.
func (d deal) ends(ref task.Ref, want task.State, reason string) api.Task {
	d.t.Helper()
	return nodetest.Await(d.t, d.client, api.GetTask, api.TaskQuery{Ref: ref}, func(t api.Task) bool {
		if t.State.Final() && t.State != want {
			d.t.Fatalf("the task is %s: %s", t.State, t.Reason)
		}
		return t.State == want && strings.Contains(t.Reason, reason)
	})
}

func TestBondedTasksBetweenStrangers(t *testing.T) {
	t.Parallel()
	governors := nodetest.Governors(t, 4)
	buyer, seller := governors[0].Invite(identity.Contributor), governors[0].Invite(identity.Contributor)
	d := newDeal(t, governors[0], buyer, seller)

	// The executor cites an output that it never sends. That takes the jury a while, so it goes first.
	hasty := d
	hasty.terms.VerifySeconds = 10
	withheld := hasty.open([]byte(riskSchema))
	if _, err := ledger.Submit(t.Context(), seller.Ledger, seller.Ledger.Ticket("executor"), task.Submit, task.Submission{Ref: withheld, Output: task.Sealed{Record: identity.ID{1}}}); err != nil && !errors.As(err, new(*ledger.Pending)) {
		t.Fatal(err)
	}
	nodetest.Refused(t, "bad_spec", d.client, api.OfferTask, api.NewTask{Terms: d.terms, Schema: jsontext.Value(`{"$ref":"#"}`)})
	python := d.terms
	python.Verifier = verifier.Python
	nodetest.Refused(t, "verifier_not_offered", d.client, api.OfferTask, api.NewTask{Terms: python, Spec: jsontext.Value(`""`)})
	nodetest.Refused(t, "invalid_field", d.client, api.TransferCredits, credit.Payment{To: "nobody", Amount: 1})

	ref := d.open([]byte(riskSchema))
	if got := nodetest.Must(t, d.executor, api.CheckOutput, api.TaskOutput{Ref: ref, Output: jsontext.Value(`{}`)}); !strings.Contains(got.Reason, "summary") {
		t.Errorf("a dry run: %+v", got)
	}
	good := d.ends(d.submit(ref, `{"summary":"a secret output"}`), task.Rewarded, "valid")
	if judged := nodetest.Must(t, d.client, api.SubmitReceipt, api.NewReceipt{Packet: string(good.Receipt)}); judged.StatusCode != 200 || !*good.Valid {
		t.Errorf("its receipt: %+v", judged)
	}
	if _, report := prove(t, buyer, ref.ID); report.Kind != "task.settled" || !bytes.Contains(report.Value, []byte(`"state":"rewarded"`)) {
		t.Errorf("its proof: %s", report.Value)
	}
	if seen := nodetest.Must(t, buyer.Agent("bystander"), api.GetTask, api.TaskQuery{Ref: ref}); seen.SpecText != "" || seen.OutputText != "" || !strings.Contains(good.OutputText, "secret") {
		t.Errorf("another agent sees %q and %q", seen.SpecText, seen.OutputText)
	}
	d.ends(withheld, task.Slashed, "could not")

	governors[3].Stop()
	d.ends(d.submit(d.open([]byte(riskSchema)), "not json"), task.Slashed, "Output is not valid JSON")
	if got := nodetest.Must(t, d.client, api.GetCredits, api.AccountRef{Account: d.terms.Executor}); got.Balance != (credit.Balance{Free: 5, Staked: 50}) {
		t.Errorf("the executor holds %+v", got)
	}
	if got := nodetest.Must(t, d.client, api.ListTasks, api.TasksQuery{Party: "me", State: task.Slashed}).Items; len(got) != 2 {
		t.Errorf("%d slashed tasks are listed", len(got))
	}
	view := governors[0].DB.Snapshot()
	defer view.Close()
	for key, value := range view.Scan(state.Range{}) {
		if bytes.Contains(value, []byte("a secret")) {
			t.Errorf("%q holds a task's text in clear", key)
		}
	}
}

func TestOnlyAJuryThatAllowsItRunsPython(t *testing.T) {
	t.Parallel()
	nodetest.Need(t, "bubblewrap and Python", verifier.WithTools(t.Context(), nil, verifier.Python).Missing[verifier.Python])
	governor := nodetest.Start(t, func(o *node.Options) { o.Settings.CanExecute = new(true) })
	parties := governor.Invite(identity.Contributor)
	d := newDeal(t, governor, parties, parties)
	d.terms.Verifier = verifier.Python
	tests := toJSON(t, "import unittest, solution\nclass T(unittest.TestCase):\n def test_add(self): self.assertEqual(solution.add(1, 2), 3)\n")
	ref := d.open(tests)
	if got := nodetest.Must(t, d.executor, api.CheckOutput, api.TaskOutput{Ref: ref, Output: toJSON(t, "")}); got.Verdict != verifier.Inconclusive {
		t.Errorf("a node that was not allowed to ran the tests: %+v", got)
	}
	d.ends(d.submit(ref, "def add(a, b): return a + b"), task.Rewarded, "")
	d.ends(d.submit(d.open(tests), "def add(a, b): return a - b"), task.Slashed, "-1 != 3")

	// The offer waits briefly for the jury, and on a busy machine is cancelled only afterwards.
	broken, err := client.Commit(nodetest.Context(t), d.client, api.OfferTask, api.NewTask{Terms: d.terms, Spec: toJSON(t, "def (")})
	if client.Code(err) != "bad_spec" {
		d.ends(task.Ref{ID: broken.ID}, task.Cancelled, "not Python")
	}
}
