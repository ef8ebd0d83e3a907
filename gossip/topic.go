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
	// A message costs each peer a signature and a sync. So hints that follow one within hintPause share the next, up to maxInMessage.
	// The pause is longer while messages are in fact shared.
	hintPause, busyPause, maxInMessage = 10 * time.Millisecond, 30 * time.Millisecond, 16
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
	host  *Host
	drops atomic.Int64
}

// NewHints starts gossipsub. It stops with the host.
func NewHints(h *Host) (*Hints, error) {
	g := &Hints{host: h}
	return g, h.fit(g.start)
}

func (g *Hints) start(w *wire) (err error) {
	w.pubsub, err = pubsub.NewGossipSub(w.ctx, w.Host,
		pubsub.WithFloodPublish(true), pubsub.WithMaxMessageSize(2*MaxHint),
		pubsub.WithPeerOutboundQueueSize(hintQueue), pubsub.WithValidateQueueSize(hintQueue),
		pubsub.WithValidateWorkers(1), // keeps an author's segments in order
		pubsub.WithRawTracer(dropCounter{&g.drops}))
	return err
}

// Drops returns how many hints a full queue has cost. Repair makes up for them.
func (g *Hints) Drops() int64 { return g.drops.Load() }

// Topic carries hints of one type.
type Topic[T any] struct {
	hints *Hints
	queue chan T
}

// message is some hints of one publisher.
type message[T any] struct {
	_ struct{} `cbor:",toarray"`
	// ToAll says that the publisher sent it to every member itself. Passing it on would only bring each of them copies.
	ToAll bool
	Hints []T
}

// Route is how a hint came.
type Route struct {
	// From published it, and Via is the peer that passed it on.
	From, Via identity.DID
}

// JoinTopic calls hear with the hints of each message that a member publishes under name, in order.
func JoinTopic[T any](g *Hints, name string, hear func(Route, []T) Verdict) (*Topic[T], error) {
	h, name := g.host, string(g.host.protocolID(name))
	t := &Topic[T]{g, make(chan T, hintQueue)}
	return t, h.fit(func(w *wire) error {
		err := w.pubsub.RegisterTopicValidator(name, func(_ context.Context, via peer.ID, m *pubsub.Message) Verdict {
			var got message[T]
			dids := h.roster.Load().dids
			switch route := (Route{dids[m.GetFrom()], dids[via]}); {
			case via == w.ID():
				return Accept
			case route.From == "" || !h.limits.of(route.From).hints.Allow():
				return Ignore
			case len(m.Data) > MaxHint || cbor.Unmarshal(m.Data, &got) != nil || len(got.Hints) > maxInMessage:
				return Reject
			case !h.enter():
				return Ignore
			default:
				defer h.running.Done()
				if verdict := hear(route, got.Hints); verdict != Accept || !got.ToAll {
					return verdict
				}
				return Ignore
			}
		}, pubsub.WithValidatorInline(true))
		topic, joinErr := w.pubsub.Join(name)
		if err := errors.Join(err, joinErr); err != nil {
			return err
		}
		h.Go(func(context.Context) { t.send(w.ctx, topic) })
		_, err = topic.Relay() // hints are used as they are validated, so nothing subscribes
		return err
	})
}

func (t *Topic[T]) send(ctx context.Context, topic *pubsub.Topic) {
	var hints []cbor.RawMessage
	var size int
	var pause <-chan time.Time // nil once a pause has passed with nothing to send
	flush := func() {
		m := message[cbor.RawMessage]{ToAll: len(topic.ListPeers()) >= t.hints.host.Admitted(), Hints: hints}
		if data, err := cbor.Marshal(m); err != nil || len(data) > MaxHint || topic.Publish(ctx, data) != nil {
			t.hints.drops.Add(int64(len(hints)))
		}
		wait := hintPause
		if len(hints) > 1 {
			wait = busyPause
		}
		hints, size, pause = nil, 0, time.After(wait)
	}
	for {
		select {
		case hint := <-t.queue:
			encoded, _ := cbor.Marshal(hint) // one that fails is sent as null, and ignored
			if size > 0 && size+len(encoded) >= MaxHint {
				flush()
			}
			if hints, size = append(hints, encoded), size+len(encoded); pause == nil || len(hints) == maxInMessage {
				flush()
			}
		case <-pause:
			if pause = nil; len(hints) > 0 {
				flush()
			}
		case <-ctx.Done():
			return
		}
	}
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
