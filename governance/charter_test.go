package governance_test

import (
	"testing"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/state/statetest"
)

var text = governance.Motion{Kind: governance.KindText, Title: "x"}

func member(l *statetest.Ledger, did identity.DID) governance.Member {
	m, _ := governance.MemberOf(l, did)
	return m
}

func pass[T any](l *statetest.Ledger, kind string, change T) {
	l.T.Helper()
	if p := l.Carry(statetest.Propose(l, kind, change)); p.State != governance.Passed {
		l.T.Fatalf("%s is %s %s", kind, p.State, p.Reason)
	}
}

func TestAPauseStopsWritesAndDeadlinesAndLapses(t *testing.T) {
	write := &state.Op[struct{}, bool]{Kind: "write", Access: state.Access{Mode: identity.Contributor}, Apply: func(*state.Tx, struct{}) (bool, error) { return true, nil }}
	l := statetest.New(t, 4, state.Rules{write})
	pass(l, governance.KindParams, map[string]int{"vote_seconds": 3600})
	open := statetest.Do(l, l.Operator(0), governance.Propose, text)
	call := func(i int) bool { return statetest.Do(l, l.Operator(i), governance.Pause, struct{}{}).Paused }

	statetest.Refused(l, "human_required", l.Nodes[0].Actor("a"), governance.Pause, struct{}{})
	if call(0) || !call(1) {
		t.Fatal("one of four paused, or two did not")
	}
	statetest.Refused(l, "paused", l.Operator(2), write, struct{}{})
	statetest.Do(l, l.Operator(2), governance.Vote, governance.Casting{ProposalID: open.ID, Choice: governance.No})
	statetest.Do(l, l.Operator(2), governance.Challenge, governance.Objection{ProposalID: open.ID})
	l.Pass(20 * time.Hour)
	call(2)
	call(3)
	l.Pass(20 * time.Hour)
	if p, _ := governance.ProposalOf(l, open.ID); p.State != governance.Open || !governance.PauseOf(l).Paused {
		t.Fatalf("in a renewed pause the proposal is %s, and the pause %+v", p.State, governance.PauseOf(l))
	}
	l.Pass(6 * time.Hour)
	statetest.Do(l, l.Operator(2), write, struct{}{})
	if p, _ := governance.ProposalOf(l, open.ID); p.State != governance.Expired {
		t.Errorf("after the pause the proposal is %s", p.State)
	}

	call(0)
	l.Pass(2 * time.Hour)
	if call(1) || !call(2) {
		t.Fatal("an old call still counted")
	}
	pass(l, governance.KindResume, struct{}{})
	statetest.Do(l, l.Operator(2), write, struct{}{})
	if _, ticking := state.NextTick(l); ticking {
		t.Error("the ledger cannot rest")
	}
}

func TestAnAmendmentBindsOnlyThoseWhoAcceptIt(t *testing.T) {
	l := statetest.New(t, 4)
	pass(l, governance.KindAmend, governance.Amendment{Text: "Be kind."})
	holdout := member(l, l.Nodes[3])
	if holdout.InForce() != identity.Observer || !member(l, l.Nodes[0]).Is(identity.Governor) || len(state.ValidatorsOf(l).Current) != 4 {
		t.Errorf("the governor that did not vote: %+v", holdout)
	}
	statetest.Refused(l, "mode_too_low", l.Operator(3), governance.Propose, text)
	statetest.Refused(l, "invalid_field", l.Operator(3), governance.Accept, governance.Acceptance{Constitution: "sha256:0"})
	statetest.Do(l, l.Operator(3), governance.Accept, governance.Acceptance{Constitution: governance.ConstitutionHash("Be kind.")})
	statetest.Do(l, l.Operator(3), governance.Propose, text)
	if _, writers := governance.Headcount(l); writers != 4 {
		t.Errorf("%d nodes can write", writers)
	}
}

