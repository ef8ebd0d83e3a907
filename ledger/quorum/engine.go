// Package quorum embeds CometBFT, and is the only package that imports it.
//
// Its parts are wired by hand and carried on the node's own libp2p host.
// Validators run consensus among themselves. Everyone else, and a validator that
// is behind, pulls committed blocks from any member and verifies their commits.
// A validator starts to vote only once it is level with a quorum, so that one
// restored from a backup does not sign a height again.
//
// These CometBFT APIs change between minor versions. Keep v0.40.1 pinned:
// "@latest" resolves to the older v1.0.1, which lacks a block-time fix.
package quorum

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cometbft/cometbft/consensus"
	"github.com/cometbft/cometbft/crypto/ed25519"
	"github.com/cometbft/cometbft/evidence"
	"github.com/cometbft/cometbft/mempool"
	"github.com/cometbft/cometbft/proxy"
	sm "github.com/cometbft/cometbft/state"
	"github.com/cometbft/cometbft/types"

	"github.com/hansa-node/hansa/gossip"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/store"
)

const (
	// With power 1, one backdated vote of four moves the block time's median.
	power = 10
	// MaxBlockData is how many bytes of batches a block can hold.
	MaxBlockData = 2 << 20
	maxBlock     = MaxBlockData + 512<<10
	// clockTolerance is how far ahead of this node's clock a block's time may be for it to vote for the
	// block. CometBFT's own check would also stop a node with a slow clock at each block that the others commit.
	clockTolerance = time.Minute
)

// App is the state machine. The engine calls Propose, Check, Execute and Commit one at a time.
type App interface {
	// Last returns the last committed height and the app hash after it.
	Last() (height int64, appHash identity.ID)
	// Propose returns the batches for a block of this node's. It may wait briefly for some.
	Propose(height int64, at time.Time) [][]byte
	// Check reports whether a proposed block may be voted for.
	Check(at time.Time, batches [][]byte) bool
	// Execute applies a decided block, and Commit stores it. After a crash the block is executed again.
	Execute(height int64, at time.Time, batches [][]byte) (identity.ID, []state.ValidatorUpdate, error)
	Commit() error
	// Governor returns whose consensus key this is or was.
	Governor(key identity.PublicKey) identity.DID
	// Readable returns the last block that the holder of a transport key may be sent.
	Readable(transport identity.PublicKey) int64
}

// Genesis is what consensus starts from.
type Genesis struct {
	Federation identity.ID
	Time       time.Time
	Founder    identity.PublicKey
}

// Config is what an engine needs from its node.
type Config struct {
	Genesis
	Dir     string
	Secrets identity.Secrets
	App     App
	Host    *gossip.Host
	DB      *store.DB
	Log     *slog.Logger
	// Fail is called if the engine can no longer be trusted to go on.
	Fail func(error)
}

// Engine keeps one node's ledger in step with the federation's.
type Engine struct {
	*Archive
	cfg      Config
	conns    proxy.AppConns
	evidence *evidence.Pool
	exec     *sm.BlockExecutor
	wake     notify.Kick

	view     atomic.Pointer[view]
	advanced notify.Signal
	level    atomic.Bool

	// applying is held to add a block or to start voting.
	applying sync.Mutex
	stopped  bool
	voter    atomic.Pointer[voter]

	stop    context.CancelFunc
	running sync.WaitGroup
}

// view is where consensus stands after a block.
type view struct {
	sm.State
	// signers sign the next block, and seated are those and the signers of the block after.
	signers, seated []identity.DID
	proposer        identity.DID
	// signs is whether one of this node's keys is among the signers, and key is that one or else the newest.
	signs bool
	key   ed25519.PrivKey
}

func holds(set *types.ValidatorSet, key identity.PublicKey) bool {
	return set.HasAddress(ed25519.PubKey(key[:]).Address())
}

