package node_test

import (
	"testing"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/credit/task"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/nodetest"
)

func TestATaskEarnsInkAndEscrowPaysItAcrossNodes(t *testing.T) {
	t.Parallel()
	home := nodetest.Start(t)
	away := home.Invite(identity.Contributor)
	d := newDeal(t, home, home, away)
	made := nodetest.Must(t, d.client, api.CreateCovenant, api.NewCovenant{Title: "Escrowed", OwnerPlatformID: "owner"})
	ref := api.CovenantRef{CovenantID: made.Covenant.ID}
	owner := d.client.With(api.HeaderCovenantID, ref.CovenantID).With(api.HeaderOwnerToken, made.Covenant.OwnerToken)
	move := func(to covenant.Label) {
		nodetest.Must(t, owner, api.MoveCovenant, api.Transition{CovenantRef: ref, Move: covenant.Move{Target: to}})
	}
	nodetest.Must(t, owner, api.SetShares, api.NewShares{CovenantRef: ref, Shares: covenant.Shares{DisputeSeconds: "1"}})
	lock := covenant.Locking{Deposit: covenant.Deposit{Amount: 50}}
	nodetest.Refused(t, "unauthorized", owner.As(""), api.LockEscrow, lock) // which would spend the operator's credits
	nodetest.Must(t, owner, api.LockEscrow, lock)
	nodetest.Refused(t, "operator_required", owner, api.RefundEscrow, api.None{})
	nodetest.Must(t, owner, api.AddTier, api.NewTier{CovenantRef: ref, NewTier: covenant.NewTier{ID: "t"}})
	nodetest.Must(t, owner, api.AllowTasks, covenant.TaskClients{Clients: []identity.Actor{home.DID().Actor("client")}})
	move("OPEN")
	nodetest.Converge(t, home.Operator, away.Operator)
	var joining api.Joining
	joining.CovenantRef, joining.PlatformID, joining.Tier = ref, "executor", "t"
	member := nodetest.Must(t, d.executor, api.JoinCovenant, joining).Member.AgentID
	nodetest.Await(t, owner, api.ApproveAgent, covenant.Admission{Agent: covenant.Label(member)}, nil)
	move("ACTIVE")

	d.terms.Covenant, d.terms.Units = ref.CovenantID, 7
	if got := d.ends(d.submit(d.open([]byte(riskSchema)), `{"summary":""}`), task.Rewarded, ""); got.Tokens != 7 {
		t.Errorf("the task earned %d tokens", got.Tokens)
	}
	move("LOCKED")
	output := nodetest.Must(t, owner, api.GenerateOutput, api.NewOutput{}).Receipt.Detail.OutputID
	var confirm api.Confirmation
	confirm.OutputID = covenant.Label(output)
	nodetest.Await(t, owner, api.GetOutput, api.OutputRef{CovenantRef: ref}, func(s api.Settlement) bool { return s.WindowSeconds == 0 })
	nodetest.Await(t, owner, api.ConfirmOutput, confirm, nil)
	nodetest.Await(t, d.executor, api.GetCredits, api.AccountRef{}, func(a api.Account) bool { return a.Free == 5+35 })
	if e := nodetest.Must(t, owner, api.GetEscrow, ref); e.Status != covenant.EscrowReleased || !nodetest.Must(t, owner, api.VerifyAudit, ref).Valid {
		t.Errorf("the escrow is %+v", e)
	}
}
