package main

import (
	"fmt"
	"strings"

	"github.com/hansa-node/hansa/ledger/reputation"
	"github.com/hansa-node/hansa/node/api"
)

func init() {
	addCommand(groupWorking, "reputation", &reputationCmd{}, "Show how a node or an agent has dealt with those you trust.")
}

type reputationCmd struct {
	Subject string   `arg:"" optional:"" id:"" help:"The DID of a node or an agent. The default is you."`
	Trust   []string `id:"" placeholder:"WHO" help:"Whose dealings count: DIDs, self (the default), governors or members."`
}

func (c *reputationCmd) Run(e *env) error {
	return show(e, api.GetReputation, api.ReputationQuery{Subject: c.Subject, Trust: strings.Join(c.Trust, ",")}, func(p *page, r reputation.Report) {
		pct := func(n int64) string { return fmt.Sprintf("%d.%02d%%", n/100, n%100) }
		c, t := r.Covenants, r.Tasks
		p.line("%s scores %s of %s.\n", r.Subject, r.Score, reputation.Full)
		p.row("Covenants", c.Score, fmt.Sprintf("%d settled, %d left, %d not trusted", c.Settled, c.Left, c.Ignored))
		p.row("", "", fmt.Sprintf("acceptance %s, completion %s, consistency %s", pct(c.Acceptance), pct(c.Completion), pct(c.Consistency)))
		p.row("Tasks", t.Score, fmt.Sprintf("%d passed, %d slashed, %d not trusted", t.Passed, t.Slashed, t.Ignored))
		p.row("Karma", fmt.Sprintf("%d%%", -r.Karma.PenaltyPct), fmt.Sprintf("%d counted, of %d", r.Karma.Counted, r.Karma.Total))
		p.line("\nA part scores once it has %s dealings. --trust says whose count; these did:", reputation.Enough)
		for _, who := range r.Trust {
			p.line("  %s", who)
		}
	})
}