func TestVotesAdmitRescopeAndSetParameters(t *testing.T) {
	l := statetest.New(t, 1)
	applicant, _ := identity.NewSecrets()
	stranger, _ := identity.NewSecrets()
	pass(l, governance.KindAdmit, governance.Admission{Claim: applicant.Claim(l.Machine.Federation()), Mode: identity.Contributor})
	pass(l, governance.KindMode, governance.ModeChange{Node: applicant.DID, Scopes: []string{governance.ScopePublic}})
	if m := member(l, applicant.DID); !m.Is(identity.Contributor) || len(m.ScopesInForce()) != 1 {
		t.Errorf("admitted as %+v", m)
	}

	for _, bad := range []string{`{"vote_seconds":0}`, `{"no_such":1}`, `{"quota":{"burst":1}}`, `[]`} {
		statetest.Refused(l, "invalid_field", l.Operator(0), governance.Propose, governance.Motion{Kind: governance.KindParams, Title: "x", Change: []byte(bad)})
	}
	knock := governance.Application{Claim: stranger.Claim(l.Machine.Federation())}
	statetest.Refused(l, "invite_needed", l.Operator(0), governance.Join, knock)
	pass(l, governance.KindParams, map[string]bool{"open_admission": true})
	if m := statetest.Do(l, l.Operator(0), governance.Join, knock); m.Mode != identity.Observer {
		t.Errorf("a stranger joined as %s", m.Mode)
	}

	if pass(l, governance.KindRules, governance.Upgrade{Version: 2}); governance.Supported(l) == nil {
		t.Error("rules that this release lacks are supported")
	}
}

func TestAnObserverChallengesAtALowRate(t *testing.T) {
	l := statetest.New(t, 1)
	observer := l.Join(identity.Observer).Actor("agent")
	object := func() governance.Objection {
		return governance.Objection{ProposalID: statetest.Do(l, l.Operator(0), governance.Propose, text).ID}
	}
	for range governance.DefaultParams().ObserverChallenges {
		statetest.Do(l, observer, governance.Challenge, object())
	}
	last := object()
	statetest.Refused(l, "too_many_challenges", observer, governance.Challenge, last)
	l.Outage(time.Hour)
	statetest.Do(l, observer, governance.Challenge, last)
	last.Evidence = []string{"free text"}
	statetest.Refused(l, "invalid_field", observer, governance.Challenge, last)
	if got := governance.Objections(l, last.ProposalID); len(got) != 1 || got[0].By != observer {
		t.Errorf("on record: %+v", got)
	}
}

func TestARotationCannotTakeTheRecoveryKeyOrAnothersKeys(t *testing.T) {
	l := statetest.New(t, 2)
	own, federation := l.Secrets[l.Nodes[1]], l.Machine.Federation()
	next, recovery := identity.NewSecrets()
	next.DID = own.DID
	rotation := func() governance.Rotation {
		return governance.Rotation{From: own.Signing.Public(), Claim: next.Claim(federation)}
	}
	statetest.Refused(l, "invalid_field", l.Operator(1), governance.Rotate, rotation())
	statetest.Refused(l, "wrong_recovery_key", l.Operator(0), governance.Recover, governance.NewRecovery(recovery, federation, next.Claim(federation)))
	next.Recovery, next.Consensus = own.Recovery, l.Secrets[l.Nodes[0]].Consensus
	statetest.Refused(l, "key_in_use", l.Operator(1), governance.Rotate, rotation())
	next.Consensus = identity.NewKey()
	statetest.Refused(l, "keys_changed", l.Operator(0), governance.Rotate, rotation())
	statetest.Do(l, l.Operator(1), governance.Rotate, rotation())
	if got := governance.ReadableBy(l, own.Transport.Public()); got != l.Head().Height {
		t.Errorf("the old key reads up to block %d of %d", got, l.Head().Height)
	}
	statetest.Refused(l, "batch_refused", l.Operator(1), governance.Propose, text)
}