// Open replays whatever the app is missing. Call Start next.
func Open(cfg Config) (_ *Engine, err error) {
	e := &Engine{cfg: cfg, wake: notify.NewKick(), stop: func() {}}
	if e.Archive, err = OpenArchive(cfg.Dir); err != nil {
		return nil, err
	}
	defer func() {
		if p := recover(); p != nil { // how CometBFT reports stores that disagree
			err = fmt.Errorf("the ledger's stores disagree: %v", p)
		}
		if err != nil {
			err = errors.Join(err, e.Archive.Close())
		}
	}()
	log := logger{cfg.Log}
	params := types.DefaultConsensusParams()
	params.Block.MaxBytes, params.Evidence.MaxBytes = maxBlock, 128<<10
	genesis := &types.GenesisDoc{
		ChainID: cfg.Federation.String(), GenesisTime: cfg.Time, InitialHeight: 1, ConsensusParams: params,
		Validators: []types.GenesisValidator{{PubKey: ed25519.PubKey(cfg.Founder[:]), Power: power}},
	}
	current, err := e.states.LoadFromDBOrGenesisDoc(genesis)
	if err != nil {
		return nil, err
	}
	e.conns = proxy.NewAppConns(proxy.NewLocalClientCreator(abciApp{app: cfg.App}), proxy.NopMetrics())
	e.conns.SetLogger(log)
	if err := e.conns.Start(); err != nil {
		return nil, err
	}
	handshake := consensus.NewHandshaker(e.states, current, e.blocks, genesis)
	handshake.SetLogger(log)
	if err := handshake.Handshake(e.conns); err != nil {
		return nil, fmt.Errorf("replay the ledger: %w", err)
	}
	if current, err = e.states.Load(); err != nil {
		return nil, err
	}
	if e.evidence, err = evidence.NewPool(e.evidenceDB, e.states, e.blocks); err != nil {
		return nil, err
	}
	e.exec = sm.NewBlockExecutor(watchedStore{e.states, e}, log, e.conns.Consensus(), &mempool.NopMempool{},
		e.evidence, e.blocks)
	e.saved(current)
	return e, nil
}

// Start begins following the ledger, and voting whenever this node is a validator.
func (e *Engine) Start() {
	var ctx context.Context
	ctx, e.stop = context.WithCancel(context.Background())
	e.serveBlocks()
	e.cfg.Host.Handle(linkProtocol, e.acceptLink)
	e.running.Go(func() { e.follow(ctx) })
}

// Stop ends consensus. Close the host next, and then the engine.
func (e *Engine) Stop() {
	e.stop()
	e.running.Wait()
	if v := e.voter.Load(); v != nil {
		v.stop()
	}
	e.applying.Lock() // the host's own goroutines bring blocks too
	defer e.applying.Unlock()
	e.stopped = true
}

// Close closes the engine's stores.
func (e *Engine) Close() error { return errors.Join(e.conns.Stop(), e.Archive.Close()) }

// Wake asks for a block. It takes effect if enough validators ask.
func (e *Engine) Wake() { e.wake.Send() }

// Validators returns the governors that sign the next two blocks.
func (e *Engine) Validators() []identity.DID { return e.view.Load().seated }

// Level reports whether this node has, since it started, been as far as its peers.
func (e *Engine) Level() bool { return e.level.Load() }

// Quorate reports whether more than two thirds of the validators are this node or connected to it.
func (e *Engine) Quorate() bool {
	signers, up := e.view.Load().signers, 0
	for _, did := range signers {
		if did == e.cfg.Host.Self() || e.cfg.Host.Connected(did) {
			up++
		}
	}
	return isQuorum(up, len(signers))
}

func isQuorum(some, all int) bool { return 3*some > 2*all }

func (e *Engine) saved(s sm.State) {
	governor := func(v *types.Validator) identity.DID { return e.cfg.App.Governor(identity.PublicKey(v.PubKey.Bytes())) }
	keys := e.cfg.Secrets.ConsensusKeys()
	i := slices.IndexFunc(keys, func(k identity.PrivateKey) bool { return holds(s.Validators, k.Public()) })
	v := &view{State: s.Copy(), signs: i >= 0, key: ed25519.PrivKey(keys[max(i, 0)])}
	if err := e.cfg.Secrets.Retire(func(k identity.PublicKey) bool { return holds(s.Validators, k) || holds(s.NextValidators, k) }); err != nil {
		e.cfg.Log.Warn("cannot erase a retired consensus key; trying again after the next block", "err", err)
	}
	if s.LastBlockHeight%pruneEvery == 0 && e.voter.Load() != nil {
		if err := pruneLog(e.walFile()); err != nil {
			e.cfg.Log.Warn("cannot prune the consensus log", "err", err)
		}
	}
	v.proposer = governor(v.Validators.GetProposer())
	for _, validator := range s.Validators.Validators {
		v.signers = append(v.signers, governor(validator))
	}
	v.seated = append(v.seated, v.signers...)
	for _, validator := range s.NextValidators.Validators {
		if !slices.Contains(v.seated, governor(validator)) {
			v.seated = append(v.seated, governor(validator))
		}
	}
	e.view.Store(v)
	e.advanced.Fire()
}

// watchedStore tells the engine of each new state without a wait for the consensus lock.
type watchedStore struct {
	sm.Store
	engine *Engine
}

func (w watchedStore) Save(s sm.State) error {
	err := w.Store.Save(s)
	if err == nil {
		w.engine.saved(s)
	}
	return err
}

// LoadValidators spares each block two reads of the disk, for the signers of the block before.
func (w watchedStore) LoadValidators(height int64) (*types.ValidatorSet, error) {
	if v := w.engine.view.Load(); v.LastBlockHeight == height {
		return v.LastValidators.Copy(), nil
	}
	return w.Store.LoadValidators(height)
}
