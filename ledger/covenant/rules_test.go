package covenant_test

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/s2"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/covenant/audit"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/state/statetest"
)

func TestTheProtocolsHashVector(t *testing.T) {
	row := covenant.Row[covenant.None]{
		Covenant: "cvnt_a2874c26-e31b-4fc7-9fee-67e205fa91dc", Sequence: 2, Agent: "agent_b282153e", Cost: 10, Currency: "USD",
		State: covenant.Active, Time: "2027-01-02T06:44:18.416716957Z", Preview: statetest.Must(covenant.Preview(covenant.Offer{Units: "10.0"})),
	}
	got := row.SumLinked("b6fcb64b-15d0-4c2f-b31c-f3bac91204d0", "5b08c2de-18a3-4067-a115-fc33191b58ea", "propose_passage", covenant.Success)
	equal(t, "hash", got, "983d7993da7ccee1d8b0fd666c3c5401702ca71a848d1cf14905646575bc5267")
}

func TestParamsPolicy(t *testing.T) {
	preview := func(p covenant.ParamsPolicy) string {
		return string(statetest.Must(p.Preview(jsontext.Value(`{"text":"né😀","h":"0123456789","b":"<&>","a":1.0}`))))
	}
	equal(t, "masked", preview(covenant.ParamsPolicy{SensitiveFields: []string{"text"}, HashPreviewFields: []string{"h"}}), `{"a":1,"b":"\u003c\u0026\u003e","h":"01234567...","text":"*** (length: 3)"}`)
	equal(t, "allow-list", preview(covenant.ParamsPolicy{PreviewFields: []string{"a"}}), `{"a":1}`)
	equal(t, "hash only", preview(covenant.ParamsPolicy{StoreHashOnly: true}), `{"params_hash":"`+covenant.HexSum([]byte(`["a",1,"b","\u003c\u0026\u003e","h","0123456789","text","né😀"]`))+`"}`)
}

func TestTiersAreTheOwnersEarlyAndPositive(t *testing.T) {
	p := newProject(t)
	refused(p, "invalid_field", p.owner, covenant.AddTier, covenant.NewTier{ID: "x", Multiplier: "-1"})
	m := p.start()
	refused(p, "owner_only", m, covenant.AddTier, covenant.NewTier{ID: "x"})
	refused(p, "wrong_state", p.owner, covenant.AddTier, covenant.NewTier{ID: "x"})
}

func TestOnlyAMembersHomeCanActForIt(t *testing.T) {
	p := newProject(t)
	m, other := p.start(), p.Join(identity.Contributor)
	statetest.Refused(p.Ledger, "not_home", other.Actor(""), covenant.Propose, call(p, m, covenant.Offer{Units: "1"}))
	remote := do(p, p.owner, covenant.Admit, covenant.Invitation{Joining: covenant.Joining{Tier: "t"}, Account: other.Actor("a")}).Detail.ID
	refused(p, "not_home", label(remote), covenant.Propose, covenant.Offer{Units: "1"})
	refused(p, "not_home", label(remote), covenant.IssueSession, covenant.None{})
}

func TestAnyEditOfTheStoreFailsVerification(t *testing.T) {
	p := newProject(t)
	m := p.start()
	first := p.earn(m, "777", "1")
	for range 70 {
		p.earn(m, "1", "1")
	}
	last := p.earn(m, "888", "1")
	p.mustVerify()
	rehashed := first
	rehashed.Cost = 6
	rehashed.Hash = rehashed.Sum("approve_draft", covenant.Success)
	for name, c := range map[string]struct {
		holding string
		edits   []string
	}{
		"a row, rehashed":   {first.Hash, []string{`"cost":5`, `"cost":6`, first.Hash, rehashed.Hash}},
		"a preview":         {first.Hash, []string{`"unit_count":777`, `"unit_count":778`}},
		"an unhashed field": {last.Hash, []string{`"height":1`, `"height":2`}},
		"a balance":         {`"status":"active"`, []string{`"tokens":1735`, `"tokens":1736`}},
		"the budget":        {`"minted"`, []string{`{`, `{"spent":1,`}},
		"a cut tail":        {last.Hash, nil},
		"an emptied log":    {`"seq":`, nil},
	} {
		store := maps.Clone(p.Memory)
		for key, value := range store {
			repack := bytes.Clone
			if strings.HasPrefix(key, state.LogSpace) {
				value, repack = statetest.Must(s2.Decode(nil, value)), func(run []byte) []byte { return s2.Encode(nil, run) }
			}
			if !bytes.Contains(value, []byte(c.holding)) {
				continue
			}
			if store[key] = repack([]byte(strings.NewReplacer(c.edits...).Replace(string(value)))); c.edits == nil {
				delete(store, key)
			}
		}
		if len(audit.Verify(store, p.id, nil)) == 0 {
			t.Errorf("%s went unnoticed", name)
		}
	}
}

