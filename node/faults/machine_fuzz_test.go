package faults_test

import (
	"encoding/binary"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/credit"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/node/service"
)

// busyLedger has three governors, credits, an active covenant and an open vote. Their
// ids differ in each process, so inputs name them by the placeholders that it returns.
func busyLedger(f *testing.F) (*statetest.Ledger, *strings.Replacer) {
	l := statetest.New(f, 3, slices.DeleteFunc(service.Rules(), func(r state.Rule) bool { return slices.Contains(governance.Rules, r) }))
	for node := range l.Nodes {
		l.Carry(statetest.Propose(l, credit.KindGrant, credit.Payment{To: l.Operator(node), Amount: 1000}))
		statetest.Do(l, l.Operator(node), credit.Stake, credit.Amount{Amount: 100})
	}
	owner := l.Operator(0)
	c := statetest.Do(l, owner, covenant.Create, covenant.Call[covenant.Creation]{Params: covenant.Creation{SpaceType: "book"}}).Detail
	id, by := c.ID, covenant.Label(c.Owner)
	statetest.Do(l, owner, covenant.AddTier, covenant.Call[covenant.NewTier]{Covenant: id, Agent: by, Params: covenant.NewTier{ID: "t"}})
	statetest.Do(l, owner, covenant.Transition, covenant.Call[covenant.Move]{Covenant: id, Agent: by, Params: covenant.Move{Target: covenant.Label(covenant.Open)}})
	admit := covenant.Call[covenant.Invitation]{Covenant: id, Agent: by, Params: covenant.Invitation{Joining: covenant.Joining{Tier: "t"}, Account: owner}}
	admit.Sealed = "1"
	member := statetest.Do(l, owner, covenant.Admit, admit).Detail.ID
	statetest.Do(l, owner, covenant.Transition, covenant.Call[covenant.Move]{Covenant: id, Agent: by, Params: covenant.Move{Target: covenant.Label(covenant.Active)}})
	draft := statetest.Do(l, owner, covenant.Propose, covenant.Call[covenant.Offer]{Covenant: id, Agent: covenant.Label(member), Params: covenant.Offer{Units: "7"}}).LogID()
	vote := statetest.Do(l, owner, governance.Propose, governance.Motion{Kind: governance.KindText, Title: "open"}).ID
	return l, strings.NewReplacer("$0", string(l.Nodes[0]), "$1", string(l.Nodes[1]), "$2", string(l.Nodes[2]), "$c", id, "$o", c.Owner, "$m", member, "$d", draft, "$p", vote)
}

// plausible gives each field of an input a value that its name suggests, so that seeds get past the first checks.
func plausible(v reflect.Value, name string) {
	texts := map[string]string{
		"Covenant": "$c", "Agent": "$o", "LogID": "$d", "ProposalID": "$p", "To": "$1", "Executor": "$1", "Node": "$2", "Account": "$1",
		"Choice": "yes", "Target": "LOCKED", "Handoff": "h", "Tier": "t", "Kind": governance.KindText, "Title": "t", "Mode": "observer",
	}
	switch {
	case !v.CanSet():
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			plausible(v.Field(i), v.Type().Field(i).Name)
		}
	case v.Type() == reflect.TypeFor[covenant.Decimal]():
		v.SetString("5")
	case v.Kind() == reflect.String:
		v.SetString(texts[name])
	case v.Kind() == reflect.Int64:
		v.SetInt(5)
	}
}

// FuzzOperations runs lines of "SENDER KIND BODY", each in a block of its own, through every rule of the ledger.
func FuzzOperations(f *testing.F) {
	base, names := busyLedger(f)
	var all []string
	for _, rule := range service.Rules() {
		if op := reflect.ValueOf(rule).Elem(); op.FieldByName("Apply").IsValid() {
			in := reflect.New(op.FieldByName("Apply").Type().In(1))
			plausible(in.Elem(), "")
			body := statetest.Must(json.Marshal(in.Interface(), json.OmitZeroStructFields(true)))
			all = append(all, fmt.Sprintf("0 %s %s", op.FieldByName("Kind"), body))
			f.Add(all[len(all)-1])
		}
	}
	f.Add(strings.Join(all, "\n"))
	f.Fuzz(func(t *testing.T, script string) {
		l := *base
		l.T, l.Memory, l.Blocks, l.Outcomes = t, maps.Clone(base.Memory), nil, slices.Clone(base.Outcomes)
		for i, line := range strings.Split(names.Replace(script), "\n") {
			sender, rest, _ := strings.Cut(line, " ")
			kind, body, _ := strings.Cut(rest, " ")
			if sender == "" {
				l.Outage(1000 * time.Hour)
				continue
			}
			request := state.Request{Agent: sender[1:], Kind: kind, Body: []byte(body)}
			binary.LittleEndian.PutUint64(request.Key[8:], uint64(i+1))
			batch := l.Batch(l.Nodes[int(sender[0])%len(l.Nodes)], request)
			replica := l.Machine.Execute(l.Memory, l.Head(), state.Block{Height: l.Head().Height + 1, Time: l.Now.Add(time.Millisecond), Batches: []*state.SignedBatch{batch}})
			out := l.Block(batch)
			if out.Head.Now != replica.Head.Now {
				t.Fatalf("two runs of %q differ", line)
			}
			for _, result := range out.Results {
				if result.Refusal != nil && result.Refusal.Code == "rule_failed" {
					t.Fatalf("%q: %v", line, result.Refusal)
				}
			}
		}
		var held int64
		for owner, b := range credit.Balances(l, "") {
			if held += b.Total(); min(b.Free, b.Staked, b.Locked, b.Escrowed) < 0 {
				t.Errorf("%s has %+v", owner, b)
			}
		}
		if held != credit.Granted(l) || len(governance.Governors(l)) == 0 {
			t.Errorf("%d of %d credits are held, and the governors are %v", held, credit.Granted(l), governance.Governors(l))
		}
	})
}

// FuzzBatch checks that only a member's own bytes open as a batch.
func FuzzBatch(f *testing.F) {
	l := statetest.New(f, 1, credit.Rules)
	good := l.Batch(l.Nodes[0], statetest.Request(l, "", credit.Stake, credit.Amount{Amount: 1}))
	f.Add(good.Raw)
	f.Fuzz(func(t *testing.T, raw []byte) {
		if _, err := l.Machine.OpenBatch(l, raw); (err == nil) != good.Is(raw) {
			t.Errorf("%q: %v", raw, err)
		}
	})
}
