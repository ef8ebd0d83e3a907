package quorum

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cometbft/cometbft/consensus"
	cmtproto "github.com/cometbft/cometbft/proto/tendermint/types"
	"github.com/cometbft/cometbft/types"

	"github.com/hansa-node/hansa/gossip"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/notify"
)

const (
	blocksProtocol = "blocks/1"
	// A follower stays with one peer until it has sent nothing for this long, so
	// that a peer which withholds blocks cannot hold it back for longer.
	followIdle   = time.Second
	blockTimeout = 15 * time.Second
	surveyEvery  = 100 * time.Millisecond
)

var heightRPC = gossip.RPC[struct{}, int64]{Name: "height/1", MaxQuestion: 16, MaxAnswer: 1024}

type blocksWanted struct {
	From int64 `cbor:"1,keyasint"`
	// Follow asks for new blocks too, as they are committed.
	Follow bool `cbor:"2,keyasint"`
}

// decided is a block and the commit that proves it, in CometBFT's encodings.
type decided struct {
	Block  []byte `cbor:"1,keyasint"`
	Commit []byte `cbor:"2,keyasint"`
}

func (e *Engine) serveBlocks() {
	heightRPC.Serve(e.cfg.Host, func(context.Context, identity.DID, struct{}) (int64, error) {
		return e.view.Load().LastBlockHeight, nil
	})
	recallRPC.Serve(e.cfg.Host, e.serveRecall)
	e.cfg.Host.Handle(blocksProtocol, func(ctx context.Context, _ identity.DID, s *gossip.Stream) error {
		return e.sendBlocks(ctx, s, []identity.PublicKey{s.Remote()})
	})
	e.cfg.Host.Reconcile(e.sendBlocks, func(s *gossip.Stream) { e.receiveBlocks(s, "a stranger", false) })
}

// sendBlocks sends the blocks that are asked for, as far as the holder of some transport keys may read.
func (e *Engine) sendBlocks(ctx context.Context, s *gossip.Stream, keys []identity.PublicKey) (err error) {
	defer catch(&err)
	s.ReadWithin(blockTimeout)
	want, err := gossip.Receive[blocksWanted](s, 64)
	for height, granted := max(want.From, 1), int64(0); err == nil; height++ {
		next := e.advanced.Next()
		if want.Follow && height > e.view.Load().LastBlockHeight {
			notify.Wait(ctx, next, followIdle)
		}
		if last := e.view.Load().LastBlockHeight; height > granted {
			for _, key := range keys {
				granted = max(granted, min(last, e.cfg.App.Readable(key)))
			}
		}
		if height > granted {
			return nil
		}
		var d decided
		if d, err = e.decided(height); err == nil {
			err = gossip.Send(s, d)
		}
	}
	return err
}

// AwaitHandover returns once this node signs with no key but the one that seated
// returns, which may be none, and no validator that it can ask is behind it.
func (e *Engine) AwaitHandover(ctx context.Context, seated func() identity.PublicKey) error {
	if err := e.advanced.Until(ctx, func() (bool, error) {
		now := e.view.Load()
		return !now.signs || identity.PrivateKey(now.key).Public() == seated(), nil
	}); err != nil {
		return err
	}
	// One that lacks this node's last vote could not go on without it.
	now := e.view.Load()
	for _, peer := range now.signers {
		for {
			height, err := heightRPC.Call(ctx, e.cfg.Host, peer, struct{}{})
			if err != nil || height >= now.LastBlockHeight || !notify.Wait(ctx, nil, surveyEvery/5) {
				break
			}
		}
	}
	return ctx.Err()
}

func (a *Archive) commit(height int64) (*types.Commit, error) {
	commit := a.blocks.LoadSeenCommit(height)
	if commit == nil {
		commit = a.blocks.LoadBlockCommit(height)
	}
	if commit == nil {
		return nil, fmt.Errorf("the commit of block %d is missing", height)
	}
	return commit, nil
}

func (a *Archive) decided(height int64) (d decided, err error) {
	commit, err := a.commit(height)
	if err != nil {
		return d, err
	}
	if d.Block, err = a.blocks.LoadBlockProto(height).Marshal(); err != nil {
		return d, err
	}
	d.Commit, err = commit.ToProto().Marshal()
	return d, err
}

// follow gets every block that this node does not decide itself.
func (e *Engine) follow(ctx context.Context) {
	host := e.cfg.Host
	for turn := 0; ctx.Err() == nil; turn++ {
		changed, now, voter := host.Changed.Next(), e.view.Load(), e.voter.Load()
		switch peers := host.Peers(); {
		case now.signs && voter != nil:
			// Consensus brings a peer up to date too, but one vote at a time.
			if ahead, ok := voter.peerBeyond(now.LastBlockHeight + 1); ok {
				e.pull(ctx, ahead, false)
			}
			notify.Wait(ctx, nil, 2*surveyEvery)
		case now.signs:
			if !e.catchUp(ctx, now) {
				notify.Wait(ctx, changed, surveyEvery)
			} else if err := e.startVoting(); err != nil {
				e.cfg.Fail(fmt.Errorf("start consensus: %w", err))
				return
			}
		case len(peers) == 0:
			notify.Wait(ctx, changed, followIdle)
		default:
			slices.Sort(peers)
			if !e.pull(ctx, peers[turn%len(peers)], e.Level()) {
				notify.Wait(ctx, changed, surveyEvery)
			} else if e.view.Load().LastBlockHeight > 0 {
				e.level.Store(true)
			}
		}
	}
}

