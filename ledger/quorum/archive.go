package quorum

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	dbm "github.com/cometbft/cometbft-db"
	sm "github.com/cometbft/cometbft/state"
	blockstore "github.com/cometbft/cometbft/store"
	"github.com/cometbft/cometbft/types"
	"github.com/syndtr/goleveldb/leveldb/opt"

	"github.com/hansa-node/hansa/identity"
)

// Archive is the committed blocks.
type Archive struct {
	db         *guardedDB
	blocks     *blockstore.BlockStore
	states     sm.Store
	evidenceDB dbm.DB
}

// OpenArchive opens the blocks in dir without running consensus.
func OpenArchive(dir string) (*Archive, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	level, err := dbm.NewGoLevelDBWithOpts("blocks", dir, &opt.Options{
		BlockCacheCapacity: 2 << 20, DisableSeeksCompaction: true,
		// The first level is ten times this. A block's keys span all of it, so it is rewritten whole for every few megabytes.
		CompactionTotalSize: 512 << 10,
	})
	if err != nil {
		return nil, fmt.Errorf("open the blocks in %s: %w", dir, err)
	}
	db := &guardedDB{DB: level}
	return &Archive{
		db:         db,
		blocks:     blockstore.NewBlockStore(dbm.NewPrefixDB(db, []byte("b/"))),
		states:     newStates(dbm.NewPrefixDB(db, []byte("s/"))),
		evidenceDB: dbm.NewPrefixDB(db, []byte("e/")),
	}, nil
}

// fastStore is what CometBFT's store of states is, beyond its interface.
type fastStore interface {
	sm.Store
	LoadValidatorsFast(height int64) (*types.ValidatorSet, error)
}

// states loads past validators without their turns at proposing, which no caller reads. To work those
// out, CometBFT would step through up to 100,000 earlier heights for every block and every proof.
type states struct{ fastStore }

func newStates(db dbm.DB) states {
	return states{sm.NewStore(db, sm.StoreOptions{DiscardABCIResponses: true}).(fastStore)}
}

func (s states) LoadValidators(height int64) (*types.ValidatorSet, error) {
	return s.LoadValidatorsFast(height)
}

// Close closes the archive.
func (a *Archive) Close() error { return a.db.Close() }

// Height returns the height of the last stored block.
func (a *Archive) Height() int64 { return a.blocks.Height() }

// Block is what the state machine needs of a block.
type Block struct {
	Time    time.Time
	Batches [][]byte
	// AppHash is the state before the block.
	AppHash identity.ID
}

// Block returns a stored block, having checked that its contents are its header's.
func (a *Archive) Block(height int64) (b Block, err error) {
	defer catch(&err)
	block := a.blocks.LoadBlock(height)
	if block == nil || len(block.AppHash) != len(b.AppHash) {
		return b, fmt.Errorf("block %d is missing", height)
	}
	return Block{block.Time, block.Txs.ToSliceOfBytes(), identity.ID(block.AppHash)}, nil
}

// catch turns a panic, which is how CometBFT reports damaged or hostile data, into an error.
func catch(err *error) {
	if p := recover(); p != nil {
		*err = errors.Join(*err, fmt.Errorf("%v", p))
	}
}

// guardedDB reads as empty once closed. CometBFT does not wait for its per-peer
// goroutines when it stops, and they panic on a read error.
type guardedDB struct {
	dbm.DB
	mu     sync.RWMutex
	closed bool
}

func (g *guardedDB) Get(key []byte) ([]byte, error) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	if g.closed {
		return nil, nil
	}
	return g.DB.Get(key)
}

func (g *guardedDB) Close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
	return g.DB.Close()
}
