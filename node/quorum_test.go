package node_test

import (
	"net/http"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/nodetest"
)

func TestWithoutAQuorumStatementsSpreadAndDecisionsCommitOnceLater(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Governors(t, 4)
	a, b := nodes[0], nodes[1]
	nodes[2].Stop()
	nodes[3].Stop()

	nodetest.Await(t, b.Operator, api.GetMemory, publish(t, a, "still here"), nil)
	judged := nodetest.Must(t, b.Operator, api.SubmitReceipt, api.NewReceipt{Packet: receiptYAML})
	nodetest.Await(t, a.Operator, api.GetReceipt, api.ReceiptRef{ID: judged.ReceiptID}, nil)

	keyed := func() *client.Client { return a.Operator.With(api.HeaderIdempotencyKey, "one") }
	var answers [4]*client.Error
	var calls sync.WaitGroup
	for i, c := range []*client.Client{keyed(), keyed(), b.Operator} {
		calls.Go(func() { answers[i] = nodetest.Refused(t, api.CodePending, c, api.Propose, motion("wait")) })
	}
	calls.Go(func() {
		answers[3] = nodetest.Refused(t, api.CodePending, a.Operator, api.CreateCovenant, api.NewCovenant{Title: "t", OwnerPlatformID: "p"})
	})
	if calls.Wait(); t.Failed() {
		return
	}
	var made api.CovenantReply
	fromJSON(t, answers[3].Body, &made)
	if answers[0].Status != http.StatusAccepted || answers[0].OperationID != answers[1].OperationID || answers[3].Status != http.StatusServiceUnavailable || made.Covenant.OwnerToken == "" {
		t.Fatalf("answers: %s %s %s", answers[0].Body, answers[1].Body, answers[3].Body)
	}
	nodetest.Refused(t, "no_quorum", a.Operator, api.Ready, api.None{})

	a.Restart()
	id, _ := identity.ParseID(answers[0].OperationID)
	if op := nodetest.Must(t, a.Operator, api.GetOperation, api.OperationRef{ID: id}); op.State != api.OperationPending {
		t.Fatalf("after a restart the operation is %s", op.State)
	}
	nodetest.Refused(t, "idempotency_key_reused", keyed(), api.Propose, motion("another"))
	nodes[2].Restart()
	if p := nodetest.Must(t, keyed(), api.Propose, motion("wait")); p.ID != governance.ProposalPrefix+id.String() {
		t.Errorf("the retry made %s", p.ID)
	}
	nodetest.Refused(t, "idempotency_key_reused", keyed(), api.Propose, motion("another"))
	nodes[3].Restart()
	nodetest.Converge(t, nodetest.Operators(nodes...)...)
	all := nodetest.Must(t, nodes[3].Operator, api.ListProposals, api.Paging{}).Items
	if waited := slices.DeleteFunc(all, func(p governance.Proposal) bool { return p.Title != "wait" }); len(waited) != 2 {
		t.Errorf("two calls made %d proposals", len(waited))
	}
	nodetest.Must(t, a.Operator.With(api.HeaderOwnerToken, made.Covenant.OwnerToken), api.GetBudget, api.CovenantRef{CovenantID: made.Covenant.ID})
}

func TestADeadlineFiresWithNoTrafficAndThenTheLedgerRests(t *testing.T) {
	t.Parallel()
	founder := nodetest.Start(t, nodetest.WithVoteWindow(time.Second))
	follower := founder.Invite(identity.Contributor)
	began := time.Now()
	ref := api.ProposalRef{ID: nodetest.Must(t, follower.Operator, api.Propose, motion("ignored")).ID}
	nodetest.Await(t, follower.Operator, api.GetProposal, ref, func(p governance.Proposal) bool { return p.State == governance.Expired })
	if took := time.Since(began); took < time.Second {
		t.Errorf("a window of a second closed after %s", took)
	}
	if _, report := prove(t, follower, ref.ID); report.Kind != "proposal.expired" {
		t.Errorf("the proof shows %s", report.Kind)
	}
	// At rest means no block for longer than any of the node's timers.
	for ctx := nodetest.Context(t); ; {
		next, height := founder.Ledger.Committed.Next(), founder.Ledger.Head().Height
		if !notify.Wait(ctx, next, 2500*time.Millisecond) {
			t.Fatalf("an idle ledger keeps making blocks, and is at %d", height)
		}
		if founder.Ledger.Head().Height == height {
			break
		}
	}
}

