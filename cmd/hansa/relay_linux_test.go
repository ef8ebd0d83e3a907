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

// Two governors are each behind a NAT of their own. With three, a block needs all of them.
func TestGovernorsBehindNATMeetThroughAMember(t *testing.T) {
	t.Parallel()
	nodetest.NeedNamespaces(t, "nft")
	if !nodetest.Isolated(t, asHansa+"=") {
		return
	}
	var internet nodetest.Machine // the test's own network
	mustNot(t, internet.Forward())
	routers := []nodetest.Machine{nodetest.NewMachine(t, 1), nodetest.NewMachine(t, 2)}
	machines := []nodetest.Machine{nodetest.NewMachine(t, 11), nodetest.NewMachine(t, 12)}
	for i, m := range machines {
		mustNot(t, m.HideBehind(routers[i], 7420)) // the API's port, for this test to use
	}
	public := nodetest.Start(t, func(o *node.Options) { o.Settings.Listen = "/ip4/0.0.0.0/tcp/7421" })
	operators := []*client.Client{public.Operator}
	for i, m := range machines {
		home := config.Home(t.TempDir())
		invite := nodetest.Must(t, public.Operator, api.CreateInvite, api.InviteTerms{}).Invite
		stay(t, m.Command(binary(t), "start", "--home", string(home), "--invite", invite, "--api", m.Addr+":7420", "--listen", "/ip4/0.0.0.0/tcp/7421"))
		token, _ := home.ReadLine(config.TokenFile)
		operators = append(operators, client.New("http://"+routers[i].Addr+":7420", token))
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
