package gossip

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/state"
)

const (
	compareEvery = time.Second
	// Others' chains wait while the ledger is more blocks behind than this, since it says who could write what.
	maxLag = 16
)

type standing struct {
	Heads []chain.Head `cbor:"1,keyasint"`
	// Orphans counts the asker's segments that lost a fork on the answering node.
	Orphans int   `cbor:"2,keyasint"`
	Height  int64 `cbor:"3,keyasint"`
}

type span struct {
	Author identity.DID `cbor:"1,keyasint"`
	From   int64        `cbor:"2,keyasint"`
}

var (
	headsRPC   = RPC[struct{}, standing]{Name: "heads/1", MaxQuestion: 16, MaxAnswer: 1 << 20}
	rangeRPC   = RPC[span, []chain.Segment]{Name: "range/1", MaxQuestion: 256, MaxAnswer: chain.MaxAnswer}
	orphansRPC = RPC[identity.ID, []chain.Segment]{Name: "orphans/1", MaxQuestion: 64, MaxAnswer: chain.MaxAnswer}
	bodiesRPC  = RPC[[]chain.Want, []chain.Want]{Name: "bodies/1", MaxQuestion: 512 << 10, MaxAnswer: chain.MaxAnswer}
)

// ReplicatorConfig is what a Replicator needs from its node.
type ReplicatorConfig struct {
	Chain *chain.Chain
	// Hints may be nil, which leaves only repair.
	Hints *Hints
	// Restarted makes the node pull its own chain back before it writes, in case it was restored from a backup.
	Restarted bool
	// Level reports whether the ledger has caught up, and so knows every member.
	Level func() bool
	// Accuse reports a fork to the ledger. It must not block.
	Accuse func(heads.Accusation)
}

// Replicator keeps this node's copies of the chains level with its peers'.
type Replicator struct {
	ReplicatorConfig
	host *Host

	mu       sync.Mutex
	kicks    map[identity.DID]kicks
	pulling  map[identity.DID]bool // by author
	compared map[identity.DID]bool // peers whose copy of our own chain is no longer than ours
	settled  notify.Signal
	// switching is set once this node has had to leave a branch of its own, for which it needs the hold that a restart takes.
	switching atomic.Bool
}

// Replicate starts replication. It stops with the host.
func Replicate(h *Host, cfg ReplicatorConfig) error {
	r := &Replicator{
		ReplicatorConfig: cfg, host: h,
		kicks: map[identity.DID]kicks{}, pulling: map[identity.DID]bool{}, compared: map[identity.DID]bool{},
	}
	serveView(r, headsRPC, func(v state.Reader, from identity.DID, _ struct{}) standing {
		return standing{chain.Heads(v), chain.CountOrphans(v, from), ledgerHeight(v)}
	})
	serveView(r, rangeRPC, func(v state.Reader, from identity.DID, s span) []chain.Segment {
		return r.Chain.Range(v, from, s.Author, max(s.From, 0))
	})
	serveView(r, orphansRPC, r.Chain.Orphans)
	serveView(r, bodiesRPC, r.Chain.Bodies)
	lodgeRPC.Serve(h, r.serveLodge)
	if cfg.Hints != nil {
		topic, err := JoinTopic(cfg.Hints, "segments/1", r.hear)
		if err != nil {
			return err
		}
		r.Chain.OnSegment(func(s chain.Segment) {
			if h.Admitted() > 0 {
				topic.Publish(hintFor(s))
			}
		})
	}
	resume, err := r.holdBack()
	if err != nil {
		return err
	}
	h.Go(func(ctx context.Context) { h.EachPeer(ctx, r.follow) })
	h.Go(func(ctx context.Context) {
		if resume(ctx) {
			r.tend(ctx)
		}
	})
	return nil
}

func ledgerHeight(v state.Reader) int64 {
	head, _ := state.HeadOf(v)
	return head.Height
}

func serveView[Q, A any](r *Replicator, rpc RPC[Q, A], answer func(state.Reader, identity.DID, Q) A) {
	rpc.Serve(r.host, func(_ context.Context, from identity.DID, q Q) (a A, err error) {
		err = r.Chain.View(func(v state.Reader) error {
			a = answer(v, from, q)
			return nil
		})
		return a, err
	})
}

func look[T any](r *Replicator, read func(state.Reader) T) (v T) {
	r.note("read the store", r.host.Self(), r.Chain.View(func(view state.Reader) error {
		v = read(view)
		return nil
	}))
	return v
}

func (r *Replicator) note(doing string, peer identity.DID, err error) {
	switch {
	case errors.Is(err, chain.ErrInvalid), errors.Is(err, chain.ErrBadRecord), errors.As(err, new(state.Fault)):
		r.host.cfg.Log.Warn("cannot "+doing, "peer", peer, "err", err)
	case err != nil:
		r.host.cfg.Log.Debug("cannot "+doing, "peer", peer, "err", err)
	}
}

