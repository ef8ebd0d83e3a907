package main

import (
	"testing"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/credit"
	"github.com/hansa-node/hansa/ledger/credit/task"
	"github.com/hansa-node/hansa/ledger/verifier"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/nodetest"
)

func TestBondedTasksThroughMCPAlone(t *testing.T) {
	t.Parallel()
	home := nodetest.Start(t)
	away := home.Invite(identity.Contributor)
	buyer := officialOnStdio(t, home, nodetest.Must(t, home.Operator, api.AddAgent, api.AgentRef{Name: "buyer"}).Token)
	seller := otherOnHTTP(t, away, nodetest.Must(t, away.Operator, api.AddAgent, api.AgentRef{Name: "seller"}).Token)
	nodetest.Must(t, home.Operator, api.TransferCredits, credit.Payment{To: home.DID().Actor("buyer"), Amount: 200})
	converge := func() { nodetest.Converge(t, home.Operator, away.Operator) }

	executor := away.DID().Actor("seller")
	use(t, "", buyer, api.TransferCredits, `"to":%q,"amount":100`, executor)
	use(t, "", seller, api.StakeCredits, `"amount":100`)
	for _, c := range []struct {
		output  string
		verdict verifier.Verdict
		end     task.State
	}{{`{"summary":"ok","risk":"low"}`, verifier.Valid, task.Rewarded}, {`{"summary":"ok"}`, verifier.Invalid, task.Slashed}} {
		id := use(t, "", buyer, api.OfferTask, `"executor_id":%q,"verifier_type":"json_schema","spec":%s,"bond":25,"reward":5`, executor, riskSchema).ID
		converge()
		await := func(done func(api.Task) bool) api.Task {
			for ctx := nodetest.Context(t); ; mustNot(t, ctx.Err()) {
				if got := use(t, "", seller, api.GetTask, `"task_id":%q`, id); done(got) {
					return got
				}
			}
		}
		await(func(got api.Task) bool { return got.Held() && got.SpecText != "" })
		if got := use(t, "", seller, api.CheckOutput, `"task_id":%q,"output":%s`, id, c.output); got.Verdict != c.verdict {
			t.Errorf("the dry run of %s: %+v", c.output, got)
		}
		use(t, "", seller, api.AcceptTask, `"task_id":%q`, id)
		use(t, "", seller, api.SubmitOutput, `"task_id":%q,"output":%s`, id, c.output)
		if got := await(func(got api.Task) bool { return got.State.Final() }); got.State != c.end {
			t.Errorf("%s ended as %+v", c.output, got)
		}
	}
	converge()
	if b, s := use(t, "", buyer, api.GetCredits, ""), use(t, "", seller, api.GetCredits, ""); b.Free != 100-5+25 || s.Free != 5 || s.Staked != 100-25 {
		t.Errorf("the buyer has %+v, and the seller %+v", b, s)
	}
}
