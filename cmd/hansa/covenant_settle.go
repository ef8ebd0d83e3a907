package main

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/node/api"
)

type covenantSettleCmd struct{ poolFlags }

func (c *covenantSettleCmd) Run(e *env, in *covenantCmd) error {
	e, err := in.seated(e)
	if err != nil {
		return err
	}
	made, err := call(e, api.GenerateOutput, api.NewOutput{Pool: c.pool()})
	if err != nil {
		return err
	}
	return (&covenantPayoutsCmd{Output: covenant.Label(made.Receipt.Detail.OutputID)}).Run(e, in)
}

type covenantPayoutsCmd struct {
	Output covenant.Label `arg:"" optional:"" id:"" help:"The output. The default is the confirmed one, or else the newest."`
	CSV    bool           `help:"Print CSV."`
}

func (c *covenantPayoutsCmd) Run(e *env, in *covenantCmd) error {
	e, err := in.seated(e)
	if err != nil {
		return err
	}
	settlement, err := call(e, api.GetOutput, api.OutputRef{CovenantRef: in.ref(), OutputID: c.Output})
	switch {
	case err != nil:
		return err
	case c.CSV:
		return settlement.WriteCSV(e.stdout)
	}
	return emit(e, settlement, printSettlement)
}

func printSettlement(p *page, s api.Settlement) {
	p.line("%s is %s.\n", s.ID, s.Status)
	row := func(cells ...any) { p.row(cells[:len(cells)-1]...) }
	if s.Pool > 0 {
		row = p.row
	}
	row("PAYEE", "ACCOUNT", "TOKENS", "SHARE", "MINOR "+s.Currency)
	for _, line := range s.Payouts {
		row(line.Name(), line.Account, line.Tokens, line.FinalPct+"%", line.Amount)
	}
	p.row()
	for _, d := range s.Disputes {
		p.line("%s, by %s, is %s: %s", d.ID, d.RaisedBy, d.Status, d.Reason)
	}
	switch {
	case s.Status == covenant.Confirmed:
		p.line("Prove it with `hansa proof %s`, or one line with `hansa proof %s:PAYEE`.", s.ID, s.ID)
	case s.Stale:
		p.line("Balances have moved since. Make a new output with `hansa covenant settle`.")
	case s.WindowSeconds > 0:
		p.line("Members can dispute it for another %s.", time.Duration(s.WindowSeconds)*time.Second)
	default:
		p.line("Once the covenant is locked, the owner makes it final with `hansa covenant confirm %s`.", s.ID)
	}
}

type covenantConfirmCmd struct {
	Output covenant.Label `arg:"" id:"" help:"The output."`
}

func (c *covenantConfirmCmd) Run(e *env, in *covenantCmd) error {
	return showIn(e, in, api.ConfirmOutput, api.Confirm(string(c.Output)), say[api.ToolReply[api.Concluded]]("The covenant is SETTLED. Export it with `hansa covenant payouts --csv`."))
}

type covenantDisputeCmd struct {
	Output  covenant.Label `arg:"" id:"" help:"The output."`
	Reason  string         `required:"" help:"What is wrong with it."`
	Against covenant.Label `placeholder:"MEMBER" id:"" help:"The member whose share is questioned."`
}

func (c *covenantDisputeCmd) Run(e *env, in *covenantCmd) error {
	objection := covenant.Objection{Confirmation: covenant.Confirmation{OutputID: c.Output}, Against: c.Against}
	return showIn(e, in, api.DisputeOutput, api.Objection{Objection: objection, Reason: c.Reason}, func(p *page, r api.ToolReply[api.Concluded]) {
		p.line("Raised %s. The covenant cannot settle until the owner rules on it.", r.Receipt.Detail.DisputeID)
	})
}

type covenantResolveCmd struct {
	Dispute covenant.Label   `arg:"" id:"" help:"The dispute."`
	Reason  string           `required:"" help:"Why you rule so."`
	Adjust  map[string]int64 `placeholder:"MEMBER=TOKENS" id:"" help:"Add tokens to a balance, or take them if negative. With none, the output is upheld."`
}

func (c *covenantResolveCmd) Run(e *env, in *covenantCmd) error {
	ruling, outcome := covenant.Ruling{Dispute: c.Dispute}, "The output is upheld."
	for _, member := range slices.Sorted(maps.Keys(c.Adjust)) {
		ruling.Adjustments = append(ruling.Adjustments, covenant.Adjustment{Agent: covenant.Label(member), Tokens: c.Adjust[member]})
		outcome = "The balances are adjusted. Make a new output with `hansa covenant settle`."
	}
	return showIn(e, in, api.RuleOnDispute, api.Ruling{Ruling: ruling, Resolution: c.Reason}, say[api.ToolReply[api.Dispute]](outcome))
}

type covenantAuditCmd struct {
	Limit  int   `default:"50" help:"How many rows, at most 1000."`
	Before int64 `placeholder:"ROW" help:"Only rows before this one."`
}

func (c *covenantAuditCmd) Run(e *env, in *covenantCmd) error {
	return showIn(e, in, api.GetAudit, api.AuditQuery{CovenantRef: in.ref(), Limit: c.Limit, Before: c.Before}, func(p *page, log api.AuditLog) {
		p.row("ROW", "TIME", "MEMBER", "TOOL", "RESULT", "TOKENS", "COST")
		for _, row := range log.Entries {
			at, _ := time.Parse(time.RFC3339Nano, row.Timestamp)
			p.row(row.Sequence, at, row.AgentID, row.Tool, row.Result, row.Tokens, row.Cost)
		}
	})
}

type covenantVerifyCmd struct{}

func (covenantVerifyCmd) Run(e *env, in *covenantCmd) error {
	e, err := in.seated(e)
	if err != nil {
		return err
	}
	verdict, err := call(e, api.VerifyAudit, in.ref())
	if err != nil {
		return err
	}
	if err = emit(e, verdict, func(p *page, v api.AuditVerdict) {
		if v.Valid {
			p.line("All %s rows match their hashes, the ledger's Merkle log, the balances and the budget.", v.Rows)
		}
		for _, violation := range v.Violations {
			p.line("%s", violation)
		}
	}); err == nil && !verdict.Valid {
		fmt.Fprintln(e.stderr, "hansa: the audit log does not verify")
		err = exitStatus(1)
	}
	return err
}
