package main

import (
	"fmt"
	"strconv"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/credit"
	"github.com/hansa-node/hansa/node/api"
)

func init() { addCommand(groupWorking, "credit", &creditCmd{}, "Show, transfer and stake credits.") }

type creditCmd struct {
	Accounts  creditAccountsCmd  `cmd:"" default:"1" help:"List the accounts of this node and its agents."`
	Balance   creditBalanceCmd   `cmd:"" help:"Show any account."`
	Statement creditStatementCmd `cmd:"" help:"List every change to an account, oldest first."`
	Transfer  creditTransferCmd  `cmd:"" help:"Pay free credits to a node or an agent."`
	Stake     creditStakeCmd     `cmd:"" help:"Stake free credits, to accept bonded tasks."`
	Unstake   creditUnstakeCmd   `cmd:"" help:"Free stake that is not behind a task."`
	Grant     creditGrantCmd     `cmd:"" help:"Propose to the governors that new credits be made."`
}

func printAccounts(p *page, accounts ...api.Account) {
	p.row("FREE", "STAKED", "LOCKED", "ESCROWED", "ACCOUNT")
	for _, a := range accounts {
		p.row(a.Free, a.Staked, a.Locked, a.Escrowed, a.Account)
	}
}

type creditAccountsCmd struct{}

func (creditAccountsCmd) Run(e *env) error {
	return show(e, api.ListAccounts, api.None{}, func(p *page, list api.Accounts) {
		printAccounts(p, list.Items...)
		p.line("\nThe federation has %s credits in all.", list.Granted)
	})
}

type accountArg struct {
	Account identity.Actor `arg:"" optional:"" help:"A DID, or the name of one of this node's agents. The default is your own."`
}

type creditBalanceCmd struct{ accountArg }

func (c *creditBalanceCmd) Run(e *env) error {
	return show(e, api.GetCredits, api.AccountRef(c.accountArg), func(p *page, a api.Account) { printAccounts(p, a) })
}

type creditStatementCmd struct {
	accountArg
	paging
}

func (c *creditStatementCmd) Run(e *env) error {
	query := api.StatementQuery{AccountRef: api.AccountRef(c.accountArg), Paging: api.Paging(c.paging)}
	return show(e, api.GetStatement, query, func(p *page, list api.Page[credit.Line]) {
		p.row("TIME", "WHAT", "FREE", "STAKED", "LOCKED", "ESCROWED", "TOTAL", "PROOF")
		for _, l := range list.Items {
			p.row(l.Time, l.Reason, change(l.Change.Free), change(l.Change.Staked), change(l.Change.Locked), change(l.Change.Escrowed), l.After.Total(), l.Ref)
		}
		c.more(p, len(list.Items), list.NextCursor)
	})
}

func change(n int64) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%+d", n)
}

func printMoved(p *page, m credit.Moved) {
	printAccounts(p, api.Account{Account: m.From, Balance: m.Balance})
}

type amountArg struct {
	Amount credits `arg:"" help:"How many credits."`
}

// credits is a flag's amount, in decimal only: 010 is ten.
type credits int64

func (c *credits) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(string(text), 10, 64)
	if *c = credits(n); err != nil {
		return fmt.Errorf("%.40q is not a whole number of credits", text)
	}
	return nil
}

type creditTransferCmd struct {
	To identity.Actor `arg:"" help:"A DID, or the name of one of this node's agents."`
	amountArg
}

func (c *creditTransferCmd) Run(e *env) error {
	return show(e, api.TransferCredits, credit.Payment{To: c.To, Amount: int64(c.Amount)}, func(p *page, m credit.Moved) {
		p.line("Paid %s to %s. The proof's id is %s.\n", m.Amount, m.To, m.ID)
		printMoved(p, m)
	})
}

type (
	creditStakeCmd   struct{ amountArg }
	creditUnstakeCmd struct{ amountArg }
)

func (c *creditStakeCmd) Run(e *env) error {
	return show(e, api.StakeCredits, credit.Amount{Amount: int64(c.Amount)}, printMoved)
}

func (c *creditUnstakeCmd) Run(e *env) error {
	return show(e, api.UnstakeCredits, credit.Amount{Amount: int64(c.Amount)}, printMoved)
}

type creditGrantCmd struct {
	To identity.Actor `arg:"" help:"The DID of a node or an agent."`
	amountArg
}

func (c *creditGrantCmd) Run(e *env) error {
	return proposeChange(e, credit.KindGrant, fmt.Sprintf("Grant %d new credits", c.Amount), credit.Payment{To: c.To, Amount: int64(c.Amount)})
}
