package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/credit"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/store"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/service"
)

// Refounded is a node's place in a federation that carries on from another.
type Refounded struct {
	Federation  identity.ID            `json:"federation"`
	Predecessor governance.Predecessor `json:"predecessor"`
	Credits     int64                  `json:"credits"`
}

// remains is what a stopped node has of a federation.
type remains struct {
	governance.Predecessor
	charter governance.Charter
	parcels []credit.Parcel
	agents  []state.Write
}

// Refound makes a new home for the stopped node in old, under the same DID, in a new
// federation that has the old one's balances. With no invite it founds that federation.
// With one, it joins, and checks the balances against its own ledger. The old home is not changed.
func Refound(ctx context.Context, old config.Home, opts Options) (done Refounded, err error) {
	if entries, _ := os.ReadDir(string(opts.Home)); len(entries) > 0 {
		return done, fmt.Errorf("%s is not empty; give a new folder", opts.Home)
	}
	left, err := remainsOf(old)
	if err != nil {
		return done, err
	}
	defer func() {
		if entries, _ := os.ReadDir(string(opts.Home)); err != nil {
			for _, entry := range entries {
				err = errors.Join(err, os.RemoveAll(opts.Home.Path(entry.Name())))
			}
		}
	}()
	if err := left.furnish(old, opts); err != nil {
		return done, err
	}
	n, err := Start(ctx, opts)
	if err != nil {
		return done, err
	}
	defer func() { err = errors.Join(err, n.Close()) }()
	genesis, err := governance.ParseGenesis(n.Genesis, n.Federation)
	switch theirs := genesis.Predecessor; {
	case err != nil:
		return done, err
	case theirs.Federation != left.Federation:
		return done, fmt.Errorf("the invite's federation does not carry on from %s", left.Federation)
	case theirs.Estate != left.Estate:
		return done, fmt.Errorf("the invite's federation has other members or balances, from height %d, than this node's ledger has at height %d; "+
			"run the old nodes together until they are level, and found it again", theirs.Height, left.Height)
	}
	for _, parcel := range left.parcels {
		if opts.Invite == "" {
			if _, err := ledger.Submit(ctx, n.Ledger, n.Ledger.Ticket(""), credit.Inherit, parcel); err != nil && !errors.As(err, new(*ledger.Pending)) {
				return done, err
			}
		}
	}
	done = Refounded{Federation: n.Federation, Predecessor: genesis.Predecessor}
	err = n.Ledger.Await(ctx, func(r state.Reader) bool {
		done.Credits = credit.Granted(r)
		return credit.Awaited(r).IsZero()
	})
	return done, err
}

func remainsOf(home config.Home) (left remains, err error) {
	_, err = fsck(home, func(_, _ int64) {}, func(stored, r state.Reader) error {
		head, _ := state.HeadOf(r)
		bound, _ := ownerRow.Get(stored, "")
		if left.charter, left.parcels, left.agents = governance.CharterOf(r), credit.Estate(r), service.AgentRows(stored); len(left.parcels) == 0 {
			return fmt.Errorf("the node in %s has no ledger", home)
		}
		left.Predecessor = governance.Predecessor{Federation: bound.Federation, Height: head.Height, AppHash: head.Now.AppHash(), Estate: left.parcels[0].ID()}
		return nil
	})
	return left, err
}

// furnish gives the new home the old one's keys, settings and tokens, and a genesis if it is the founder's.
func (left remains) furnish(old config.Home, opts Options) error {
	db, err := store.Open(opts.Home.Path(config.StoreDir), slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	if err := errors.Join(db.Apply(left.agents), db.Close()); err != nil {
		return err
	}
	for _, name := range []string{config.KeysFile, config.SettingsFile, config.TokenFile, config.LockedTokenFile} {
		if !old.Has(name) {
			continue
		}
		data, err := os.ReadFile(old.Path(name))
		if err == nil {
			err = opts.Home.Write(name, data)
		}
		if err != nil {
			return err
		}
	}
	secrets, err := opts.Home.Secrets()
	if err != nil || opts.Invite != "" {
		return err
	}
	genesis, err := identity.Marshal(governance.Genesis{
		Format: governance.GenesisFormat, Time: time.Now().UTC(), Founder: secrets.Claim(identity.ID{}),
		Constitution: left.charter.Constitution, Params: left.charter.Params, Predecessor: left.Predecessor,
	})
	if err != nil {
		return err
	}
	return opts.Home.Write(config.GenesisFile, genesis)
}
