package gossip

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/store"
)

const (
	writeTimeout = 10 * time.Second
	callTimeout  = 10 * time.Second
)

// Stream carries frames, each a length and that many bytes, to and from one
// peer. One goroutine may read while another writes.
type Stream struct {
	raw    network.Stream
	reader *bufio.Reader
	out    []byte
	unbind func() bool
}

// newStream returns a stream that is cut when ctx ends.
func newStream(ctx context.Context, raw network.Stream) *Stream {
	return &Stream{raw: raw, reader: bufio.NewReader(raw), unbind: context.AfterFunc(ctx, func() { _ = raw.Reset() })}
}

// Open opens a stream to a connected peer. It is cut when ctx ends.
func (h *Host) Open(ctx context.Context, to identity.DID, name string) (*Stream, error) {
	id, ok := h.roster.Load().ids[to]
	if !ok {
		return nil, errStranger
	}
	raw, err := h.wire.Load().NewStream(network.WithNoDial(ctx, "the dialler does that"), id, h.protocolID(name))
	if err != nil {
		return nil, err
	}
	return newStream(ctx, raw), nil
}

// Handle serves a protocol to members. The stream is closed when serve returns.
func (h *Host) Handle(name string, serve func(context.Context, identity.DID, *Stream) error) {
	h.handle(h.protocolID(name), name, serve)
}

func (h *Host) handle(id protocol.ID, name string, serve func(context.Context, identity.DID, *Stream) error) {
	_ = h.fit(func(w *wire) error { // it cannot fail
		w.SetStreamHandler(id, h.handler(name, serve))
		return nil
	})
}

// Remote returns the transport key of the stream's other end.
func (s *Stream) Remote() (key identity.PublicKey) {
	raw, _ := s.raw.Conn().RemotePublicKey().Raw()
	copy(key[:], raw)
	return key
}

func (h *Host) handler(name string, serve func(context.Context, identity.DID, *Stream) error) network.StreamHandler {
	return func(raw network.Stream) {
		if !h.enter() {
			_ = raw.Reset()
			return
		}
		defer h.running.Done()
		from, s := h.roster.Load().dids[raw.Conn().RemotePeer()], newStream(h.ctx, raw)
		defer s.Close()
		if !h.limits.admit(h.ctx, from) {
			s.Cut()
			return
		}
		if err := func() (err error) {
			defer store.Catch(&err)
			return serve(h.ctx, from, s)
		}(); err != nil {
			h.cfg.Log.Debug("stream ended", "protocol", name, "peer", from, "err", err)
		}
	}
}

// Close ends the stream once what was flushed has been sent.
func (s *Stream) Close() {
	s.unbind()
	_ = s.raw.Close()
}

// Cut ends the stream at once, and unblocks its reader and writer.
func (s *Stream) Cut() { _ = s.raw.Reset() }

// ReadWithin makes reads fail once d has passed.
func (s *Stream) ReadWithin(d time.Duration) { _ = s.raw.SetReadDeadline(time.Now().Add(d)) }

// Read returns the next frame, and refuses one over limit before reading it.
func (s *Stream) Read(limit int) ([]byte, error) {
	size, err := binary.ReadUvarint(s.reader)
	if err != nil {
		return nil, err
	}
	if size > uint64(limit) {
		return nil, refusal.TooLarge.New("frame_too_large", "the message is over the limit of %d bytes", limit)
	}
	frame := make([]byte, size)
	_, err = io.ReadFull(s.reader, frame)
	return frame, err
}

// Queue adds a frame to those that the next Flush sends.
func (s *Stream) Queue(frame []byte) {
	s.out = append(binary.AppendUvarint(s.out, uint64(len(frame))), frame...)
}

// Flush sends the queued frames.
func (s *Stream) Flush() error {
	_ = s.raw.SetWriteDeadline(time.Now().Add(writeTimeout))
	_, err := s.raw.Write(s.out)
	s.out = s.out[:0]
	return err
}

// Send sends v as one frame of CBOR.
func Send[T any](s *Stream, v T) error {
	frame, err := cbor.Marshal(v)
	if err != nil {
		return err
	}
	s.Queue(frame)
	return s.Flush()
}

// Receive reads what Send sent.
func Receive[T any](s *Stream, limit int) (v T, err error) {
	frame, err := s.Read(limit)
	if err == nil {
		if err = cbor.Unmarshal(frame, &v); err != nil {
			err = refusal.Invalid.New("malformed_frame", "the message is malformed: %v", err)
		}
	}
	return v, err
}

// RPC declares a protocol of one question and one answer.
type RPC[Q, A any] struct {
	Name                   string
	MaxQuestion, MaxAnswer int
}

type reply[A any] struct {
	Answer  A              `cbor:"1,keyasint"`
	Refusal *refusal.Error `cbor:"2,keyasint,omitempty"`
}

// Serve answers members' questions.
func (p RPC[Q, A]) Serve(h *Host, answer func(context.Context, identity.DID, Q) (A, error)) {
	h.Handle(p.Name, p.server(answer))
}

func (p RPC[Q, A]) server(answer func(context.Context, identity.DID, Q) (A, error)) func(context.Context, identity.DID, *Stream) error {
	return func(ctx context.Context, from identity.DID, s *Stream) error {
		s.ReadWithin(callTimeout)
		var out reply[A]
		question, err := Receive[Q](s, p.MaxQuestion)
		if err == nil {
			out.Answer, err = answer(ctx, from, question)
		}
		if err != nil {
			if out = (reply[A]{}); !errors.As(err, &out.Refusal) {
				out.Refusal = refusal.Unavailable.New("peer_failed", "the peer could not answer")
			}
		}
		return errors.Join(err, Send(s, out))
	}
}

// Call asks a connected peer.
func (p RPC[Q, A]) Call(ctx context.Context, h *Host, to identity.DID, question Q) (answer A, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	s, err := h.Open(ctx, to, p.Name)
	if err != nil {
		return answer, err
	}
	return p.ask(s, question)
}

func (p RPC[Q, A]) ask(s *Stream, question Q) (answer A, err error) {
	defer s.Close()
	if err := Send(s, question); err != nil {
		return answer, err
	}
	got, err := Receive[reply[A]](s, p.MaxAnswer)
	switch {
	case err != nil:
		return answer, fmt.Errorf("%s: %v", p.Name, err) //nolint:errorlint // a bad answer is not the peer's refusal
	case got.Refusal != nil:
		return answer, got.Refusal
	}
	return got.Answer, nil
}

// IsEnd reports whether a read failed because the peer closed the stream between frames.
func IsEnd(err error) bool { return errors.Is(err, io.EOF) }
