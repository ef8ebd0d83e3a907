package proof

import (
	"errors"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/quorum"
	"github.com/hansa-node/hansa/ledger/state"
)

// ErrNotYet means that the governors have yet to sign what is to be proved. Ask again after the next block.
var ErrNotYet = errors.New("not yet signed by a quorum")

// Builder makes proofs from a node's stores.
type Builder struct {
	Genesis []byte
	Seal    func(height int64) (quorum.Seal, error)
}

func (b Builder) attest(r state.Reader, size int64) (a Attestation, err error) {
	head, _ := state.HeadOf(r)
	if head.Height == 0 || head.Signed.Log.Size < size {
		return a, ErrNotYet
	}
	history := state.ValidatorsOf(r)
	a = Attestation{Genesis: b.Genesis, Log: head.Signed.Log, State: head.Signed.State, Governors: history.Ever}
	for len(a.Governors) > 0 && state.GovernorsHash(a.Governors) != head.Signed.Governors {
		a.Governors = a.Governors[:len(a.Governors)-1] // seated by the last block, whose own hash is not signed yet
	}
	for _, height := range history.Changes {
		if height+1 < head.Height {
			seal, err := b.Seal(height + 1)
			if err != nil {
				return a, err
			}
			a.Changes = append(a.Changes, seal)
		}
	}
	a.Seal, err = b.Seal(head.Height)
	return a, err
}

// Entry proves the log entry at index.
func (b Builder) Entry(r state.Reader, index int64) (p Proof, err error) {
	result, _ := state.LogAt(r, index)
	p = Proof{Format: Format, Entry: Inclusion{Value: result.Entry, Index: index}}
	if p.Attestation, err = b.attest(r, index+1); err != nil {
		return p, err
	}
	p.Entry.Path, err = state.LogTree(r).Path(p.Log.Size, index)
	return p, err
}

// Record proves a chain record whose body is on this node.
func (b Builder) Record(r state.Reader, author identity.DID, id identity.ID) (Proof, error) {
	data, index, _ := chain.Raw(r, id)
	entry, _ := state.SubjectIndex(r, heads.Subject(author))
	anchor := heads.AnchorOf(r, author)
	if index < 0 || index >= anchor.Tree.Size || !chain.Holds(r, author, anchor) {
		return Proof{}, ErrNotYet
	}
	path, err := chain.Tree(r, author).Path(anchor.Tree.Size, index)
	if err != nil {
		return Proof{}, err
	}
	if !anchor.Tree.Holds(index, id[:], path) {
		return Proof{}, ErrNotYet // it lost a fork, and its author has yet to append it again
	}
	p, err := b.Entry(r, entry)
	p.Record = &Inclusion{Value: data, Index: index, Path: path}
	return p, err
}

// Checkpoint shows that the newest signed log extends the log of size since.
func (b Builder) Checkpoint(r state.Reader, since int64) (c Checkpoint, err error) {
	c = Checkpoint{Format: CheckpointFormat, Since: since}
	if c.Attestation, err = b.attest(r, since); err != nil {
		return c, err
	}
	c.Growth, err = state.LogTree(r).Growth(since, c.Log.Size)
	return c, err
}
