package gossip

import (
	"context"
	"errors"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
)

// Limits on peers that are not members.
const (
	maxStrangers = 64
	strangerTime = 15 * time.Second
)

var errStranger = errors.New("the peer is not a member")

// gate is the admission gate. libp2p tells its resource manager the protocol of
// every stream in either direction, so this one check covers them all, libp2p's
// own included.
type gate struct {
	network.ResourceManager
	host *Host
}

func (g gate) OpenStream(id peer.ID, dir network.Direction) (network.StreamManagementScope, error) {
	scope, err := g.ResourceManager.OpenStream(id, dir)
	if err != nil {
		return nil, err
	}
	return gatedStream{scope, g.host, id}, nil
}

type gatedStream struct {
	network.StreamManagementScope
	host *Host
	peer peer.ID
}

func (s gatedStream) SetProtocol(id protocol.ID) error {
	if id != joinProtocol && id != proofProtocol && !s.host.admits(s.peer) {
		return errStranger
	}
	return s.StreamManagementScope.SetProtocol(id)
}

func (h *Host) admits(id peer.ID) bool {
	_, ok := h.roster.Load().dids[id]
	return ok
}

// connected gives a stranger long enough to join, and no longer.
func (h *Host) connected(c network.Conn) {
	if h.admits(c.RemotePeer()) {
		h.Changed.Fire()
		return
	}
	strangers := 0
	for _, other := range h.wire.Load().Network().Conns() {
		if !h.admits(other.RemotePeer()) {
			strangers++
		}
	}
	grace := strangerTime
	if strangers > maxStrangers {
		grace = 0
	} else if c.Stat().Direction == network.DirInbound {
		h.Go(func(ctx context.Context) { h.askStranger(ctx, c.RemotePeer()) })
	}
	time.AfterFunc(grace, func() { _ = c.Close() })
}