// hintFor returns a segment with its public bodies, or with no records if that is too large.
func hintFor(s chain.Segment) chain.Segment {
	s = s.Only(func(l chain.Leaf) bool { return l.Audience == chain.Public })
	if s.Size() > MaxHint*7/8 {
		s.Leaves = nil
	}
	return s
}

func (r *Replicator) hear(route Route, segments []chain.Segment) Verdict {
	via := route.Via
	if slices.ContainsFunc(segments, func(s chain.Segment) bool { return len(s.Leaves) == 0 }) {
		r.kick(via)
		return Ignore
	}
	hasLeaf := func(is func(chain.Leaf) bool) bool {
		return slices.ContainsFunc(segments, func(s chain.Segment) bool { return slices.ContainsFunc(s.Leaves, is) })
	}
	_, err := r.Chain.Ingest(segments)
	if errors.Is(err, chain.ErrInvalid) || errors.Is(err, chain.ErrBadRecord) {
		r.note("take a gossiped segment", via, err)
		return Reject
	}
	if err != nil {
		r.kick(via)
	} else if hasLeaf(func(l chain.Leaf) bool { return l.Data == nil && l.Audience != chain.Private }) {
		if r.host.Connected(route.From) {
			via = route.From // a peer that passes the hint on may not have the bodies yet
		}
		r.kicksOf(via).bodies.Send()
	}
	if err != nil || hasLeaf(func(l chain.Leaf) bool { return l.Data != nil && l.Audience != chain.Public }) {
		return Ignore
	}
	return Accept
}

// kicks ask for a peer's heads and bodies, or only for its bodies.
type kicks struct{ heads, bodies notify.Kick }

func (r *Replicator) kicksOf(peer identity.DID) kicks {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.kicks[peer] == (kicks{}) {
		r.kicks[peer] = kicks{notify.NewKick(), notify.NewKick()}
	}
	return r.kicks[peer]
}

func (r *Replicator) kick(peer identity.DID) { r.kicksOf(peer).heads.Send() }

// follow compares with one peer on connecting, at intervals, and when a hint shows a gap.
func (r *Replicator) follow(ctx context.Context, peer identity.DID) {
	var orphans int
	var cursor string
	for kick := r.kicksOf(peer); ; {
		wait := compareEvery
		theirs, err := headsRPC.Call(ctx, r.host, peer, struct{}{})
		if r.note("compare heads", peer, err); err != nil {
			wait /= 5
		} else {
			if theirs.Height > look(r, ledgerHeight)+maxLag {
				theirs.Heads = slices.DeleteFunc(theirs.Heads, func(h chain.Head) bool { return h.Author != r.host.Self() })
				wait /= 5
			}
			r.level(ctx, peer, theirs.Heads)
			cursor = r.fetchBodies(ctx, peer, cursor)
			if theirs.Orphans != orphans {
				if err = r.recoverOrphans(ctx, peer); err == nil {
					orphans = theirs.Orphans
				}
				r.note("recover orphans", peer, err)
			}
		}
		for due, waiting := time.After(wait), true; waiting; {
			select {
			case <-kick.bodies:
				cursor = r.fetchBodies(ctx, peer, cursor)
			case <-kick.heads:
				waiting = false
			case <-due:
				waiting = false
			case <-ctx.Done():
				return
			}
		}
	}
}

// level pulls each chain of which the peer has more, or another branch.
func (r *Replicator) level(ctx context.Context, peer identity.DID, theirs []chain.Head) {
	settled := true
	for _, head := range theirs {
		if head.Seq < 1 || look(r, func(v state.Reader) bool {
			return chain.Holds(v, head.Author, heads.Anchored{Seq: head.Seq, Segment: head.ID})
		}) {
			continue
		}
		pulled := false
		r.alone(head.Author, func() {
			err := r.repair(ctx, peer, head)
			r.note("pull the chain of "+string(head.Author), peer, err)
			pulled = err == nil
		})
		settled = settled && (pulled || head.Author != r.host.Self())
	}
	if settled {
		r.mu.Lock()
		r.compared[peer] = true
		r.mu.Unlock()
		r.settled.Fire()
	}
}

// alone does work on an author's chain, unless other work on it is under way.
func (r *Replicator) alone(author identity.DID, work func()) {
	r.mu.Lock()
	busy := r.pulling[author]
	r.pulling[author] = true
	r.mu.Unlock()
	if busy {
		return
	}
	work()
	r.mu.Lock()
	delete(r.pulling, author)
	r.mu.Unlock()
}

func (r *Replicator) fetchBodies(ctx context.Context, peer identity.DID, cursor string) string {
	var next string
	wants := look(r, func(v state.Reader) (wants []chain.Want) {
		wants, next = r.Chain.Wants(v, cursor)
		return wants
	})
	if len(wants) == 0 {
		return next
	}
	found, err := bodiesRPC.Call(ctx, r.host, peer, wants)
	taken, fillErr := r.Chain.Fill(found)
	r.note("fetch bodies", peer, errors.Join(err, fillErr))
	if taken > 0 && (taken < len(wants) || next != "" || cursor != "") {
		r.kicksOf(peer).bodies.Send()
		return cursor
	}
	return next
}