func TestAwardsAreBoundedAndExact(t *testing.T) {
	p := newProject(t)
	do(p, p.owner, covenant.AddTier, covenant.NewTier{Preset: "standard"})
	do(p, p.owner, covenant.AddTier, covenant.NewTier{ID: "huge", Multiplier: "1000000"})
	m := p.start()
	equal(t, "45 x 0.7", p.earn(m, "45", "0.7").Tokens, 32)
	equal(t, "ratio 0", p.earn(m, "45", "0").Tokens, 0)
	equal(t, "a fractional count", p.earn(m, "9.9", "").Tokens, 9)
	refused(p, "invalid_field", m, covenant.Propose, covenant.Offer{Units: "1e30"})
	a := p.propose(m, "10")
	for _, bad := range []covenant.Approval{{Units: "10", Ratio: "5"}, {Units: "10", Ratio: "-1"}, {Units: "11"}, {}} {
		bad.LogID = a.LogID
		refused(p, "invalid_field", p.owner, covenant.ApproveDraft, bad)
	}
	a.Tier = "review"
	equal(t, "valued at another tier", do(p, p.owner, covenant.ApproveDraft, a).Tokens, 15)
	rich := p.admit("huge")
	for range 9 {
		p.earn(rich, "1000000000", "1")
	}
	refused(p, "amount_too_large", p.owner, covenant.ApproveDraft, p.propose(rich, "1000000000"))
	p.move("LOCKED")
	do(p, p.owner, covenant.Confirm, p.generate())
	p.mustVerify()
}

func TestApprovalByLogIDTakesThatProposalOnce(t *testing.T) {
	p := newProject(t)
	m := p.start()
	first, second := p.propose(m, "1"), p.propose(m, "2")
	do(p, p.owner, covenant.ApproveDraft, second)
	refused(p, "draft_not_found", p.owner, covenant.ApproveDraft, second)
	equal(t, "the other draft", do(p, p.owner, covenant.ApproveDraft, first).Tokens, 1)
}

func TestDraftsCanBeRejectedAndExpire(t *testing.T) {
	p := newProject(t)
	m := p.start()
	turnedDown, old := p.propose(m, "1"), p.propose(m, "1")
	do(p, p.owner, covenant.RejectDraft, covenant.Rejection{LogID: turnedDown.LogID})
	refused(p, "draft_not_found", p.owner, covenant.ApproveDraft, turnedDown)
	p.Pass(covenant.DraftLife / 2)
	young, younger := p.propose(m, "1"), p.propose(m, "1")
	p.Pass(covenant.DraftLife/2 + time.Hour)
	refused(p, "draft_not_found", p.owner, covenant.ApproveDraft, old)
	do(p, p.owner, covenant.ApproveDraft, young)
	p.Pass(covenant.DraftLife / 2)
	refused(p, "draft_not_found", p.owner, covenant.ApproveDraft, younger)
	if _, open := state.NextTick(p); open {
		t.Error("a deadline is open with no draft")
	}
	p.mustVerify()
}

func TestOneAdmissionRuleAndDebtCountsAsNothing(t *testing.T) {
	p := newProject(t)
	do(p, p.owner, covenant.AddTier, covenant.NewTier{ID: "paid", Fee: "90", Slots: "1"})
	p.move("OPEN")
	paid := covenant.Joining{Tier: "paid"}
	debtor := do(p, "", covenant.Join, paid).Detail.ID
	refused(p, "tier_full", "", covenant.Apply, paid)
	fee := do(p, p.owner, covenant.ApproveAgent, covenant.Admission{Agent: label(debtor)})
	equal(t, "the fee's row", [2]any{fee.To, fee.Tokens}, [2]any{debtor, int64(-90)})
	equal(t, "an empty pool", p.split(1000)[0].Amount, 1000)
	p.move("ACTIVE")
	refused(p, "wrong_state", "", covenant.Join, covenant.Joining{Tier: "t"})
	p.earn(p.admit("t"), "100", "1")
	if lines := p.split(1000).Contributors(); len(lines) != 1 || lines[0].FinalPct != "70" || lines[0].Amount != 700 {
		t.Errorf("lines: %+v", lines)
	}
}

