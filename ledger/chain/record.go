package chain

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"iter"
	"strconv"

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
// meaning to any but these three.
type Audience string

// The audiences that the chain itself knows.
const (
	Public  Audience = "public"
	Private Audience = "private"
	// Sealed bodies may be carried by any member, and read only by their author's and recipients' nodes.
	Sealed Audience = "sealed"
)

// Record is a statement in a chain. Its id is the hash of its canonical form,
// whose salt keeps a withheld body from being guessed.
type Record[T any] struct {
	Audience Audience       `json:"audience"`
	Author   identity.Actor `json:"author"`
	Body     T              `json:"body"`
	Format   int            `json:"format"`
	Kind     string         `json:"kind"`
	// Recipients are those that a sealed record is for.
	Recipients []identity.Actor `json:"recipients,omitempty"`
	Salt       [16]byte         `json:"salt"`

	ID identity.ID `json:"-"`
}

// is reports whether r, read from data, is in the one form of a record with that kind and audience.
func (r Record[T]) is(kind string, audience Audience, data []byte) bool {
	canonical, _ := identity.Canonical(data)
	return len(data) <= MaxRecord && bytes.Equal(canonical, data) &&
		r.Format == recordFormat && r.Kind == kind && isLabel(kind, maxKind) && r.Audience == audience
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
	// Expires lets the node's retention erase such records.
	Expires bool
	// Check refuses a bad record, this node's or a peer's alike.
	Check func(Record[T], Origin) error
}

// AnyKind is a [Kind] of any type.
type AnyKind interface {
	name() string
	mode() identity.Mode
	expires() bool
	read(data []byte, from Origin) (Record[struct{}], error)
}

func (k *Kind[T]) name() string        { return k.Name }
func (k *Kind[T]) expires() bool       { return k.Expires }
func (k *Kind[T]) mode() identity.Mode { return k.Mode }

func (k *Kind[T]) read(data []byte, from Origin) (Record[struct{}], error) {
	r, err := identity.Unmarshal[Record[T]](data)
	if err == nil {
		err = k.check(r, from)
	}
	return r.header(), err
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

	// Recipients are those that were given, in their one spelling.
	Recipients []identity.Actor

	audience Audience
	content
}

// Once identifies a request that may be repeated: Key names it and Digest stands for what it asks.
type Once struct{ Key, Digest identity.ID }

// Part returns the Once of the n-th piece of a request.
func (o Once) Part(n int) Once {
	if !o.Key.IsZero() {
		o.Key = identity.Derive(o.Key.Raw(), strconv.Itoa(n))
	}
	return o
}

// Draft makes a record by this node's agent, or by the node if agent is "".
// Recipients are for the audience [Sealed], which needs at least one.
func (k *Kind[T]) Draft(c *Chain, agent string, audience Audience, body T, recipients ...identity.Actor) (Draft, error) {
	recipients, err := checkRecipients(audience, recipients)
	if err != nil {
		return Draft{}, err
	}
	r := Record[T]{Audience: audience, Author: c.cfg.Self.Actor(agent), Body: body, Format: recordFormat, Kind: k.Name, Recipients: recipients}
	rand.Read(r.Salt[:])
	if err := cmp.Or(c.mayWrite(agent, k.Mode, audience), checkAudience(audience)); err != nil {
		return Draft{}, err
	}
	if err := k.check(r, Origin{c.cfg.Federation, c.cfg.Secrets.Now().Signing.Public()}); err != nil {
		return Draft{}, err
	}
	data, err := identity.Marshal(&r)
	if err != nil {
		return Draft{}, refusal.Invalid.New("invalid_json", "%v", err)
	}
	made := content{kind: k.Name, data: data}
	if audience == Sealed {
		if made, err = c.seal(made, r.Author, recipients); err != nil {
			return Draft{}, err
		}
	}
	if len(made.data) > MaxRecord {
		return Draft{}, refusal.TooLarge.New("record_too_large", "the record is %d bytes with its envelope, over the limit of %d", len(made.data), MaxRecord)
	}
	return Draft{ID: identity.Sum(made.data), Recipients: recipients, audience: audience, content: made}, nil
}

// Append drafts one record and appends it.
func (k *Kind[T]) Append(ctx context.Context, c *Chain, agent string, audience Audience, body T, recipients ...identity.Actor) (identity.ID, error) {
	draft, err := k.Draft(c, agent, audience, body, recipients...)
	if err != nil {
		return identity.ID{}, err
	}
	return draft.ID, c.Append(ctx, &draft)
}

// Get returns a record of this kind, if its body is on this node.
func (k *Kind[T]) Get(r state.Reader, id identity.ID) (Record[T], bool) {
	place, ok := placeOf(r, id)
	if !ok {
		return Record[T]{}, false
	}
	return k.At(r, place.Arrival)
}

// At returns the record of this kind with an arrival number, if its body is on this node.
func (k *Kind[T]) At(r state.Reader, n int64) (Record[T], bool) {
	data, ok := r.Get(bodyKey(k.Name, n))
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

// identify returns the id and the JSON of a record in its stored form.
func identify(stored []byte) (id identity.ID, data []byte) {
	if stored[0] != openedMark {
		return identity.Sum(stored), stored
	}
	data = stored[1+copy(id[:], stored[1:]):]
	return id, data
}

func decode[T any](stored []byte) Record[T] {
	id, data := identify(stored)
	r := Record[T]{ID: id}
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

// Locate returns a record's arrival number, and its index among its author's records.
// It still knows a record whose body was erased.
func Locate(r state.Reader, id identity.ID) (arrival, index int64, ok bool) {
	place, ok := placeOf(r, id)
	return place.Arrival, place.Index, ok
}

// Header returns what any record says of itself, without its body. It is false
// if the body is not here, or is sealed to other nodes.
func Header(r state.Reader, id identity.ID) (Record[struct{}], bool) {
	place, _ := placeOf(r, id)
	data, ok := r.Get(bodyKey(cmp.Or(place.Opened, place.Kind), place.Arrival))
	if !ok || place.Kind == sealedKind.Name && place.Opened == "" {
		return Record[struct{}]{}, false
	}
	return decode[jsontext.Value](data).header(), true
}

func (r Record[T]) header() Record[struct{}] {
	return Record[struct{}]{Audience: r.Audience, Author: r.Author, Format: r.Format, Kind: r.Kind, Recipients: r.Recipients, ID: r.ID}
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
