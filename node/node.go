// Package node assembles a running node from its parts.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"

	"github.com/hansa-node/hansa/gossip"
	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity/keyring"
	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/store"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/service"
)

// Options say how to run a node.
type Options struct {
	Home config.Home
	// Settings that are set replace those kept in the home.
	Settings config.Settings
	// Invite is joined on the first run. Without one, the first run founds a federation with Params.
	Invite string
	Params governance.Params
	// Credits are the opening credits of a federation that this run founds. Nil means the default.
	Credits *int64
	// Recover, with a contact as Invite, makes the first run take over a member whose keys are lost.
	Recover *Recovery
	// WithoutPeers lets a restored node sign before it has heard from every member.
	WithoutPeers bool
	// Keys encrypt personal data at rest. Nil means the local keyring.
	Keys keyring.KeyProvider
	Log  *slog.Logger
	// Tap is [gossip.Config.Tap].
	Tap func(net.Conn) net.Conn
}

// Node is a running node.
type Node struct {
	*service.Service
	// URL is the base URL of the node's API.
	URL string
	// First is set on the run that founded or joined the federation.
	First bool

	failed   chan error
	teardown []func() error
	stop     func() error
}

// Start runs a node until Close. The context bounds only the start.
func Start(ctx context.Context, opts Options) (_ *Node, err error) {
	n := &Node{failed: make(chan error, 1)}
	n.stop = sync.OnceValue(func() (err error) {
		for _, step := range slices.Backward(n.teardown) {
			err = errors.Join(err, step())
		}
		return err
	})
	defer func() {
		if err != nil {
			err = errors.Join(err, n.Close())
		}
	}()
	parts := service.Parts{Home: opts.Home, Keys: opts.Keys, Log: cmp.Or(opts.Log, slog.New(slog.DiscardHandler))}
	if _, err := finishRepair(opts.Home); err != nil {
		return nil, err
	}
	// The store's lock comes first: it keeps a second process out of the whole home.
	if parts.DB, err = store.Open(opts.Home.Path(config.StoreDir), parts.Log); errors.Is(err, store.ErrLocked) {
		return nil, fmt.Errorf("a node is already running in %s; give another one its own folder with --home", opts.Home)
	} else if err != nil {
		return nil, err
	}
	n.onClose(parts.DB.Close)
	if parts.Settings, err = opts.Home.Settings(opts.Settings); err != nil {
		return nil, err
	}
	listener, err := listenAPI(&parts.Settings)
	if err != nil {
		return nil, err
	}
	n.onClose(func() error { _ = listener.Close(); return nil }) // the server closes it, if it got that far
	secure, err := n.listenTLS(&parts.Settings, parts.Log)
	if err != nil {
		return nil, err
	}
	if opts.WithoutPeers {
		if err := parts.DB.SetRestored(false); err != nil {
			return nil, err
		}
	}
	if err := n.identify(ctx, &parts, opts); err != nil {
		return nil, err
	}
	if err := n.assemble(parts, opts.Tap); err != nil {
		return nil, err
	}
	if err := n.serve(listener, secure); err != nil {
		return nil, err
	}
	// First to end, so that nothing which waits for room holds up the rest.
	running, stop := context.WithCancel(context.Background())
	n.onClose(func() error { stop(); return nil })
	n.DB.KeepFloor(running)
	return n, nil
}

func (n *Node) onClose(step func() error) { n.teardown = append(n.teardown, step) }

func (n *Node) fail(err error) {
	select {
	case n.failed <- err:
	default:
	}
}

// Failed delivers an error if the node's state is in doubt. It must then be closed.
func (n *Node) Failed() <-chan error { return n.failed }

// Close stops the node. Everything that it acknowledged is on disk already.
func (n *Node) Close() error { return n.stop() }

func listenPeers(parts *service.Parts, tap func(net.Conn) net.Conn) (err error) {
	cfg := gossip.Config{
		DB: parts.DB, Federation: parts.Federation, Self: parts.Secrets.DID, Secrets: parts.Secrets,
		Listen: cmp.Or(parts.Settings.Listen, config.DefaultListen), Advertise: parts.Settings.Advertise, Log: parts.Log, Tap: tap,
	}
	if parts.Host, err = gossip.New(cfg); errors.Is(err, gossip.ErrListen) && parts.Settings.Listen == "" {
		cfg.Listen = "/ip4/127.0.0.1/tcp/0"
		parts.Host, err = gossip.New(cfg)
	}
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	parts.Settings.Listen = parts.Host.ListenAddr()
	return nil
}

func (n *Node) assemble(parts service.Parts, tap func(net.Conn) net.Conn) error {
	origin, err := service.Origin(parts.Genesis)
	if err != nil {
		return err
	}
	parts.Federation = origin.Federation
	parts.Chain = chain.Open(chain.Config{
		DB: parts.DB, Federation: parts.Federation, Self: parts.Secrets.DID, Secrets: parts.Secrets, Kinds: service.Kinds(), MayRead: service.MayRead,
	})
	n.onClose(func() error { parts.Chain.Close(); return nil })
	if err := listenPeers(&parts, tap); err != nil {
		return err
	}
	parts.Ledger, err = ledger.Open(ledger.Config{
		Origin: origin, Dir: parts.Home.Path(config.BlocksDir), DB: parts.DB, Host: parts.Host, Secrets: parts.Secrets, Log: parts.Log, Fail: n.fail,
	})
	if err != nil {
		return errors.Join(err, parts.Host.Close())
	}
	n.onClose(parts.Ledger.Close)
	n.onClose(parts.Host.Close)
	if parts.Hints, err = gossip.NewHints(parts.Host); err != nil {
		return err
	}
	if n.Service, err = service.New(parts); err != nil {
		return err
	}
	if err := errors.Join(config.WriteJSON(parts.Home, config.SettingsFile, parts.Settings), n.OpenGate()); err != nil {
		return err
	}
	if err := gossip.Replicate(parts.Host, gossip.ReplicatorConfig{Chain: parts.Chain, Hints: parts.Hints, Restarted: !n.First, Level: parts.Ledger.Level, Accuse: n.Accuse}); err != nil {
		return err
	}
	parts.Ledger.Start()
	ctx, cancel := context.WithCancel(context.Background())
	var background sync.WaitGroup
	background.Go(func() { n.Run(ctx) })
	background.Go(func() { n.scrub(ctx) })
	n.onClose(func() error {
		cancel()
		background.Wait()
		parts.Ledger.Stop()
		return nil
	})
	return nil
}
