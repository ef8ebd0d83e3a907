package gossip

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/state"
)

const addressDomain identity.Domain = "hansa/addresses/1"

const (
	maxAddrs = 16

	// Peers swap addresses this often. One that does not answer in time is
	// disconnected, so that a dead link is redialled and not waited on.
	greetEvery   = 2 * time.Second
	greetTimeout = 5 * time.Second

	dialTimeout             = 3 * time.Second
	firstRedial, lastRedial = 50 * time.Millisecond, 2 * time.Second
)

// addresses is a node's own word on where it listens. A higher Seq replaces a lower.
type addresses struct {
	Node  identity.DID `json:"node"`
	Addrs []string     `json:"addrs"`
	Seq   int64        `json:"seq"`
}

type signedAddresses = identity.Signed[addresses]

var (
	heardAddrs = state.NewLocal[signedAddresses]("addresses")
	givenAddrs = state.NewLocal[[]string]("given-addresses")
	greetRPC   = RPC[[]signedAddresses, []signedAddresses]{Name: "addresses/1", MaxQuestion: 1 << 20, MaxAnswer: 1 << 20}
)

type addressBook struct {
	mu    sync.Mutex
	heard map[identity.DID]signedAddresses
	given map[identity.DID][]string
}

func (h *Host) startAddressBook() error {
	h.book.heard, h.book.given = map[identity.DID]signedAddresses{}, map[identity.DID][]string{}
	err := h.cfg.DB.View(func(r state.Reader) error {
		for did, signed := range heardAddrs.All(r, "") {
			h.book.heard[identity.DID(did)] = signed
		}
		for did, addrs := range givenAddrs.All(r, "") {
			h.book.given[identity.DID(did)] = addrs
		}
		return nil
	})
	err = errors.Join(err, h.fit(h.announce), h.fit(serveRelay))
	if err != nil {
		return err
	}
	greetRPC.Serve(h, func(_ context.Context, _ identity.DID, theirs []signedAddresses) ([]signedAddresses, error) {
		return h.allHeard(), h.hear(theirs)
	})
	h.Go(func(ctx context.Context) { h.EachPeer(ctx, h.greet) })
	h.Go(func(ctx context.Context) { h.EachPeer(ctx, h.reserve) })
	h.Go(h.dialLoop)
	return nil
}

// announce signs this node's addresses with the wire's key.
func (h *Host) announce(w *wire) (err error) {
	h.book.mu.Lock()
	defer h.book.mu.Unlock()
	own := addresses{Node: h.cfg.Self, Addrs: h.Addrs(), Seq: time.Now().UnixMilli()}
	h.book.heard[own.Node], err = identity.Sign(w.key, addressDomain, h.cfg.Federation, own)
	return err
}

// Give stores addresses at which a host that is started later dials a peer, besides those that it announces.
func Give(w state.Writer, did identity.DID, addrs []string) { givenAddrs.Put(w, string(did), addrs) }

// AddrsOf returns the addresses at which a peer is dialled.
func (h *Host) AddrsOf(did identity.DID) []string {
	h.book.mu.Lock()
	defer h.book.mu.Unlock()
	heard, _ := h.book.heard[did].Unverified()
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(heard.Addrs, h.book.given[did]))))
}

func (h *Host) allHeard() []signedAddresses {
	h.book.mu.Lock()
	defer h.book.mu.Unlock()
	return slices.Collect(maps.Values(h.book.heard))
}

// hear keeps the announcements that are newer than those here and signed by a member.
func (h *Host) hear(announced []signedAddresses) error {
	h.book.mu.Lock()
	defer h.book.mu.Unlock()
	for _, signed := range announced {
		a, err := signed.Unverified()
		known, _ := h.book.heard[a.Node].Unverified()
		member, admitted := h.roster.Load().byDID[a.Node]
		if err != nil || !admitted || a.Seq <= known.Seq || len(a.Addrs) > maxAddrs || len(signed.Payload) > 4096 ||
			!signed.SignedBy(member.Transport, addressDomain, h.cfg.Federation) {
			continue
		}
		h.book.heard[a.Node] = signed
		h.Changed.Fire()
		if err := h.cfg.DB.Update(func(w state.Writer) error {
			heardAddrs.Put(w, string(a.Node), signed)
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func (h *Host) greet(ctx context.Context, did identity.DID) {
	for {
		changed, pause := h.Changed.Next(), greetEvery
		callCtx, cancel := context.WithTimeout(ctx, greetTimeout)
		theirs, err := greetRPC.Call(callCtx, h, did, h.allHeard())
		late := errors.Is(callCtx.Err(), context.DeadlineExceeded)
		cancel()
		switch {
		case err == nil:
			err = h.hear(theirs)
		case late:
			h.Disconnect(did)
		default:
			h.reconcile(ctx, h.roster.Load().ids[did]) // its ledger may no longer admit this key
			pause = greetEvery / 8
		}
		if err != nil && ctx.Err() == nil {
			h.cfg.Log.Debug("greeting failed", "peer", did, "err", err)
		}
		if !notify.Wait(ctx, nil, firstRedial) || !notify.Wait(ctx, changed, pause) {
			return
		}
	}
}

// dialLoop keeps one redialler running for each admitted peer.
func (h *Host) dialLoop(ctx context.Context) {
	running := map[identity.DID]bool{}
	_ = h.Changed.Until(ctx, func() (bool, error) {
		for did := range h.roster.Load().ids {
			if !running[did] {
				running[did] = true
				h.Go(func(ctx context.Context) { h.redial(ctx, did) })
			}
		}
		return false, nil
	})
}

func (h *Host) redial(ctx context.Context, did identity.DID) {
	for pause := firstRedial; ; {
		changed := h.Changed.Next()
		id, admitted := h.roster.Load().ids[did]
		if !admitted || h.direct(id) {
			h.leaveRelay(id)
			pause = firstRedial
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
			continue
		}
		due := time.Now().Add(pause) // a dial that timed out has been pause enough
		dialCtx, cancel := context.WithTimeout(network.WithForceDirectDial(ctx, "no backoff but ours"), dialTimeout)
		if err := h.wire.Load().Connect(dialCtx, peer.AddrInfo{ID: id, Addrs: parseAddrs(h.AddrsOf(did))}); err != nil {
			h.cfg.Log.Debug("dial failed", "peer", did, "err", err)
			h.followKeyChange(ctx, did, err)
			if !h.Connected(did) && (pause >= lastRedial/2 || dialCtx.Err() != nil) {
				h.cfg.Log.Debug("dialled through members", "peer", did, "err", h.dialThrough(ctx, id))
			}
		}
		cancel()
		if !notify.Wait(ctx, nil, firstRedial) || !notify.Wait(ctx, changed, time.Until(due)) {
			return
		}
		pause = min(2*pause, lastRedial)
	}
}

func parseAddrs(texts []string) (addrs []ma.Multiaddr) {
	for _, text := range texts {
		if addr, err := ma.NewMultiaddr(text); err == nil {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}
