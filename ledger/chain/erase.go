package chain

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/state"
)

// eraseBatch is how many records one transaction erases.
const eraseBatch = 2048

// erase deletes a record's body. The chains commit to ids only, so they still
// verify. Its place stays, so that it is never stored again.
func (u *update) erase(id identity.ID) {
	if p, ok := placeOf(u, id); ok {
		u.Delete(bodyKey(p.Kind, p.Arrival))
		if p.Opened != "" {
			u.Delete(bodyKey(p.Opened, p.Arrival))
		}
	}
}

func (c *Chain) eraseAll(ids ...identity.ID) error {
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

// Withdraw erases those of some records that an actor wrote or answers for, and returns
// their arrival numbers. It stops asking for any of its node's that have not come.
func (c *Chain) Withdraw(by identity.Actor, audience Audience, ids []identity.ID) (arrivals []int64, err error) {
	err = c.update(func(u *update) error {
		for _, id := range ids {
			u.Delete(wantKey(by.Node(), Leaf{ID: id, Audience: audience}))
			p, _ := placeOf(u, id)
			data, here := p.data(u)
			if !here || p.Kind != sealedKind.Name && !c.kindNamed(p.Kind).expires() {
				continue
			}
			if author := decode[jsontext.Value](data).Author; author == by || author.Node().Actor("") == by {
				u.erase(id)
				arrivals = append(arrivals, p.Arrival)
			}
		}
		return nil
	})
	return arrivals, err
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
					if err := c.eraseAll(ids...); err != nil {
						return err
					}
					ids = nil
				}
			}
			return c.eraseAll(ids...)
		}); err != nil {
			return err
		}
	}
	return nil
}
