package ledger

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/s2"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

const (
	outboxSpace = "o/"
	resendEvery = 250 * time.Millisecond

	// Every so many repeats go through all peers, even if this node reaches a quorum itself.
	relayEvery = 8
	// Limits on operations that wait. Governance may go a little past them, and past the quota's last bytes.
	maxPending, governanceSlots = 32 << 10, 1024
	maxPendingBytes             = 32 << 20
	governanceReserve           = 128 << 10
)

// outbox sends this node's operations until they are committed. One batch is in
// flight at a time, and what arrives meanwhile makes up the next. An operation
// is on disk before it is sent, and before its caller is told that it is pending.
type outbox struct {
	*Ledger
	kick notify.Kick

	mu      sync.Mutex
	pending map[identity.ID]*pending
	bytes   int
	// queues are the operator's governance operations, then the others, in order of arrival.
	queues   [2][]*pending
	unsaved  []*pending
	flight   *flight
	room     int64 // what is left of the quota
	expected gathering
	spent    []string // keys of saved groups that are wholly committed

	saving sync.Mutex
	groups int64
}

type pending struct {
	Ticket
	group  *group
	done   chan struct{}
	result state.Result
}

// group is operations that were saved under one key.
type group struct {
	key  string
	left int
}

type flight struct {
	batch *state.SignedBatch
	ops   []*pending
	made  time.Time
}

func newOutbox(l *Ledger) *outbox {
	return &outbox{Ledger: l, kick: notify.NewKick(), pending: map[identity.ID]*pending{}, room: maxPendingBytes}
}

// load takes up the operations that were waiting when the node stopped.
func (o *outbox) load() error {
	return o.View(func(r state.Reader) error {
		for key, raw := range r.Scan(state.Range{Prefix: outboxSpace}) {
			var requests []state.Request
			raw, err := s2.Decode(nil, raw)
			if err = cmp.Or(err, cbor.Unmarshal(raw, &requests)); err != nil {
				return state.Fault{Err: err}
			}
			o.groups, _ = state.ParseSeq(key[len(outboxSpace):])
			g := &group{key: key}
			for _, request := range requests {
				t := Ticket{request.ID(o.cfg.Secrets.DID), request}
				if _, done := state.OpIndex(r, t.ID); !done && o.pending[t.ID] == nil {
					o.push(t).group = g
					g.left++
				}
			}
			if g.left == 0 {
				o.spent = append(o.spent, key)
			}
		}
		return nil
	})
}

// lane returns a request's queue. Agents can propose too, so theirs must not stand before the operator's votes.
func (o *outbox) lane(r state.Request) int {
	if r.Agent == "" && o.cfg.Machine.IsGovernance(r.Kind) {
		return 0
	}
	return 1
}

func (o *outbox) push(t Ticket) *pending {
	p, lane := &pending{Ticket: t, done: make(chan struct{})}, o.lane(t.request)
	o.pending[t.ID], o.queues[lane] = p, append(o.queues[lane], p)
	o.bytes += t.request.Size()
	return p
}

func (o *outbox) add(t Ticket) (*pending, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if p := o.pending[t.ID]; p != nil {
		if !bytes.Equal(p.request.Digest, t.request.Digest) {
			return nil, refusal.KeyReused()
		}
		return p, nil
	}
	if t.request.Digest != nil {
		p, committed := &pending{done: make(chan struct{})}, false
		close(p.done)
		if err := o.View(func(r state.Reader) error {
			p.result, committed = ResultOf(r, t.ID)
			return nil
		}); err != nil || committed {
			return p, err
		}
	}
	slots, space, room := maxPending, maxPendingBytes, o.room-governanceReserve
	if o.lane(t.request) == 0 {
		slots, space, room = slots+governanceSlots, space+governanceReserve, o.room
	}
	switch size := o.bytes + t.request.Size(); {
	case len(o.pending) >= slots || size > space:
		return nil, refusal.Unavailable.New("overloaded", "the limit of %d waiting operations or %d bytes is reached; try again", maxPending, maxPendingBytes).After(1)
	case int64(size) > room:
		o.kick.Send() // so that room is measured again
		return nil, refusal.Throttled.New("over_quota", "this node has used its share of the ledger for now; it refills with time").After(60)
	}
	p := o.push(t)
	o.unsaved = append(o.unsaved, p)
	if o.expected.last = time.Now(); o.flight == nil && (len(o.pending) >= o.expected.callers || len(o.queues[0]) > 0) { // otherwise a commit or the gathering's end is to come
		o.kick.Send()
	}
	return p, nil
}

func (o *outbox) find(op identity.ID) (agent string, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if p := o.pending[op]; p != nil {
		return p.request.Agent, true
	}
	return "", false
}

func (o *outbox) size() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.pending)
}

