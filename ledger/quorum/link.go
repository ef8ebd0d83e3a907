package quorum

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/cometbft/cometbft/consensus"
	cstypes "github.com/cometbft/cometbft/consensus/types"
	"github.com/cometbft/cometbft/libs/service"
	"github.com/cometbft/cometbft/p2p"
	"github.com/cometbft/cometbft/p2p/conn"
	cmtcons "github.com/cometbft/cometbft/proto/tendermint/consensus"
	"github.com/cometbft/cometbft/types"
	"github.com/cosmos/gogoproto/proto"

	"github.com/hansa-node/hansa/gossip"
	"github.com/hansa-node/hansa/identity"
)

const (
	linkProtocol = "consensus/1"
	maxLinkFrame = 1<<20 + 1
	linkQueue    = 1024
	// Status messages outnumber votes and hold nobody up, so they wait this long for company.
	lazyFlush = 10 * time.Millisecond
)

// link is a libp2p stream to another validator, as a CometBFT peer. Each frame
// is a channel's byte and a message.
type link struct {
	service.BaseService
	id     p2p.ID
	stream *gossip.Stream
	queue  chan frame
	done   <-chan struct{}
	cut    context.CancelFunc
	ended  chan struct{}
	values sync.Map
	state  *consensus.PeerState
	// pushed is the number of the last of our own messages that was dealt with. The outbox guards it.
	pushed int64
}

type frame struct {
	bytes []byte
	lazy  bool
}

// run carries consensus over a stream until either side ends it.
func (v *voter) run(ctx context.Context, peer identity.DID, s *gossip.Stream) {
	ctx, cut := context.WithCancel(ctx)
	defer cut()
	defer context.AfterFunc(v.ctx, cut)()
	l := &link{id: p2p.ID(peer), stream: s, queue: make(chan frame, linkQueue), done: ctx.Done(), cut: cut, ended: make(chan struct{})}
	l.BaseService = *service.NewBaseService(nil, "link", l)
	defer close(l.ended)
	for _, r := range v.reactors {
		r.InitPeer(l)
	}
	l.state, _ = l.Get(types.PeerStateKey).(*consensus.PeerState)
	if err := errors.Join(l.Start(), v.links.add(l)); err != nil {
		return
	}
	var pumps sync.WaitGroup
	pumps.Go(l.write)
	pumps.Go(func() {
		_ = v.engine.advanced.Until(ctx, func() (bool, error) { return !v.linked(peer), nil })
		cut()
		s.Cut()
	})
	for _, r := range v.reactors {
		r.AddPeer(l)
	}
	err := v.read(l)
	v.engine.cfg.Log.Debug("consensus link ended", "peer", peer, "err", err)
	cut()
	_ = l.Stop()
	v.links.peers.Remove(l)
	for _, r := range v.reactors {
		r.RemovePeer(l, err)
	}
	pumps.Wait()
}

func (v *voter) read(l *link) (err error) {
	defer catch(&err)
	for {
		raw, err := l.stream.Read(maxLinkFrame)
		if err != nil || len(raw) == 0 {
			return err
		}
		ch, known := v.links.channels[raw[0]]
		if !known {
			return fmt.Errorf("unknown channel %#x", raw[0])
		}
		if filter, ok := ch.reactor.(p2p.MsgBytesFilter); ok {
			if err := filter.FilterMsgBytes(raw[0], l, raw[1:]); err != nil {
				return err
			}
		}
		msg := proto.Clone(ch.message)
		if err := proto.Unmarshal(raw[1:], msg); err != nil {
			return err
		}
		if wrapped, ok := msg.(p2p.Unwrapper); ok {
			if msg, err = wrapped.Unwrap(); err != nil {
				return err
			}
		}
		ch.reactor.Receive(p2p.Envelope{ChannelID: raw[0], Src: l, Message: msg})
		if _, moved := msg.(*cmtcons.NewRoundStep); moved {
			v.own.push(l)
		}
	}
}

func (l *link) write() {
	defer l.cut()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for queued, urgent := 0, false; ; {
		select {
		case f := <-l.queue:
			if queued == 0 && f.lazy {
				timer.Reset(lazyFlush)
			}
			l.stream.Queue(f.bytes)
			queued, urgent = queued+len(f.bytes), urgent || !f.lazy
			if !urgent || len(l.queue) > 0 && queued < maxLinkFrame {
				continue
			}
		case <-timer.C:
		case <-l.done:
			return
		}
		if queued > 0 && l.stream.Flush() != nil {
			return
		}
		queued, urgent = 0, false
	}
}

func encode(e p2p.Envelope) (f frame) {
	switch m := e.Message.(type) {
	case *cmtcons.HasVote, *cmtcons.NewValidBlock:
		f.lazy = true
	case *cmtcons.NewRoundStep: // only a new height or round lets the peer send more
		step := cstypes.RoundStepType(m.Step)
		f.lazy = step != cstypes.RoundStepNewHeight && (m.Round == 0 || step != cstypes.RoundStepPropose)
	}
	if wrapper, ok := e.Message.(p2p.Wrapper); ok {
		e.Message = wrapper.Wrap()
	}
	body, _ := proto.Marshal(e.Message) // generated messages always encode
	f.bytes = append([]byte{e.ChannelID}, body...)
	return f
}

func (l *link) offer(f frame) bool {
	select {
	case l.queue <- f:
		return true
	default:
		return false
	}
}

func (l *link) TrySend(e p2p.Envelope) bool { return l.offer(encode(e)) }

func (l *link) Send(e p2p.Envelope) bool {
	select {
	case l.queue <- encode(e):
		return true
	case <-l.done:
		return false
	}
}

func (l *link) ID() p2p.ID                { return l.id }
func (l *link) Set(key string, value any) { l.values.Store(key, value) }
func (l *link) FlushStop()                { l.cut() }

func (l *link) Get(key string) any {
	value, _ := l.values.Load(key)
	return value
}

func (l *link) CloseConn() error {
	l.cut()
	return nil
}

// The rest of p2p.Peer serves CometBFT's own dialler and peer exchange, which are not used.

func (*link) RemoteIP() net.IP              { return nil }
func (*link) RemoteAddr() net.Addr          { return nil }
func (*link) IsOutbound() bool              { return false }
func (*link) IsPersistent() bool            { return true }
func (*link) NodeInfo() p2p.NodeInfo        { return p2p.DefaultNodeInfo{} }
func (*link) Status() conn.ConnectionStatus { return conn.ConnectionStatus{} }
func (*link) SocketAddr() *p2p.NetAddress   { return nil }
func (*link) SetRemovalFailed()             {}
func (*link) GetRemovalFailed() bool        { return false }
