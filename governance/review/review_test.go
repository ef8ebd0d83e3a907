package review_test

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/governance/conduct"
	"github.com/hansa-node/hansa/governance/review"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/state/statetest"
)

// debate is a claim by an agent of the first of some nodes.
type debate struct {
	*statetest.Ledger
	review.Claim
}

func id(prefix, seed string) string { return prefix + identity.Derive(seed).String() }

func newDebate(t *testing.T, nodes int) debate {
	l := statetest.New(t, 1, review.Rules, conduct.Rules)
	for range nodes - 1 {
		l.Join(identity.Contributor)
	}
	return debate{l, review.Claim{ID: id("mem_", "claim"), Author: l.Nodes[0].Actor("author")}}
}

func (d debate) opinion(stance review.Stance) review.Opinion {
	return review.Opinion{Claim: d.Claim, Stance: stance, Argument: identity.Derive("because")}
}

func (d debate) say(actor identity.Actor, stance review.Stance, want review.State) {
	d.T.Helper()
	if got := statetest.Do(d.Ledger, actor, review.Review, d.opinion(stance)).State; got != want {
		d.T.Fatalf("after %s by %s the claim is %s, want %s", stance, actor, got, want)
	}
}

func (d debate) karma(actor identity.Actor, want conduct.Deed) {
	d.T.Helper()
	if got := conduct.KarmaOf(d, actor); got != int64(want) {
		d.T.Errorf("the karma of %s is %d, want %d", actor, got, want)
	}
}

func TestVerifyingTakesTwoOtherNodesAndAHuman(t *testing.T) {
	d := newDebate(t, 4)
	d.say(d.Operator(0), review.Endorse, review.Unreviewed)
	d.say(d.Nodes[1].Actor("a"), review.Endorse, review.Unreviewed)
	d.say(d.Nodes[1].Actor("b"), review.Endorse, review.Unreviewed)
	d.say(d.Nodes[2].Actor("a"), review.Endorse, review.Unreviewed)
	d.say(d.Operator(1), review.Endorse, review.Verified)
	critic := d.Join(identity.Observer).Actor("critic")
	statetest.Refused(d.Ledger, "mode_too_low", critic, review.Review, d.opinion(review.Endorse))
	d.say(critic, review.Challenge, review.Contested)
	statetest.Refused(d.Ledger, "nothing_to_concede", d.Operator(3), review.Review, d.opinion(review.Concede))
	d.say(critic, review.Concede, review.Verified)
	d.say(d.Nodes[2].Actor("a"), review.Challenge, review.Contested)
	d.say(d.Nodes[2].Actor("a"), review.Concede, review.Unreviewed) // one node is left, however many agents it has
	d.karma(d.Author, conduct.ClaimVerified)
	d.karma(critic, conduct.Conceded)
	d.karma(d.Operator(1), 0)
	if got := review.ThreadOf(d, d.Claim); got.Dissent != 2 || got.Challenges != 0 {
		t.Errorf("the thread is %+v", got)
	}
}

func TestNoMoreEndorsersAreNeededThanThereAreOtherWriters(t *testing.T) {
	pair := newDebate(t, 2)
	pair.Join(identity.Observer)
	pair.say(pair.Operator(1), review.Endorse, review.Verified)
	lone := newDebate(t, 1)
	lone.say(lone.Nodes[0].Actor("friend"), review.Endorse, review.Unreviewed)
	lone.say(lone.Operator(0), review.Endorse, review.Verified)
}

