package node_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/credit"
	"github.com/hansa-node/hansa/ledger/credit/task"
	"github.com/hansa-node/hansa/ledger/verifier"
	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/nodetest"
)

func TestANodeStartsAtOnceAfterACrashLeftEmptyLogs(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	said := publish(t, n, "before the crash")
	n.Stop()
	for _, name := range []string{"00099.mem", "000099.vlog"} {
		if err := os.WriteFile(filepath.Join(n.Home.Path(config.StoreDir), name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	n.Options.Settings = nodetest.Options(t).Settings // free ports, so that nothing else can fail the one try
	started, err := node.Start(nodetest.Context(t), n.Options)
	if err != nil {
		t.Fatal(err)
	}
	_, err = client.Call(t.Context(), n.Operator.At(started.URL), api.GetMemory, said)
	if err := errors.Join(err, started.Close()); err != nil {
		t.Error(err)
	}
}

func TestAStakeThatIsSentAgainIsDebitedOnce(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Governors(t, 2)
	a, b := nodes[0], nodes[1]
	own := api.AccountRef{Account: a.DID().Actor("")}
	before, stake := nodetest.Must(t, a.Operator, api.GetCredits, own), credit.Amount{Amount: 7}
	keyed := func() *client.Client { return a.Operator.With(api.HeaderIdempotencyKey, "one") }
	b.Stop()
	first := nodetest.Refused(t, api.CodePending, keyed(), api.StakeCredits, stake)
	a.Restart()
	again := nodetest.Refused(t, api.CodePending, keyed(), api.StakeCredits, stake)
	b.Restart()
	if done := nodetest.Must(t, keyed(), api.StakeCredits, stake); done.ID.String() != first.OperationID || again.OperationID != first.OperationID {
		t.Errorf("the three calls were the operations %s, %s and %s", first.OperationID, again.OperationID, done.ID)
	}
	nodetest.Converge(t, a.Operator, b.Operator)
	if after := nodetest.Must(t, b.Operator, api.GetCredits, own); after.Free != before.Free-7 || after.Staked != before.Staked+7 {
		t.Errorf("%+v became %+v", before, after)
	}
}

func TestATasksDeadlineFiresWithNoTraffic(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	n.Agent("idle")
	nodetest.Await(t, n.Operator, api.ListVerifiers, api.None{}, func(v api.Verifiers) bool { return len(v.Items) > 0 })
	nodetest.Must(t, n.Operator, api.TransferCredits, credit.Payment{To: n.DID().Actor("idle"), Amount: 1})
	terms := task.Terms{Executor: n.DID().Actor("idle"), Bond: 1, Reward: 1, Verifier: verifier.JSONSchema, AcceptSeconds: 1}
	ref := task.Ref{ID: nodetest.Must(t, n.Operator, api.OfferTask, api.NewTask{Spec: jsontext.Value(`{}`), Terms: terms}).ID}
	if got := nodetest.Await(t, n.Operator, api.GetTask, api.TaskQuery{Ref: ref}, func(t api.Task) bool { return t.State.Final() }); got.Cause != task.NotAccepted {
		t.Errorf("the task is %s: %s", got.State, got.Cause)
	}
}

func TestNoSpellingOfAKeyGetsASecondAccount(t *testing.T) {
	t.Parallel()
	payer := nodetest.Start(t)
	did := payer.Invite(identity.Contributor).DID()
	asKey := identity.Actor(strings.Replace(string(did), "did:acip:", "did:key:", 1))
	for _, to := range []identity.Actor{did.Actor(""), asKey} {
		nodetest.Must(t, payer.Operator, api.TransferCredits, credit.Payment{To: to, Amount: 1})
	}
	for _, to := range []identity.Actor{asKey + " ", asKey + "#", asKey + "#" + asKey[len("did:key:"):], "DID:KEY:" + asKey[len("did:key:"):]} {
		nodetest.Refused(t, "invalid_field", payer.Operator, api.TransferCredits, credit.Payment{To: to, Amount: 1})
	}
	if got := nodetest.Must(t, payer.Operator, api.GetCredits, api.AccountRef{Account: did.Actor("")}); got.Free != 2 {
		t.Errorf("two payments to one key left it %+v", got)
	}
}