func TestOnlyAFreshOutputSettlesAndLockedFreezes(t *testing.T) {
	p := newProject(t)
	refused(p, "invalid_field", p.owner, covenant.SetShares, covenant.Shares{OwnerPct: "80", PlatformPct: "30"})
	equal(t, "the rest", do(p, p.owner, covenant.SetShares, covenant.Shares{OwnerPct: "12.5", PlatformPct: "2"}).Detail.PoolPct, "85.5")
	p.move("OPEN")
	late := do(p, "", covenant.Join, covenant.Joining{Tier: "t"}).Detail.ID
	p.move("ACTIVE")
	refused(p, "wrong_state", p.owner, covenant.SetShares, covenant.Shares{OwnerPct: "99"})
	stale := p.generate()
	award := p.earn(p.admit("t"), "5", "1")
	p.move("LOCKED")
	refused(p, "wrong_state", p.owner, covenant.Transition, covenant.Move{Target: "SETTLED"})
	refused(p, "wrong_state", p.owner, covenant.RejectDraft, covenant.Rejection{LogID: label(award.LogID())})
	refused(p, "wrong_state", p.owner, covenant.ApproveAgent, covenant.Admission{Agent: label(late)})
	refused(p, "output_stale", p.owner, covenant.Confirm, stale)
	equal(t, "state", do(p, p.owner, covenant.Confirm, p.generate()).State, covenant.Settled)
	equal(t, "snapshot", len(p.terms().Snapshot), 64)
}

func TestBudgetChangesApplyAndNeverBlockSettlement(t *testing.T) {
	p := newProject(t)
	refused(p, "invalid_field", p.owner, covenant.SetBudget, covenant.BudgetChange{Limit: "-1"})
	refused(p, "invalid_field", p.owner, covenant.SetBudget, covenant.BudgetChange{Limit: "1", Currency: "dollars"})
	do(p, p.owner, covenant.SetBudget, covenant.BudgetChange{Limit: "1000", MemberLimit: "15"})
	m := p.start()
	p.earn(m, "1", "1")
	refused(p, "budget_exhausted", m, covenant.Propose, covenant.Offer{Units: "1"})
	refused(p, "invalid_field", p.owner, covenant.SetBudget, covenant.BudgetChange{Limit: "14"})
	refused(p, "invalid_field", p.owner, covenant.SetBudget, covenant.BudgetChange{Limit: "15", Currency: "EUR"})
	do(p, p.owner, covenant.SetBudget, covenant.BudgetChange{Limit: "15"})
	refused(p, "budget_exhausted", p.owner, covenant.Propose, covenant.Offer{Units: "1"})
	p.move("LOCKED")
	do(p, p.owner, covenant.Confirm, p.generate())
	equal(t, "spent", covenant.BooksOf(p, p.id).Spent, 15)
}

func TestGuards(t *testing.T) {
	p := newProject(t)
	m := p.start()
	refused(p, "invalid_field", p.owner, covenant.SetAntiGaming, covenant.AntiGaming{})
	do(p, p.owner, covenant.SetAntiGaming, covenant.AntiGaming{RatePerHour: "2"})
	do(p, p.owner, covenant.SetAntiGaming, covenant.AntiGaming{MinUnits: "10"})
	alike := call(p, m, covenant.Offer{Units: "1"})
	alike.Finding = covenant.TooSimilar
	statetest.Refused(p.Ledger, "too_similar", p.Operator(0), covenant.Propose, alike) // uses no quota
	refused(p, "invalid_field", m, covenant.Propose, covenant.Offer{})                 // uses some
	equal(t, "small work", p.earn(m, "9", "1").Tokens, 0)
	refused(p, covenant.CodeRateLimited, m, covenant.Propose, covenant.Offer{Units: "1"})
	for range 3 { // the owner's approvals are not limited
		equal(t, "large work", p.earn(p.admit("t"), "10", "1").Tokens, 10)
	}
	p.Outage(time.Hour)
	p.propose(m, "1")
}

