package main

import (
	"fmt"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/node/api"
)

type covenantSplitCmd struct{}

func (covenantSplitCmd) Run(e *env, in *covenantCmd) error {
	e, err := in.seated(e)
	if err != nil {
		return err
	}
	// The route is the operator's, so it does not know a covenant by its token.
	terms, err := call(e, api.GetCovenantState, api.StateQuery{CovenantRef: in.ref()})
	if err != nil {
		return err
	}
	return show(e, api.GetShares, api.CovenantRef{CovenantID: terms.CovenantID}, func(p *page, chart api.ShareChart) {
		p.row("PAYEE", "ACCOUNT", "TOKENS", "SHARE")
		for _, line := range chart.Lines {
			p.row(line.Name(), line.Account, line.Tokens, line.FinalPct+"%")
		}
		if chart.More > 0 {
			p.line("\n%s smaller shares are left out.", chart.More)
		}
	})
}

type covenantSpreadCmd struct{}

func (covenantSpreadCmd) Run(e *env, in *covenantCmd) error {
	return showIn(e, in, api.GetConcentration, in.ref(), func(p *page, c covenant.Concentration) {
		p.row("MEMBER", "TOKENS", "SHARE")
		for _, h := range c.Entries {
			p.row(h.AgentID, h.Tokens, fmt.Sprint(h.Pct, "%"))
		}
		if len(c.Warnings) > 0 {
			p.line("\nThe first %s hold more than %s%%.", len(c.Warnings), c.Threshold)
		}
	})
}
