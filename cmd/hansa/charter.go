package main

import (
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/node/api"
)

func init() {
	addCommand(groupGoverning, "constitution", &constitutionCmd{}, "Read the constitution and parameters, or accept an amendment.")
	addCommand(groupGoverning, "pause", &pauseCmd{}, "Call for an emergency pause, or for its renewal.")
	addCommand(groupGoverning, "challenge", &challengeCmd{}, "Attach a challenge to a proposal, or list its challenges.")
}

type constitutionCmd struct {
	Accept string `placeholder:"HASH" help:"Accept the text with this hash."`
}

func (c *constitutionCmd) Run(e *env) error {
	if c.Accept != "" {
		return show(e, api.AcceptConstitution, governance.Acceptance{Constitution: c.Accept}, func(p *page, m governance.Member) {
			p.line("Accepted. This node's mode is %s.", m.InForce())
		})
	}
	return show(e, api.GetCharter, api.None{}, func(p *page, charter api.Charter) {
		for line := range strings.Lines(charter.Text) {
			p.line("%s", strings.TrimRight(line, "\r\n"))
		}
		params, _ := json.Marshal(charter.Params) // numbers always encode
		p.line("")
		p.row("Hash", charter.Constitution)
		p.row("Rules", charter.RulesVersion)
		p.row("Parameters", string(params))
		if !charter.Accepted {
			p.line("\nThis node is an observer until you run `hansa constitution --accept %s`.", charter.Constitution)
		}
	})
}

type pauseCmd struct{}

func (pauseCmd) Run(e *env) error {
	return show(e, api.CallPause, api.None{}, func(p *page, s governance.PauseState) {
		if len(s.Calls) > 0 {
			p.line("%s of the %s governors that it takes have called. The others run `hansa pause` too.", len(s.Calls), s.Needed)
		} else {
			p.line("The federation is paused. The pause lapses unless it is renewed; `hansa propose resume` ends it sooner.")
		}
	})
}

type challengeCmd struct {
	Proposal string   `arg:"" id:"" help:"The proposal's id."`
	Argument string   `arg:"" optional:"" help:"Why. Without it, the challenges are listed."`
	Evidence []string `placeholder:"ID" help:"Ids of evidence files, memories or receipts."`
}

func (c *challengeCmd) Run(e *env) error {
	ref := api.ProposalRef{ID: c.Proposal}
	if c.Argument != "" {
		return show(e, api.ChallengeProposal, api.NewChallenge{ProposalRef: ref, Argument: c.Argument, Evidence: c.Evidence}, func(p *page, _ api.Challenge) {
			p.line("The challenge is on record.")
		})
	}
	return show(e, api.ListChallenges, ref, func(p *page, list api.List[api.Challenge]) {
		p.row("BY", "AT", "EVIDENCE", "ARGUMENT")
		for _, o := range list.Items {
			p.row(o.By, o.At, strings.Join(o.Evidence, ","), o.Text)
		}
	})
}
