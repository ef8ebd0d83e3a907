package quorum

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/cometbft/cometbft/config"
	"github.com/cometbft/cometbft/consensus"
	"github.com/cometbft/cometbft/crypto/ed25519"
	"github.com/cometbft/cometbft/evidence"
	"github.com/cometbft/cometbft/p2p"
	"github.com/cometbft/cometbft/types"

	"github.com/hansa-node/hansa/gossip"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/notify"
)

// First-round timeouts. Each later round adds its delta, so that slow links still work.
const (
	proposeTimeout = time.Second
	voteTimeout    = 200 * time.Millisecond
	// longestVoteTimeout bounds that growth for votes, which are small. Rounds go on failing
	// while the third voter of four refuses every block, and a quorum that returns waits one out.
	longestVoteTimeout = time.Second
	// noTimeout replaces them when there is nothing to wait for.
	noTimeout = time.Millisecond
)

var errStopped = errors.New("consensus has stopped")

// voter is running consensus.
type voter struct {
	engine   *Engine
	config   *config.ConsensusConfig
	state    *consensus.State
	bus      *types.EventBus
	reactors []p2p.Reactor
	links    *links
	own      outbox
	turn     int // of peerBeyond

	ctx     context.Context
	cancel  context.CancelFunc
	dead    chan struct{}
	running sync.WaitGroup
}

func (e *Engine) startVoting() (err error) {
	e.applying.Lock()
	defer e.applying.Unlock()
	defer catch(&err)
	current, log := e.view.Load().Copy(), logger{e.cfg.Log}
	key, err := loadSigner(func() ed25519.PrivKey { return e.view.Load().key }, e.cfg.DB)
	if err := errors.Join(err, markHeight(e.walFile(), current.LastBlockHeight)); err != nil {
		return err
	}
	cast := key.votesAt(current.LastBlockHeight + 1)
	v := &voter{engine: e, config: config.DefaultConsensusConfig(), bus: types.NewEventBus(), dead: make(chan struct{})}
	v.ctx, v.cancel = context.WithCancel(context.Background())
	v.config.SetWalFile(e.walFile())
	v.config.CreateEmptyBlocks, v.config.TimeoutCommit, v.config.SkipTimeoutCommit = false, 0, true
	v.config.TimeoutPrevoteDelta, v.config.TimeoutPrecommitDelta = 0, 0
	v.setTimeouts(proposeTimeout, proposeTimeout, voteTimeout)
	v.config.PeerGossipSleepDuration = 25 * time.Millisecond // only the fallback: see outbox

	v.state = consensus.NewState(v.config, current, e.exec, e.blocks, v, e.evidence)
	v.state.SetLogger(log)
	v.state.SetPrivValidator(key)
	reactor := consensus.NewReactor(v.state, false)
	reactor.SetEventBus(v.bus)
	e.exec.SetEventBus(types.NopEventBus{}) // nobody listens for blocks
	v.reactors = []p2p.Reactor{reactor, evidence.NewReactor(e.evidence)}
	v.links = newLinks(v.reactors, log)
	if err := v.bus.Start(); err != nil {
		return err
	}
	if err := v.pushOwn(); err != nil {
		return err
	}
	for _, r := range v.reactors {
		r.SetLogger(log)
		r.SetSwitch(v.links)
	}
	for _, r := range v.reactors {
		if err := r.Start(); err != nil {
			return err
		}
	}
	for _, vote := range cast {
		_, _ = v.state.AddVote(vote, "") // it only queues the vote
	}
	v.running.Go(func() {
		v.state.Wait()
		close(v.dead)
		if v.ctx.Err() == nil { // CometBFT swallows its own panics and would leave a zombie
			e.cfg.Fail(errors.New("consensus stopped on an error that is logged above"))
		}
	})
	v.running.Go(func() { e.cfg.Host.EachPeer(v.ctx, v.dial) })
	v.running.Go(func() { v.unstick(key) })
	e.voter.Store(v)
	e.level.Store(true)
	return nil
}

func (v *voter) stop() {
	v.cancel()
	for _, r := range v.reactors {
		_ = r.Stop() // fails only if it has stopped already
	}
	v.running.Wait()
	_ = v.bus.Stop()
}

