package chain

import (
	"slices"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/state"
)

// eraseBatch is how many records one transaction erases.
const eraseBatch = 2048

// erase deletes a record's body. Its place stays, so that it is never stored again.
func (u *update) erase(id identity.ID) {
	if p, ok := placeOf(u, id); ok {
		u.Delete(bodyKey(p.Kind, p.Arrival))
		if p.Opened != "" {
			u.Delete(bodyKey(p.Opened, p.Arrival))
		}
	}
}

// Erase deletes the bodies of records from this node for good. The chains commit
// to ids only, so they still verify.
func (c *Chain) Erase(ids ...identity.ID) error {
	for some := range slices.Chunk(ids, eraseBatch) {
		if err := c.update(func(u *update) error {
			for _, id := range some {
				u.erase(id)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// Forgo stops this node from asking for bodies of an author's that it does not have.
func (c *Chain) Forgo(author identity.DID, audience Audience, ids ...identity.ID) error {
	return c.update(func(u *update) error {
		for _, id := range ids {
			u.Delete(wantKey(author, Leaf{ID: id, Audience: audience}))
		}
		return nil
	})
}

// Expire erases the records that arrived after one number and up to another,
// if their kind expires or they are sealed to other nodes.
func (c *Chain) Expire(after, upTo int64) error {
	for name, kind := range c.kinds {
		if !kind.expires() && name != sealedKind.Name {
			continue
		}
		prefix := bodySpace + name + "/"
		if err := c.View(func(r state.Reader) error {
			var ids []identity.ID
			for key, data := range r.Scan(state.Range{Prefix: prefix, From: state.Seq(after + 1)}) {
				if n, _ := state.ParseSeq(key[len(prefix):]); n > upTo {
					break
				}
				id, _ := identify(data)
				if p, _ := placeOf(r, id); p.Opened == "" || p.Opened == name {
					ids = append(ids, id)
				}
				if len(ids) == eraseBatch {
					if err := c.Erase(ids...); err != nil {
						return err
					}
					ids = nil
				}
			}
			return c.Erase(ids...)
		}); err != nil {
			return err
		}
	}
	return nil
}
