// Package statetest drives the real state machine block by block, with no
// network, disk or clock, for testing rules.
package statetest

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Ledger is a federation's state. It is a [state.Reader].
type Ledger struct {
	Memory
	T       testing.TB
	Machine *state.Machine
	Genesis governance.Genesis
	// Nodes are the members in the order of joining, and Secrets their keys.
	Nodes   []identity.DID
	Secrets map[identity.DID]identity.Secrets
	// Now is the next block's time.
	Now time.Time
	// Blocks are those executed so far, and Outcomes what the genesis and each of them did.
	Blocks   []state.Block
	Outcomes []state.Outcome

	keys uint64
}

// New returns a federation of so many governors, with the rules of governance and those given.
func New(t testing.TB, governors int, rules ...state.Rules) *Ledger {
	t.Helper()
	founder, _ := identity.NewSecrets()
	l := &Ledger{
		Memory: Memory{}, T: t, Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		Nodes: []identity.DID{founder.DID}, Secrets: map[identity.DID]identity.Secrets{founder.DID: founder},
	}
	l.Genesis = governance.Genesis{Format: governance.GenesisFormat, Time: l.Now, Founder: founder.Claim(identity.ID{}), Params: governance.DefaultParams(), Credits: governance.DefaultCredits}
	l.Genesis.Constitution = governance.ConstitutionHash("")
	l.Machine = state.NewMachine(identity.Sum(Must(identity.Marshal(l.Genesis))), governance.Membership{}, append(rules, governance.Rules)...)
	l.store(Must(l.Machine.Genesis(l.Memory, l.Now, l.Genesis.Found)))
	for range governors - 1 {
		l.Promote(l.Join(identity.Contributor))
	}
	return l
}

// Must returns v, and panics on an error that only a broken test can cause.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (l *Ledger) store(out state.Outcome) state.Outcome {
	l.Apply(out.Writes)
	l.Outcomes = append(l.Outcomes, out)
	return out
}

// Head returns where the ledger stands.
func (l *Ledger) Head() state.Head { return l.Outcomes[len(l.Outcomes)-1].Head }

// Operator returns the operator of the i-th node.
func (l *Ledger) Operator(i int) identity.Actor { return l.Nodes[i].Actor("") }

// Request returns an operation with a new key.
func Request[In, Out any](l *Ledger, agent string, op *state.Op[In, Out], in In) state.Request {
	r := state.Request{Agent: agent, Kind: op.Kind, Body: Must(op.Encode(in))}
	l.keys++
	binary.BigEndian.PutUint64(r.Key[:], l.keys)
	return r
}

// Batch signs a node's next batch.
func (l *Ledger) Batch(node identity.DID, requests ...state.Request) *state.SignedBatch {
	key := l.Secrets[node].Signing
	b := state.Batch{Node: node, Seq: state.UsageOf(l, node, state.Quota{}, l.Now).Batches + 1, Requests: requests}
	return &state.SignedBatch{Batch: b, Raw: Must(b.Sign(key, l.Machine.Federation())), Signer: key.Public()}
}

// Block executes one block, a millisecond after Now.
func (l *Ledger) Block(batches ...*state.SignedBatch) state.Outcome {
	l.Now = l.Now.Add(time.Millisecond)
	block := state.Block{Height: l.Head().Height + 1, Time: l.Now, Batches: batches}
	l.Blocks = append(l.Blocks, block)
	out := l.Machine.Execute(l.Memory, l.Head(), block)
	for _, result := range out.Results {
		if canonical, err := identity.Canonical(result.Entry); err != nil || string(canonical) != string(result.Entry) {
			l.T.Errorf("the entry %s is not in RFC 8785 form: %v", result.Entry, err)
		}
	}
	return l.store(out)
}

