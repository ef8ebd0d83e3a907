package node_test

import (
	"testing"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/nodetest"
)

func TestACovenantCanRequireReceipts(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	founder, worker := n.Agent("founder"), n.Agent("worker")
	made := nodetest.Must(t, founder, api.CreateCovenant, api.NewCovenant{Title: "Code", OwnerPlatformID: "founder", RequireReceipt: true})
	ref, admin := api.CovenantRef{CovenantID: made.Covenant.ID}, founder.With(api.HeaderOwnerToken, made.Covenant.OwnerToken)
	session := func(id string) *client.Client {
		token := nodetest.Must(t, admin, api.IssueSession, api.MemberRef{CovenantRef: ref, AgentID: id}).Token
		return founder.As("").With(api.HeaderCovenantID, ref.CovenantID).With(api.HeaderAgentID, id).With(api.HeaderSessionToken, token)
	}
	owner := session(made.OwnerAgentID)
	nodetest.Must(t, admin, api.AddTier, api.NewTier{CovenantRef: ref, NewTier: covenant.NewTier{ID: "t"}})
	nodetest.Must(t, admin, api.MoveCovenant, api.Transition{CovenantRef: ref, Move: covenant.Move{Target: "OPEN"}})
	id := nodetest.Must(t, worker, api.JoinCovenant, api.NewMember(ref.CovenantID, "worker", "t")).Member.AgentID
	nodetest.Must(t, owner, api.ApproveAgent, covenant.Admission{Agent: covenant.Label(id)})
	nodetest.Must(t, admin, api.MoveCovenant, api.Transition{CovenantRef: ref, Move: covenant.Move{Target: "ACTIVE"}})
	member := session(id)

	backed := func(by *client.Client, exit int, visibility memory.Visibility) api.Passage {
		run := nodetest.Must(t, by, api.RecordRun, api.NewRun{Run: receipt.Run{Command: []string{"make"}, ExitStatus: exit}, Readers: api.Readers{Visibility: visibility}})
		passage := api.Units(10)
		passage.Receipt = covenant.Label(run.ReceiptID)
		return passage
	}
	nodetest.Refused(t, "receipt_required", member, api.ProposePassage, api.Units(10))
	for _, passage := range []api.Passage{backed(worker, 1, memory.Consortium), backed(worker, 0, "private"), backed(founder, 0, memory.Consortium)} {
		nodetest.Refused(t, "receipt_insufficient", member, api.ProposePassage, passage)
	}
	good := backed(worker, 0, memory.Consortium)
	draft := nodetest.Must(t, member, api.ProposePassage, good).Receipt.Detail.DraftID
	nodetest.Refused(t, "receipt_used", member, api.ProposePassage, good)
	nodetest.Must(t, owner, api.ApproveDraft, api.Approval{Approval: covenant.Approval{DraftID: covenant.Label(draft), Units: covenant.Int(10)}})
}
