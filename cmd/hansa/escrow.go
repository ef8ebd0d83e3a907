package main

import (
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/node/api"
)

type escrowCmd struct {
	Show            escrowShowCmd   `cmd:"" default:"1" help:"Show the escrow."`
	Lock            escrowLockCmd   `cmd:"" help:"Set your credits aside as the pool, before work begins. It needs a dispute window."`
	TopUp           escrowTopUpCmd  `cmd:"" help:"Add credits to it."`
	Refund          escrowRefundCmd `cmd:"" help:"Take back an escrow that nobody has worked for."`
	SettleAbandoned escrowSettleCmd `cmd:"" help:"As a member, settle once the owner has approved nothing for the whole timeout."`
}

type (
	escrowShowCmd   struct{}
	escrowTopUpCmd  struct{ amountArg }
	escrowRefundCmd struct{}
	escrowSettleCmd struct{}
	escrowLockCmd   struct {
		amountArg
		TimeoutDays int64 `help:"How long with no award before any member can settle: 30 to 730. The default is 180."`
	}
)

func printEscrow(p *page, e covenant.Escrow) {
	p.row("Status", e.Status)
	p.row("Credits", e.Amount)
	p.row("Funder", e.Funder)
	p.row("Timeout in days", e.TimeoutDays)
}

func printEscrowReply(p *page, r api.ToolReply[covenant.Escrow]) { printEscrow(p, r.Receipt.Detail) }

func (escrowShowCmd) Run(e *env, in *covenantCmd) error {
	return showIn(e, in, api.GetEscrow, in.ref(), func(p *page, s api.EscrowStatus) {
		if printEscrow(p, s.Escrow); s.Abandoned {
			p.line("\nThe timeout has passed. Any member can run `hansa covenant escrow settle-abandoned`.")
		}
	})
}

func (c *escrowLockCmd) Run(e *env, in *covenantCmd) error {
	return showIn(e, in, api.LockEscrow, covenant.Locking{Deposit: covenant.Deposit{Amount: int64(c.Amount)}, TimeoutDays: c.TimeoutDays}, printEscrowReply)
}

func (c *escrowTopUpCmd) Run(e *env, in *covenantCmd) error {
	return showIn(e, in, api.TopUpEscrow, covenant.Deposit{Amount: int64(c.Amount)}, printEscrowReply)
}

func (escrowRefundCmd) Run(e *env, in *covenantCmd) error {
	return showIn(e, in, api.RefundEscrow, api.None{}, printEscrowReply)
}

func (escrowSettleCmd) Run(e *env, in *covenantCmd) error {
	return showIn(e, in, api.SettleAbandoned, api.None{}, func(p *page, r api.ToolReply[covenant.Generated]) {
		p.line("Settled on %s. See who was paid with `hansa covenant payouts`.", r.Receipt.Detail.OutputID)
	})
}

type allowTasksCmd struct {
	Clients []identity.Actor `arg:"" optional:"" help:"DIDs of nodes or agents. They replace those named before; with none, nobody is allowed."`
}

func (c *allowTasksCmd) Run(e *env, in *covenantCmd) error {
	return showIn(e, in, api.AllowTasks, covenant.TaskClients{Clients: c.Clients}, func(p *page, r api.ToolReply[covenant.TaskClients]) {
		p.line("Clients whose tasks earn tokens here: %s.", len(r.Receipt.Detail.Clients))
	})
}
