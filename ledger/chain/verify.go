package chain

import (
	"fmt"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/merkle"
	"github.com/hansa-node/hansa/ledger/state"
)

// Totals is what Verify read.
type Totals struct {
	Chains   int64 `json:"chains"`
	Segments int64 `json:"segments"`
	Records  int64 `json:"records"`
}

// Verify checks every stored chain: signatures, links, trees, bodies and anchors.
func Verify(r state.Reader, federation identity.ID) (Totals, error) {
	c := &Chain{cfg: Config{Federation: federation}}
	var totals Totals
	for _, head := range Heads(r) {
		if err := c.verifyChain(r, head, &totals); err != nil {
			return totals, fmt.Errorf("chain of %s: %w", head.Author, err)
		}
		totals.Chains++
	}
	return totals, nil
}

func (c *Chain) verifyChain(r state.Reader, head Head, totals *Totals) (err error) {
	var end tip
	stored := Tree(r, head.Author)
	for _, raw := range r.Scan(state.Range{Prefix: segmentSpace + string(head.Author) + "/"}) {
		s := unpack[Segment](raw)
		h, _, headerErr := c.checkHeader(r, s)
		if headerErr != nil {
			return fmt.Errorf("segment %d: %w", end.Seq+1, headerErr)
		}
		for _, leaf := range s.Leaves {
			if data, _, ok := Raw(r, leaf.ID); ok && identity.Sum(data) != leaf.ID {
				return fmt.Errorf("record %s does not match its id", leaf.ID)
			}
			end.Tree.Append(leaf.ID[:], func(n merkle.Node, want merkle.Hash) {
				if got, _ := stored.Kept(n); got != want {
					err = fmt.Errorf("tree node %s is wrong", n.Key())
				}
			})
		}
		if h.Author != head.Author || h.Seq != end.Seq+1 || h.Prev != end.ID || h.Tree != end.Tree.Head() {
			return fmt.Errorf("segment %d does not follow from the one before", end.Seq+1)
		}
		end.Seq, end.ID = h.Seq, s.ID()
		totals.Segments++
		totals.Records += int64(len(s.Leaves))
	}
	switch anchor := heads.AnchorOf(r, head.Author); {
	case end.Seq != head.Seq || end.ID != head.ID:
		return fmt.Errorf("it ends at segment %d, and should at %d", end.Seq, head.Seq)
	case anchor.Seq <= end.Seq && !Holds(r, head.Author, anchor):
		return fmt.Errorf("segment %d is not the one anchored in the ledger", anchor.Seq)
	}
	return err
}
