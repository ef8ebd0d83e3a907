package gossip

import (
	"context"
	"errors"
	"sync"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/core/sec"

	"github.com/hansa-node/hansa/identity"
)

// Two members are strangers when one has slept through a change of the other's
// keys, or of its own standing. Blocks prove themselves, so the one that is
// behind takes them from whoever answers. It shows which transport keys it
// holds, and is sent what the ledger lets their holder read.
const (
	proofProtocol protocol.ID     = "/hansa/join/1/proof"
	proofDomain   identity.Domain = "hansa/membership/1"
	maxProofKeys                  = 8
)

// keyProof is a transport key's signature over the ids of a connection's two ends.
type keyProof struct {
	_         struct{} `cbor:",toarray"`
	Key       identity.PublicKey
	Signature identity.Signature
}

type reconciler struct {
	fetch func(*Stream)
	// busy is held while an unknown caller is asked, so that many of them cost no more than one.
	busy sync.Mutex
}

// Reconcile sets how blocks are sent to a stranger who holds some transport keys, and fetched from one.
func (h *Host) Reconcile(send func(context.Context, *Stream, []identity.PublicKey) error, fetch func(*Stream)) {
	h.reconciler.Store(&reconciler{fetch: fetch})
	h.handle(proofProtocol, "proof", func(ctx context.Context, _ identity.DID, s *Stream) error {
		s.ReadWithin(callTimeout)
		proofs, err := Receive[[]keyProof](s, maxProofKeys*128)
		if err != nil {
			return err
		}
		var keys []identity.PublicKey
		for _, p := range proofs {
			if conn := s.raw.Conn(); p.Key.Verify(proofDomain, h.cfg.Federation, []byte(conn.RemotePeer()+conn.LocalPeer()), p.Signature) {
				keys = append(keys, p.Key)
			}
		}
		return send(ctx, s, keys)
	})
}

// reconcile fetches the blocks that this node lacks from a connected peer, member or not.
func (h *Host) reconcile(ctx context.Context, id peer.ID) {
	r, w := h.reconciler.Load(), h.wire.Load()
	if r == nil || ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, strangerTime)
	defer cancel()
	raw, err := w.NewStream(network.WithNoDial(ctx, "it is connected"), id, proofProtocol)
	if err != nil {
		return
	}
	s := newStream(ctx, raw)
	defer s.Close()
	var proofs []keyProof
	held := h.cfg.Secrets.Held()
	for _, k := range append(held[:1], held[max(1, len(held)+1-maxProofKeys):]...) {
		proofs = append(proofs, keyProof{Key: k.Transport.Public(), Signature: k.Transport.Sign(proofDomain, h.cfg.Federation, []byte(w.ID()+id))})
	}
	if Send(s, proofs) == nil {
		r.fetch(s)
	}
}

// askStranger covers a member that has changed both its key and its address.
func (h *Host) askStranger(ctx context.Context, id peer.ID) {
	if r := h.reconciler.Load(); r != nil && r.busy.TryLock() {
		defer r.busy.Unlock()
		h.reconcile(ctx, id)
	}
}

// followKeyChange asks whoever answered at a member's address with another key.
func (h *Host) followKeyChange(ctx context.Context, did identity.DID, dialErr error) {
	mismatch, ok := errors.AsType[sec.ErrPeerIDMismatch](dialErr)
	if !ok || h.admits(mismatch.Actual) {
		return
	}
	dialCtx, cancel := context.WithTimeout(network.WithForceDirectDial(ctx, "no backoff but ours"), dialTimeout)
	defer cancel()
	if h.wire.Load().Connect(dialCtx, peer.AddrInfo{ID: mismatch.Actual, Addrs: parseAddrs(h.AddrsOf(did))}) == nil {
		h.reconcile(ctx, mismatch.Actual)
	}
}