// catchUp pulls from peers that are ahead, and reports whether a quorum, with
// this node in it, is no further than this node. A peer that claims a height and
// cannot deliver only leaves itself out of that count.
func (e *Engine) catchUp(ctx context.Context, before *view) bool {
	peers := e.cfg.Host.Peers()
	heights := make([]int64, len(peers))
	var asked sync.WaitGroup
	for i, peer := range peers {
		asked.Go(func() {
			askCtx, cancel := context.WithTimeout(ctx, followIdle)
			defer cancel()
			var err error
			if heights[i], err = heightRPC.Call(askCtx, e.cfg.Host, peer, struct{}{}); err != nil {
				heights[i] = -1
			}
		})
	}
	asked.Wait()
	for i, peer := range peers {
		if heights[i] > e.view.Load().LastBlockHeight {
			e.pull(ctx, peer, false)
		}
	}
	now, level := e.view.Load(), 1
	for i, peer := range peers {
		if heights[i] >= 0 && heights[i] <= now.LastBlockHeight && slices.Contains(now.signers, peer) {
			level++
		}
	}
	if !now.signs || !slices.Equal(now.signers, before.signers) || !isQuorum(level, len(now.signers)) {
		return false
	}
	// Any member at all may hold a block that a restored node signed and has forgotten.
	restored, err := e.cfg.DB.Restored()
	return err == nil && (!restored || len(peers) == e.cfg.Host.Admitted() && !slices.Contains(heights, -1) &&
		slices.Max(append(heights, 0)) <= now.LastBlockHeight && e.recall(ctx, now))
}

// pull applies a peer's blocks, and reports whether it got to the end of them.
func (e *Engine) pull(ctx context.Context, peer identity.DID, follow bool) bool {
	s, err := e.cfg.Host.Open(ctx, peer, blocksProtocol)
	if err != nil {
		return false
	}
	defer s.Close()
	return e.receiveBlocks(s, string(peer), follow)
}

func (e *Engine) receiveBlocks(s *gossip.Stream, peer string, follow bool) bool {
	start := e.view.Load()
	err := gossip.Send(s, blocksWanted{start.LastBlockHeight + 1, follow})
	for height := start.LastBlockHeight + 1; err == nil; height++ {
		if follow && e.view.Load().signs {
			return true
		}
		var d decided
		s.ReadWithin(blockTimeout)
		if d, err = gossip.Receive[decided](s, maxBlock+1<<20); gossip.IsEnd(err) {
			return true
		} else if err == nil {
			if err = e.apply(height, d); err != nil && !errors.Is(err, errStopped) {
				e.cfg.Log.Warn("refused a block from a peer", "peer", peer, "height", height, "err", err)
			}
		}
	}
	return false
}

func (d decided) decode() (block *types.Block, commit *types.Commit, err error) {
	defer catch(&err)
	var rawBlock cmtproto.Block
	var rawCommit cmtproto.Commit
	if err := errors.Join(rawBlock.Unmarshal(d.Block), rawCommit.Unmarshal(d.Commit)); err != nil {
		return nil, nil, err
	}
	if block, err = types.BlockFromProto(&rawBlock); err != nil {
		return nil, nil, err
	}
	commit, err = types.CommitFromProto(&rawCommit)
	return block, commit, err
}

// apply verifies a block from a peer and adds it.
func (e *Engine) apply(height int64, d decided) error {
	block, commit, err := d.decode()
	if err != nil {
		return err
	}
	parts, err := block.MakePartSet(types.BlockPartSizeBytes)
	if err != nil || block.Height != height {
		return errors.Join(err, errors.New("it is not the block that was asked for"))
	}
	e.applying.Lock()
	defer e.applying.Unlock()
	current := e.view.Load().Copy()
	if e.stopped {
		return errStopped
	}
	if height <= current.LastBlockHeight {
		return nil // consensus got there first
	}
	id := types.BlockID{Hash: block.Hash(), PartSetHeader: parts.Header()}
	if err := current.Validators.VerifyCommit(current.ChainID, id, height, commit); err != nil {
		return err
	}
	if string(block.AppHash) != string(current.AppHash) {
		err := fmt.Errorf("this node's state differs from the one that a quorum signed in block %d; run `hansa fsck`", height)
		e.cfg.Fail(err)
		return err
	}
	if v := e.voter.Load(); v != nil {
		candidate, err := consensus.NewIngestCandidate(block, parts, commit, nil, e.exec.ValidateBlock)
		if err == nil {
			err = candidate.Verify(current)
		}
		if err == nil {
			err = v.ingest(candidate)
		}
		if e.view.Load().LastBlockHeight >= height {
			return nil
		}
		return err
	}
	if err := e.exec.ValidateBlock(current, block); err != nil {
		return err
	}
	if err := func() (err error) {
		defer catch(&err)
		e.blocks.SaveBlock(block, parts, commit)
		_, err = e.exec.ApplyVerifiedBlock(current, id, block)
		return err
	}(); err != nil {
		e.cfg.Fail(fmt.Errorf("apply block %d: %w", height, err))
		return err
	}
	return nil
}
