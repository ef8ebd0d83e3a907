package quorum

import (
	"bytes"
	"errors"
	"log/slog"
	"testing"
	"time"

	abci "github.com/cometbft/cometbft/abci/types"
	"github.com/cometbft/cometbft/crypto/ed25519"
	cmtproto "github.com/cometbft/cometbft/proto/tendermint/types"
	"github.com/cometbft/cometbft/types"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/ledger/store"
)

func TestNoChangeOfMembersBreaksTheValidatorSet(t *testing.T) {
	l := statetest.New(t, 2)
	first, second := l.Nodes[0], l.Nodes[1]
	demote := func(node identity.DID) governance.Motion {
		return governance.Motion{Kind: governance.KindMode, Title: "x", Change: statetest.Must(identity.Marshal(governance.ModeChange{Node: node, Mode: identity.Observer}))}
	}
	yes := func(p governance.Proposal) state.Request {
		return statetest.Request(l, "", governance.Vote, governance.Casting{ProposalID: p.ID, Choice: governance.Yes})
	}

	stranger, _ := identity.NewSecrets()
	statetest.Refused(l, "not_a_member", l.Operator(0), governance.Propose, demote(stranger.DID))
	stranger.Consensus = l.Secrets[first].Consensus
	statetest.Refused(l, "key_in_use", l.Operator(0), governance.Join, l.Application(stranger, identity.Contributor))

	// One key is added and removed in one block.
	third := l.Join(identity.Contributor)
	l.Carry(statetest.Propose(l, governance.KindMode, governance.ModeChange{Node: third, Mode: identity.Governor}))
	out := statetest.Do(l, l.Operator(0), governance.Propose, demote(third))
	block := l.Block(l.Batch(third, statetest.Request(l, "", governance.TakeSeat, struct{}{})), l.Batch(first, yes(out)), l.Batch(second, yes(out)))
	if m, _ := governance.MemberOf(l, third); m.Mode != identity.Observer || len(block.Results) != 3 || len(block.Validators) > 0 {
		t.Errorf("member %+v, updates %v", m, block.Validators)
	}

	// Two votes that are each fine would together remove every governor.
	a, b := statetest.Do(l, l.Operator(0), governance.Propose, demote(first)), statetest.Do(l, l.Operator(0), governance.Propose, demote(second))
	l.Block(l.Batch(first, yes(a), yes(b)), l.Batch(second, yes(a), yes(b)))
	if p, _ := governance.ProposalOf(l, b.ID); p.State != governance.Failed || p.Reason != "last_governor" {
		t.Errorf("removing the last governor: %s %s", p.State, p.Reason)
	}
	statetest.Refused(l, "last_governor", l.Operator(1), governance.Propose, demote(second))

	set := &types.ValidatorSet{}
	for _, outcome := range l.Outcomes {
		res, _ := abciApp{app: executed{updates: outcome.Validators}}.FinalizeBlock(t.Context(), &abci.RequestFinalizeBlock{})
		updates, err := types.PB2TM.ValidatorUpdates(res.ValidatorUpdates)
		if err := errors.Join(err, set.UpdateWithChangeSet(updates)); err != nil {
			t.Fatalf("height %d: %v", outcome.Head.Height, err)
		}
	}
	if key := l.Secrets[second].Consensus.Public(); set.Size() != 1 || !bytes.Equal(set.Validators[0].PubKey.Bytes(), key[:]) {
		t.Errorf("the set is %v", set)
	}
}

// executed is an app whose every block has the same validator updates.
type executed struct {
	App
	updates []state.ValidatorUpdate
}

func (e executed) Execute(int64, time.Time, [][]byte) (identity.ID, []state.ValidatorUpdate, error) {
	return identity.ID{}, e.updates, nil
}

func TestSignerNeverSignsTwoThingsAtOnePoint(t *testing.T) {
	db := statetest.Must(store.Open(t.TempDir(), slog.New(slog.DiscardHandler)))
	defer db.Close()
	key := ed25519.GenPrivKey()
	sign := func(height int64, block byte) (*cmtproto.Vote, error) {
		hash := bytes.Repeat([]byte{block}, 32)
		vote := &cmtproto.Vote{Type: cmtproto.PrevoteType, Height: height, Timestamp: time.Now(), BlockID: cmtproto.BlockID{Hash: hash, PartSetHeader: cmtproto.PartSetHeader{Total: 1, Hash: hash}}}
		return vote, statetest.Must(loadSigner(func() ed25519.PrivKey { return key }, db)).SignVote("chain", vote) // as if restarted each time
	}
	first, err := sign(5, 1)
	again, againErr := sign(5, 1)
	if err != nil || againErr != nil || !bytes.Equal(first.Signature, again.Signature) || !first.Timestamp.Equal(again.Timestamp) {
		t.Errorf("a replay of one vote: %v, %v", err, againErr)
	}
	for _, height := range []int64{4, 5} {
		if _, err := sign(height, 2); !errors.Is(err, errSignedBefore) {
			t.Errorf("another block at height %d: %v", height, err)
		}
	}
}
