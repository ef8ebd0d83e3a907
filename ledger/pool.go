package ledger

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hansa-node/hansa/gossip"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/quorum"
	"github.com/hansa-node/hansa/ledger/state"
)

const (
	batchProtocol = "batches/1"
	// A batch of no more than this many operations, all of governance, goes ahead of others.
	maxGovernanceOps = 32
	peerQueue        = 16
)

// offer is a batch on its way to the validators.
type offer struct {
	Batch []byte `cbor:"1,keyasint"`
	// Relay asks the peer to pass it on, for a sender that cannot reach them all.
	Relay bool `cbor:"2,keyasint,omitempty"`
}

// pool holds the batches that wait for a block: one for each member, so that
// none can crowd out the rest.
type pool struct {
	*Ledger
	arrived notify.Signal

	mu      sync.Mutex
	waiting map[identity.DID]pooled
	queues  map[identity.DID]chan offer
}

type pooled struct {
	*state.SignedBatch
	since time.Time
}

func newPool(l *Ledger) *pool {
	return &pool{Ledger: l, waiting: map[identity.DID]pooled{}, queues: map[identity.DID]chan offer{}}
}

// open returns a batch, without checking its signature again if it is in the pool.
func (p *pool) open(r state.Reader, raw []byte) (*state.SignedBatch, error) {
	p.mu.Lock()
	for _, b := range p.waiting {
		if b.Is(raw) {
			p.mu.Unlock()
			return b.SignedBatch, nil
		}
	}
	p.mu.Unlock()
	return p.cfg.Machine.OpenBatch(r, raw)
}

func (p *pool) add(b *state.SignedBatch) error {
	p.mu.Lock() // held over the view, so that a commit cannot come between the check and the add
	defer p.mu.Unlock()
	return p.View(func(r state.Reader) error {
		_, err := p.cfg.Machine.Admit(r, b, time.Now())
		if err != nil && !errors.Is(err, state.ErrEarly) {
			return err
		}
		if old, ok := p.waiting[b.Node]; !ok || !old.Is(b.Raw) {
			p.waiting[b.Node] = pooled{b, time.Now()}
		}
		if err == nil {
			p.arrived.Fire()
			p.engine.Wake()
		}
		return nil
	})
}

// committed drops the batches that can no longer enter a block, and asks for a block for the rest.
func (p *pool) committed(r state.Reader) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for node, b := range p.waiting {
		switch _, err := p.cfg.Machine.Admit(r, b.SignedBatch, p.Head().Time); {
		case err == nil:
			p.engine.Wake()
		case !errors.Is(err, state.ErrEarly) && !errors.Is(err, state.ErrOverQuota):
			delete(p.waiting, node)
		}
	}
}

// ready returns a block's batches, and when the oldest arrived. Governance goes
// first, and members take turns at being next.
func (p *pool) ready(height int64, at time.Time) (batches [][]byte, since time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var fit []pooled
	if err := p.View(func(r state.Reader) error {
		for _, b := range p.waiting {
			if _, err := p.cfg.Machine.Admit(r, b.SignedBatch, at); err == nil {
				fit = append(fit, b)
			}
		}
		return nil
	}); err != nil || len(fit) == 0 {
		return nil, since
	}
	slices.SortFunc(fit, func(a, b pooled) int { return cmp.Compare(a.Node, b.Node) })
	turn := int(height % int64(len(fit)))
	fit = slices.Concat(fit[turn:], fit[:turn])
	slices.SortStableFunc(fit, func(a, b pooled) int { return p.rank(a) - p.rank(b) })
	room, since := quorum.MaxBlockData, time.Now()
	for _, b := range fit {
		if len(b.Raw) <= room {
			batches, room = append(batches, b.Raw), room-len(b.Raw)
		}
		if b.since.Before(since) {
			since = b.since
		}
	}
	return batches, since
}

func (p *pool) rank(b pooled) int {
	if len(b.Requests) > maxGovernanceOps ||
		slices.ContainsFunc(b.Requests, func(r state.Request) bool { return !p.cfg.Machine.IsGovernance(r.Kind) }) {
		return 1
	}
	return 0
}

// send offers a batch to peers. Nothing is promised: its sender repeats it until it is committed.
func (p *pool) send(to []identity.DID, o offer) {
	for _, peer := range to {
		if p.cfg.Host.Connected(peer) {
			select {
			case p.queueOf(peer) <- o:
			default:
			}
		}
	}
}

func (p *pool) queueOf(peer identity.DID) chan offer {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.queues[peer] == nil {
		p.queues[peer] = make(chan offer, peerQueue)
	}
	return p.queues[peer]
}

func (p *pool) serve() {
	host := p.cfg.Host
	host.Handle(batchProtocol, func(_ context.Context, from identity.DID, s *gossip.Stream) error {
		for {
			o, err := gossip.Receive[offer](s, state.MaxBatchBytes+64)
			if err != nil {
				return err
			}
			if err := p.receive(from, o); err != nil {
				p.cfg.Log.Debug("refused a batch", "peer", from, "err", err)
			}
		}
	})
	p.running.Go(func() { host.EachPeer(p.ctx, p.deliver) })
}

func (p *pool) receive(from identity.DID, o offer) error {
	var b *state.SignedBatch
	if err := p.View(func(r state.Reader) (err error) {
		b, err = p.open(r, o.Batch)
		return err
	}); err != nil {
		return err
	}
	if err := p.add(b); err != nil {
		return err
	}
	if o.Relay && b.Node == from {
		p.send(p.Validators(), offer{Batch: o.Batch})
	}
	return nil
}

func (p *pool) deliver(ctx context.Context, peer identity.DID) {
	var s *gossip.Stream
	for queue := p.queueOf(peer); ; {
		select {
		case o := <-queue:
			var err error
			if s == nil {
				s, err = p.cfg.Host.Open(ctx, peer, batchProtocol)
			}
			if err == nil && gossip.Send(s, o) != nil {
				s.Close()
				s = nil
			}
		case <-ctx.Done():
			return
		}
	}
}
