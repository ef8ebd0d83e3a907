// Package heads holds the ledger's rules for the members' chains: how far each
// is anchored, and who has signed two histories. It is pure: see package state.
package heads

import (
	"iter"
	"slices"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/merkle"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Rules are this package's operations.
var Rules = state.Rules{Anchor, Accuse}

// SegmentDomain is the domain of a segment's signature.
const SegmentDomain identity.Domain = "hansa/segment/1"

// Header is the signed part of a chain segment. Its ID is the segment's.
type Header struct {
	Author identity.DID `json:"author"`
	// Epoch says which of the author's keys signs it.
	Epoch int64 `json:"epoch,omitzero"`
	// Leaves commits to this segment's records and their audiences.
	Leaves identity.ID `json:"leaves"`
	Prev   identity.ID `json:"prev,omitzero"`
	Seq    int64       `json:"seq"`
	// Tree is over the ids of all the author's records so far, so that one path
	// leads from any of them to any later anchor.
	Tree merkle.Head `json:"tree"`
}

// Anchored is a chain head that the ledger has fixed.
type Anchored struct {
	Seq     int64       `json:"seq"`
	Segment identity.ID `json:"segment"`
	Tree    merkle.Head `json:"tree"`
}

// Fork is proof that a node signed two segments at one sequence number.
type Fork struct {
	Author   identity.DID   `json:"author"`
	Seq      int64          `json:"seq"`
	Segments [2]identity.ID `json:"segments"`
}

var (
	anchors = state.NewTable[Anchored]("anchor")
	history = state.NewIndex[Anchored]("anchor-history") // by author/seq
	reached = state.NewIndex[int64]("anchor-reached")    // by author/height: the anchored seq
	forks   = state.NewTable[Fork]("fork")               // each author's latest
)

// AnchorOf returns the author's newest anchor, which is zero if it has none.
func AnchorOf(r state.Reader, author identity.DID) Anchored {
	a, _ := anchors.Get(r, string(author))
	return a
}

// AnchorsFrom yields the author's anchors at or before seq, newest first.
func AnchorsFrom(r state.Reader, author identity.DID, seq int64) iter.Seq2[string, Anchored] {
	return history.Scan(r, state.Range{Prefix: string(author) + "/", From: state.Seq(seq), Reverse: true})
}

// Subject is the id under which the log finds the author's newest anchor.
func Subject(author identity.DID) string { return "anchor/" + string(author) }

// ForkOf returns the last fork of which the author was convicted.
func ForkOf(r state.Reader, author identity.DID) (Fork, bool) { return forks.Get(r, string(author)) }

// Suspended reports whether the author has forked and not yet anchored one branch.
func Suspended(r state.Reader, author identity.DID) bool {
	fork, _ := ForkOf(r, author)
	return fork.Seq > AnchorOf(r, author).Seq
}

// Signer returns the key that a header says it is signed with, if the ledger shows that key.
func Signer(r state.Reader, h Header) (identity.PublicKey, bool) {
	if m, ok := governance.MemberOf(r, h.Author); !ok || h.Epoch == m.Epoch {
		return m.Keys.Signing, ok
	}
	old, ok := governance.Retired(r, h.Author, h.Epoch)
	return old.Keys.Signing, ok
}

// Current reports whether a header is of its author's present key, or is no
// further than the anchor. An earlier key can add nothing that the present one has not anchored.
func Current(r state.Reader, h Header) bool {
	m, _ := governance.MemberOf(r, h.Author)
	return h.Epoch == m.Epoch || h.Seq <= AnchorOf(r, h.Author).Seq
}

// Revoked reports whether a header is of a key that a thief may hold.
func Revoked(r state.Reader, h Header) bool {
	old, _ := governance.Retired(r, h.Author, h.Epoch)
	return old.Revoked
}

// Admits reports whether peers take a segment. They stop at the anchor for an
// earlier key, and for a node that is suspended or no longer a member.
func Admits(r state.Reader, h Header) bool {
	m, _ := governance.MemberOf(r, h.Author)
	return m.Status == governance.Active && h.Epoch == m.Epoch && !Suspended(r, h.Author) || h.Seq <= AnchorOf(r, h.Author).Seq
}

// Barred reports whether an actor's records in the segment at seq were written
// while it had no right to write. A bar runs from the anchor at its start to the
// anchor at its end, so past the newest anchor the answer is not yet final.
func Barred(r state.Reader, actor identity.Actor, seq int64) (barred, final bool) {
	node := actor.Node()
	anchoredAt := func(height int64) (seq int64) {
		for _, seq = range reached.Scan(r, state.Range{Prefix: string(node) + "/", From: state.Seq(height), Reverse: true}) {
			break
		}
		return seq
	}
	for _, who := range slices.Compact([]identity.Actor{node.Actor(""), actor}) {
		for _, bar := range governance.Bars(r, who) {
			if seq <= anchoredAt(bar.From) {
				continue
			}
			if bar.Until == 0 || seq <= anchoredAt(bar.Until) {
				return true, seq <= AnchorOf(r, node).Seq
			}
			break
		}
	}
	return false, true
}

// Anchoring moves a node's anchor to a later header of its own.
type Anchoring struct {
	Header Header `json:"header"`
	// Growth proves that the header's tree extends the anchored one.
	Growth []merkle.Hash `json:"growth"`
}

// Anchor fixes a node's history, so that not even the node can rewrite it.
var Anchor = &state.Op[Anchoring, Anchored]{
	Kind:   "chain.anchor",
	Access: state.Access{Unpaused: true},
	Apply: func(tx *state.Tx, in Anchoring) (Anchored, error) {
		h, last := in.Header, AnchorOf(tx, tx.Node())
		doc, err := identity.Marshal(h)
		switch {
		case err != nil || h.Seq > h.Tree.Size:
			return last, refusal.Field("header", "is malformed")
		case h.Author != tx.Node():
			return last, refusal.Forbidden.New("not_author", "a node can anchor only its own chain")
		case h.Seq <= last.Seq:
			return last, refusal.Conflict.New("stale_anchor", "the chain is already anchored at segment %d", last.Seq)
		case !h.Tree.Extends(last.Tree, in.Growth):
			return last, refusal.Conflict.New("not_an_extension", "the head does not extend the anchored history")
		}
		a := Anchored{h.Seq, identity.Sum(doc), h.Tree}
		anchors.Put(tx, string(h.Author), a)
		history.Put(tx, string(h.Author)+"/"+state.Seq(a.Seq), a)
		reached.Put(tx, string(h.Author)+"/"+state.Seq(tx.Height), a.Seq)
		tx.Subject(Subject(h.Author))
		return a, nil
	},
}

// Accusation is two headers that one node signed at one sequence number.
type Accusation struct {
	Headers [2]identity.Signed[Header] `json:"headers"`
}

// Accuse records a fork. Its author is suspended until it anchors past it.
var Accuse = &state.Op[Accusation, Fork]{
	Kind:   "chain.fork",
	Access: state.Access{Governance: true},
	Apply: func(tx *state.Tx, in Accusation) (Fork, error) {
		errProof := refusal.Invalid.New("not_a_fork", "the headers are not two that one member signed at one sequence number")
		var fork Fork
		for i, signed := range in.Headers {
			h, err := signed.Unverified()
			key, known := Signer(tx, h)
			if err != nil || !known || !Current(tx, h) || !signed.SignedBy(key, SegmentDomain, tx.Federation) ||
				i > 0 && (h.Author != fork.Author || h.Seq != fork.Seq || signed.ID() == fork.Segments[0]) {
				return fork, errProof
			}
			fork.Author, fork.Seq, fork.Segments[i] = h.Author, h.Seq, signed.ID()
		}
		if known, _ := ForkOf(tx, fork.Author); fork.Seq <= known.Seq {
			return fork, refusal.Conflict.New("fork_known", "that fork is already on record")
		}
		forks.Put(tx, string(fork.Author), fork)
		return fork, nil
	},
}
