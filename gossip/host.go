// Package gossip is a node's libp2p host and what travels on it between chains.
//
// The [Host] dials only members and addresses that it was given, and lets a
// stranger reach the join protocol and nothing else. Gossipsub is a hint: the
// [Replicator] compares heads with each peer and pulls what is missing, so
// delivery never depends on a message arriving or on its author being up.
package gossip

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/libp2p/go-libp2p/x/rate"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/store"
)

// Peer is a node that the gate admits.
type Peer struct {
	DID       identity.DID       `json:"did"`
	Transport identity.PublicKey `json:"transport"`
}

func (p Peer) id() peer.ID {
	key, _ := crypto.UnmarshalEd25519PublicKey(p.Transport[:]) // fails only on length
	id, _ := peer.IDFromPublicKey(key)
	return id
}

// Config is what a host needs from its node.
type Config struct {
	DB         *store.DB
	Federation identity.ID
	Self       identity.DID
	Secrets    identity.Secrets
	Listen     string
	// Advertise, if set, is where peers are told to dial.
	Advertise []string
	Log       *slog.Logger
	// Tap, if set, wraps each connection inside its encryption, where what peers send can be read.
	Tap func(net.Conn) net.Conn
}

// Host is a node's place on the network. Peers are known by DID.
type Host struct {
	// Changed fires when a peer connects or disconnects, or the members change.
	Changed notify.Signal

	cfg    Config
	wire   atomic.Pointer[wire]
	roster atomic.Pointer[roster]
	book   addressBook

	// rewiring guards fittings, and is held while the wire is replaced.
	rewiring   sync.Mutex
	fittings   []func(*wire) error
	limits     limits
	reconciler atomic.Pointer[reconciler]

	ctx    context.Context
	cancel context.CancelFunc
	// closing keeps work from being added to running once Close waits for it.
	closing sync.RWMutex
	running sync.WaitGroup
}

// roster is the admitted peers. It is replaced, never changed.
type roster struct {
	byDID map[identity.DID]Peer
	ids   map[identity.DID]peer.ID
	dids  map[peer.ID]identity.DID
}

// ErrListen means that the listen address cannot be used.
var ErrListen = errors.New("cannot listen for peers")

// New starts listening. Nobody is admitted until [Host.SetPeers].
func New(cfg Config) (*Host, error) {
	listen, err := ma.NewMultiaddr(cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("the listen address %q is not a multiaddr such as /ip4/0.0.0.0/tcp/7421: %w", cfg.Listen, err)
	}
	h := &Host{cfg: cfg}
	h.roster.Store(&roster{})
	h.ctx, h.cancel = context.WithCancel(context.Background())
	if err := h.connectWire(listen); err != nil {
		h.cancel()
		return nil, err
	}
	if err := h.startAddressBook(); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

// newLibp2p makes a host with TCP only, and no discovery or port mapping.
func newLibp2p(key identity.PrivateKey, more ...libp2p.Option) (host.Host, error) {
	private, err := crypto.UnmarshalEd25519PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return libp2p.New(append(more,
		libp2p.Identity(private), libp2p.NoListenAddrs, libp2p.UserAgent("hansa"),
		libp2p.Transport(tcp.NewTCPTransport, tcp.DisableReuseport()), libp2p.Security(noise.ID, noise.New),
		libp2p.EnableRelay(), libp2p.DisableMetrics(), libp2p.DisableIdentifyAddressDiscovery(), libp2p.Ping(false),
	)...)
}

// resourceLimits lets a whole federation sit behind one address, as a devnet's does.
func resourceLimits() (network.ResourceManager, error) {
	const perAddress = 64
	perSecond := rate.Limit{RPS: 20, Burst: 4 * perAddress}
	return rcmgr.NewResourceManager(rcmgr.NewFixedLimiter(rcmgr.DefaultLimits.Scale(4<<30, 4096)),
		rcmgr.WithMetricsDisabled(),
		rcmgr.WithLimitPerSubnet(
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 32, ConnCount: perAddress}},
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 56, ConnCount: perAddress}}),
		rcmgr.WithConnRateLimiters(&rate.Limiter{
			NetworkPrefixLimits: []rate.PrefixLimit{{Prefix: netip.MustParsePrefix("127.0.0.0/8")}, {Prefix: netip.MustParsePrefix("::1/128")}},
			SubnetRateLimiter: rate.SubnetLimiter{
				IPv4SubnetLimits: []rate.SubnetLimit{{PrefixLength: 32, Limit: perSecond}},
				IPv6SubnetLimits: []rate.SubnetLimit{{PrefixLength: 56, Limit: perSecond}},
			},
		}))
}