// Pass lets time pass with a quorum up, which makes the blocks that open deadlines ask for.
func (l *Ledger) Pass(d time.Duration) {
	for end := l.Now.Add(d); l.Now.Before(end); l.Block() {
		step, open := state.NextTick(l)
		if left := end.Sub(l.Now); !open || left < step {
			step = left
		}
		l.Now = l.Now.Add(step)
	}
}

// Outage lets time pass with no blocks, and then makes one.
func (l *Ledger) Outage(d time.Duration) {
	l.Now = l.Now.Add(d)
	l.Block()
}

// Try carries out one operation in a block of its own.
func Try[In, Out any](l *Ledger, actor identity.Actor, op *state.Op[In, Out], in In) (out Out, err error) {
	request := Request(l, actor.Agent(), op, in)
	result, ok := l.Block(l.Batch(actor.Node(), request)).Results[request.ID(actor.Node())]
	if !ok {
		return out, refusal.Forbidden.New("batch_refused", "the batch did not enter the block")
	}
	return op.Decode(result)
}

// Do is Try for an operation that must succeed.
func Do[In, Out any](l *Ledger, actor identity.Actor, op *state.Op[In, Out], in In) Out {
	l.T.Helper()
	out, err := Try(l, actor, op, in)
	if err != nil {
		l.T.Fatalf("%s: %v", op.Kind, err)
	}
	return out
}

// Refused is Try for an operation that must be refused with that code.
func Refused[In, Out any](l *Ledger, code string, actor identity.Actor, op *state.Op[In, Out], in In) {
	l.T.Helper()
	if _, err := Try(l, actor, op, in); refusal.Code(err) != code {
		l.T.Errorf("%s: got %q (%v), want the refusal %q", op.Kind, refusal.Code(err), err, code)
	}
}

// Application returns a node's request to join on a new invite from the first governor.
func (l *Ledger) Application(joiner identity.Secrets, mode identity.Mode) governance.Application {
	federation, issuer, oneUse := l.Machine.Federation(), l.Secrets[governance.Governors(l)[0]], identity.NewKey()
	grant := governance.Grant{Issuer: issuer.DID, Key: oneUse.Public(), Mode: mode, Scopes: governance.DefaultScopes(), Expires: l.Now.Add(time.Hour)}
	return governance.Application{
		Claim:     joiner.Claim(federation),
		Grant:     Must(identity.Sign(issuer.Signing, governance.GrantDomain, federation, grant)),
		Admission: oneUse.Sign(governance.AdmissionDomain, federation, []byte(joiner.DID)),
	}
}

// Join admits a new node.
func (l *Ledger) Join(mode identity.Mode) identity.DID {
	l.T.Helper()
	joiner, _ := identity.NewSecrets()
	Do(l, governance.Governors(l)[0].Actor(""), governance.Join, l.Application(joiner, mode))
	l.Nodes, l.Secrets[joiner.DID] = append(l.Nodes, joiner.DID), joiner
	return joiner.DID
}

// Propose opens a vote on a change.
func Propose[T any](l *Ledger, kind string, change T) governance.Proposal {
	l.T.Helper()
	return Do(l, governance.Governors(l)[0].Actor(""), governance.Propose, governance.Motion{Kind: kind, Title: kind, Change: Must(identity.Marshal(change))})
}

// Carry has governors vote yes until a proposal closes.
func (l *Ledger) Carry(p governance.Proposal) governance.Proposal {
	l.T.Helper()
	for _, governor := range p.Electorate {
		if p.State == governance.Open && !p.HasVoted(governor) && slices.Contains(governance.Governors(l), governor) {
			p = Do(l, governor.Actor(""), governance.Vote, governance.Casting{ProposalID: p.ID, Choice: governance.Yes})
		}
	}
	return p
}

// Promote makes a member a governor.
func (l *Ledger) Promote(node identity.DID) {
	l.T.Helper()
	l.Carry(Propose(l, governance.KindMode, governance.ModeChange{Node: node, Mode: identity.Governor}))
	Do(l, node.Actor(""), governance.TakeSeat, struct{}{})
}