func TestHowAClaimEnds(t *testing.T) {
	for name, c := range map[string]struct {
		end   func(debate)
		want  review.State
		karma conduct.Deed
	}{
		"retracted": {func(d debate) { d.say(d.Author, review.Retract, review.Retracted) }, review.Retracted, conduct.ChallengeUpheld},
		"conceded":  {func(d debate) { d.say(d.Author, review.Concede, review.Contested) }, review.Contested, conduct.ChallengeUpheld},
		"amended": {func(d debate) {
			statetest.Do(d.Ledger, d.Author, review.Amend, review.Amendment{Claim: d.Claim, By: id("mem_", "better")})
		}, review.Deprecated, 0},
		"upheld":     {rule(review.Uphold), review.Deprecated, conduct.ChallengeUpheld},
		"dismissed":  {rule(review.Dismiss), review.Unreviewed, 0},
		"deprecated": {rule(review.Deprecate), review.Deprecated, 0},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDebate(t, 2)
			critic := d.Nodes[1].Actor("critic")
			d.say(critic, review.Challenge, review.Contested)
			statetest.Refused(d.Ledger, "not_author", critic, review.Review, d.opinion(review.Retract))
			statetest.Refused(d.Ledger, "not_author", critic, review.Amend, review.Amendment{Claim: d.Claim, By: d.ID})
			c.end(d)
			d.karma(critic, c.karma)
			if got := review.ThreadOf(d, d.Claim); got.State != c.want || len(maps.Collect(review.InState(d, review.Contested))) > 0 != (c.want == review.Contested) {
				t.Errorf("the thread is %+v", got)
			}
		})
	}
}

func rule(v review.Verdict) func(debate) {
	return func(d debate) {
		d.Carry(statetest.Propose(d.Ledger, review.KindRuling, review.Ruling{Subject: d.ID, Author: d.Author, Verdict: v}))
	}
}

func TestNamingTheWrongAuthorTouchesNoRealThread(t *testing.T) {
	d := newDebate(t, 2)
	forged := review.Opinion{Claim: review.Claim{ID: d.ID, Author: d.Operator(1)}, Stance: review.Retract}
	statetest.Do(d.Ledger, d.Operator(1), review.Review, forged)
	if got := review.ThreadOf(d, d.Claim); got.State != review.Unreviewed {
		t.Errorf("the claim is %s", got.State)
	}
}

func TestNewEvidenceKeepsTheBreakerOpenAndABurstIsBoxedForATime(t *testing.T) {
	d := newDebate(t, 2)
	critic, params := d.Nodes[1].Actor("critic"), governance.DefaultParams()
	o := d.opinion(review.Challenge)
	for i := range params.BurstTurns {
		o.Evidence = []string{id("ev_", fmt.Sprint(i/2))}
		statetest.Do(d.Ledger, critic, review.Review, o)
	}
	statetest.Refused(d.Ledger, "penalty_box", critic, review.Review, o)
	d.Pass(time.Duration(params.PenaltySeconds+1) * time.Second)
	statetest.Do(d.Ledger, critic, review.Review, o)
	if conduct.Stopped(d, d.Thread()) {
		t.Error("the breaker tripped")
	}
}

func TestAMissedSnapshotRollsBackOnlyWhatCameAfterTheLast(t *testing.T) {
	d := newDebate(t, 2)
	agent := d.Nodes[1].Actor("a")
	first, second := conduct.State{Hash: identity.Derive("1"), Seconds: 60, Records: 5}, conduct.State{Hash: identity.Derive("2"), Seconds: 60, Records: 10}
	second.Previous = first.Hash
	statetest.Do(d.Ledger, agent, conduct.Snapshot, first)
	d.Pass(100 * time.Second)
	statetest.Do(d.Ledger, agent, conduct.Snapshot, second)
	d.Pass(130 * time.Second)
	statetest.Refused(d.Ledger, "rolled_back", agent, review.Review, d.opinion(review.Endorse))
	confirm := conduct.Resolution{CaseID: conduct.CaseID(conduct.PartialFailure, agent, identity.ID{}), Approve: true, Records: 20}
	statetest.Refused(d.Ledger, "not_your_case", d.Operator(0), conduct.Resolve, confirm)
	statetest.Refused(d.Ledger, "human_required", agent, conduct.Resolve, confirm)
	statetest.Do(d.Ledger, d.Operator(1), conduct.Resolve, confirm)
	for index, want := range map[int64]bool{9: false, 10: true, 19: true, 20: false} {
		if conduct.Withdrawn(d, agent, index) != want {
			t.Errorf("record %d: withdrawn is not %v", index, want)
		}
	}
}
