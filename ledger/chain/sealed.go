package chain

import (
	"errors"
	"slices"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// A sealed record travels as a record of the kind "sealed", whose body is a box.
// In the box is the record proper, with its kind and recipients. A node that can
// open it also stores that, under the same id and arrival number, so a [Kind]
// reads it like any other and never finds one that is not for this node.

// MaxRecipients is how many recipients a sealed record can name.
const MaxRecipients = 64

var sealedKind = &Kind[identity.Box]{
	Name: "sealed",
	Check: func(r Record[identity.Box], _ Origin) error {
		if r.Audience != Sealed || len(r.Body.Keys) > MaxRecipients+1 {
			return errors.New("a box must be sealed, to no more than the limit of recipients")
		}
		return nil
	},
}

// content is a good record, as it is stored.
type content struct {
	kind string
	data []byte
	// opened is what is inside a sealed record, if this node is a party to it.
	opened *content
}

// openedMark starts the stored form of an opened record. The id of its box follows.
const openedMark = 0

func sealContext(author identity.Actor) string { return "record\n" + string(author) }

// checkRecipients returns the recipients in their one spelling.
func checkRecipients(audience Audience, given []identity.Actor) (recipients []identity.Actor, _ error) {
	switch {
	case audience != Sealed && len(given) > 0:
		return nil, refusal.Field("recipients", "is only for the visibility sealed")
	case audience == Sealed && (len(given) == 0 || len(given) > MaxRecipients):
		return nil, refusal.Field("recipients", "must name 1 to %d nodes or agents when the visibility is sealed", MaxRecipients)
	}
	for _, text := range given {
		actor, err := identity.ParseActor(string(text))
		if err != nil {
			return nil, refusal.Field("recipients", "is not valid: %v", err)
		}
		if !slices.Contains(recipients, actor) {
			recipients = append(recipients, actor)
		}
	}
	return recipients, nil
}

// seal boxes a record for this node and its recipients' nodes.
func (c *Chain) seal(inner content, author identity.Actor, recipients []identity.Actor) (content, error) {
	keys := []identity.SealingKey{c.cfg.Secrets.Public().Sealing}
	if err := c.View(func(r state.Reader) error {
		for _, recipient := range recipients {
			m, _ := governance.MemberOf(r, recipient.Node())
			if m.Status != governance.Active {
				return refusal.Field("recipients", "names %s, which is not a member", recipient.Node())
			}
			keys = append(keys, m.Keys.Sealing)
		}
		return nil
	}); err != nil {
		return content{}, err
	}
	box, err := identity.NewBox(sealContext(author), inner.data, keys...)
	if err != nil {
		return content{}, err
	}
	outer := Record[identity.Box]{Audience: Sealed, Author: author, Body: box, Format: recordFormat, Kind: sealedKind.Name}
	data, err := identity.Marshal(&outer)
	return content{sealedKind.Name, data, &inner}, err
}

// open returns what is in a sealed record, or nil if that is not for this node or not a good record.
func (c *Chain) open(data []byte, from Origin) *content {
	outer := decode[identity.Box](data)
	plain, err := c.cfg.Secrets.OpenBox(sealContext(outer.Author), outer.Body)
	if err != nil {
		return nil
	}
	name := kindName(plain)
	inner, err := c.kindNamed(name).read(plain, from)
	if err != nil || name == sealedKind.Name || !inner.is(name, Sealed, plain) || inner.Author != outer.Author {
		return nil
	}
	return &content{kind: name, data: plain}
}

// size is what storing the record takes.
func (c content) size() int {
	if c.opened != nil {
		return len(c.data) + len(c.opened.data)
	}
	return len(c.data)
}
