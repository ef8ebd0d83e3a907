package quorum

import (
	"github.com/cometbft/cometbft/libs/log"
	"github.com/cometbft/cometbft/libs/service"
	"github.com/cometbft/cometbft/p2p"
	"github.com/cosmos/gogoproto/proto"
)

// links is the set of links, as the switch that CometBFT's reactors expect.
type links struct {
	service.BaseService
	peers    *p2p.PeerSet
	channels map[byte]channel
}

type channel struct {
	reactor p2p.Reactor
	message proto.Message
}

func newLinks(reactors []p2p.Reactor, logger log.Logger) *links {
	s := &links{peers: p2p.NewPeerSet(), channels: map[byte]channel{}}
	s.BaseService = *service.NewBaseService(logger, "links", s)
	for _, r := range reactors {
		for _, ch := range r.GetChannels() {
			s.channels[ch.ID] = channel{r, ch.MessageType}
		}
	}
	return s
}

// add replaces any older link to the same validator, which has restarted or given up on it.
func (s *links) add(l *link) error {
	if old, ok := s.peers.Get(l.id).(*link); ok {
		old.cut()
		<-old.ended
	}
	return s.peers.Add(l)
}

func (s *links) all() (all []*link) {
	for _, p := range s.peers.Copy() {
		if l, ok := p.(*link); ok {
			all = append(all, l)
		}
	}
	return all
}

func (s *links) TryBroadcast(e p2p.Envelope) {
	if all := s.all(); len(all) > 0 {
		f := encode(e)
		for _, l := range all {
			l.offer(f)
		}
	}
}

// BroadcastAsync must deliver. A link that cannot take the message is cut, and its successor starts afresh.
func (s *links) BroadcastAsync(e p2p.Envelope) {
	for _, l := range s.all() {
		if !l.TrySend(e) {
			l.cut()
		}
	}
}

func (s *links) StopPeerForError(p p2p.Peer, reason any) {
	s.Logger.Error("cutting a link", "peer", p.ID(), "reason", reason)
	p.FlushStop()
}

func (s *links) Peers() p2p.IPeerSet         { return s.peers }
func (s *links) NumPeers() (int, int, int)   { return s.peers.Size(), 0, 0 }
func (s *links) Log() log.Logger             { return s.Logger }
func (*links) StopPeerGracefully(p p2p.Peer) { p.FlushStop() }

// The rest of p2p.Switcher serves CometBFT's own dialler and peer exchange. The
// ledger says who the peers are, and the libp2p host dials them.

func (*links) Reactor(string) (p2p.Reactor, bool)              { return nil, false }
func (*links) AddReactor(_ string, r p2p.Reactor) p2p.Reactor  { return r }
func (*links) RemoveReactor(string, p2p.Reactor)               {}
func (*links) NodeInfo() p2p.NodeInfo                          { return p2p.DefaultNodeInfo{} }
func (*links) MaxNumOutboundPeers() int                        { return 0 }
func (*links) AddPersistentPeers([]string) error               { return nil }
func (*links) AddPrivatePeerIDs([]string) error                { return nil }
func (*links) AddUnconditionalPeerIDs([]string) error          { return nil }
func (*links) DialPeerWithAddress(*p2p.NetAddress) error       { return nil }
func (*links) DialPeersAsync([]string) error                   { return nil }
func (*links) IsDialingOrExistingAddress(*p2p.NetAddress) bool { return false }
func (*links) IsPeerPersistent(*p2p.NetAddress) bool           { return true }
func (*links) IsPeerUnconditional(p2p.ID) bool                 { return true }
func (*links) MarkPeerAsGood(p2p.Peer)                         {}
