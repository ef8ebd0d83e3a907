package node

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/quorum"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/store"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/service"
)

// Checked is what Fsck found to be sound.
type Checked struct {
	chain.Totals
	Height  int64       `json:"height"`
	Entries int64       `json:"entries"`
	AppHash identity.ID `json:"app_hash"`
}

// Fsck checks a stopped node's stores, and replays its ledger. It calls progress after each block.
func Fsck(home config.Home, progress func(done, total int64)) (Checked, error) {
	return fsck(home, progress, func(_, _ state.Reader) error { return nil })
}

// fsck calls read with a sound node's store, and with its ledger after the last block.
func fsck(home config.Home, progress func(done, total int64), read func(stored, replayed state.Reader) error) (checked Checked, err error) {
	genesis, err := os.ReadFile(home.Path(config.GenesisFile))
	if err != nil {
		return checked, fmt.Errorf("there is no node in %s: %w", home, err)
	}
	origin, err := service.Origin(genesis)
	if err != nil {
		return checked, err
	}
	quiet := slog.New(slog.DiscardHandler)
	db, err := store.Open(home.Path(config.StoreDir), quiet)
	if errors.Is(err, store.ErrLocked) {
		return checked, fmt.Errorf("the node in %s is running; stop it first", home)
	} else if err != nil {
		return checked, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	blocks, err := quorum.OpenArchive(home.Path(config.BlocksDir))
	if err != nil {
		return checked, err
	}
	defer func() { err = errors.Join(err, blocks.Close()) }()
	// In the home, since the replayed state is as large as the real one and no more public.
	dir := home.Path("fsck")
	if err := os.RemoveAll(dir); err != nil {
		return checked, err
	}
	scratch, err := store.Open(dir, quiet)
	if err != nil {
		return checked, err
	}
	defer func() { err = errors.Join(err, scratch.Close(), os.RemoveAll(dir)) }()
	if err := db.CheckSums(); err != nil {
		return checked, fmt.Errorf("%w: %w", err, store.ErrDamaged)
	}
	err = db.View(func(r state.Reader) (err error) {
		if checked.Totals, err = chain.Verify(r, origin.Federation); err != nil {
			return err
		}
		head, err := ledger.Replay(origin, r, blocks, scratch, func(height int64) { progress(height, blocks.Height()) })
		checked.Height, checked.Entries, checked.AppHash = head.Height, head.Tree.Size, head.Now.AppHash()
		if err != nil {
			return err
		}
		return scratch.View(func(replayed state.Reader) error { return read(r, replayed) })
	})
	return checked, err
}
