package node_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/governance/conduct"
	"github.com/hansa-node/hansa/governance/review"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/nodetest"
)

func argue(t *testing.T, c *client.Client, ref api.MemoryRef, stance review.Stance, argument string) memory.Turn {
	t.Helper()
	nodetest.Await(t, c, api.GetMemory, ref, nil)
	return nodetest.Must(t, c, api.ReviewMemory, api.NewReview{MemoryRef: ref, Stance: stance, Argument: argument})
}

func answer(t *testing.T, n *nodetest.Node, trouble conduct.Trouble, agent identity.Actor, yes bool) string {
	t.Helper()
	var id string
	nodetest.Await(t, n.Operator, api.ListInbox, api.None{}, func(l api.List[api.InboxItem]) bool {
		return slices.ContainsFunc(l.Items, func(item api.InboxItem) bool {
			id = item.ID
			return item.Kind == string(trouble) && strings.Contains(item.Title, string(agent))
		})
	})
	return nodetest.Must(t, n.Operator, api.AnswerInbox, api.InboxAnswer{ID: id, Approve: &yes}).Outcome
}

func TestEachConductMechanismGoesFromItsTriggerToAPerson(t *testing.T) {
	t.Parallel()
	governor := nodetest.Start(t, func(o *node.Options) { o.Params.PenaltySeconds = 3600 })
	member := governor.Invite(identity.Contributor)
	referee := governor.Agent("referee")
	nodetest.Carry(t, conduct.KindReferee, conduct.Appointment{Agent: governor.DID().Actor("referee")}, governor)
	story := func(name string, tell func(t *testing.T, agent *client.Client, did identity.Actor, ref api.MemoryRef)) {
		t.Run(name, func(t *testing.T) {
			tell(t, member.Agent(name), member.DID().Actor(name), publish(t, governor, "about "+name))
		})
	}
	conductOf := func(t *testing.T, n *nodetest.Node, did identity.Actor, done func(api.Conduct) bool) {
		t.Helper()
		nodetest.Await(t, n.Operator, api.GetConduct, api.ConductQuery{Agent: string(did)}, done)
	}
	alerted := func(t *testing.T, trouble conduct.Trouble, did identity.Actor) {
		t.Helper()
		nodetest.Await(t, referee, api.ListCases, api.Paging{}, func(p api.Page[conduct.Case]) bool {
			return slices.ContainsFunc(p.Items, func(c conduct.Case) bool { return c.Trouble == trouble && c.Agent == did })
		})
	}
	trip := func(t *testing.T, agent *client.Client, ref api.MemoryRef) {
		for range 1 + conduct.Three {
			argue(t, agent, ref, review.Challenge, "")
		}
	}

	story("breaker", func(t *testing.T, agent *client.Client, did identity.Actor, ref api.MemoryRef) {
		trip(t, agent, ref)
		nodetest.Refused(t, "thread_paused", referee, api.ReviewMemory, api.NewReview{MemoryRef: ref, Stance: review.Endorse})
		answer(t, governor, conduct.Breaker, did, true)
		argue(t, agent, ref, review.Concede, "")
		if thread := nodetest.Must(t, member.Operator, api.GetThread, api.ThreadQuery{MemoryRef: ref}); thread.Paused || len(thread.Items) != 5 {
			t.Errorf("the thread is %+v", thread)
		}
	})

	story("strikes", func(t *testing.T, agent *client.Client, did identity.Actor, _ api.MemoryRef) {
		for range conduct.Three {
			trip(t, agent, publish(t, governor, "another"))
		}
		nodetest.Refused(t, "quarantined", agent, api.PublishMemory, claim("still here"))
		nodetest.Refused(t, "quarantined", agent, api.Propose, motion("free me"))
		lift := strings.TrimPrefix(answer(t, member, conduct.Quarantine, did, true), "proposed as ")
		nodetest.Must(t, governor.Operator, api.Vote, governance.Casting{ProposalID: lift, Choice: governance.Yes})
		conductOf(t, member, did, func(c api.Conduct) bool { return len(c.Restraints) == 0 && c.Karma == 3*int64(conduct.Struck) })
		back := nodetest.Await(t, agent, api.PublishMemory, claim("back"), nil)
		nodetest.Await(t, governor.Operator, api.GetMemory, api.MemoryRef{ID: back.MemoryID}, nil)
	})

	story("karma", func(t *testing.T, agent *client.Client, did identity.Actor, ref api.MemoryRef) {
		nodetest.Must(t, agent, api.PublishMemory, claim("the valve leaks"))
		nodetest.Must(t, member.Agent("newcomer"), api.PublishMemory, claim("the valve leaks"))
		leader := func(want bool) {
			nodetest.Await(t, governor.Operator, api.SearchMemory, api.MemoryQuery{Q: "valve"}, func(p api.Page[memory.Envelope]) bool {
				return len(p.Items) == 2 && (p.Items[0].Provenance.Author == did) == want
			})
		}
		leader(false)
		argue(t, agent, ref, review.Challenge, "the gauge was off")
		nodetest.Carry(t, review.KindRuling, review.Ruling{Subject: ref.ID, Verdict: review.Uphold}, governor)
		leader(true)
		nodetest.Await(t, governor.Operator, api.SearchMemory, api.MemoryQuery{Q: "karma", ReviewState: review.Deprecated}, func(p api.Page[memory.Envelope]) bool {
			return len(p.Items) == 1 && p.Items[0].Dissent[0].Text == "the gauge was off"
		})
	})

	story("soup", func(t *testing.T, agent *client.Client, did identity.Actor, ref api.MemoryRef) {
		nodetest.Carry(t, governance.KindParams, map[string]int{"penalty_seconds": 1}, governor)
		argue(t, agent, ref, review.Challenge, "This is plainly wrong.")
		argue(t, agent, ref, review.Challenge, "this is PLAINLY wrong!")
		foul := api.Foul{MemoryRef: ref, Agent: did}
		nodetest.Refused(t, "not_a_referee", agent, api.CallFoul, foul)
		nodetest.Await(t, referee, api.CallFoul, foul, nil) // once the first penalty is over
		nodetest.Refused(t, "penalty_box", agent, api.ReviewMemory, api.NewReview{MemoryRef: ref, Stance: review.Concede})
		answer(t, governor, conduct.Soup, did, true)
		argue(t, agent, ref, review.Concede, "Fair enough.")
	})

	story("rollback", func(t *testing.T, agent *client.Client, did identity.Actor, _ api.MemoryRef) {
		write := func() api.MemoryRef {
			return api.MemoryRef{ID: nodetest.Must(t, agent, api.PublishMemory, claim("a finding")).MemoryID}
		}
		first := nodetest.Must(t, agent, api.PostSnapshot, api.NewSnapshot{State: []byte(`{"step":1}`)})
		sound := write()
		good := nodetest.Must(t, agent, api.PostSnapshot, api.NewSnapshot{State: []byte(`{"step":2}`), Previous: first.Hash})
		doubtful := write()
		got := nodetest.Must(t, agent, api.PostSnapshot, api.NewSnapshot{State: []byte(`{"step":9}`), Previous: first.Hash})
		if got.Signal != conduct.PartialFailureDetected || got.Hash != good.Hash || string(got.State) != `{"step":2}` {
			t.Errorf("a broken link gave %+v", got)
		}
		nodetest.Refused(t, "rolled_back", agent, api.PublishMemory, claim("more"))
		answer(t, member, conduct.PartialFailure, did, true)
		for ref, withdrawn := range map[api.MemoryRef]bool{sound: false, doubtful: true, write(): false} {
			nodetest.Await(t, governor.Operator, api.GetMemory, ref, func(e memory.Envelope) bool { return e.Withdrawn == withdrawn })
		}
	})

	story("snapshots", func(t *testing.T, agent *client.Client, did identity.Actor, _ api.MemoryRef) {
		posted := nodetest.Must(t, agent, api.PostSnapshot, api.NewSnapshot{Hash: governance.ConstitutionHash("my own state"), Seconds: 1})
		alerted(t, conduct.PartialFailure, did)
		nodetest.Await(t, agent, api.GetSnapshot, api.None{}, func(s api.Snapshot) bool { return s.Signal != "" && s.Hash == posted.Hash })
		answer(t, member, conduct.PartialFailure, did, true)
	})

	story("heartbeat", func(t *testing.T, agent *client.Client, did identity.Actor, _ api.MemoryRef) {
		nodetest.Must(t, agent, api.Heartbeat, api.Beat{Seconds: new(int64(1))})
		conductOf(t, governor, did, func(c api.Conduct) bool {
			nodetest.Must(t, agent, api.Heartbeat, api.Beat{})
			return !c.LastBeat.IsZero()
		})
		alerted(t, conduct.Silence, did)
		conductOf(t, member, did, func(c api.Conduct) bool { return c.Pulse.Missed == conduct.Breach })
		if pulse := nodetest.Must(t, agent, api.Heartbeat, api.Beat{Seconds: new(int64(0))}); pulse.Missed != 0 || pulse.Breaches == 0 {
			t.Errorf("after its return: %+v", pulse)
		}
		answer(t, governor, conduct.Silence, did, true)
	})

	story("drift", func(t *testing.T, agent *client.Client, did identity.Actor, ref api.MemoryRef) {
		argue(t, agent, ref, review.Endorse, "")
		argue(t, agent, ref, review.Challenge, "I misread the units.")
		argue(t, agent, ref, review.Endorse, "")
		alerted(t, conduct.Drift, did)
		answer(t, governor, conduct.Drift, did, false)
		conductOf(t, member, did, func(c api.Conduct) bool { return c.Strikes == 1 })
	})
	fitsSchemas(t, governor)
}