func TestFormulas(t *testing.T) {
	rules := func(formula string) covenant.TokenRules {
		return covenant.TokenRules{Rules: covenant.RuleList{{Tool: "propose_passage", Formula: formula, BaseRate: "4"}}}
	}
	for _, bad := range []string{"", "1 +", "(1", "1 2", "x", "1..2", "1e9", "min()", "floor(1, 2)", "unit_count / (2 - 2)", strings.Repeat("(", 600)} {
		if rules(bad).Check() == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
	for formula, want := range map[string]int64{
		"100 / unit_count": 10, "1 - word_count": 0, "min(unit_count, 3, 7) + max(1, base_rate)": 7, "ceil(.1) + floor(-0.5) + round(2.5)": 3, "2 + 3 * -(1 - 2)": 5,
	} {
		p := newProject(t)
		do(p, p.owner, covenant.SetTokenRules, rules(formula))
		equal(t, formula, p.earn(p.start(), "10", "1").Tokens, want)
	}
	p := newProject(t)
	do(p, p.owner, covenant.SetTokenRules, rules("1 / call_count"))
	equal(t, "updated_at", p.terms().UpdatedAt, p.Now)
	refused(p, "formula_failed", p.owner, covenant.ApproveDraft, p.propose(p.start(), "1"))
}

func TestADisputeDelaysSettlementAndARulingMovesBalances(t *testing.T) {
	p := newProject(t)
	do(p, p.owner, covenant.SetShares, covenant.Shares{DisputeSeconds: "3600"})
	a := p.start()
	b := p.admit("t")
	p.earn(a, "100", "1")
	p.move("LOCKED")
	first, snapshot := p.generate(), p.terms().Snapshot
	refused(p, "dispute_window_open", p.owner, covenant.Confirm, first)
	dispute := label(do(p, b, covenant.RaiseDispute, covenant.Objection{Confirmation: first, Against: a}).Detail.ID)
	refused(p, "already_disputed", b, covenant.RaiseDispute, covenant.Objection{Confirmation: first})
	other := p.generate()
	p.Pass(2 * time.Hour)
	refused(p, "dispute_window_closed", a, covenant.RaiseDispute, covenant.Objection{Confirmation: first})
	refused(p, "output_disputed", p.owner, covenant.Confirm, other)
	refused(p, "not_a_member", p.owner, covenant.ResolveDispute, covenant.Ruling{Dispute: dispute, Adjustments: []covenant.Adjustment{{Agent: a, Tokens: -1}, {Agent: "nobody", Tokens: 1}}})
	do(p, p.owner, covenant.ResolveDispute, covenant.Ruling{Dispute: dispute, Adjustments: []covenant.Adjustment{{Agent: a, Tokens: -50}, {Agent: b, Tokens: 50}}})
	refused(p, "output_stale", p.owner, covenant.Confirm, first)
	last := p.generate()
	p.Pass(2 * time.Hour)
	do(p, p.owner, covenant.Confirm, last)
	if lines := p.split(100).Contributors(); lines[0].Amount != 35 || lines[1].Amount != 35 || p.terms().Snapshot == snapshot {
		t.Errorf("lines: %+v", lines)
	}
	p.mustVerify()
}

func TestTenThousandMembersSettle(t *testing.T) {
	if t.Parallel(); testing.Short() {
		t.Skip("slow")
	}
	p := newProject(t)
	do(p, p.owner, covenant.SetShares, covenant.Shares{Pool: covenant.Pool{Amount: "1000003"}})
	p.move("OPEN", "ACTIVE")
	inBlocks := func(requests []state.Request) {
		for batch := range slices.Chunk(requests, 500) {
			p.Block(p.Batch(p.Nodes[0], batch...))
		}
	}
	var admissions, work []state.Request
	for range 10_000 {
		admissions = append(admissions, request(p, p.owner, covenant.Admit, covenant.Invitation{Joining: covenant.Joining{Tier: "t"}}))
	}
	inBlocks(admissions)
	next := covenant.BooksOf(p, p.id).Rows + 1
	for i, m := range covenant.Roster(p, p.id) {
		units, draft := covenant.Int(int64(1+i%7)), label(covenant.DraftID(p.id, next+2*int64(i)))
		work = append(work, request(p, label(m.ID), covenant.Propose, covenant.Offer{Units: units}), request(p, p.owner, covenant.ApproveDraft, covenant.Approval{DraftID: draft, Units: units}))
	}
	inBlocks(work)
	p.move("LOCKED")
	output := p.generate()
	do(p, p.owner, covenant.Confirm, output)
	for range 25 {
		p.Block()
	}
	var paid int64
	split := p.split(1000003)
	for _, line := range split {
		if _, provable := state.SubjectIndex(p, covenant.PayeeID(string(output.OutputID), line)); provable {
			paid += line.Amount
		}
	}
	equal(t, "lines", len(split), 10_003)
	equal(t, "paid in provable lines", paid, 1000003)
	p.mustVerify()
}