// TxsAvailable wakes consensus. CometBFT asks for it before each step, on the one
// goroutine that reads the timeouts, so this is also where they can be changed.
func (v *voter) TxsAvailable() <-chan struct{} {
	now := &v.state.RoundState
	vote := min(voteTimeout*time.Duration(now.Round+1), longestVoteTimeout)
	switch {
	case v.outrun(now.Height, now.Round):
		v.setTimeouts(noTimeout, 0, noTimeout)
	case now.TriggeredTimeoutPrecommit && int(now.Round) < now.Validators.Size() &&
		v.absent(v.engine.cfg.App.Governor(identity.PublicKey(now.Validators.CopyIncrementProposerPriority(1).GetProposer().PubKey.Bytes()))):
		v.setTimeouts(noTimeout, 0, vote) // for the next round; after a turn of all, one who is heard only through others is waited for
	case now.Round == 0 && v.absent(v.engine.view.Load().proposer):
		v.setTimeouts(noTimeout, proposeTimeout, vote)
		v.config.TimeoutPrecommit = noTimeout
	default:
		v.setTimeouts(proposeTimeout, proposeTimeout, vote)
	}
	return v.engine.wake
}

func (v *voter) absent(governor identity.DID) bool {
	return governor != v.engine.cfg.Host.Self() && !v.links.peers.Has(p2p.ID(governor))
}

func (v *voter) setTimeouts(propose, proposeDelta, vote time.Duration) {
	v.config.TimeoutPropose, v.config.TimeoutProposeDelta, v.config.TimeoutPrevote, v.config.TimeoutPrecommit = propose, proposeDelta, vote, vote
}

// outrun reports whether over a third of the validators, and so an honest one, are in a later round.
// Peers send the votes of one round at a time, so this node has to go through each that it missed.
func (v *voter) outrun(height int64, round int32) bool {
	ahead := 0
	for _, l := range v.links.all() {
		if peer := l.state.GetRoundState(); peer.Height == height && peer.Round > round {
			ahead++
		}
	}
	return 3*ahead > len(v.engine.view.Load().signers)
}

func (v *voter) ingest(block consensus.IngestCandidate) error {
	done := make(chan error, 1)
	go func() { done <- v.state.IngestVerifiedBlock(block) }()
	select {
	case err := <-done:
		return err
	case <-v.dead:
		return errStopped
	}
}

// peerBeyond returns some validator that has committed that height.
func (v *voter) peerBeyond(height int64) (identity.DID, bool) {
	var ahead []identity.DID
	for _, l := range v.links.all() {
		if l.state.GetHeight() > height+1 {
			ahead = append(ahead, identity.DID(l.id))
		}
	}
	if len(ahead) == 0 {
		// A validator that slept through a change of the set has no links to go by.
		if v.links.peers.Size() > 0 && v.engine.Quorate() {
			return "", false
		}
		ahead = v.engine.cfg.Host.Peers()
	}
	if len(ahead) == 0 {
		return "", false
	}
	v.turn++
	slices.Sort(ahead)
	return ahead[v.turn%len(ahead)], true
}

// linked reports whether consensus should run between this node and a peer.
func (v *voter) linked(peer identity.DID) bool {
	seated := v.engine.Validators()
	return slices.Contains(seated, peer) && slices.Contains(seated, v.engine.cfg.Host.Self())
}

// dial keeps a link open to a connected peer while both are validators. The lower DID opens it.
func (v *voter) dial(ctx context.Context, peer identity.DID) {
	host := v.engine.cfg.Host
	if host.Self() > peer {
		return
	}
	for v.engine.advanced.Until(ctx, func() (bool, error) { return v.linked(peer), nil }) == nil {
		if s, err := host.Open(ctx, peer, linkProtocol); err == nil {
			if _, err := s.Read(0); err == nil {
				v.run(ctx, peer, s)
			}
			s.Cut()
			s.Close()
		}
		if !notify.Wait(ctx, nil, 25*time.Millisecond) {
			return
		}
	}
}

func (e *Engine) acceptLink(ctx context.Context, peer identity.DID, s *gossip.Stream) error {
	v := e.voter.Load()
	if v == nil || !v.linked(peer) {
		return errors.New("not voting with this peer")
	}
	s.Queue(nil) // says yes
	if err := s.Flush(); err != nil {
		return err
	}
	v.run(ctx, peer, s)
	return nil
}
