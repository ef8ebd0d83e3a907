package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"iter"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/ledger/quorum"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/store"
)

// Replay checks a stopped node's ledger. It verifies each block's signatures, executes the blocks into
// the empty store scratch, and compares every hash, and the whole state where it reaches the stored one.
// After a crash there are blocks past that. It returns the head that it reached.
func Replay(o Origin, stored state.Reader, blocks *quorum.Archive, scratch *store.DB, progress func(height int64)) (state.Head, error) {
	want, _ := state.HeadOf(stored)
	head, err := o.start(scratch)
	verifier := quorum.NewVerifier(o.Federation, o.Founder)
	advance := func(to int64) {
		for err == nil && head.Height < to {
			height := head.Height + 1
			if head, err = replayBlock(o, head, blocks, verifier, scratch); err != nil {
				err = fmt.Errorf("block %d: %w", height, err)
			}
			progress(height)
		}
	}
	if advance(want.Height); err == nil {
		err = scratch.View(func(replayed state.Reader) (err error) {
			for _, space := range state.LedgerSpaces {
				err = errors.Join(err, compare(stored, replayed, space))
			}
			return err
		})
	}
	if governance.Supported(stored) == nil {
		advance(blocks.Height())
	}
	return head, err
}

func replayBlock(o Origin, head state.Head, blocks *quorum.Archive, verifier *quorum.Verifier, scratch *store.DB) (state.Head, error) {
	height := head.Height + 1
	block, err := blocks.Block(height)
	if err != nil {
		return head, err
	}
	seal, err := blocks.Seal(height)
	if err != nil {
		return head, err
	}
	sealed, err := verifier.Verify(seal)
	if err != nil {
		return head, err
	}
	if sealed.AppHash != head.Now.AppHash() || !sealed.Time.Equal(block.Time) {
		return head, errors.New("replay does not give the state that the governors signed")
	}
	var out state.Outcome
	if err := scratch.View(func(r state.Reader) error {
		if err := governance.Supported(r); err != nil {
			return err
		}
		out = o.Machine.Execute(r, head, openBlock(r, height, block.Time, block.Batches, o.Machine.OpenBatch))
		return nil
	}); err != nil {
		return head, err
	}
	return out.Head, scratch.Stage(out.Writes)
}

func compare(stored, replayed state.Reader, prefix string) error {
	next, stop := iter.Pull2(replayed.Scan(state.Range{Prefix: prefix}))
	defer stop()
	for key, value := range stored.Scan(state.Range{Prefix: prefix}) {
		wantKey, want, _ := next()
		if key != wantKey || !bytes.Equal(value, want) && !state.SameLogRun(key, value, want) {
			return fmt.Errorf("the stored row %q is not what replay gives", key)
		}
	}
	if key, _, more := next(); more {
		return fmt.Errorf("the row %q is missing", key)
	}
	return nil
}
