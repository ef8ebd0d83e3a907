package covenant_test

import (
	"testing"

	"github.com/hansa-node/hansa/ledger/covenant"
)

func TestAMergeIsPaidOnceInEachBoundCovenant(t *testing.T) {
	p := newProject(t)
	merge := covenant.Merge{Mark: "m", Author: p.start(), Units: "5"}
	refused(p, "no_git_twin", p.owner, covenant.CreditMerge, merge)
	refused(p, "wrong_state", p.owner, covenant.BindTwin, covenant.Binding{Provider: "gitea"})
	for _, merge.Reported = range []bool{false, true} {
		c := do(p, "", covenant.Create, covenant.Creation{SpaceType: "code"}).Detail
		p.id, p.owner = c.ID, label(c.Owner)
		do(p, p.owner, covenant.AddTier, covenant.NewTier{ID: "t", Multiplier: "2"})
		do(p, p.owner, covenant.SetBudget, covenant.BudgetChange{Limit: "100"})
		do(p, p.owner, covenant.BindTwin, covenant.Binding{Provider: "gitea"})
		merge.Author = p.start()
		refused(p, "owner_only", merge.Author, covenant.CreditMerge, merge)
		do(p, p.owner, covenant.CreditMerge, merge)
		paid := covenant.BooksOf(p, p.id).Moved
		refused(p, "already_paid", p.owner, covenant.CreditMerge, merge)
		equal(t, "tokens", p.split(0).Contributors()[0].Tokens, 10)
		do(p, p.owner, covenant.RejectDraft, covenant.Rejection{LogID: label(covenant.LogID(p.id, paid))})
		refused(p, "already_paid", p.owner, covenant.CreditMerge, merge)
		equal(t, "contributors after a reversal", len(p.split(0).Contributors()), 0)
		p.mustVerify()
	}
}

func TestGenesisTokensShareTheirTax(t *testing.T) {
	p := newProject(t)
	do(p, p.owner, covenant.BindTwin, covenant.Binding{Provider: "local-hook"})
	refused(p, "invalid_field", p.owner, covenant.ImportGenesis, covenant.Genesis{TaxPct: "5.1", Total: 3})
	do(p, p.owner, covenant.ImportGenesis, covenant.Genesis{TaxPct: "3", Total: 3})
	refused(p, "already_imported", p.owner, covenant.ImportGenesis, covenant.Genesis{TaxPct: "3", Total: 3})
	member := p.start()
	p.earn(member, "10", "1")
	do(p, p.owner, covenant.GrantGenesis, covenant.Grant{Agent: member, GT: 2})
	refused(p, "already_paid", p.owner, covenant.GrantGenesis, covenant.Grant{Agent: member, GT: 1})
	refused(p, "invalid_field", p.owner, covenant.GrantGenesis, covenant.Grant{Allocation: 1, Agent: member, GT: 2})
	early := p.generate()
	do(p, p.owner, covenant.GrantGenesis, covenant.Grant{Allocation: 1, Agent: member, GT: 1})
	p.move("LOCKED")
	refused(p, "output_stale", p.owner, covenant.Confirm, early)
	split := p.split(1001)
	equal(t, "amounts", [3]int64{split[0].Amount, split.Contributors()[0].Amount, split.Holders()[0].Amount}, [3]int64{291, 680, 30})
	do(p, p.owner, covenant.Confirm, p.generate())
	p.mustVerify()
}
