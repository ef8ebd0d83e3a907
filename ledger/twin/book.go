package twin

import (
	"encoding/binary"
	"slices"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/refusal"
)

// Page is what a [Book] keeps of a change. Adding the same pages in order makes the same book.
type Page struct {
	Commit string `json:"commit"`
	Parent string `json:"parent"`
	// Start is set if counting begins, or begins again, after Commit.
	Start bool `json:"start"`
	// Net is pairs of varints: a line's fingerprint, and the copies that the branch gained.
	Net []byte `json:"net"`
}

// Book knows which lines a branch has held. The zero value is empty.
type Book struct {
	// line is the branch as last seen, and places finds a commit in it.
	line   []Page
	places map[string]int
	// spare is how many more copies of a line the branch once held than it does now.
	spare map[int64]int64
}

// Start returns the commit after which work is counted, or "" if all of it is.
func (b *Book) Start() string {
	if len(b.line) == 0 || !b.line[0].Start {
		return ""
	}
	return b.line[0].Commit
}

// Head returns the newest commit, or "".
func (b *Book) Head() string {
	if len(b.line) == 0 {
		return ""
	}
	return b.line[len(b.line)-1].Commit
}

// Holds reports whether a commit is on the branch as last seen.
func (b *Book) Holds(commit string) bool {
	_, ok := b.places[commit]
	return ok
}

// shift moves the branch over a page: forwards for 1, and backwards for -1.
func (b *Book) shift(p Page, way int64) {
	for rest := p.Net; len(rest) > 0; {
		line, n := binary.Varint(rest)
		copies, m := binary.Varint(rest[n:])
		if rest, b.spare[line] = rest[n+m:], b.spare[line]-way*copies; b.spare[line] <= 0 {
			delete(b.spare, line)
		}
	}
}

// rewind undoes the pages after a commit, as a forced push does. What they added stays paid for.
func (b *Book) rewind(to string) {
	if b.places == nil {
		b.places, b.spare = map[string]int{}, map[int64]int64{}
	}
	for b.Head() != to && len(b.line) > 0 {
		last := len(b.line) - 1
		b.shift(b.line[last], -1)
		delete(b.places, b.line[last].Commit)
		b.line = b.line[:last]
	}
}

// Add puts a page on the branch, after its parent.
func (b *Book) Add(p Page) {
	b.rewind(p.Parent)
	b.shift(p, 1)
	b.places[p.Commit] = len(b.line)
	b.line = append(b.line, p)
}

// Earning is what one author earned by a change, in files of one tier.
type Earning struct {
	Email string
	Tier  covenant.Label
	Units int64
}

// Enter adds a change that has been checked and that the book does not hold. It returns the page to keep, and what the change earned.
func (b *Book) Enter(c Change) (page Page, earned []Earning, _ error) {
	if len(b.line) > 0 && !b.Holds(c.Parent) || len(b.line) == 0 && c.Parent != "" {
		return page, nil, refusal.Conflict.New("parent_unknown", "the branch moved while %s was on its way; sync again", c.Commit)
	}
	b.rewind(c.Parent)
	page = Page{Commit: c.Commit, Parent: c.Parent}
	// net cancels a line that only moved, and fresh also one that only came back.
	net, fresh := map[int64]int64{}, map[int64]int64{}
	for _, part := range c.Parts {
		for _, l := range part.Lines {
			net[l.Print] += int64(l.Copies)
		}
	}
	for line, copies := range net {
		if copies != 0 {
			page.Net, fresh[line] = binary.AppendVarint(binary.AppendVarint(page.Net, line), copies), max(copies-b.spare[line], 0)
		}
	}
	for _, part := range c.Parts {
		units := part.units(net, fresh)
		for i, email := range part.Authors {
			same := slices.IndexFunc(earned, func(e Earning) bool { return e.Email == email && e.Tier == part.Tier })
			if share := split(units, len(part.Authors), i); same >= 0 {
				earned[same].Units += share
			} else if share > 0 {
				earned = append(earned, Earning{email, part.Tier, share})
			}
		}
	}
	b.Add(page)
	return page, earned, nil
}

// units uses up the part's share of the lines that are fresh, and of those that are gone.
func (p Part) units(net, fresh map[int64]int64) (units int64) {
	for _, l := range p.Lines {
		if copies := int64(l.Copies); copies > 0 {
			paid := min(copies, fresh[l.Print])
			if fresh[l.Print] -= paid; p.Mapper == Words {
				paid *= int64(l.Words)
			}
			units += paid
		} else if gone := max(copies, net[l.Print]); gone < 0 && p.Mapper == NetLines {
			net[l.Print] -= gone
			units += gone
		}
	}
	return max(units, 0)
}
