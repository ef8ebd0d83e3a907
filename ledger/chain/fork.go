package chain

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/merkle"
	"github.com/hansa-node/hansa/ledger/state"
)

// Conflict returns proof of a fork if a peer's segment differs from the one here.
func (c *Chain) Conflict(r state.Reader, theirs Segment) (heads.Accusation, bool) {
	h, _, err := c.checkHeader(r, theirs)
	ours, have := SegmentAt(r, h.Author, h.Seq)
	proof := heads.Accusation{Headers: [2]identity.Signed[heads.Header]{ours.Signed(), theirs.Signed()}}
	return proof, err == nil && have && heads.Current(r, h) && ours.ID() != theirs.ID()
}

// Holds reports whether this node's copy of a chain reaches an anchor.
func Holds(r state.Reader, author identity.DID, a heads.Anchored) bool {
	s, ok := SegmentAt(r, author, a.Seq)
	return a.Seq == 0 || ok && s.ID() == a.Segment
}

// Rewind cuts this node's copy of a chain back to the last anchor that it agrees
// with. The segments after it are kept as orphans, and their records stay readable,
// unless a revoked key signed them.
func (c *Chain) Rewind(author identity.DID) error {
	for done := false; !done; {
		if err := c.update(func(u *update) (err error) {
			done, err = u.rewindSome(author, author == c.cfg.Self)
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// rewindSome cuts no more than fits one transaction.
func (u *update) rewindSome(author identity.DID, own bool) (done bool, err error) {
	end, _ := tips.Get(u, string(author))
	agreed, seq := Agreed(u, author).Seq, end.Seq
	for leaves := 0; seq > agreed && leaves < maxLeaves; {
		s, _ := SegmentAt(u, author, seq)
		leaves, seq = leaves+len(s.Leaves), seq-1
	}
	tree, err := Tree(u, author).Rebuild(HeaderAt(u, author, seq).Tree.Size)
	if err != nil {
		return false, err
	}
	for ; end.Seq > seq; end.Seq-- {
		s, _ := SegmentAt(u, author, end.Seq)
		stolen := !own && heads.Revoked(u, HeaderAt(u, author, end.Seq))
		if !stolen {
			put(u, orphanSpace+string(author)+"/"+s.ID().Raw(), s)
		}
		u.Delete(segmentKey(author, end.Seq))
		for _, leaf := range s.Leaves {
			u.Delete(wantKey(author, leaf))
			if h, _ := Header(u, leaf.ID); stolen && h.Author.Node() == author {
				u.erase(leaf.ID)
				u.Delete(placeSpace + leaf.ID.Raw()) // its author may yet append it again
			}
		}
	}
	end = tip{Seq: seq, Tree: tree, Bytes: end.Bytes}
	if last, ok := SegmentAt(u, author, seq); ok {
		end.ID = last.ID()
	}
	tips.Put(u, string(author), end)
	return seq == agreed, nil
}

// CountOrphans returns how many of an author's segments lost a fork here.
func CountOrphans(r state.Reader, author identity.DID) (n int) {
	for range r.Scan(state.Range{Prefix: orphanSpace + string(author) + "/"}) {
		n++
	}
	return n
}

// KeepOrphan stores a segment of this node's own that lost a fork on a peer, for [Chain.Readopt].
func (c *Chain) KeepOrphan(segment Segment) error {
	return c.update(func(u *update) error {
		s, err := c.check(u, segment)
		if err != nil {
			return err
		}
		if s.header.Author != c.cfg.Self {
			return fmt.Errorf("%w: it is another node's", ErrInvalid)
		}
		if heads.Revoked(u, s.header) {
			return nil // it may be a thief's
		}
		for i, leaf := range s.Leaves {
			if s.bodies[i].kind != "" {
				u.keep(leaf.ID, s.bodies[i], noIndex)
			}
		}
		put(u, orphanSpace+string(c.cfg.Self)+"/"+s.ID().Raw(), s.Bare())
		return nil
	})
}

// Readopt appends again, under the same ids, this node's records from branches that lost.
func (c *Chain) Readopt(ctx context.Context) error {
	c.readopting.Lock()
	defer c.readopting.Unlock()
	self := c.cfg.Self
	return c.View(func(orphans state.Reader) error {
		for key, raw := range orphans.Scan(state.Range{Prefix: orphanSpace + string(self) + "/"}) {
			var drafts []*Draft
			if err := c.View(func(r state.Reader) error {
				for _, leaf := range unpack[Segment](raw).Leaves {
					if data, index, ok := Raw(r, leaf.ID); ok && !isAt(Tree(r, self), index, leaf.ID) {
						record := decode[jsontext.Value](data)
						drafts = append(drafts, &Draft{ID: leaf.ID, audience: record.Audience, content: content{kind: record.Kind, data: data}})
					}
				}
				return nil
			}); err != nil {
				return err
			}
			if err := c.append(ctx, drafts, true, Once{}); err != nil {
				return err
			}
			if err := c.cfg.DB.Apply([]state.Write{{Key: key}}); err != nil {
				return err
			}
		}
		return nil
	})
}

func isAt(tree merkle.Source, index int64, id identity.ID) bool {
	if index == noIndex {
		return false
	}
	leaves := tree.Leaves(index, 1)
	return len(leaves) == 1 && identity.ID(leaves[0]) == id
}

// NextAnchor returns the operation that would anchor this node's head, or false
// if the head is anchored already or does not extend the anchor.
func (c *Chain) NextAnchor(r state.Reader) (heads.Anchoring, bool, error) {
	self := c.cfg.Self
	end, last := HeadOf(r, self), heads.AnchorOf(r, self)
	if end.Seq <= last.Seq || !Holds(r, self, last) {
		return heads.Anchoring{}, false, nil
	}
	h := HeaderAt(r, self, end.Seq)
	growth, err := Tree(r, self).Growth(last.Tree.Size, h.Tree.Size)
	return heads.Anchoring{Header: h, Growth: growth}, err == nil, err
}
