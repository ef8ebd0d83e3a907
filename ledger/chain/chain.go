// Package chain keeps each node's signed statements: this node's own hash
// chain, and its copies of the others'.
//
// Declare a type of record as a [Kind]. Writers are group-committed into a
// [Segment], with one signature and one sync for any number of records. A
// segment commits to record ids only, so a body can be withheld or erased and
// the chain still verifies. Package gossip moves segments between nodes.
package chain

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/store"
)

// Config is what a chain needs from its node.
type Config struct {
	DB         *store.DB
	Federation identity.ID
	Self       identity.DID
	Secrets    identity.Secrets
	Kinds      []AnyKind
	// MayRead reports whether a node has the right to bodies for an audience.
	// It is not asked about Public, Sealed or Private.
	MayRead func(r state.Reader, reader identity.DID, audience Audience) bool
}

// Chain is a node's store of chains. It is safe for concurrent use.
type Chain struct {
	// Grew fires when records have been stored, and Wrote when this node's own chain has moved.
	Grew, Wrote notify.Signal

	cfg       Config
	kinds     map[string]AnyKind
	policy    atomic.Pointer[Policy]
	standing  atomic.Pointer[standing]
	barred    atomic.Pointer[error]
	onSegment atomic.Pointer[func(Segment)]

	queue      chan *request
	closing    chan struct{}
	closed     chan struct{}
	hold       sync.Mutex // held while this node must not sign a segment
	readopting sync.Mutex
	mu         sync.Mutex // held by each update, so that arrival numbers follow the order of commits
}

// Open starts the chain's writer.
func Open(cfg Config) *Chain {
	c := &Chain{
		cfg: cfg, kinds: map[string]AnyKind{sealedKind.Name: sealedKind},
		queue: make(chan *request, queueLength), closing: make(chan struct{}), closed: make(chan struct{}),
	}
	for _, k := range cfg.Kinds {
		c.kinds[k.name()] = k
	}
	c.policy.Store(&Policy{})
	go c.writeLoop()
	return c
}

// Close stops the writer. Appends that have not been stored fail.
func (c *Chain) Close() {
	close(c.closing)
	<-c.closed
}

// Self returns the DID of the node whose chain this is.
func (c *Chain) Self() identity.DID { return c.cfg.Self }

// View calls read with a consistent view of the store.
func (c *Chain) View(read func(state.Reader) error) error { return c.cfg.DB.View(read) }

// OnSegment sets a function that gets each of this node's new segments once it is on disk. It must not block.
func (c *Chain) OnSegment(f func(Segment)) { c.onSegment.Store(&f) }

// Hold keeps this node from signing segments until release is called.
func (c *Chain) Hold() (release func()) {
	c.hold.Lock()
	return sync.OnceFunc(c.hold.Unlock)
}

// Bar refuses new records with an error, until lift is called.
func (c *Chain) Bar(why error) (lift func()) {
	c.barred.Store(&why)
	return func() { c.barred.Store(nil) }
}

func (c *Chain) kindNamed(name string) AnyKind {
	if kind, known := c.kinds[name]; known {
		return kind
	}
	return opaque
}

// MayRead reports whether reader may be sent author's bodies for an audience.
func (c *Chain) MayRead(r state.Reader, reader, author identity.DID, audience Audience) bool {
	if !c.keeps(audience) {
		return false
	}
	return audience == Public || audience == Sealed || reader == author || audience != Private && c.cfg.MayRead(r, reader, audience)
}

// Head is the end of a chain.
type Head struct {
	_      struct{} `cbor:",toarray"`
	Author identity.DID
	Seq    int64
	ID     identity.ID
}

// HeadOf returns the end of this node's copy of an author's chain.
func HeadOf(r state.Reader, author identity.DID) Head {
	t, _ := tips.Get(r, string(author))
	return Head{Author: author, Seq: t.Seq, ID: t.ID}
}

// Heads returns the end of every chain on this node.
func Heads(r state.Reader) (all []Head) {
	for author, t := range tips.All(r, "") {
		all = append(all, Head{Author: identity.DID(author), Seq: t.Seq, ID: t.ID})
	}
	return all
}

// Arrivals returns the arrival number of the newest record on this node.
func Arrivals(r state.Reader) int64 {
	n, _ := arrivalRow.Get(r, "")
	return n
}

// update is one change to the chains.
type update struct {
	state.Writer
	arrivals int64
}

func (c *Chain) update(change func(*update) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.cfg.DB.Update(func(w state.Writer) error {
		before := Arrivals(w)
		u := &update{w, before}
		err := change(u)
		if u.arrivals != before {
			arrivalRow.Put(w, "", u.arrivals)
		}
		return err
	})
	if err == nil {
		c.Grew.Fire()
	}
	return err
}

// add stores a record that this node has not had before.
func (u *update) add(id identity.ID, c content, index int64) {
	u.arrivals++
	p := place{Kind: c.kind, Arrival: u.arrivals, Index: index}
	u.Set(bodyKey(p.Kind, p.Arrival), c.data)
	if c.opened != nil {
		p.Opened = c.opened.kind
		u.Set(bodyKey(p.Opened, p.Arrival), slices.Concat([]byte{openedMark}, id[:], c.opened.data))
	}
	put(u, placeSpace+id.Raw(), p)
}

// keep stores a record, or moves one that is here already, so that it arrives only once.
func (u *update) keep(id identity.ID, c content, index int64) {
	if p, known := placeOf(u, id); !known {
		u.add(id, c, index)
	} else if index != noIndex {
		p.Index = index
		put(u, placeSpace+id.Raw(), p)
	}
}

// noIndex is the index of a record from a branch that lost.
const noIndex = -1
