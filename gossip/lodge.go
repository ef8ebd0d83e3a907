package gossip

import (
	"context"
	"slices"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/state"
)

const lodgeHedge = 50 * time.Millisecond

var lodgeRPC = RPC[chain.Head, bool]{Name: "lodge/1", MaxQuestion: 256, MaxAnswer: 1024}

// Lodge reports whether one of some peers has this node's chain up to a head, having asked them to get it.
func (h *Host) Lodge(ctx context.Context, head chain.Head, peers []identity.DID) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	peers = slices.DeleteFunc(slices.Clone(peers), func(p identity.DID) bool { return !h.Connected(p) })
	answers := make(chan bool, len(peers))
	for i, peer := range peers {
		go func() {
			// One peer is enough and as a rule answers at once, so the others are asked only if it does not.
			if first := i == int(head.Seq)%len(peers); !first && !notify.Wait(ctx, nil, lodgeHedge) {
				answers <- false
				return
			}
			held, err := lodgeRPC.Call(ctx, h, peer, head)
			answers <- held && err == nil
		}()
	}
	return slices.ContainsFunc(peers, func(identity.DID) bool { return <-answers })
}

// serveLodge gets the asker's chain up to a head, and answers whether this node could now supply it.
func (r *Replicator) serveLodge(ctx context.Context, author identity.DID, head chain.Head) (bool, error) {
	head.Author = author
	held := func() (bool, error) {
		return look(r, func(v state.Reader) bool { return chain.CanSupply(v, head) }), nil
	}
	// Most often the segment's hint is only just behind the question.
	soon, cancel := context.WithTimeout(ctx, compareEvery/10)
	defer cancel()
	if r.Chain.Grew.Until(soon, held) == nil {
		return true, nil
	}
	r.alone(author, func() {
		r.note("pull the chain of "+string(author), author, r.repair(ctx, author, head))
		if ok, _ := held(); !ok {
			r.note("keep spare segments", author, r.pullSpares(ctx, head))
		}
	})
	return held()
}

func (r *Replicator) pullSpares(ctx context.Context, head chain.Head) error {
	seq := look(r, func(v state.Reader) int64 { return chain.Agreed(v, head.Author).Seq })
	for seq < head.Seq {
		segments, err := rangeRPC.Call(ctx, r.host, head.Author, span{head.Author, seq + 1})
		if len(segments) == 0 {
			return err
		}
		for _, s := range segments[:min(int64(len(segments)), head.Seq-seq)] {
			if err := r.Chain.KeepSpare(head.Author, s); err != nil {
				return err
			}
			seq++
		}
	}
	return nil
}

// tend finishes what had to wait for the ledger: spares that are now anchored, and this node's own orphans.
func (r *Replicator) tend(ctx context.Context) {
	for self := r.host.Self(); notify.Wait(ctx, nil, compareEvery); {
		for _, author := range look(r, chain.HaveSpares) {
			r.alone(author, func() { r.note("use spare segments", author, r.Chain.UseSpares(author)) })
		}
		if look(r, func(v state.Reader) int { return chain.CountOrphans(v, self) }) > 0 {
			r.alone(self, func() { r.note("append orphans", self, r.Chain.Readopt(ctx)) })
		}
	}
}
