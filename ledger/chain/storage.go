package chain

import (
	"fmt"
	"slices"
	"sort"

	"github.com/fxamacker/cbor/v2"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/merkle"
	"github.com/hansa-node/hansa/ledger/state"
)

const (
	segmentSpace = "c/segment/" // author/seq: a Segment without bodies
	orphanSpace  = "c/orphan/"  // author/id: the same, from a branch that lost
	spareSpace   = "c/spare/"   // author/seq, id: a Segment with its bodies, that waits for its anchor
	nodeSpace    = "c/node/"    // author/node: a Merkle hash
	placeSpace   = "c/place/"   // record id: a place
	bodySpace    = "c/body/"    // kind/arrival: a record
	bulkSpace    = "c/bulk/"    // request's key: a bulk
	wantSpace    = "c/want/"    // audience/author/id: the position of a record whose body was withheld
)

// tip is the end of one author's chain.
type tip struct {
	Seq  int64       `json:"seq"`
	ID   identity.ID `json:"id"`
	Tree merkle.Tree `json:"tree"`
	// Bytes is what the author has had this node store, against its quota.
	Bytes int64 `json:"bytes"`
}

var (
	tips       = state.NewLocal[tip]("chain-tip")
	arrivalRow = state.NewLocal[int64]("chain-arrivals")
	repeats    = state.NewLocal[repeat]("chain-once")
)

type repeat struct {
	Digest identity.ID `json:"digest"`
	Record identity.ID `json:"record"`
}

// bulk is the records that part of a request made.
type bulk struct {
	_       struct{} `cbor:",toarray"`
	Digest  identity.ID
	Records []identity.ID
}

// place says where a record's body is, and where its id is in its author's tree.
type place struct {
	_       struct{} `cbor:",toarray"`
	Kind    string
	Arrival int64
	Index   int64
	// Opened is the kind of the record inside a sealed one, if this node could open it.
	Opened string
}

// position is where a record's id is in its author's chain.
type position struct {
	_          struct{} `cbor:",toarray"`
	Seq, Index int64
}

func bodyKey(kind string, arrival int64) string { return bodySpace + kind + "/" + state.Seq(arrival) }

func (p place) data(r state.Reader) ([]byte, bool) { return r.Get(bodyKey(p.Kind, p.Arrival)) }

func placeOf(r state.Reader, id identity.ID) (place, bool) { return get[place](r, placeSpace+id.Raw()) }

func segmentKey(author identity.DID, seq int64) string {
	return segmentSpace + string(author) + "/" + state.Seq(seq)
}

func wantKey(author identity.DID, leaf Leaf) string {
	return wantSpace + string(leaf.Audience) + "/" + string(author) + "/" + leaf.ID.Raw()
}

// Leaf is a record in a segment. Data is nil if the body is withheld.
type Leaf struct {
	_        struct{} `cbor:",toarray"`
	ID       identity.ID
	Audience Audience
	Data     []byte
}

// Segment is any number of records under one signature.
type Segment struct {
	_         struct{} `cbor:",toarray"`
	Header    []byte
	Signature identity.Signature
	Leaves    []Leaf
}

// Signed returns the segment's signed header.
func (s Segment) Signed() identity.Signed[heads.Header] {
	return identity.Signed[heads.Header]{Payload: s.Header, Signature: s.Signature}
}

// ID returns the segment's id.
func (s Segment) ID() identity.ID { return identity.Sum(s.Header) }

// Only returns the segment with just the bodies that keep accepts.
func (s Segment) Only(keep func(Leaf) bool) Segment {
	s.Leaves = slices.Clone(s.Leaves)
	for i, leaf := range s.Leaves {
		if !keep(leaf) {
			s.Leaves[i].Data = nil
		}
	}
	return s
}

// Bare returns the segment with no bodies.
func (s Segment) Bare() Segment { return s.Only(func(Leaf) bool { return false }) }

// Size is about the segment's size on the wire.
func (s Segment) Size() int {
	size := len(s.Header) + len(s.Signature)
	for _, leaf := range s.Leaves {
		size += len(leaf.ID) + len(leaf.Audience) + len(leaf.Data) + 12
	}
	return size
}

func leavesHash(leaves []Leaf) identity.ID {
	parts := make([]string, 1, 1+2*len(leaves))
	parts[0] = "hansa/leaves/1"
	for _, leaf := range leaves {
		parts = append(parts, leaf.ID.Raw(), string(leaf.Audience))
	}
	return identity.Derive(parts...)
}

// SegmentAt returns a stored segment, without bodies.
func SegmentAt(r state.Reader, author identity.DID, seq int64) (Segment, bool) {
	return get[Segment](r, segmentKey(author, seq))
}

// HeaderAt returns a stored segment's header, which is zero if there is none.
func HeaderAt(r state.Reader, author identity.DID, seq int64) heads.Header {
	s, _ := SegmentAt(r, author, seq)
	h, _ := s.Signed().Unverified()
	return h
}

// seqOf returns the segment that holds an author's record with that index.
func seqOf(r state.Reader, author identity.DID, index int64) int64 {
	return 1 + int64(sort.Search(int(HeadOf(r, author).Seq), func(i int) bool {
		return HeaderAt(r, author, int64(i)+1).Tree.Size > index
	}))
}

// Tree reads an author's record ids as a Merkle tree.
func Tree(r state.Reader, author identity.DID) merkle.Source {
	end, _ := tips.Get(r, string(author))
	return merkle.Source{
		Kept: func(n merkle.Node) (h merkle.Hash, ok bool) {
			raw, _ := r.Get(nodeSpace + string(author) + "/" + n.Key())
			ok = copy(h[:], raw) == len(h)
			return h, ok
		},
		Leaves: func(from, count int64) (ids [][]byte) {
			seq := seqOf(r, author, from)
			for skip := from - HeaderAt(r, author, seq-1).Tree.Size; seq <= end.Seq && int64(len(ids)) < count; seq, skip = seq+1, 0 {
				s, _ := SegmentAt(r, author, seq)
				for _, leaf := range s.Leaves[skip:] {
					ids = append(ids, leaf.ID[:])
				}
			}
			return ids[:min(count, int64(len(ids)))]
		},
	}
}

// charge counts a segment against its author's quota.
func (t *tip) charge(author identity.DID, s Segment, allowance int64) error {
	if t.Bytes += int64(s.Size()); t.Bytes > allowance {
		return fmt.Errorf("%w: %s is over its quota of %d bytes", ErrNotYet, author, allowance)
	}
	return nil
}

// grow adds leaves to the end of an author's tree.
func (t *tip) grow(w state.Writer, author identity.DID, leaves []Leaf) {
	for _, leaf := range leaves {
		t.Tree.Append(leaf.ID[:], func(n merkle.Node, h merkle.Hash) { w.Set(nodeSpace+string(author)+"/"+n.Key(), h[:]) })
	}
}

func get[T any](r state.Reader, key string) (v T, ok bool) {
	raw, ok := r.Get(key)
	if ok {
		v = unpack[T](raw)
	}
	return v, ok
}

func unpack[T any](raw []byte) (v T) {
	if err := cbor.Unmarshal(raw, &v); err != nil {
		panic(state.Fault{Err: fmt.Errorf("decode chain row: %w", err)})
	}
	return v
}

func put[T any](w state.Writer, key string, v T) {
	raw, err := cbor.Marshal(v)
	if err != nil {
		panic(state.Fault{Err: err})
	}
	w.Set(key, raw)
}
