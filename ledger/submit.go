package ledger

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Patience is the longest that a caller waits for a commit.
const Patience = 4500 * time.Millisecond

// Pending means that an operation is on this node's disk and not yet committed.
// It will be, exactly once, when a quorum can be reached.
type Pending struct{ Op identity.ID }

func (p *Pending) Error() string {
	return fmt.Sprintf("operation %s is stored and waits for a quorum of governors; do not send it again, poll /v1/operations/%[1]s", p.Op)
}

// Ticket is the right to have one operation carried out once. Its id is known
// before the operation is built, so ids and shown-once tokens can be made from it.
type Ticket struct {
	ID      identity.ID
	request state.Request
}

// Ticket returns a new ticket for an agent of this node, or for the node if agent is "".
func (l *Ledger) Ticket(agent string) Ticket {
	t := Ticket{request: state.Request{Agent: agent}}
	rand.Read(t.request.Key[:])
	t.ID = t.request.ID(l.cfg.Secrets.DID)
	return t
}

// KeyedTicket returns the same ticket whenever it is given the same agent and
// key. The digest stands for what is asked: another under that key is refused.
// Both become public, so make them with [identity.Secrets.Tag].
func (l *Ledger) KeyedTicket(agent string, key, digest identity.ID) Ticket {
	request := state.Request{Agent: agent, Key: [16]byte(key[:]), Digest: digest[:16]}
	return Ticket{request.ID(l.cfg.Secrets.DID), request}
}

// Submit has an operation carried out and returns its result. The error is the
// rule's [refusal.Error], or a [Pending] after [Patience] or when ctx ends.
func Submit[In, Out any](ctx context.Context, l *Ledger, t Ticket, op *state.Op[In, Out], in In) (out Out, err error) {
	p, err := enqueue(l, t, op, in)
	if err != nil {
		return out, err
	}
	timer := time.NewTimer(Patience)
	defer timer.Stop()
	select {
	case <-p.done:
		if t.request.Digest != nil && !bytes.Equal(digestOf(p.result), t.request.Digest) {
			return out, refusal.KeyReused()
		}
		return op.Decode(p.result)
	case <-timer.C:
	case <-ctx.Done():
	case <-l.ctx.Done():
	}
	if err := l.outbox.save(); err != nil {
		return out, err
	}
	return out, &Pending{t.ID}
}

// Send has an operation carried out without waiting for it. It is lost if the node stops first.
func Send[In, Out any](l *Ledger, t Ticket, op *state.Op[In, Out], in In) error {
	_, err := enqueue(l, t, op, in)
	return err
}

func enqueue[In, Out any](l *Ledger, t Ticket, op *state.Op[In, Out], in In) (*pending, error) {
	body, err := op.Encode(in)
	switch {
	case err != nil:
		return nil, refusal.Invalid.New("invalid_input", "%v", err)
	case len(body) > state.MaxOpBytes:
		return nil, state.ErrOpTooLarge()
	}
	t.request.Kind, t.request.Body = op.Kind, body
	return l.outbox.add(t)
}

func digestOf(r state.Result) []byte {
	var entry struct {
		Request []byte `json:"request"`
	}
	_ = json.Unmarshal(r.Entry, &entry) // with no digest, the caller is refused
	return entry.Request
}

// IsPending reports whether one of this node's operations waits for a commit, and for which agent.
func (l *Ledger) IsPending(op identity.ID) (agent string, ok bool) { return l.outbox.find(op) }

// Backlog returns how many of this node's operations wait for a commit.
func (l *Ledger) Backlog() int { return l.outbox.size() }

// ResultOf returns a committed operation's result.
func ResultOf(r state.Reader, op identity.ID) (state.Result, bool) {
	index, ok := state.OpIndex(r, op)
	if !ok {
		return state.Result{}, false
	}
	return state.LogAt(r, index)
}