// Close disconnects, and waits for the host's goroutines and handlers.
func (h *Host) Close() error {
	h.closing.Lock()
	h.cancel()
	h.closing.Unlock()
	h.rewiring.Lock()
	err := h.wire.Load().Close()
	h.rewiring.Unlock()
	h.running.Wait()
	return err
}

// enter counts the caller among what Close waits for, unless the host is closing.
func (h *Host) enter() bool {
	h.closing.RLock()
	defer h.closing.RUnlock()
	if h.ctx.Err() != nil {
		return false
	}
	h.running.Add(1)
	return true
}

// Go runs f until it returns. Its context ends when the host closes.
func (h *Host) Go(f func(context.Context)) {
	if h.enter() {
		go func() {
			defer h.running.Done()
			f(h.ctx)
		}()
	}
}

// Self returns this node's DID.
func (h *Host) Self() identity.DID { return h.cfg.Self }

// ListenAddr returns the address that the host listens on, with its real port.
func (h *Host) ListenAddr() string { return h.wire.Load().listen.String() }

// Addrs returns the addresses at which peers can try to reach this node.
func (h *Host) Addrs() (addrs []string) {
	if told := h.cfg.Advertise; len(told) > 0 {
		return told[:min(len(told), maxAddrs)]
	}
	all, _ := h.wire.Load().Network().InterfaceListenAddresses()
	all = slices.DeleteFunc(all, isRelayed)
	for _, addr := range all[:min(len(all), maxAddrs)] {
		addrs = append(addrs, addr.String())
	}
	return addrs
}

// SetPeers replaces the admitted peers, and cuts off any that are no longer among them.
func (h *Host) SetPeers(peers []Peer) {
	next := &roster{map[identity.DID]Peer{}, map[identity.DID]peer.ID{}, map[peer.ID]identity.DID{}}
	for _, p := range peers {
		if id := p.id(); p.DID != h.cfg.Self {
			next.byDID[p.DID], next.ids[p.DID], next.dids[id] = p, id, p.DID
		}
	}
	last := h.roster.Swap(next)
	for _, id := range h.wire.Load().Network().Peers() {
		// A new member's connection is remade too: as a stranger it was refused
		// protocols, such as gossipsub's, that are opened only once.
		if last.dids[id] != next.dids[id] {
			_ = h.wire.Load().Network().ClosePeer(id)
		}
	}
	h.Changed.Fire()
}

// Peers returns the admitted peers that are connected.
func (h *Host) Peers() (connected []identity.DID) {
	for did := range h.roster.Load().ids {
		if h.Connected(did) {
			connected = append(connected, did)
		}
	}
	return connected
}

// Admitted returns how many peers the gate admits.
func (h *Host) Admitted() int { return len(h.roster.Load().ids) }

// Connected reports whether a peer is admitted and connected.
func (h *Host) Connected(did identity.DID) bool {
	id, ok := h.roster.Load().ids[did]
	return ok && h.wire.Load().Network().Connectedness(id) == network.Connected
}

// Disconnect closes the connection to a peer. It will be dialled again.
func (h *Host) Disconnect(did identity.DID) {
	_ = h.wire.Load().Network().ClosePeer(h.roster.Load().ids[did])
}

// EachPeer runs f for each peer, with a context that ends when that peer
// disconnects or ctx does, and again after a reconnection. It returns when ctx
// has ended and every f has returned.
func (h *Host) EachPeer(ctx context.Context, f func(context.Context, identity.DID)) {
	var all sync.WaitGroup
	defer all.Wait()
	type session struct {
		conn string
		stop context.CancelFunc
	}
	sessions := map[identity.DID]session{}
	_ = h.Changed.Until(ctx, func() (bool, error) {
		conns := map[identity.DID]string{}
		for did, id := range h.roster.Load().ids {
			if open := h.wire.Load().Network().ConnsToPeer(id); len(open) > 0 {
				conns[did] = open[0].ID()
			}
		}
		for did, s := range sessions {
			if conns[did] != s.conn {
				s.stop()
				delete(sessions, did)
			}
		}
		for did, conn := range conns {
			if _, running := sessions[did]; !running {
				peerCtx, stop := context.WithCancel(ctx)
				sessions[did] = session{conn, stop}
				all.Go(func() { f(peerCtx, did) })
			}
		}
		return false, nil
	})
}

// protocolID ties a protocol to the federation, so that two federations never mix.
func (h *Host) protocolID(name string) protocol.ID {
	return protocol.ID("/hansa/" + h.cfg.Federation.String() + "/" + name)
}
