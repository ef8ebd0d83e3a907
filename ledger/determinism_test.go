package ledger_test

import (
	"bytes"
	"errors"
	"log/slog"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/ledger/store"
)

// history is at least 500 blocks, with tied payouts, refusals and deadlines that fall together.
func history(t *testing.T) *statetest.Ledger {
	l := statetest.New(t, 4, covenant.Rules)
	for len(l.Blocks) < 500 {
		settleATie(l)
		motion := func() state.Request {
			return statetest.Request(l, "", governance.Propose, governance.Motion{Kind: governance.KindText, Title: "tied"})
		}
		l.Block(l.Batch(l.Nodes[0], motion(), motion()), l.Batch(l.Nodes[1], motion()))
		l.Pass(3 * 24 * time.Hour)
	}
	return l
}

func as[P any](c covenant.Covenant, agent string, params P) covenant.Call[P] {
	return covenant.Call[P]{Covenant: c.ID, Agent: covenant.Label(agent), Params: params}
}

func settleATie(l *statetest.Ledger) {
	owner := l.Operator(0)
	c := statetest.Do(l, owner, covenant.Create, as(covenant.Covenant{}, "", covenant.Creation{SpaceType: "book"})).Detail
	move := func(to covenant.State) {
		statetest.Do(l, owner, covenant.Transition, as(c, c.Owner, covenant.Move{Target: covenant.Label(to)}))
	}
	statetest.Do(l, owner, covenant.AddTier, as(c, c.Owner, covenant.NewTier{ID: "t"}))
	move(covenant.Open)
	var members []string
	for i := range 3 {
		admit := as(c, c.Owner, covenant.Invitation{Joining: covenant.Joining{Tier: "t"}, Account: l.Operator(i)})
		admit.Sealed = covenant.Label(covenant.Int(int64(i)))
		members = append(members, statetest.Do(l, owner, covenant.Admit, admit).Detail.ID)
	}
	move(covenant.Active)
	statetest.Refused(l, "not_home", l.Operator(3), covenant.Propose, as(c, members[0], covenant.Offer{Units: "1"}))
	for i, member := range members {
		draft := statetest.Do(l, l.Operator(i), covenant.Propose, as(c, member, covenant.Offer{Units: "7"})).LogID()
		statetest.Do(l, owner, covenant.ApproveDraft, as(c, c.Owner, covenant.Approval{LogID: covenant.Label(draft), Units: "7"}))
	}
	move(covenant.Locked)
	output := statetest.Do(l, owner, covenant.Generate, as(c, c.Owner, covenant.Pool{Amount: "1001"})).Detail.OutputID
	statetest.Do(l, owner, covenant.Confirm, as(c, c.Owner, covenant.Confirmation{OutputID: covenant.Label(output)}))
}

func mustAgree(t *testing.T, got, want state.Outcome) {
	t.Helper()
	if got.Head.Now.AppHash() != want.Head.Now.AppHash() ||
		!maps.EqualFunc(got.Results, want.Results, func(a, b state.Result) bool { return bytes.Equal(a.Entry, b.Entry) }) {
		t.Fatalf("the replicas differ at height %d", want.Head.Height)
	}
}

func TestReplicasAgreeAtEveryHeight(t *testing.T) {
	l := history(t)
	t.Run("with another clock", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { // in here it is the year 2000
			replica, head := statetest.Memory{}, l.Outcomes[0].Head
			replica.Apply(l.Outcomes[0].Writes)
			for i, block := range l.Blocks {
				out := l.Machine.Execute(replica, head, block)
				mustAgree(t, out, l.Outcomes[i+1])
				replica.Apply(out.Writes)
				head = out.Head
			}
		})
	})
	t.Run("reopened after every block, and losing each once before its commit", func(t *testing.T) {
		dir, writes := t.TempDir(), l.Outcomes[0].Writes
		for i, block := range l.Blocks {
			db, err := store.Open(dir, slog.New(slog.DiscardHandler))
			if err != nil {
				t.Fatal(err)
			}
			execute := func(r state.Reader) error {
				head, _ := state.HeadOf(r)
				out := l.Machine.Execute(r, head, block)
				mustAgree(t, out, l.Outcomes[i+1])
				writes = out.Writes
				return nil
			}
			// Each opening commits the block that the one before executed, and executes the next twice.
			if err := errors.Join(db.Apply(writes), db.View(execute), db.View(execute), db.Close()); err != nil {
				t.Fatal(err)
			}
		}
	})
}
