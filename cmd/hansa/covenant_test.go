package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/nodetest"
	"github.com/hansa-node/hansa/node/testfiles"
)

func TestCovenantConformance(t *testing.T) {
	t.Parallel()
	script := testfiles.Path(t, "conformance/acp_flow.py")
	python, err := exec.LookPath("python3")
	nodetest.Need(t, "python3", err)
	for _, governors := range []int{1, 4} {
		t.Run(fmt.Sprint("governors=", governors), func(t *testing.T) {
			node := processes(t, governors).Nodes[governors-1]
			flow := exec.CommandContext(t.Context(), python, script, node.API)
			flow.Env = append(os.Environ(), "OPERATOR_TOKEN="+node.Token)
			if out, err := flow.CombinedOutput(); err != nil || !strings.Contains(string(out), " 0 failed") {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}

func TestFromNothingToAPayoutTable(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	home := "--home=" + string(n.Home)
	owner := "--owner-token=" + hansaJSON[api.CovenantReply](t, home, "covenant", "create", "A guide", "--owner=github:me").Covenant.OwnerToken
	as := func(who string, args ...string) []string { return append([]string{home, "covenant", who}, args...) }
	hansa(t, as(owner, "tier", "--preset=standard")...)
	fails(t, "not a plain number", as(owner, "shares", "--pool=1,000")...)
	hansa(t, as(owner, "shares", "--owner=25", "--pool=1001")...)
	hansa(t, as(owner, "open")...)
	id := hansaJSON[api.Joined](t, as(owner, "admit", "github:writer", "--tier=review")...).Member.AgentID
	member := "--session-token=" + hansaJSON[api.SessionToken](t, as(owner, "session", id)...).Token
	hansa(t, as(owner, "activate")...)
	draft := hansaJSON[api.ToolReply[api.Proposed]](t, as(member, "propose", writeFile(t, "work.txt", []byte("four words of work")))...).Receipt.Detail.DraftID
	fails(t, "only the owner", as(member, "approve", draft)...)
	hansa(t, as(owner, "approve", draft)...)
	hansa(t, as(owner, "lock")...)
	first := hansaJSON[api.Settlement](t, as(owner, "settle")...).ID
	dispute := hansaJSON[api.ToolReply[api.Concluded]](t, as(member, "dispute", first, "--reason=short")...).Receipt.Detail.DisputeID
	hansa(t, as(owner, "resolve", dispute, "--reason=agreed", "--adjust", id+"=2")...)
	output := hansaJSON[api.Settlement](t, as(owner, "settle")...).ID
	hansa(t, as(owner, "confirm", output)...)
	if csv := hansa(t, as(member, "payouts", "--csv")...); !strings.Contains(csv, ",8,75,751,USD,") || !strings.Contains(csv, ",0,25,250,USD,") {
		t.Errorf("payouts:\n%s", csv)
	}
	hansa(t, as(member, "verify")...)
	for _, subject := range []string{output, covenant.PayeeID(output, covenant.Share{Role: covenant.RoleContributor, AgentID: id})} {
		proof := writeFile(t, "proof.json", []byte(hansa(t, home, "proof", subject)))
		if got := hansa(t, "verify", proof, "--federation", n.Federation.String()); !strings.Contains(got, `"amount_minor":751`) {
			t.Errorf("the proof of %s: %s", subject, got)
		}
	}
}
