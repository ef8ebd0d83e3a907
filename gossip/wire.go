package gossip

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/libp2p/go-libp2p"
	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/hansa-node/hansa/identity"
)

// wire is the libp2p host of one transport key. A peer's id is its key, so a new key needs a new wire.
type wire struct {
	host.Host
	key    identity.PrivateKey
	listen ma.Multiaddr
	pubsub *pubsub.PubSub
	ctx    context.Context
	cancel context.CancelFunc
}

// tappedMuxer is libp2p's usual multiplexer, behind [Config.Tap].
type tappedMuxer func(net.Conn) net.Conn

func (tap tappedMuxer) NewConn(c net.Conn, isServer bool, scope network.PeerScope) (network.MuxedConn, error) {
	if tap != nil {
		c = tap(c)
	}
	return yamux.DefaultTransport.NewConn(c, isServer, scope)
}

// connectWire makes a wire with the current key, fits it out and listens.
func (h *Host) connectWire(listen ma.Multiaddr) error {
	resources, err := resourceLimits()
	if err != nil {
		return err
	}
	w := &wire{key: h.cfg.Secrets.Now().Transport, listen: listen}
	if w.Host, err = newLibp2p(w.key, libp2p.ResourceManager(gate{resources, h}), libp2p.Muxer(yamux.ID, tappedMuxer(h.cfg.Tap))); err != nil {
		return errors.Join(err, resources.Close())
	}
	w.ctx, w.cancel = context.WithCancel(h.ctx)
	if err := w.Network().Listen(listen); err != nil {
		w.cancel()
		return errors.Join(fmt.Errorf("%w on %s: %w", ErrListen, listen, err), w.Close())
	}
	w.listen = slices.DeleteFunc(w.Network().ListenAddresses(), isRelayed)[0]
	h.wire.Store(w)
	w.Network().Notify(&network.NotifyBundle{
		ConnectedF:    func(_ network.Network, c network.Conn) { h.connected(c) },
		DisconnectedF: func(network.Network, network.Conn) { h.Changed.Fire() },
	})
	for _, fitting := range h.fittings {
		err = errors.Join(err, fitting(w))
	}
	for _, id := range w.Network().Peers() {
		_ = w.Network().ClosePeer(id) // it came before the wire could serve it
	}
	return err
}

// fit applies a fitting to the wire, and to each that replaces it.
func (h *Host) fit(fitting func(*wire) error) error {
	h.rewiring.Lock()
	defer h.rewiring.Unlock()
	h.fittings = append(h.fittings, fitting)
	return fitting(h.wire.Load())
}

// Rekey moves the host to the node's current transport key, at the same address, if it has another.
func (h *Host) Rekey() error {
	h.rewiring.Lock()
	defer h.rewiring.Unlock()
	old := h.wire.Load()
	if h.ctx.Err() != nil || old.key.Public() == h.cfg.Secrets.Now().Transport.Public() {
		return nil
	}
	defer h.Changed.Fire()
	old.cancel()
	_ = old.Close() // if the port is still held, listening says so
	return h.connectWire(old.listen)
}
