package service

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hansa-node/hansa/gossip"
	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/state"
)

// introducers are peers that this node was given. They are admitted until the
// ledger says otherwise, since a new node's ledger knows only the founder.
var introducers = state.NewLocal[gossip.Peer]("introducer")

// Introduce admits a peer that the ledger may not show yet.
func Introduce(w state.Writer, peer gossip.Peer) { introducers.Put(w, string(peer.DID), peer) }

// gateOrder keeps an older view of the members from replacing a newer one at a gate.
var gateOrder sync.Mutex

// admitted returns the peers that the gate lets in, and whether some are there only until the next block.
func (s *Service) admitted(r state.Reader) (peers []gossip.Peer, briefly bool) {
	if leftRow.Has(r, "") {
		return nil, false
	}
	head, _ := state.HeadOf(r)
	for _, m := range governance.Members(r) {
		// A governor that goes of its own accord signs one more block.
		finishing := m.Mode == identity.Governor && m.Status != governance.Expelled && m.EndedHeight == head.Height
		if m.Status == governance.Active || finishing {
			peers = append(peers, gossip.Peer{DID: m.DID, Transport: m.Keys.Transport})
			briefly = briefly || m.Status != governance.Active
		}
	}
	for _, p := range introducers.All(r, "") {
		if _, known := governance.MemberOf(r, p.DID); !known {
			peers = append(peers, p)
		}
	}
	return peers, briefly
}

// OpenGate admits the ledger's members, and nobody else.
func (s *Service) OpenGate() error {
	_, err := s.setGate()
	return err
}

func (s *Service) setGate() (briefly bool, _ error) {
	gateOrder.Lock()
	defer gateOrder.Unlock()
	return read(s, func(r state.Reader) (bool, error) {
		peers, briefly := s.admitted(r)
		s.Host.SetPeers(peers)
		return briefly, nil
	})
}

// keepGate follows a change of members, or of this node's transport key.
func (s *Service) keepGate(ctx context.Context) error {
	for {
		committed := s.Ledger.Committed.Next()
		briefly, err := s.setGate()
		if err := errors.Join(err, s.Host.Rekey()); err != nil {
			return err
		}
		if !briefly || !notify.Wait(ctx, committed, time.Second) {
			break
		}
	}
	me, err := s.me()
	if err != nil || me.Status != governance.Expelled && me.Status != governance.Left {
		return err
	}
	s.Log.Warn("this node is no longer a member; it keeps its data, and gets nothing new", "status", me.Status)
	if me.Status == governance.Left {
		err = s.Ledger.AwaitHandover(ctx)
	}
	s.Host.SetPeers(nil)
	return err
}
