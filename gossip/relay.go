package gossip

import (
	"context"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/notify"
)

const (
	// maxRelayed bounds the members that one node relays for.
	maxRelayed  = 1024
	renewEvery  = 10 * time.Minute
	relaysTried = 3
)

// serveRelay carries traffic between members that cannot dial each other. It stays
// encrypted from end to end, and the gate keeps strangers out of both of its legs.
func serveRelay(w *wire) error {
	resources := relay.DefaultResources()
	resources.Limit, resources.BufferSize = nil, 16<<10
	resources.MaxReservations, resources.MaxCircuits, resources.MaxReservationsPerIP, resources.MaxReservationsPerASN = maxRelayed, maxRelayed, maxRelayed, maxRelayed
	service, err := relay.New(w, relay.WithResources(resources))
	if err == nil {
		context.AfterFunc(w.ctx, func() { _ = service.Close() })
	}
	return err
}

// reserve lets others reach this node through a peer.
func (h *Host) reserve(ctx context.Context, did identity.DID) {
	for pause := firstRedial; notify.Wait(ctx, nil, pause); {
		pause = lastRedial
		if id := h.roster.Load().ids[did]; h.direct(id) {
			if _, err := client.Reserve(ctx, h.wire.Load(), peer.AddrInfo{ID: id}); err == nil {
				pause = renewEvery
			}
		}
	}
}

func isRelayed(addr ma.Multiaddr) bool {
	_, err := addr.ValueForProtocol(ma.P_CIRCUIT)
	return err == nil
}

func (h *Host) direct(id peer.ID) bool {
	return slices.ContainsFunc(h.wire.Load().Network().ConnsToPeer(id), func(c network.Conn) bool { return !isRelayed(c.RemoteMultiaddr()) })
}

// Relayed reports whether a peer is connected only through another member.
func (h *Host) Relayed(did identity.DID) bool {
	return h.Connected(did) && !h.direct(h.roster.Load().ids[did])
}

// dialThrough tries a few of the connected members as relays, and others the next time.
func (h *Host) dialThrough(ctx context.Context, id peer.ID) error {
	var routes []string
	for through := range h.roster.Load().dids {
		if len(routes) < relaysTried && h.direct(through) {
			routes = append(routes, "/p2p/"+through.String()+"/p2p-circuit")
		}
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	w := h.wire.Load()
	w.Peerstore().ClearAddrs(id)
	if s, ok := w.Network().(*swarm.Swarm); ok {
		s.Backoff().Clear(id) // no backoff but ours
	}
	return w.Connect(ctx, peer.AddrInfo{ID: id, Addrs: parseAddrs(routes)})
}

// leaveRelay moves a peer's traffic to the direct connection that it now has.
func (h *Host) leaveRelay(id peer.ID) {
	for _, c := range h.wire.Load().Network().ConnsToPeer(id) {
		if isRelayed(c.RemoteMultiaddr()) {
			_ = c.Close()
		}
	}
}
