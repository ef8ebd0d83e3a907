package state_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/state/statetest"
)

// edit is an operation that writes and deletes rows, and then ends as it is told.
type edit struct {
	Put, Delete []string
	Size        int
	End         string
	Deadline    int64 // seconds
}

var (
	rows  = state.NewTable[string]("test")
	alarm = &state.Timer{Kind: "test.alarm", Fire: func(tx *state.Tx, key string) error {
		rows.Put(tx, "rang/"+key, "x")
		return nil
	}}
	editOp = &state.Op[edit, []string]{Kind: "test.edit", Apply: func(tx *state.Tx, e edit) (seen []string, _ error) {
		for _, key := range e.Put {
			if rows.Put(tx, key, "x"+strings.Repeat("x", e.Size)); e.Deadline > 0 {
				alarm.Set(tx, key, time.Duration(e.Deadline)*time.Second)
			}
		}
		for _, key := range e.Delete {
			rows.Delete(tx, key)
			alarm.Cancel(tx, key)
		}
		switch e.End {
		case "refuse":
			return nil, refusal.Invalid.New("told_to", "no")
		case "panic":
			panic("poison")
		case "reverse":
			for key := range rows.Scan(tx, state.Range{From: "d", Reverse: true}) {
				seen = append(seen, key)
			}
		case "scan":
			seen = keys(tx, "")
		}
		return seen, nil
	}}
)

func keys(r state.Reader, prefix string) (all []string) {
	for key := range rows.All(r, prefix) {
		all = append(all, key)
	}
	return all
}

func newLedger(t testing.TB) (*statetest.Ledger, identity.Actor) {
	l := statetest.New(t, 1, state.Rules{editOp, alarm})
	return l, l.Operator(0)
}

func TestAnOperationAppliesWhollyOrNotAtAll(t *testing.T) {
	l, me := newLedger(t)
	statetest.Do(l, me, editOp, edit{Put: []string{"kept"}})
	lost := edit{Put: []string{"a", "b"}, Delete: []string{"kept"}, Deadline: 1}
	for code, change := range map[string]func(*edit){
		"told_to":     func(e *edit) { e.End = "refuse" },
		"rule_failed": func(e *edit) { e.End = "panic" },
		"write_limit": func(e *edit) { e.Size = state.MaxOpWrite / 2 },
	} {
		e := lost
		change(&e)
		bad, after := statetest.Request(l, "", editOp, e), statetest.Request(l, "", editOp, edit{End: "scan"})
		results := l.Block(l.Batch(me.Node(), bad, after)).Results
		seen, _ := editOp.Decode(results[after.ID(me.Node())])
		_, open := state.NextTick(l)
		if got := results[bad.ID(me.Node())].Refusal; got == nil || got.Code != code || !slices.Equal(seen, []string{"kept"}) || !slices.Equal(keys(l, ""), seen) || open {
			t.Errorf("%s: refusal %v, rows %v, deadline open %v", code, got, seen, open)
		}
	}
}

func TestScansSeeTheBlocksOwnWrites(t *testing.T) {
	l, me := newLedger(t)
	statetest.Do(l, me, editOp, edit{Put: []string{"b", "c", "e"}})
	if got := statetest.Do(l, me, editOp, edit{Put: []string{"a", "c", "d", "f"}, Delete: []string{"b"}, End: "scan"}); fmt.Sprint(got) != "[a c d e f]" {
		t.Errorf("forwards: %v", got)
	}
	if got := statetest.Do(l, me, editOp, edit{Put: []string{"b", "g"}, Delete: []string{"c"}, End: "reverse"}); fmt.Sprint(got) != "[d b a]" {
		t.Errorf("backwards: %v", got)
	}
}

func TestReplaysChangeNothing(t *testing.T) {
	l, me := newLedger(t)
	request := statetest.Request(l, "", editOp, edit{Put: []string{"a"}})
	batch := l.Batch(me.Node(), request, request)
	before := l.Head().Tree.Size
	first := l.Block(batch).Head
	if _, err := l.Machine.Admit(l, batch, l.Now); !errors.Is(err, state.ErrReplayed) || l.Block(batch).Head.Now != first.Now {
		t.Errorf("a replayed batch: %v", err)
	}
	if again := l.Block(l.Batch(me.Node(), request)); len(again.Results) > 0 || again.Head.Tree.Size != before+1 {
		t.Errorf("an operation was carried out %d times", again.Head.Tree.Size-before)
	}
}

func TestBadBatchesDoNotOpen(t *testing.T) {
	l, me := newLedger(t)
	good := l.Batch(me.Node(), statetest.Request(l, "", editOp, edit{}))
	if _, err := l.Machine.OpenBatch(l, good.Raw); err != nil {
		t.Fatal(err)
	}
	stranger, _ := identity.NewSecrets()
	foreign := good.Batch
	foreign.Node = stranger.DID
	bad := [][]byte{
		nil, good.Raw[:70], make([]byte, state.MaxBatchBytes+1),
		statetest.Must(good.Sign(stranger.Signing, l.Machine.Federation())),
		statetest.Must(foreign.Sign(stranger.Signing, l.Machine.Federation())),
		statetest.Must(good.Sign(l.Secrets[me.Node()].Signing, identity.ID{1})),
	}
	for i := range good.Raw {
		flipped := bytes.Clone(good.Raw)
		flipped[i] ^= 1
		bad = append(bad, flipped)
	}
	for i, raw := range bad {
		if _, err := l.Machine.OpenBatch(l, raw); err == nil {
			t.Errorf("bad batch %d opened", i)
		}
	}
}

