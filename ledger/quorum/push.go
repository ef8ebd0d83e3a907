package quorum

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/cometbft/cometbft/consensus"
	"github.com/cometbft/cometbft/p2p"
	cmtcons "github.com/cometbft/cometbft/proto/tendermint/consensus"
	"github.com/cometbft/cometbft/types"

	"github.com/hansa-node/hansa/ledger/notify"
)

// outbox sends this validator's own votes and proposals the moment that each
// peer can use them. CometBFT alone sends them from loops that poll, which would
// set the ledger's latency; those loops remain, to cover whatever is lost here.
type outbox struct {
	mu       sync.Mutex
	messages []ownMessage
	count    int64
}

type ownMessage struct {
	n      int64
	height int64
	// round is the round that a peer must have reached, or it would drop the message.
	round int32
	frame frame
	// sent keeps the polling loops from sending the message again.
	sent func(*consensus.PeerState)
}

func (o *outbox) add(to *links, messages ...ownMessage) {
	o.mu.Lock()
	o.messages = slices.DeleteFunc(o.messages, func(m ownMessage) bool { return m.height < messages[0].height-1 })
	for _, m := range messages {
		o.count++
		m.n = o.count
		o.messages = append(o.messages, m)
	}
	o.mu.Unlock()
	for _, l := range to.all() {
		o.push(l)
	}
}

func (o *outbox) push(l *link) {
	peer := l.state.GetRoundState()
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, m := range o.messages {
		if m.n <= l.pushed {
			continue
		}
		if cmp.Or(cmp.Compare(m.height, peer.Height), cmp.Compare(m.round, peer.Round)) > 0 {
			return
		}
		if l.pushed = m.n; m.height == peer.Height && l.offer(m.frame) {
			m.sent(l.state)
		}
	}
}

// pushOwn feeds the outbox from consensus's events.
func (v *voter) pushOwn() error {
	votes, voteErr := v.bus.SubscribeUnbuffered(v.ctx, "push", types.EventQueryVote)
	proposals, err := v.bus.SubscribeUnbuffered(v.ctx, "push", types.EventQueryCompleteProposal)
	if err := errors.Join(voteErr, err); err != nil {
		return err
	}
	// Consensus holds its lock while it waits for the bus, so the proposal is read on another goroutine.
	complete := notify.NewKick()
	go func() {
		defer close(complete)
		for {
			select {
			case event := <-votes.Out():
				if data, ok := event.Data().(types.EventDataVote); ok && v.isOwn(data.Vote.ValidatorAddress) {
					v.pushVote(data.Vote)
				}
			case <-proposals.Out():
				complete.Send()
			case <-votes.Canceled():
				return
			}
		}
	}()
	go func() {
		for range complete {
			v.pushProposal()
		}
	}()
	return nil
}

func (v *voter) isOwn(address types.Address) bool {
	return bytes.Equal(address, v.engine.view.Load().key.PubKey().Address())
}

func (v *voter) pushVote(vote *types.Vote) {
	if v.links.peers.Size() == 0 {
		return
	}
	validators := v.engine.view.Load().Validators.Size()
	height := v.engine.view.Load().LastBlockHeight + 1
	v.own.add(v.links, ownMessage{
		height: vote.Height,
		frame:  encode(p2p.Envelope{ChannelID: consensus.VoteChannel, Message: &cmtcons.Vote{Vote: vote.ToProto()}}),
		sent: func(peer *consensus.PeerState) {
			if height == vote.Height {
				peer.EnsureVoteBitArrays(height, validators)
			}
			peer.SetHasVote(vote)
		},
	})
}

func (v *voter) pushProposal() {
	if v.links.peers.Size() == 0 {
		return
	}
	rs := v.state.GetRoundState()
	if rs.Proposal == nil || rs.ProposalBlock == nil || !v.isOwn(rs.ProposalBlock.ProposerAddress) {
		return
	}
	messages := []ownMessage{{
		height: rs.Height, round: rs.Round,
		frame: encode(p2p.Envelope{ChannelID: consensus.DataChannel, Message: &cmtcons.Proposal{Proposal: *rs.Proposal.ToProto()}}),
		sent:  func(peer *consensus.PeerState) { peer.SetHasProposal(rs.Proposal) },
	}}
	for i := range int(rs.ProposalBlockParts.Total()) {
		part, err := rs.ProposalBlockParts.GetPart(i).ToProto()
		if err != nil {
			return
		}
		messages = append(messages, ownMessage{
			height: rs.Height, round: rs.Round,
			frame: encode(p2p.Envelope{ChannelID: consensus.DataChannel, Message: &cmtcons.BlockPart{Height: rs.Height, Round: rs.Round, Part: *part}}),
			sent:  func(peer *consensus.PeerState) { peer.SetHasProposalBlockPart(rs.Height, rs.Round, i) },
		})
	}
	v.own.add(v.links, messages...)
}