func TestALateJoinerGetsEverythingAndAnExpelledNodeIsCutOff(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Governors(t, 2)
	author := nodes[0].Invite(identity.Contributor)
	said := publish(t, author, "before leaving")
	prove(t, nodes[1], said.ID)
	nodetest.Carry(t, governance.KindExpel, governance.Expulsion{Node: author.DID()}, nodes...)
	for _, n := range nodes {
		nodetest.Await(t, n.Operator, api.GetStatus, api.None{}, func(s api.Status) bool { return s.Peers == 1 })
	}
	late := nodes[1].Invite(identity.Observer)
	prove(t, late, said.ID)
	nodetest.Refused(t, "mode_too_low", late.Operator, api.PublishMemory, claim("no"))
	nodetest.Refused(t, "mode_too_low", late.Operator, api.Propose, motion("no"))
	nodetest.Await(t, late.Operator, api.GetStatus, api.None{}, func(s api.Status) bool { return s.Peers == 2 })
}

// snapshot copies a node's home while it is stopped, and returns a function that puts the copy back.
func snapshot(t *testing.T, n *nodetest.Node) (restore func()) {
	t.Helper()
	backup := config.Home(t.TempDir())
	n.Stop()
	nodetest.CopyHome(t, backup, n.Home)
	n.Restart()
	return func() {
		n.Stop()
		if err := os.RemoveAll(string(n.Home)); err != nil {
			t.Fatal(err)
		}
		nodetest.CopyHome(t, n.Home, backup)
	}
}

func TestARestoredNodeThatForksIsCaughtAndRepairsItself(t *testing.T) {
	t.Parallel()
	governor := nodetest.Start(t)
	author := governor.Invite(identity.Contributor)
	prove(t, governor, publish(t, author, "in the backup").ID)
	restore := snapshot(t, author)
	lost := publish(t, author, "after the backup")
	prove(t, governor, lost.ID)

	restore()
	governor.Stop() // so that the author cannot pull its chain back before it writes
	author.Restart()
	forked := publish(t, author, "on another branch")
	governor.Restart()
	for _, n := range []*nodetest.Node{governor, author} {
		prove(t, n, lost.ID)
		prove(t, n, forked.ID)
	}
	nodetest.Await(t, governor.Operator, api.ListInbox, api.None{}, func(inbox api.List[api.InboxItem]) bool {
		return len(inbox.Items) == 1 && inbox.Items[0].Kind == "fork"
	})
	for _, n := range []*nodetest.Node{governor, author} {
		if got := nodetest.Must(t, n.Operator, api.SearchMemory, api.MemoryQuery{}).Items; len(got) != 3 {
			t.Errorf("%d claims are listed", len(got))
		}
	}
	for _, n := range []*nodetest.Node{governor, author} {
		n.Stop()
		if _, err := node.Fsck(n.Home, func(int64, int64) {}); err != nil {
			t.Error(err)
		}
	}
}

func TestRecordsOfTheBranchThatLostAreAppendedAgain(t *testing.T) {
	t.Parallel()
	governor := nodetest.Start(t)
	author, witness := governor.Invite(identity.Contributor), governor.Invite(identity.Contributor)
	prove(t, witness, publish(t, author, "in the backup").ID)
	nodetest.Await(t, author.Operator, api.GetStatus, api.None{}, func(s api.Status) bool { return s.Peers == 2 })
	restore := snapshot(t, author)
	governor.Stop()
	unanchored := publish(t, author, "only the witness has this")
	nodetest.Await(t, witness.Operator, api.GetMemory, unanchored, nil)
	restore()
	witness.Stop()

	governor.Restart()
	author.Restart()
	prove(t, governor, publish(t, author, "the branch that is anchored").ID)
	witness.Restart()
	for _, n := range []*nodetest.Node{governor, author, witness} {
		prove(t, n, unanchored.ID)
	}
}
