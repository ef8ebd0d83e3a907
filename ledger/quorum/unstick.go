package quorum

import (
	"time"

	cstypes "github.com/cometbft/cometbft/consensus/types"
	cmtproto "github.com/cometbft/cometbft/proto/tendermint/types"
	"github.com/cometbft/cometbft/types"

	"github.com/hansa-node/hansa/ledger/notify"
)

const stuckAfter = 500 * time.Millisecond

// unstick moves on a round that CometBFT would wait in for ever. It counts prevotes only
// as they arrive, so a node that lost its write-ahead log, and was given its own prevote
// back before it came to cast it, never counts them. A precommit for nothing is always safe.
func (v *voter) unstick(key *signer) {
	for stuck := (signed{}); notify.Wait(v.ctx, nil, stuckAfter); {
		now, view := v.state.GetRoundState(), v.engine.view.Load()
		at, before := signed{Height: now.Height, Round: now.Round}, stuck
		if stuck = (signed{}); now.Step != cstypes.RoundStepPrevote || !now.Votes.Prevotes(now.Round).HasTwoThirdsAny() {
			continue
		}
		address := view.key.PubKey().Address()
		index, _ := now.Validators.GetByAddress(address)
		if stuck = at; at.compare(before) != 0 || index < 0 || view.LastBlockHeight+1 != now.Height {
			continue
		}
		stamp := time.Now().UTC()
		if least := view.LastBlockTime.Add(time.Millisecond); stamp.Before(least) {
			stamp = least
		}
		vote := &cmtproto.Vote{Type: cmtproto.PrecommitType, Height: now.Height, Round: now.Round, Timestamp: stamp, ValidatorAddress: address, ValidatorIndex: index}
		if key.SignVote(view.ChainID, vote) != nil {
			continue // it has precommitted meanwhile
		}
		if cast, err := types.VoteFromProto(vote); err == nil {
			_, _ = v.state.AddVote(cast, "") // it only queues the vote
		}
	}
}
