package node

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hansa-node/hansa/gossip"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/store"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/service"
)

// Kept is how much of what only this node holds came through a repair: its
// agents' tokens, its private records and its covenants' secrets.
type Kept string

// The amounts.
const (
	// KeptAll is the store as it was at some time, which damage to its log may have put in the past.
	KeptAll     Kept = "all"
	KeptSome    Kept = "some"
	KeptNothing Kept = "nothing"
)

// Repaired says what a repair did.
type Repaired struct {
	Kept Kept `json:"kept"`
	// Damaged is the folder that now has the old files.
	Damaged string `json:"damaged"`
	Height  int64  `json:"height"`
}

const (
	// rebuiltDir holds the new store until it is complete, and readyDir from then until it is in place.
	rebuiltDir, readyDir = "store-rebuilding", "store-rebuilt"
	scrubEvery           = 6 * time.Hour
)

// Repair sets a stopped node's stores aside, keeps what is sound of them, and runs
// the node until it has the rest from its peers. Like a node that was restored,
// it signs nothing until it has heard from every member.
func Repair(ctx context.Context, opts Options, progress func(height int64)) (done Repaired, err error) {
	if !opts.Home.Has(config.GenesisFile) {
		return done, fmt.Errorf("there is no node in %s", opts.Home)
	}
	secrets, err := opts.Home.Secrets()
	if err != nil {
		return done, err
	}
	peers, err := config.ReadJSON[[]service.KnownPeer](opts.Home, service.PeersFile)
	if err != nil || len(peers) == 0 {
		return done, errors.Join(errors.New("this node knows no other member to be repaired from; restore it from a backup"), err)
	}
	if _, err := finishRepair(opts.Home); err != nil {
		return done, err
	}
	if done.Kept, err = rebuild(opts.Home, secrets.DID, peers); err != nil {
		return done, err
	}
	if done.Damaged, err = finishRepair(opts.Home); err != nil {
		return done, err
	}
	n, err := Start(ctx, opts)
	if err != nil {
		return done, err
	}
	defer func() { err = errors.Join(err, n.Close()) }()
	for {
		done.Height = n.Ledger.Head().Height
		if restored, err := n.DB.Restored(); err != nil || !restored {
			return done, err
		}
		progress(done.Height)
		select {
		case err := <-n.Failed():
			return done, err
		case <-ctx.Done():
			return done, errors.New("interrupted; `hansa start` carries on with the repair")
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// finishRepair puts a rebuilt store in place, if there is one. It can be cut short and run again.
func finishRepair(home config.Home) (damaged string, err error) {
	if !home.Has(readyDir) {
		return "", nil
	}
	if damaged, err = os.MkdirTemp(string(home), "damaged-"); err != nil {
		return "", err
	}
	for _, name := range []string{config.BlocksDir, config.StoreDir} {
		if home.Has(name) {
			if err := os.Rename(home.Path(name), filepath.Join(damaged, name)); err != nil {
				return "", err
			}
		}
	}
	return damaged, os.Rename(home.Path(readyDir), home.Path(config.StoreDir))
}

// rebuild makes a store with no ledger, and with all else that can be trusted of the old one.
func rebuild(home config.Home, self identity.DID, peers []service.KnownPeer) (kept Kept, err error) {
	dir := home.Path(rebuiltDir)
	if err := os.RemoveAll(dir); err != nil {
		return kept, err
	}
	db, err := store.Open(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return kept, err
	}
	out := &copier{to: db}
	kept = KeptNothing
	unread := store.Salvage(home.Path(config.StoreDir), func(r state.Reader, whole bool) error {
		kept = KeptSome
		if whole && store.Tolerate(func() error { return out.everything(r) }) == nil {
			kept = KeptAll
			return nil
		}
		out.pieces(tolerant{r}, self)
		return nil
	})
	if errors.Is(unread, store.ErrLocked) {
		return kept, errors.Join(fmt.Errorf("the node in %s is running; stop it first", home), db.Close(), os.RemoveAll(dir))
	}
	out.flush()
	// With peers to hear from, a founder whose ledger is empty does not take itself for the whole federation.
	if err := errors.Join(out.err, db.Update(func(w state.Writer) error {
		for _, p := range peers {
			service.Introduce(w, p.Peer)
			gossip.Give(w, p.DID, p.Addrs)
		}
		return nil
	}), db.SetRestored(true), db.Close()); err != nil {
		return kept, err
	}
	return kept, os.Rename(dir, home.Path(readyDir))
}

// copier writes rows in batches. After the first error, it does nothing.
type copier struct {
	to     *store.DB
	writes []state.Write
	size   int
	err    error
}

func (c *copier) put(key string, value []byte) {
	c.writes, c.size = append(c.writes, state.Write{Key: key, Value: value}), c.size+len(key)+len(value)+64
	if c.size > 1<<20 {
		c.flush()
	}
}

func (c *copier) flush() {
	if c.err == nil {
		c.err = c.to.Apply(c.writes)
	}
	c.writes, c.size = nil, 0
}

// everything copies all but the ledger, if all of it can be read and the chains verify.
func (c *copier) everything(r state.Reader) error {
	for range r.Scan(state.Range{}) { // a value that cannot be read is a fault
	}
	bound, _ := ownerRow.Get(r, "")
	if _, err := chain.Verify(r, bound.Federation); err != nil || bound.Node == "" {
		return errors.Join(err, store.ErrDamaged)
	}
	for key, value := range r.Scan(state.Range{}) {
		if !state.InLedger(key) {
			c.put(key, value)
		}
	}
	return nil
}

// pieces copies the node's own rows, its waiting operations and the sound records.
// The search index is made again, and erasures are carried out again.
func (c *copier) pieces(r state.Reader, self identity.DID) {
	prefixes := []string{"o/"}
	for letter := 'a'; letter <= 'z'; letter++ { // a scan ends at damage
		prefixes = append(prefixes, "n/"+string(letter))
	}
	for _, prefix := range prefixes {
		for key, value := range r.Scan(state.Range{Prefix: prefix}) {
			if !chain.Owns(key) && !strings.HasPrefix(key, "n/search-") && !strings.HasPrefix(key, "n/erased-up-to/") {
				c.put(key, value)
			}
		}
	}
	arrivals := chain.Salvage(r, self, c.put)
	c.flush()
	c.err = errors.Join(c.err, c.to.Update(func(w state.Writer) error {
		chain.SetArrivals(w, arrivals)
		return nil
	}))
}

// tolerant reads what is damaged as absent.
type tolerant struct{ state.Reader }

func (t tolerant) Get(key string) (value []byte, ok bool) {
	_ = store.Tolerate(func() error {
		value, ok = t.Reader.Get(key)
		return nil
	})
	return value, ok
}

func (t tolerant) Scan(span state.Range) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		_ = store.Tolerate(func() error {
			t.Reader.Scan(span)(yield)
			return nil
		})
	}
}

// scrub reads all that is stored from time to time, and stops the node if any of it has changed.
func (n *Node) scrub(ctx context.Context) {
	for wait := 10 * time.Minute; notify.Wait(ctx, nil, wait); wait = scrubEvery {
		if err := errors.Join(n.DB.CheckSums(), n.Ledger.Archive().Export(func(_, _ []byte) error { return ctx.Err() })); err != nil && ctx.Err() == nil {
			n.fail(fmt.Errorf("%.200v: %w", err, store.ErrDamaged)) //nolint:errorlint // it can hold a whole block
		}
	}
}
