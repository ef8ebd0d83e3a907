package handoff_test

import (
	"testing"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/memory/receipt/handoff"
)

func expect[In any](l *statetest.Ledger, status int, actor identity.Actor, op *state.Op[In, handoff.Outcome], in In) {
	l.T.Helper()
	if got := statetest.Do(l, actor, op, in); got.Status != status {
		l.T.Fatalf("%s: got %+v, want %d", op.Kind, got, status)
	}
}

func TestLifeCycle(t *testing.T) {
	l := statetest.New(t, 2, handoff.Rules)
	a, b := l.Nodes[0].Actor("a"), l.Nodes[1].Actor("b")
	work := handoff.Work{Handoff: "h", Fingerprint: handoff.Digest("v1")}
	claim, retry := handoff.Claiming{Work: work, LeaseSeconds: 60}, handoff.Claiming{Work: work, Retry: true}
	holding := func(attempt string) handoff.Holding { return handoff.Holding{Handoff: "h", Attempt: attempt} }
	done := func(attempt string) handoff.Ending {
		return handoff.Ending{Holding: holding(attempt), State: handoff.Completed, Status: 200, Receipt: handoff.Digest("r"), Next: handoff.Anyone}
	}
	expect(l, 202, a, handoff.Offer, handoff.Offering{Work: work, To: handoff.Anyone})
	expect(l, 204, a, handoff.Offer, handoff.Offering{Work: work, To: handoff.Anyone})
	expect(l, 400, b, handoff.End, done("attempt_001"))
	expect(l, 202, b, handoff.Claim, claim)
	expect(l, 202, b, handoff.Claim, claim)
	expect(l, 423, a, handoff.End, done("attempt_001"))
	l.Pass(50 * time.Second)
	expect(l, 202, b, handoff.Renew, handoff.Renewal{Holding: holding("attempt_001")})
	l.Pass(50 * time.Second)
	expect(l, 423, a, handoff.Claim, retry)
	l.Pass(11 * time.Second)
	expect(l, 504, b, handoff.End, done("attempt_001"))
	expect(l, 504, b, handoff.Renew, handoff.Renewal{Holding: holding("attempt_001")})
	expect(l, 504, a, handoff.Claim, claim)
	expect(l, 202, b, handoff.Claim, retry)

	blocked := done("attempt_002")
	blocked.State, blocked.Status, blocked.NeedsHuman = handoff.Blocked, 412, true
	expect(l, 412, b, handoff.End, blocked)
	expect(l, 412, b, handoff.Claim, retry)
	statetest.Refused(l, "not_the_creator", l.Operator(1), handoff.Decide, handoff.Ruling{Subject: "h", Approved: true})
	if _, err := statetest.Try(l, a, handoff.Decide, handoff.Ruling{Subject: "h", Approved: true}); err == nil {
		t.Fatal("an agent approved")
	}
	expect(l, 301, l.Operator(0), handoff.Decide, handoff.Ruling{Subject: "h"})
	expect(l, 301, b, handoff.Claim, retry)
	expect(l, 202, l.Operator(0), handoff.Decide, handoff.Ruling{Subject: "h", Approved: true})
	expect(l, 409, b, handoff.Claim, claim)
	expect(l, 202, b, handoff.Claim, retry)
	expect(l, 200, b, handoff.End, done("attempt_003"))
	expect(l, 200, b, handoff.End, done("attempt_003"))
	expect(l, 409, a, handoff.Claim, retry)

	claim.Fingerprint = handoff.Digest("v2")
	expect(l, 202, a, handoff.Claim, claim)
	expect(l, 200, a, handoff.End, done("attempt_004"))
	expect(l, 409, a, handoff.Claim, retry)

	statetest.Refused(l, "invalid_field", a, handoff.Claim, handoff.Claiming{Work: handoff.Work{Handoff: "some task text"}})
	expect(l, 202, a, handoff.Offer, handoff.Offering{Work: handoff.Work{Handoff: "ours", Local: true}, To: handoff.Anyone})
	statetest.Refused(l, "delegation_off", b, handoff.Claim, handoff.Claiming{Work: handoff.Work{Handoff: "ours"}})
}

func TestEachNodePromotesForItself(t *testing.T) {
	l := statetest.New(t, 2, handoff.Rules)
	for i, node := range l.Nodes {
		promotion := handoff.Proposal{Item: "mem_1", Approval: handoff.Digest(string(node))}
		expect(l, 412, node.Actor("a"), handoff.Promote, promotion)
		expect(l, 202, l.Operator(i), handoff.Approve, handoff.Ruling{Subject: "mem_1", Approved: true, Record: promotion.Approval})
		expect(l, 200, node.Actor("a"), handoff.Promote, promotion)
		expect(l, 204, node.Actor("a"), handoff.Promote, promotion)
	}
}
