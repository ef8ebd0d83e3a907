package main

import (
	"strings"
	"testing"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/devnet"
	"github.com/hansa-node/hansa/node/nodetest"
)

// Two governors can dial out and cannot be dialled, as behind NAT. With three, a block needs all of them.
func TestGovernorsThatCannotBeDialledMeetThroughAMember(t *testing.T) {
	t.Parallel()
	if !nodetest.Isolated(t, asHansa+"=") {
		return
	}
	machines := []nodetest.Machine{nodetest.NewMachine(t, 1), nodetest.NewMachine(t, 2)}
	public := nodetest.Start(t, func(o *node.Options) { o.Settings.Listen = "/ip4/0.0.0.0/tcp/7421" })
	operators := []*client.Client{public.Operator}
	for _, m := range machines {
		home := config.Home(t.TempDir())
		invite := nodetest.Must(t, public.Operator, api.CreateInvite, api.InviteTerms{}).Invite
		stay(t, m.Command(binary(t), "start", "--home", string(home), "--invite", invite, "--api", m.Addr+":7420", "--listen", "/ip4/127.0.0.1/tcp/7422"))
		token, _ := home.ReadLine(config.TokenFile)
		operators = append(operators, client.New("http://"+m.Addr+":7420", token))
	}
	if err := devnet.Seat(nodetest.Context(t), operators...); err != nil {
		t.Fatal(err)
	}
	id := nodetest.Must(t, operators[1], api.Propose, governance.Motion{Kind: governance.KindText, Title: "Through the relay"}).ID
	nodetest.Await(t, operators[2], api.GetProposal, api.ProposalRef{ID: id}, nil)
	var findings string
	for _, check := range nodetest.Must(t, operators[1], api.Doctor, api.None{}).Items {
		findings += check.Finding + "\n"
	}
	if !strings.Contains(findings, "through another member") {
		t.Errorf("the doctor says:\n%s", findings)
	}
}
