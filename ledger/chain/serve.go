package chain

import (
	"errors"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/state"
)

// An answer to a peer stops growing at answerBytes, so it is never over MaxAnswer.
const (
	answerBytes = 1 << 20
	// MaxAnswer bounds what Range, Orphans and Bodies return.
	MaxAnswer = 4 << 20
	// MaxWants is how many bodies a node asks for at once.
	MaxWants = 1024
)

// rights remembers answers of MayRead for one reader and view.
type rights struct {
	chain  *Chain
	view   state.Reader
	reader identity.DID
	known  map[Audience]bool
}

func (c *Chain) rightsOf(r state.Reader, reader identity.DID) rights {
	return rights{c, r, reader, map[Audience]bool{}}
}

func (g rights) allow(author identity.DID, audience Audience) bool {
	may, known := g.known[audience]
	if !known {
		may = g.chain.MayRead(g.view, g.reader, "", audience)
		g.known[audience] = may
	}
	return may || author == g.reader && audience != Private
}

// Range returns an author's segments from seq on, with the bodies that reader may have.
func (c *Chain) Range(r state.Reader, reader, author identity.DID, seq int64) []Segment {
	return c.segments(r, reader, author, state.Range{Prefix: segmentSpace + string(author) + "/", From: state.Seq(seq)})
}

// Orphans returns the reader's own segments from branches that lost, in order of id, after one id.
func (c *Chain) Orphans(r state.Reader, reader identity.DID, after identity.ID) []Segment {
	return c.segments(r, reader, reader, state.Range{Prefix: orphanSpace + string(reader) + "/", From: after.Raw() + "\x00"})
}

func (c *Chain) segments(r state.Reader, reader, author identity.DID, span state.Range) (out []Segment) {
	rights, size := c.rightsOf(r, reader), 0
	for _, raw := range r.Scan(span) {
		s := unpack[Segment](raw)
		for i, leaf := range s.Leaves {
			if rights.allow(author, leaf.Audience) {
				s.Leaves[i].Data = servable(r, rights, leaf)
			}
		}
		out = append(out, s)
		if size += s.Size(); size >= answerBytes {
			break
		}
	}
	return out
}

// servable returns a body if the record itself has an audience that the reader
// is in. A leaf's audience is only the word of whoever signed or asked for it.
func servable(r state.Reader, rights rights, leaf Leaf) []byte {
	data, _, ok := Raw(r, leaf.ID)
	if !ok || identity.Sum(data) != leaf.ID {
		return nil
	}
	if strings.HasPrefix(string(data[:min(len(data), 32)]), `{"audience":"public",`) {
		return data
	}
	var record struct {
		Audience Audience       `json:"audience"`
		Author   identity.Actor `json:"author"`
	}
	if json.Unmarshal(data, &record) != nil || !rights.allow(record.Author.Node(), record.Audience) {
		return nil
	}
	return data
}

// Want is a record whose id is in a chain on this node and whose body is not.
type Want struct {
	_      struct{} `cbor:",toarray"`
	Author identity.DID
	Leaf   Leaf
}

// Wants returns missing bodies that this node may read, from a cursor on. The
// cursor that it returns is "" once it has been through them all.
func (c *Chain) Wants(r state.Reader, cursor string) (wants []Want, next string) {
	rights := c.rightsOf(r, c.cfg.Self)
	for skipped := true; skipped; {
		skipped = false
		for key := range r.Scan(state.Range{Prefix: wantSpace, From: cursor}) {
			cursor = strings.TrimPrefix(key, wantSpace)
			if len(wants) == MaxWants {
				return wants, cursor
			}
			parts := strings.SplitN(cursor, "/", 3)
			want := Want{Author: identity.DID(parts[1]), Leaf: Leaf{Audience: Audience(parts[0]), ID: identity.ID([]byte(parts[2]))}}
			if !rights.allow(want.Author, want.Leaf.Audience) {
				cursor, skipped = parts[0]+"/"+parts[1]+"0", true // '0' follows '/'
				break
			}
			wants = append(wants, want)
		}
	}
	return wants, ""
}

// Bodies returns those of the wanted records that are here and that reader may have.
func (c *Chain) Bodies(r state.Reader, reader identity.DID, wants []Want) (found []Want) {
	rights, size := c.rightsOf(r, reader), 0
	for _, want := range wants[:min(len(wants), MaxWants)] {
		if want.Leaf.Data = servable(r, rights, want.Leaf); want.Leaf.Data != nil {
			found = append(found, want)
		}
		if size += len(want.Leaf.Data); size >= answerBytes {
			break
		}
	}
	return found
}

// Fill stores bodies that were wanted, and returns how many it took.
func (c *Chain) Fill(found []Want) (taken int, err error) {
	if len(found) == 0 {
		return 0, nil
	}
	err = c.update(func(u *update) error {
		from, allowances := source{}, map[identity.DID]int64{}
		for _, want := range found[:min(len(found), MaxWants)] {
			key := wantKey(want.Author, want.Leaf)
			at, wanted := get[position](u, key)
			if !wanted {
				continue
			}
			end, _ := tips.Get(u, string(want.Author))
			if _, known := allowances[want.Author]; !known {
				allowances[want.Author] = allowanceOf(u, want.Author)
			}
			if end.Bytes += int64(len(want.Leaf.Data)); end.Bytes > allowances[want.Author] {
				continue
			}
			if from.header.Author != want.Author || from.header.Seq != at.Seq {
				h := HeaderAt(u, want.Author, at.Seq)
				signer, _ := heads.Signer(u, h)
				from = newSource(u, h, Origin{c.cfg.Federation, signer})
			}
			switch body, err := c.checkBody(want.Leaf, from); {
			case err == nil:
				u.keep(want.Leaf.ID, body, at.Index)
				tips.Put(u, string(want.Author), end)
			case !errors.Is(err, ErrBadRecord):
				continue
			}
			u.Delete(key)
			taken++
		}
		return nil
	})
	return taken, err
}
