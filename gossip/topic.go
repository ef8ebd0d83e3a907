package gossip

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/fxamacker/cbor/v2"
	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/hansa-node/hansa/identity"
)

const (
	// MaxHint is the size limit of a gossiped message, in bytes.
	MaxHint   = 256 << 10
	hintQueue = 256
)

// Verdict is what a node makes of a hint.
type Verdict = pubsub.ValidationResult

// A hint is passed on only if it is accepted. Reject what is bad, and ignore what cannot be judged yet.
const (
	Accept = pubsub.ValidationAccept
	Ignore = pubsub.ValidationIgnore
	Reject = pubsub.ValidationReject
)

// Hints is gossipsub among the members. A hint may be dropped at any point.
type Hints struct {
	host   *Host
	pubsub *pubsub.PubSub
	drops  atomic.Int64
}

// NewHints starts gossipsub. It stops with the host.
func NewHints(h *Host) (*Hints, error) {
	g := &Hints{host: h}
	var err error
	g.pubsub, err = pubsub.NewGossipSub(h.ctx, h.libp2p,
		pubsub.WithFloodPublish(true), pubsub.WithMaxMessageSize(2*MaxHint),
		pubsub.WithPeerOutboundQueueSize(hintQueue), pubsub.WithValidateQueueSize(hintQueue),
		pubsub.WithValidateWorkers(1), // keeps an author's segments in order
		pubsub.WithRawTracer(dropCounter{&g.drops}))
	return g, err
}

// Drops returns how many hints a full queue has cost. Repair makes up for them.
func (g *Hints) Drops() int64 { return g.drops.Load() }

// Topic carries hints of one type.
type Topic[T any] struct {
	hints *Hints
	queue chan T
}

// JoinTopic calls hear with each hint that a member publishes under name, and the peer that it came through.
func JoinTopic[T any](g *Hints, name string, hear func(via identity.DID, hint T) Verdict) (*Topic[T], error) {
	h, name := g.host, string(g.host.protocolID(name))
	err := g.pubsub.RegisterTopicValidator(name, func(_ context.Context, via peer.ID, m *pubsub.Message) Verdict {
		var hint T
		switch {
		case via == h.libp2p.ID():
			return Accept
		case len(m.Data) > MaxHint || cbor.Unmarshal(m.Data, &hint) != nil:
			return Reject
		case !h.enter():
			return Ignore
		}
		defer h.running.Done()
		return hear(h.roster.Load().dids[via], hint)
	}, pubsub.WithValidatorInline(true))
	topic, joinErr := g.pubsub.Join(name)
	if err := errors.Join(err, joinErr); err != nil {
		return nil, err
	}
	if _, err := topic.Relay(); err != nil { // hints are used as they are validated, so nothing subscribes
		return nil, err
	}
	t := &Topic[T]{g, make(chan T, hintQueue)}
	h.Go(func(ctx context.Context) {
		for {
			select {
			case hint := <-t.queue:
				if data, err := cbor.Marshal(hint); err != nil || len(data) > MaxHint || topic.Publish(ctx, data) != nil {
					g.drops.Add(1)
				}
			case <-ctx.Done():
				return
			}
		}
	})
	return t, nil
}

// Publish sends a hint if it can do so without waiting.
func (t *Topic[T]) Publish(hint T) {
	if t.hints.host.Admitted() == 0 {
		return
	}
	select {
	case t.queue <- hint:
	default:
		t.hints.drops.Add(1)
	}
}

// dropCounter is a [pubsub.RawTracer] that counts what full queues lose.
type dropCounter struct{ drops *atomic.Int64 }

func (c dropCounter) DropRPC(*pubsub.RPC, peer.ID) { c.drops.Add(1) }

func (c dropCounter) RejectMessage(_ *pubsub.Message, reason string) {
	if reason == pubsub.RejectValidationQueueFull || reason == pubsub.RejectValidationThrottled {
		c.drops.Add(1)
	}
}

func (dropCounter) OnNewOutboundStream(peer.ID, protocol.ID)             {}
func (dropCounter) OnClosedOutboundStream(peer.ID)                       {}
func (dropCounter) Join(string)                                          {}
func (dropCounter) Leave(string)                                         {}
func (dropCounter) Graft(peer.ID, string)                                {}
func (dropCounter) Prune(peer.ID, string)                                {}
func (dropCounter) ValidateMessage(*pubsub.Message)                      {}
func (dropCounter) DeliverMessage(*pubsub.Message)                       {}
func (dropCounter) DuplicateMessage(*pubsub.Message)                     {}
func (dropCounter) ThrottlePeer(peer.ID)                                 {}
func (dropCounter) RecvRPC(*pubsub.RPC)                                  {}
func (dropCounter) SendRPC(*pubsub.RPC, peer.ID)                         {}
func (dropCounter) SendRPCCompleted(*pubsub.RPC, peer.ID, time.Duration) {}
func (dropCounter) UndeliverableMessage(*pubsub.Message)                 {}
