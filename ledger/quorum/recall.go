package quorum

import (
	"context"

	"github.com/cometbft/cometbft/crypto"
	cmtproto "github.com/cometbft/cometbft/proto/tendermint/types"
	"github.com/cometbft/cometbft/types"

	"github.com/hansa-node/hansa/gossip"
	"github.com/hansa-node/hansa/identity"
)

// recalled is what a peer holds of the asker's signatures in the block being decided, in CometBFT's encodings.
type recalled struct {
	Vote     []byte `cbor:"1,keyasint"`
	Proposal []byte `cbor:"2,keyasint"`
}

// The question is a validator's address.
var recallRPC = gossip.RPC[[]byte, recalled]{Name: "recall/1", MaxQuestion: 64, MaxAnswer: 4096}

func (e *Engine) serveRecall(_ context.Context, _ identity.DID, address []byte) (r recalled, err error) {
	defer catch(&err)
	v := e.voter.Load()
	if v == nil {
		return r, nil
	}
	now := v.state.GetRoundState()
	index, _ := now.Validators.GetByAddress(address)
	if now.Proposal != nil {
		if r.Proposal, err = now.Proposal.ToProto().Marshal(); err != nil {
			return r, err
		}
	}
	for round := now.Votes.Round(); index >= 0 && round >= 0; round-- {
		for _, set := range []*types.VoteSet{now.Votes.Precommits(round), now.Votes.Prevotes(round)} {
			if vote := set.GetByIndex(index); vote != nil {
				r.Vote, err = vote.ToProto().Marshal()
				return r, err
			}
		}
	}
	return r, nil
}

// recall moves the signer past whatever the other validators hold with this node's
// signature, which a store from a backup does not know of. It reports whether all answered.
func (e *Engine) recall(ctx context.Context, now *view) bool {
	s, err := loadSigner(nil, e.cfg.DB)
	key := now.key.PubKey()
	for _, peer := range now.signers {
		if err != nil || peer == e.cfg.Host.Self() {
			continue
		}
		askCtx, cancel := context.WithTimeout(ctx, followIdle)
		var theirs recalled
		theirs, err = recallRPC.Call(askCtx, e.cfg.Host, peer, key.Address())
		cancel()
		for _, at := range theirs.signedBy(key, now.ChainID) {
			if err == nil && at.compare(s.last) > 0 {
				at.Votes = s.last.Votes
				err = s.keep(at)
			}
		}
	}
	return err == nil
}

func (r recalled) signedBy(key crypto.PubKey, chainID string) (points []signed) {
	var ignored error // a peer's nonsense recalls nothing
	defer catch(&ignored)
	add := func(at signed) {
		if key.VerifySignature(at.Bytes, at.Signature) {
			points = append(points, at)
		}
	}
	if v := new(cmtproto.Vote); len(r.Vote) > 0 && v.Unmarshal(r.Vote) == nil {
		add(signed{v.Height, v.Round, stepOf(v), v.Timestamp, types.VoteSignBytes(chainID, v), v.Signature, nil})
	}
	if p := new(cmtproto.Proposal); len(r.Proposal) > 0 && p.Unmarshal(r.Proposal) == nil {
		add(signed{p.Height, p.Round, stepPropose, p.Timestamp, types.ProposalSignBytes(chainID, p), p.Signature, nil})
	}
	return points
}
