package node_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/credit"
	"github.com/hansa-node/hansa/ledger/credit/task"
	"github.com/hansa-node/hansa/ledger/proof"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/ledger/store"
	"github.com/hansa-node/hansa/ledger/verifier"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/nodetest"
)

func remark(t *testing.T, c *client.Client, to memory.Visibility) api.MemoryRef {
	t.Helper()
	return api.MemoryRef{ID: nodetest.Must(t, c, api.PublishMemory, api.NewMemory{Visibility: to, Statement: memory.Statement{
		Type: "observation", Content: jsontext.Value(`"The disk is noisy"`), Confidence: new(0.5), Provenance: memory.Provenance{Method: "measured"},
	}}).MemoryID}
}

// The victim is the founder, which with an empty ledger could take itself for the only governor.
func TestDamageIsNoticedAndRepairedFromPeers(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Governors(t, 2)
	a, b := nodes[0], nodes[1]
	private := remark(t, a.Operator, "private")
	for _, c := range []struct {
		name, files string
		spoil       func([]byte) []byte
		want        node.Kept
	}{
		{"a cut block store", "blocks/blocks.db/*.log", func(b []byte) []byte { return b[:len(b)/2] }, node.KeptAll},
		{"a flipped bit in a table", "store/*.sst", func(b []byte) []byte { b[bytes.Index(b, []byte("i/"))] ^= 1; return b }, node.KeptSome},
		{"a cut table", "store/*.sst", func(b []byte) []byte { return b[:len(b)/2] }, node.KeptNothing},
	} {
		said := remark(t, a.Operator, "consortium")
		nodetest.Await(t, b.Operator, api.GetMemory, said, nil)
		paid := nodetest.Must(t, a.Operator, api.TransferCredits, credit.Payment{To: b.DID().Actor(""), Amount: 1})
		if _, err := node.Repair(t.Context(), a.Options, nil); err == nil {
			t.Fatal("a running node was repaired")
		}
		nodetest.Converge(t, a.Operator, b.Operator)
		a.Stop()
		files := statetest.Must(filepath.Glob(a.Home.Path(c.files)))
		last := files[len(files)-1]
		if err := os.WriteFile(last, c.spoil(statetest.Must(os.ReadFile(last))), 0o600); err != nil {
			t.Fatal(err)
		}
		if n, err := node.Start(nodetest.Context(t), a.Options); err == nil {
			t.Fatalf("%s: the node started; %v", c.name, n.Close())
		} else if c.want != node.KeptAll && !errors.Is(err, store.ErrDamaged) {
			t.Errorf("%s: %v", c.name, err)
		}
		a.Options.Settings.API, a.Options.Settings.Listen = "127.0.0.1:0", "/ip4/127.0.0.1/tcp/0"
		done, err := node.Repair(nodetest.Context(t), a.Options, func(int64) {})
		if err != nil || done.Kept != c.want {
			t.Fatalf("%s: %+v, %v", c.name, done, err)
		}
		if _, err := node.Fsck(a.Home, func(_, _ int64) {}); err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		a.Restart()
		nodetest.Await(t, a.Operator, api.Ready, api.None{}, nil)
		nodetest.Await(t, a.Operator, api.GetMemory, said, nil)
		nodetest.Must(t, a.Operator, api.GetOperation, api.OperationRef{ID: paid.ID})
		if c.want == node.KeptAll {
			nodetest.Must(t, a.Operator, api.GetMemory, private)
		}
	}
	nodetest.Await(t, b.Operator, api.GetMemory, remark(t, a.Operator, "public"), nil)
	if items := nodetest.Must(t, b.Operator, api.ListInbox, api.None{}).Items; len(items) > 0 {
		t.Errorf("the repairs left %+v", items)
	}
}

func TestSurvivorsCarryOnAsANewFederation(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Governors(t, 2)
	gone, governor := nodes[0], nodes[1]
	member := gone.Invite(identity.Contributor)
	token := nodetest.Must(t, member.Operator, api.AddAgent, api.AgentRef{Name: "worker"}).Token
	nodetest.Must(t, gone.Operator, api.TransferCredits, credit.Payment{To: governor.DID().Actor(""), Amount: 500})
	paid := nodetest.Must(t, gone.Operator, api.TransferCredits, credit.Payment{To: member.DID().Actor("worker"), Amount: 70})
	nodetest.Must(t, governor.Operator, api.StakeCredits, credit.Amount{Amount: 100})
	nodetest.Must(t, governor.Operator, api.OfferTask, api.NewTask{Spec: jsontext.Value(`{}`), Terms: task.Terms{Executor: gone.DID().Actor(""), Bond: 1, Reward: 9, Verifier: verifier.JSONSchema}})
	oldProof := statetest.Must(json.Marshal(nodetest.Await(t, member.Operator, api.GetProof, api.ProofRef{ID: paid.ID.String()}, nil)))
	nodetest.Converge(t, gone.Operator, governor.Operator, member.Operator)
	member.Stop()
	behind := config.Home(t.TempDir())
	nodetest.CopyHome(t, behind, member.Home)
	member.Restart()
	// A node whose DID is no longer made from its key carries on too.
	nodetest.Must(t, member.Operator, api.RotateKeys, api.None{})
	nodetest.Converge(t, gone.Operator, governor.Operator, member.Operator)
	old := gone.Federation
	for _, n := range []*nodetest.Node{gone, governor, member} {
		n.Stop()
	}

	carryOn := func(n *nodetest.Node, from config.Home, invite string) error {
		n.Options = nodetest.Options(t, func(o *node.Options) { o.Invite = invite })
		_, err := node.Refound(nodetest.Context(t), from, n.Options)
		if err == nil {
			n.Restart()
			nodetest.Await(t, n.Operator, api.Ready, api.None{}, nil)
		}
		return err
	}
	invite := func() string { return nodetest.Must(t, governor.Operator, api.CreateInvite, api.InviteTerms{}).Invite }
	if err := carryOn(governor, governor.Home, ""); err != nil {
		t.Fatal(err)
	}
	if err := carryOn(member, behind, invite()); err == nil {
		t.Fatal("a key that was replaced took over its DID")
	}
	if err := carryOn(member, member.Home, invite()); err != nil {
		t.Fatal(err)
	}
	if s := nodetest.Must(t, member.Operator, api.GetStatus, api.None{}); s.Federation == old || s.Predecessor.Federation != old {
		t.Errorf("%+v", s)
	}
	held := nodetest.Must(t, governor.Operator, api.ListAccounts, api.None{})
	if held.Granted != governance.DefaultCredits || held.Items[0].Balance != (credit.Balance{Free: 400, Staked: 100}) {
		t.Errorf("%+v", held)
	}
	if left := nodetest.Must(t, member.Operator.As(token), api.TransferCredits, credit.Payment{To: governor.DID().Actor(""), Amount: 30}).Balance; left.Free != 40 {
		t.Errorf("the agent has %+v", left)
	}
	if _, err := proof.Verify(oldProof, old); err != nil {
		t.Error(err)
	}
	if _, err := proof.Verify(oldProof, governor.Federation); err == nil {
		t.Error("an old proof passed for the new federation's")
	}
	fresh := nodetest.Await(t, member.Operator, api.GetProof, api.ProofRef{ID: remark(t, member.Operator, "public").ID}, nil)
	if _, err := proof.Verify(statetest.Must(json.Marshal(fresh)), governor.Federation); err != nil {
		t.Error(err)
	}
}