// save returns once every operation added so far is on disk.
func (o *outbox) save() error {
	o.saving.Lock()
	defer o.saving.Unlock()
	for {
		o.mu.Lock()
		o.unsaved = slices.DeleteFunc(o.unsaved, func(p *pending) bool { return o.pending[p.ID] != p })
		ops := take(&o.unsaved, state.MaxBatchOps)
		if len(ops) == 0 {
			o.mu.Unlock()
			return nil
		}
		o.groups++
		g, more := &group{outboxSpace + state.Seq(o.groups), len(ops)}, len(o.unsaved) > 0
		for _, p := range ops {
			p.group = g
		}
		var writes []state.Write
		n := min(len(o.spent), state.MaxBatchOps)
		for _, key := range o.spent[:n] {
			writes = append(writes, state.Write{Key: key})
		}
		o.spent = o.spent[n:]
		o.mu.Unlock()
		raw, err := cbor.Marshal(requestsOf(ops))
		if err == nil {
			err = o.cfg.DB.Apply(append(writes, state.Write{Key: g.key, Value: s2.Encode(nil, raw)}))
		}
		if err != nil {
			o.cfg.Fail(err)
		}
		if err != nil || !more {
			return err
		}
	}
}

// take removes from the front of a queue as much as fits one batch.
func take(queue *[]*pending, limit int) []*pending {
	const envelope = 256
	n, size := 0, envelope
	for ; n < min(len(*queue), limit) && size+(*queue)[n].request.Size() <= state.MaxBatchBytes; n++ {
		size += (*queue)[n].request.Size()
	}
	ops := slices.Clone((*queue)[:n])
	*queue = slices.Delete(*queue, 0, n)
	return ops
}

func requestsOf(ops []*pending) []state.Request {
	requests := make([]state.Request, len(ops))
	for i, p := range ops {
		requests[i] = p.request
	}
	return requests
}

func (o *outbox) run(ctx context.Context) {
	for sent, repeats := time.Now(), 0; ; {
		o.awaitCallers(ctx)
		f, fresh, err := o.next()
		if err != nil {
			o.cfg.Fail(err)
			return
		}
		pause := time.Hour
		if f != nil && (fresh || time.Since(sent) >= resendEvery) {
			if repeats++; fresh {
				repeats = 0
			}
			// A relay costs a message for each pair of nodes, which would slow a slow block further.
			to := o.Validators()
			relay := repeats > 0 && (repeats%relayEvery == 0 || !o.Quorate())
			if relay {
				to = o.cfg.Host.Peers()
			}
			o.pool.send(to, offer{Batch: f.batch.Raw, Relay: relay})
			_ = o.pool.add(f.batch) // if it is refused, a commit will say so or the quota will refill
			sent = time.Now()
		}
		if f != nil {
			pause = resendEvery - time.Since(sent)
		}
		if !notify.Wait(ctx, o.kick, pause) {
			return
		}
	}
}

// next returns the batch in flight, and makes one if there is none and operations wait.
func (o *outbox) next() (f *flight, fresh bool, err error) {
	self, batch := o.cfg.Secrets.DID, state.Batch{}
	o.mu.Lock()
	key := o.cfg.Secrets.Now().Signing
	if f = o.flight; f == nil {
		err = o.View(func(r state.Reader) error {
			sender, member := o.cfg.Machine.Sender(r, self)
			if !member || sender.Key != key.Public() {
				return nil // not yet, as far as this node has caught up
			}
			usage := state.UsageOf(r, self, sender.Quota, time.Now())
			o.room, batch.Node, batch.Seq = sender.Quota.Burst-usage.Owed, self, usage.Batches+1
			return nil
		})
	}
	var ops []*pending
	for lane, limit := range []int{maxGovernanceOps, state.MaxBatchOps} {
		if batch.Seq > 0 && len(ops) == 0 {
			o.queues[lane] = slices.DeleteFunc(o.queues[lane], func(p *pending) bool { return o.pending[p.ID] != p })
			ops = take(&o.queues[lane], limit)
		}
	}
	if len(ops) > 0 {
		f = &flight{&state.SignedBatch{Batch: batch, Signer: key.Public()}, ops, time.Now()}
		o.flight = f
	}
	o.mu.Unlock()
	if len(ops) == 0 {
		return f, false, err
	}
	if err := o.save(); err != nil {
		return nil, false, err
	}
	f.batch.Requests = requestsOf(ops)
	f.batch.Raw, err = f.batch.Sign(key, o.cfg.Federation)
	return f, true, err
}

// committed answers the callers whose operations a block carried out.
func (o *outbox) committed(r state.Reader, results map[identity.ID]state.Result) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.pending) == 0 && o.flight == nil {
		return
	}
	waited := len(o.pending)
	for id, result := range results {
		if p := o.pending[id]; p != nil {
			o.finish(p, result)
		}
	}
	if f := o.flight; f != nil && (state.UsageOf(r, o.cfg.Secrets.DID, state.Quota{}, time.Time{}).Batches >= f.batch.Seq ||
		f.batch.Signer != o.cfg.Secrets.Now().Signing.Public()) {
		// What is left did not fit the block, lost its place to an older batch of this node's, or needs the new key.
		left := slices.DeleteFunc(slices.Clone(f.ops), func(p *pending) bool { return o.pending[p.ID] != p })
		lane := o.lane(f.ops[0].request)
		if len(left) == 0 && len(o.queues[0]) == 0 && waited <= state.MaxBatchOps {
			o.expected = gather(waited, time.Since(f.made))
		}
		o.queues[lane], o.flight = append(left, o.queues[lane]...), nil
	}
	o.kick.Send()
}

func (o *outbox) finish(p *pending, result state.Result) {
	delete(o.pending, p.ID)
	o.bytes -= p.request.Size()
	if g := p.group; g != nil {
		if g.left--; g.left == 0 {
			o.spent = append(o.spent, g.key)
		}
	}
	p.result = result
	close(p.done)
}