func TestMalformedOperationsAreRefused(t *testing.T) {
	l, me := newLedger(t)
	for i, c := range []struct {
		code    string
		request state.Request
	}{
		{"unknown_operation", state.Request{Kind: "nothing"}},
		{"malformed_operation", state.Request{Kind: editOp.Kind, Body: []byte(`{"Put":["a"],"Put":["b"]}`)}},
		{"malformed_operation", state.Request{Kind: editOp.Kind, Body: []byte(`{"Put":["a"],"put":["b"]}`)}},
		{"malformed_operation", state.Request{Kind: editOp.Kind, Body: []byte(`{"Put":["a"]}`), Agent: "did:acip:other#agent"}},
		{"operation_too_large", state.Request{Kind: editOp.Kind, Body: make([]byte, state.MaxOpBytes+1)}},
	} {
		c.request.Key[0] = byte(i + 1)
		if got := l.Block(l.Batch(me.Node(), c.request)).Results[c.request.ID(me.Node())].Refusal; got == nil || got.Code != c.code || len(keys(l, "")) > 0 {
			t.Errorf("case %d: got %v, want %s", i, got, c.code)
		}
	}
}

func TestQuotaCountsRefusalsAndRefills(t *testing.T) {
	l, _ := newLedger(t)
	observer := l.Join(identity.Observer)
	junk := func() *state.SignedBatch {
		request := statetest.Request(l, "", editOp, edit{})
		request.Body = make([]byte, 400<<10)
		return l.Batch(observer, request)
	}
	for range l.Genesis.Params.ObserverQuota.Burst / (400 << 10) {
		if len(l.Block(junk()).Results) != 1 {
			t.Fatal("a batch within the quota was left out")
		}
	}
	over := junk()
	if _, err := l.Machine.Admit(l, over, l.Now); !errors.Is(err, state.ErrOverQuota) || len(l.Block(over).Results) > 0 {
		t.Fatalf("a batch over the quota: %v", err)
	}
	if _, err := l.Machine.Admit(l, over, l.Now.Add(2*time.Hour)); err != nil {
		t.Fatalf("after the quota refilled: %v", err)
	}
}

func TestWhatDoesNotFitABlockCarriesOver(t *testing.T) {
	l, me := newLedger(t)
	var requests []state.Request
	for i := range 10 {
		requests = append(requests, statetest.Request(l, "", editOp, edit{Put: []string{fmt.Sprint(i)}, Size: 500 << 10}))
	}
	blocks := 0
	for ; len(keys(l, "")) < len(requests) && blocks < 10; blocks++ {
		l.Block(l.Batch(me.Node(), requests...))
	}
	if blocks != 3 || l.Head().Tree.Size != 10 {
		t.Errorf("%d entries in %d blocks", l.Head().Tree.Size, blocks)
	}

	var many []string
	for i := range 600 {
		many = append(many, fmt.Sprint("timer", i))
	}
	statetest.Do(l, me, editOp, edit{Put: many, Deadline: 1})
	for len(keys(l, "rang/")) == 0 {
		l.Outage(time.Second)
	}
	first := len(keys(l, "rang/"))
	if l.Pass(time.Second); first >= len(many) || len(keys(l, "rang/")) != len(many) {
		t.Errorf("%d deadlines fired in one block, and %d in the end", first, len(keys(l, "rang/")))
	}
}

func TestEmptyBlocksLeaveTheAppHash(t *testing.T) {
	l, me := newLedger(t)
	statetest.Do(l, me, editOp, edit{Put: []string{"a"}, Deadline: 3600})
	before := l.Head().Now.AppHash()
	if l.Pass(59 * time.Minute); l.Head().Now.AppHash() != before {
		t.Error("the app hash moved with nothing due")
	}
	if l.Pass(2 * time.Minute); len(keys(l, "rang/")) != 1 {
		t.Error("the deadline did not fire")
	}
	if _, open := state.NextTick(l); open {
		t.Error("blocks are still asked for")
	}
}

func TestIdlenessAndOutagesCostAtMostAnEighthOfAWindow(t *testing.T) {
	l, me := newLedger(t)
	statetest.Do(l, me, editOp, edit{Put: []string{"a", "cancelled"}, Deadline: 80})
	l.Outage(24 * time.Hour) // the first block's time was stale
	if left, _ := alarm.Left(l, "a"); left != 80*time.Second {
		t.Errorf("the deadline started early: %s is left", left)
	}
	l.Outage(24 * time.Hour)
	if left, _ := alarm.Left(l, "a"); left < 70*time.Second || left == 80*time.Second {
		t.Errorf("after an outage, %s is left", left)
	}
	statetest.Do(l, me, editOp, edit{Delete: []string{"cancelled"}})
	if l.Pass(80 * time.Second); fmt.Sprint(keys(l, "rang/")) != "[a]" {
		t.Errorf("fired: %v", keys(l, "rang/"))
	}
}

func TestTheLogReadsOnFromShelfToShelf(t *testing.T) {
	l, me := newLedger(t)
	const edge = state.ShelfEntries
	growTo := func(size int64) {
		for l.Head().Tree.Size < size {
			requests := make([]state.Request, min(size-l.Head().Tree.Size, 999))
			for i := range requests {
				requests[i] = statetest.Request(l, "", editOp, edit{})
			}
			l.Block(l.Batch(me.Node(), requests...))
		}
	}
	for _, size := range []int64{edge - 1, edge, 2*edge + 5} {
		growTo(size)
		for _, from := range []int64{0, edge - 1, edge, edge + 1, size - 1, size} {
			next := from
			for index, result := range state.Log(l, from) {
				if index != next || len(result.Entry) == 0 {
					t.Fatalf("from %d of %d: got entry %d in place of %d", from, size, index, next)
				}
				next++
			}
			if next != max(size, from) {
				t.Errorf("from %d of %d: the log ends at %d", from, size, next)
			}
		}
	}
}
