package chain

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/state"
)

// A spare is a segment that its author is about to anchor, and that this node's copy of
// the chain cannot take yet: it is on another branch, or only the anchor will admit it.
// If its author alone held it, one lost disk would leave an anchor that no chain reaches.

func spareKey(author identity.DID, seq int64, id identity.ID) string {
	return spareSpace + string(author) + "/" + state.Seq(seq) + id.Raw()
}

// Agreed returns the newest anchor that this node's copy of a chain reaches.
func Agreed(r state.Reader, author identity.DID) heads.Anchored {
	for _, a := range heads.AnchorsFrom(r, author, HeadOf(r, author).Seq) {
		if Holds(r, author, a) {
			return a
		}
	}
	return heads.Anchored{}
}

// CanSupply reports whether this node has a chain up to a head, in its copy or as spares.
func CanSupply(r state.Reader, head Head) bool {
	return Holds(r, head.Author, heads.Anchored{Seq: head.Seq, Segment: head.ID}) || len(sparesTo(r, head)) > 0
}

// sparesTo returns the keys of the spares that lead from the agreed anchor to a head, or none if any is missing.
func sparesTo(r state.Reader, head Head) (keys []string) {
	agreed, id := Agreed(r, head.Author), head.ID
	for seq := head.Seq; seq > agreed.Seq; seq-- {
		key := spareKey(head.Author, seq, id)
		s, ok := get[Segment](r, key)
		if !ok {
			return nil
		}
		h, _ := s.Signed().Unverified()
		keys, id = append(keys, key), h.Prev
	}
	if id != agreed.Segment {
		return nil
	}
	slices.Reverse(keys)
	return keys
}

// KeepSpare stores a spare of an author's. It counts against that author's quota while it is kept.
func (c *Chain) KeepSpare(author identity.DID, s Segment) error {
	return c.update(func(u *update) error {
		h, _, err := c.checkHeader(u, s) // its bodies are judged once the anchor says who could write them
		if err != nil {
			return err
		}
		if h.Author != author {
			return fmt.Errorf("%w: it is another node's", ErrInvalid)
		}
		key, kept := spareKey(author, h.Seq, s.ID()), s.Only(func(l Leaf) bool { return c.keeps(l.Audience) })
		if _, have := u.Get(key); have {
			return nil
		}
		end, _ := tips.Get(u, string(author))
		if err := end.charge(author, kept, allowanceOf(u, author)); err != nil {
			return err
		}
		put(u, key, kept)
		tips.Put(u, string(author), end)
		return nil
	})
}

// HaveSpares returns the authors of whom this node keeps spares.
func HaveSpares(r state.Reader) (authors []identity.DID) {
	for _, head := range Heads(r) {
		for range r.Scan(state.Range{Prefix: spareSpace + string(head.Author) + "/"}) {
			authors = append(authors, head.Author)
			break
		}
	}
	return authors
}

// UseSpares brings a chain up to its anchor if the spares lead there, and drops those that an anchor has passed.
func (c *Chain) UseSpares(author identity.DID) error {
	return errors.Join(c.View(func(r state.Reader) error {
		anchor := heads.AnchorOf(r, author)
		take := func() error {
			for _, key := range sparesTo(r, Head{Author: author, Seq: anchor.Seq, ID: anchor.Segment}) {
				s, _ := get[Segment](r, key)
				if _, err := c.Ingest([]Segment{s}); err != nil && !errors.Is(err, ErrBadRecord) {
					return err
				}
			}
			return nil
		}
		if err := take(); !errors.Is(err, ErrFork) {
			return err
		}
		if err := c.Rewind(author); err != nil {
			return err
		}
		return take()
	}), c.dropSpares(author))
}

func (c *Chain) dropSpares(author identity.DID) error {
	return c.View(func(r state.Reader) error {
		space, agreed := spareSpace+string(author)+"/", Agreed(r, author)
		for key, raw := range r.Scan(state.Range{Prefix: space}) {
			if strings.TrimPrefix(key, space) >= state.Seq(agreed.Seq+1) {
				break
			}
			if err := c.update(func(u *update) error {
				end, _ := tips.Get(u, string(author))
				end.Bytes -= int64(unpack[Segment](raw).Size())
				tips.Put(u, string(author), end)
				u.Delete(key)
				return nil
			}); err != nil {
				return err
			}
		}
		return nil
	})
}
