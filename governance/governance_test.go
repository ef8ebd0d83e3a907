package governance_test

import (
	"testing"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/state/statetest"
)

func TestAVoteClosesOnceItsOutcomeIsCertain(t *testing.T) {
	const yes, no, abstain = governance.Yes, governance.No, governance.Abstain
	l := statetest.New(t, 5)
	target := l.Join(identity.Observer)
	for _, c := range []struct {
		text  bool
		votes []governance.Choice
		want  governance.ProposalState
	}{
		{true, []governance.Choice{yes, no, yes, yes}, governance.Passed},
		{true, []governance.Choice{no, abstain, yes, no}, governance.Rejected},
		{false, []governance.Choice{yes, yes, yes, no, abstain}, governance.Rejected},
		{false, []governance.Choice{yes, yes, yes, yes}, governance.Passed},
	} {
		p := statetest.Propose(l, governance.KindText, struct{}{})
		if !c.text {
			p = statetest.Propose(l, governance.KindExpel, governance.Expulsion{Node: target})
		}
		for i, choice := range c.votes {
			if p.State != governance.Open {
				t.Fatalf("%v closed after %d votes", c.votes, i)
			}
			p = statetest.Do(l, l.Operator(i), governance.Vote, governance.Casting{ProposalID: p.ID, Choice: choice})
		}
		if p.State != c.want {
			t.Errorf("%v: %s, want %s", c.votes, p.State, c.want)
		}
	}
	statetest.Refused(l, "batch_refused", target.Actor(""), governance.Propose, governance.Motion{})
}

func TestOnlyTheElectoratesHumansVoteAndOnlyOnce(t *testing.T) {
	l := statetest.New(t, 3)
	late, observer := l.Join(identity.Contributor), l.Join(identity.Observer)
	motion := governance.Motion{Kind: governance.KindText, Title: "x"}
	statetest.Refused(l, "mode_too_low", observer.Actor(""), governance.Propose, motion)
	vote := governance.Casting{ProposalID: statetest.Do(l, late.Actor("agent"), governance.Propose, motion).ID, Choice: governance.Yes}
	statetest.Refused(l, "mode_too_low", late.Actor(""), governance.Vote, vote)
	statetest.Refused(l, "not_elected", late.Actor(""), governance.TakeSeat, struct{}{})
	l.Promote(late)
	statetest.Refused(l, "not_in_electorate", late.Actor(""), governance.Vote, vote)
	statetest.Refused(l, "human_required", l.Nodes[0].Actor("agent"), governance.Vote, vote)
	statetest.Do(l, l.Operator(0), governance.Vote, vote)
	statetest.Refused(l, "already_voted", l.Operator(0), governance.Vote, vote)
	l.Pass(7*24*time.Hour + time.Second)
	statetest.Refused(l, "vote_closed", l.Operator(1), governance.Vote, vote)
	if p, _ := governance.ProposalOf(l, vote.ProposalID); p.State != governance.Expired {
		t.Errorf("at its deadline the proposal is %s", p.State)
	}
}

func TestTheLedgerChecksEveryInvite(t *testing.T) {
	l := statetest.New(t, 1)
	joiner, _ := identity.NewSecrets()
	thief, _ := identity.NewSecrets()
	good := l.Application(joiner, identity.Contributor)
	forged, stolen := good, good
	forged.Grant.Signature[0] ^= 1
	stolen.Claim = thief.Claim(l.Machine.Federation())
	statetest.Refused(l, "invite_wrong", l.Operator(0), governance.Join, forged)
	statetest.Refused(l, "invite_wrong", l.Operator(0), governance.Join, stolen)
	statetest.Refused(l, "invalid_field", l.Operator(0), governance.Join, l.Application(thief, identity.Governor))
	statetest.Do(l, l.Operator(0), governance.Join, good)
	statetest.Refused(l, "invite_used", l.Operator(0), governance.Join, good)
	late := l.Application(thief, identity.Observer)
	l.Outage(2 * time.Hour)
	statetest.Refused(l, "invite_expired", l.Operator(0), governance.Join, late)
}
