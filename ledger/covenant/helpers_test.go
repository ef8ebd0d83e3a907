package covenant_test

import (
	"fmt"
	"testing"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/covenant/audit"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/state/statetest"
)

type label = covenant.Label

// project is a covenant in DRAFT with the tier t. Its owner and members are at home on the first node.
type project struct {
	*statetest.Ledger
	id      string
	owner   label
	newcome int
}

func newProject(t testing.TB) *project {
	p := &project{Ledger: statetest.New(t, 1, covenant.Rules)}
	c := do(p, "", covenant.Create, covenant.Creation{SpaceType: "book"}).Detail
	p.id, p.owner = c.ID, label(c.Owner)
	do(p, p.owner, covenant.AddTier, covenant.NewTier{ID: "t"})
	return p
}

// call returns a call as its node would send it, with everything checked. A newcomer cites sealed data of its own.
func call[P any](p *project, as label, params P) covenant.Call[P] {
	c := covenant.Call[P]{Covenant: p.id, Agent: as, Params: params, Cited: covenant.Cited{Finding: covenant.Clear}}
	switch any(params).(type) {
	case covenant.Joining, covenant.Invitation:
		p.newcome++
		c.Sealed = label(fmt.Sprint(p.newcome))
	}
	return c
}

func do[P, X any](p *project, as label, tool *covenant.Tool[P, X], params P) covenant.Row[X] {
	p.T.Helper()
	return statetest.Do(p.Ledger, p.Operator(0), tool, call(p, as, params))
}

func refused[P, X any](p *project, code string, as label, tool *covenant.Tool[P, X], params P) {
	p.T.Helper()
	before := covenant.BooksOf(p, p.id)
	statetest.Refused(p.Ledger, code, p.Operator(0), tool, call(p, as, params))
	if after := covenant.BooksOf(p, p.id); after.Moved != before.Moved || after.Spent != before.Spent {
		p.T.Errorf("the refusal %s moved the books", code)
	}
}

func request[P, X any](p *project, as label, tool *covenant.Tool[P, X], params P) state.Request {
	return statetest.Request(p.Ledger, "", tool, call(p, as, params))
}

func (p *project) move(states ...label) {
	p.T.Helper()
	for _, to := range states {
		do(p, p.owner, covenant.Transition, covenant.Move{Target: to})
	}
}

func (p *project) admit(tier label) label {
	p.T.Helper()
	return label(do(p, p.owner, covenant.Admit, covenant.Invitation{Joining: covenant.Joining{Tier: tier}}).Detail.ID)
}

// start makes the covenant ACTIVE with one member.
func (p *project) start() label {
	p.T.Helper()
	p.move("OPEN", "ACTIVE")
	return p.admit("t")
}

func (p *project) propose(as label, units covenant.Decimal) covenant.Approval {
	p.T.Helper()
	return covenant.Approval{LogID: label(do(p, as, covenant.Propose, covenant.Offer{Units: units}).LogID()), Units: units}
}

func (p *project) earn(as label, units, ratio covenant.Decimal) covenant.Row[covenant.Award] {
	p.T.Helper()
	approval := p.propose(as, units)
	approval.Ratio = ratio
	return do(p, p.owner, covenant.ApproveDraft, approval)
}

func (p *project) generate() covenant.Confirmation {
	p.T.Helper()
	return covenant.Confirmation{OutputID: label(do(p, p.owner, covenant.Generate, covenant.Pool{}).Detail.OutputID)}
}

func (p *project) terms() covenant.Covenant { return statetest.Must(covenant.Get(p, p.id)) }

func (p *project) split(pool int64) covenant.Split {
	split, _ := covenant.SplitOf(p.terms(), covenant.Roster(p, p.id), pool)
	return split
}

func (p *project) mustVerify() {
	p.T.Helper()
	if violations := audit.Verify(p, p.id, nil); len(violations) > 0 {
		p.T.Fatal(violations)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
