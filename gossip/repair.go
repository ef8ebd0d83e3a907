package gossip

import (
	"context"
	"errors"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/state"
)

// repair brings one chain up to a peer's head, or deals with the peer having another branch.
func (r *Replicator) repair(ctx context.Context, peer identity.DID, theirs chain.Head) error {
	ours := r.headOf(theirs.Author)
	if ours.Seq < theirs.Seq {
		if err := r.pull(ctx, peer, theirs); !errors.Is(err, chain.ErrFork) {
			return err
		}
		ours = r.headOf(theirs.Author)
	}
	rival, err := r.segmentAt(ctx, peer, theirs.Author, min(ours.Seq, theirs.Seq))
	if err != nil {
		return err
	}
	var forked, news, anchored bool
	var anchor heads.Anchored
	proof := look(r, func(v state.Reader) (proof heads.Accusation) {
		proof, forked = r.Chain.Conflict(v, rival)
		known, _ := heads.ForkOf(v, theirs.Author)
		news = known.Seq < min(ours.Seq, theirs.Seq)
		anchor = heads.AnchorOf(v, theirs.Author)
		anchored = chain.Holds(v, theirs.Author, anchor)
		return proof
	})
	if forked && news {
		r.Accuse(proof)
	}
	if !forked || anchored || theirs.Seq < anchor.Seq {
		return nil
	}
	// The ledger decides between branches: switch only to the one that is anchored.
	if s, err := r.segmentAt(ctx, peer, theirs.Author, anchor.Seq); err != nil || s.ID() != anchor.Segment {
		return err
	}
	return r.switchBranch(ctx, peer, theirs)
}

func (r *Replicator) switchBranch(ctx context.Context, peer identity.DID, theirs chain.Head) error {
	r.host.cfg.Log.Warn("a chain forked; taking the anchored branch", "author", theirs.Author)
	release := func() {}
	if theirs.Author == r.host.Self() {
		r.switching.Store(true)
		release = r.Chain.Hold()
	}
	err := r.Chain.Rewind(theirs.Author)
	if err == nil {
		err = r.pull(ctx, peer, theirs)
	}
	release()
	return errors.Join(err, r.Chain.Readopt(ctx))
}

func (r *Replicator) headOf(author identity.DID) chain.Head {
	return look(r, func(v state.Reader) chain.Head { return chain.HeadOf(v, author) })
}

func (r *Replicator) pull(ctx context.Context, peer identity.DID, theirs chain.Head) error {
	for at := r.headOf(theirs.Author).Seq; at < theirs.Seq; {
		segments, err := rangeRPC.Call(ctx, r.host, peer, span{theirs.Author, at + 1})
		if err == nil {
			_, err = r.Chain.Ingest(segments)
		}
		before := at
		if at = r.headOf(theirs.Author).Seq; err != nil || at == before {
			return err
		}
	}
	return nil
}

func (r *Replicator) segmentAt(ctx context.Context, peer, author identity.DID, seq int64) (chain.Segment, error) {
	segments, err := rangeRPC.Call(ctx, r.host, peer, span{author, seq})
	if len(segments) == 0 {
		return chain.Segment{}, errors.Join(err, errors.New("the peer lacks a segment that it announced"))
	}
	return segments[0], nil
}

// recoverOrphans fetches this node's own records from a branch that lost, and appends them again.
func (r *Replicator) recoverOrphans(ctx context.Context, peer identity.DID) error {
	for after := (identity.ID{}); ; {
		segments, err := orphansRPC.Call(ctx, r.host, peer, after)
		if len(segments) == 0 {
			return errors.Join(err, r.Chain.Readopt(ctx))
		}
		for _, s := range segments {
			if s.ID().Raw() <= after.Raw() {
				return errors.New("the peer sent orphans out of order")
			}
			if err := r.Chain.KeepOrphan(s); err != nil {
				return err
			}
			after = s.ID()
		}
	}
}
