package chain

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

const (
	// MaxRecord is the size limit of a record in its stored form, in bytes.
	MaxRecord    = 1 << 20
	recordFormat = 1
	maxAudience  = 128
	maxKind      = 40
)

// Audience says which nodes may be sent a record's body. [Config.MayRead] gives
// meaning to any but these two.
type Audience string

// The audiences that the chain itself knows.
const (
	Public  Audience = "public"
	Private Audience = "private"
)

// Record is a statement in a chain. Its id is the hash of its canonical form,
// whose salt keeps a withheld body from being guessed.
type Record[T any] struct {
	Audience Audience       `json:"audience"`
	Author   identity.Actor `json:"author"`
	Body     T              `json:"body"`
	Format   int            `json:"format"`
	Kind     string         `json:"kind"`
	Salt     [16]byte       `json:"salt"`

	ID identity.ID `json:"-"`
}

// Origin is who signed the segment that brought a record.
type Origin struct {
	Federation identity.ID
	Key        identity.PublicKey
}

// Kind declares a type of record. List it in [Config.Kinds].
type Kind[T any] struct {
	Name string
	// Mode is the least mode that a node needs to write such a record.
	Mode identity.Mode
	// Check refuses a bad record, this node's or a peer's alike.
	Check func(Record[T], Origin) error
}

// AnyKind is a [Kind] of any type.
type AnyKind interface {
	name() string
	mode() identity.Mode
	read(data []byte, from Origin) (Record[struct{}], error)
}

func (k *Kind[T]) name() string        { return k.Name }
func (k *Kind[T]) mode() identity.Mode { return k.Mode }

func (k *Kind[T]) read(data []byte, from Origin) (Record[struct{}], error) {
	r, err := identity.Unmarshal[Record[T]](data)
	if err == nil {
		err = k.check(r, from)
	}
	return Record[struct{}]{Audience: r.Audience, Author: r.Author, Format: r.Format, Kind: r.Kind}, err
}

func (k *Kind[T]) check(r Record[T], from Origin) error {
	if k.Check == nil {
		return nil
	}
	return k.Check(r, from)
}

// opaque reads records of kinds that a later release added, so that they are still passed on.
var opaque = &Kind[jsontext.Value]{Mode: identity.Contributor}

// Draft is a record that is ready for [Chain.Append].
type Draft struct {
	ID identity.ID
	// Once, if set, keeps a repeated request from being appended twice.
	Once Once

	kind     string
	audience Audience
	data     []byte
}

// Once identifies a request that may be repeated: Key names it and Digest stands for what it asks.
type Once struct{ Key, Digest identity.ID }

// Draft makes a record by this node's agent, or by the node if agent is "".
func (k *Kind[T]) Draft(c *Chain, agent string, audience Audience, body T) (Draft, error) {
	r := Record[T]{Audience: audience, Author: c.cfg.Self.Actor(agent), Body: body, Format: recordFormat, Kind: k.Name}
	rand.Read(r.Salt[:])
	if err := errors.Join(c.mayWrite(k.Mode), checkAudience(audience)); err != nil {
		return Draft{}, err
	}
	if err := k.check(r, Origin{c.cfg.Federation, c.signingKey().Public()}); err != nil {
		return Draft{}, err
	}
	data, err := identity.Marshal(&r)
	switch {
	case err != nil:
		return Draft{}, refusal.Invalid.New("invalid_json", "%v", err)
	case len(data) > MaxRecord:
		return Draft{}, refusal.TooLarge.New("record_too_large", "the record is %d bytes with its envelope, over the limit of %d", len(data), MaxRecord)
	}
	return Draft{ID: identity.Sum(data), kind: k.Name, audience: audience, data: data}, nil
}

// Append drafts one record and appends it.
func (k *Kind[T]) Append(ctx context.Context, c *Chain, agent string, audience Audience, body T) (identity.ID, error) {
	draft, err := k.Draft(c, agent, audience, body)
	if err != nil {
		return identity.ID{}, err
	}
	return draft.ID, c.Append(ctx, &draft)
}

// Get returns a record of this kind, if its body is on this node.
func (k *Kind[T]) Get(r state.Reader, id identity.ID) (Record[T], bool) {
	place, ok := placeOf(r, id)
	if !ok || place.Kind != k.Name {
		return Record[T]{}, false
	}
	data, ok := place.data(r)
	if !ok {
		return Record[T]{}, false
	}
	return decode[T](data), true
}

// After yields the records of this kind that reached this node after arrival
// number n, in that order, with their own numbers. Numbers start at 1.
func (k *Kind[T]) After(r state.Reader, n int64) iter.Seq2[int64, Record[T]] {
	return k.scan(r, state.Range{From: state.Seq(n + 1)})
}

// Before yields the records of this kind that arrived before number n, newest first.
func (k *Kind[T]) Before(r state.Reader, n int64) iter.Seq2[int64, Record[T]] {
	return k.scan(r, state.Range{From: state.Seq(max(n-1, 0)), Reverse: true})
}

func (k *Kind[T]) scan(r state.Reader, span state.Range) iter.Seq2[int64, Record[T]] {
	span.Prefix = bodySpace + k.Name + "/"
	return func(yield func(int64, Record[T]) bool) {
		for key, data := range r.Scan(span) {
			n, _ := state.ParseSeq(key[len(span.Prefix):])
			if !yield(n, decode[T](data)) {
				return
			}
		}
	}
}

func decode[T any](data []byte) Record[T] {
	r := Record[T]{ID: identity.Sum(data)}
	if err := json.Unmarshal(data, &r); err != nil {
		panic(state.Fault{Err: fmt.Errorf("decode record %s: %w", r.ID, err)})
	}
	return r
}

// Raw returns a record as it was hashed, and its index among its author's records.
func Raw(r state.Reader, id identity.ID) (data []byte, index int64, ok bool) {
	place, ok := placeOf(r, id)
	if ok {
		data, ok = place.data(r)
	}
	return data, place.Index, ok
}

// isLabel reports whether s is safe inside a storage key.
func isLabel(s string, limit int) bool {
	for _, c := range []byte(s) {
		if c <= ' ' || c > '~' || c == '/' {
			return false
		}
	}
	return s != "" && len(s) <= limit
}

func checkAudience(a Audience) error {
	if !isLabel(string(a), maxAudience) {
		return fmt.Errorf("%.40q is not an audience", a)
	}
	return nil
}
