package quorum

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/cometbft/cometbft/crypto"
	"github.com/cometbft/cometbft/crypto/ed25519"
	cmtproto "github.com/cometbft/cometbft/proto/tendermint/types"
	"github.com/cometbft/cometbft/types"

	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/store"
)

// signed is the last thing that this validator signed.
type signed struct {
	Height    int64     `json:"height"`
	Round     int32     `json:"round"`
	Step      int       `json:"step"`
	Time      time.Time `json:"time"`
	Bytes     []byte    `json:"bytes"`
	Signature []byte    `json:"signature"`
	// Votes are the last two, in CometBFT's encoding.
	Votes [][]byte `json:"votes"`
}

const (
	stepPropose = iota + 1
	stepPrevote
	stepPrecommit
)

func stepOf(v *cmtproto.Vote) int {
	if v.Type == cmtproto.PrecommitType {
		return stepPrecommit
	}
	return stepPrevote
}

func (s signed) compare(other signed) int {
	return cmp.Or(cmp.Compare(s.Height, other.Height), cmp.Compare(s.Round, other.Round), cmp.Compare(s.Step, other.Step))
}

var lastSigned = state.NewLocal[signed]("last-signed")

var errSignedBefore = errors.New("this validator has signed something else at or after that point")

// signer never signs two things at one point. It stands in for CometBFT's file
// signer, whose record can roll back in a power cut.
type signer struct {
	// key returns the key for the next block. CometBFT asks for its public half after each one.
	key  func() ed25519.PrivKey
	db   *store.DB
	mu   sync.Mutex
	last signed
}

func loadSigner(key func() ed25519.PrivKey, db *store.DB) (*signer, error) {
	s := &signer{key: key, db: db}
	return s, db.View(func(r state.Reader) error {
		s.last, _ = lastSigned.Get(r, "")
		return nil
	})
}

func (s *signer) GetPubKey() (crypto.PubKey, error) { return s.key().PubKey(), nil }

func (s *signer) SignVote(chainID string, v *cmtproto.Vote) (err error) {
	at := signed{Height: v.Height, Round: v.Round, Step: stepOf(v)}
	v.Signature, err = s.sign(at, &v.Timestamp, func() []byte { return types.VoteSignBytes(chainID, v) }, v)
	return err
}

func (s *signer) SignProposal(chainID string, p *cmtproto.Proposal) (err error) {
	at := signed{Height: p.Height, Round: p.Round, Step: stepPropose}
	p.Signature, err = s.sign(at, &p.Timestamp, func() []byte { return types.ProposalSignBytes(chainID, p) }, nil)
	return err
}

func (s *signer) sign(at signed, stamp *time.Time, encode func() []byte, vote *cmtproto.Vote) (_ []byte, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch at.compare(s.last) {
	case -1:
		return nil, errSignedBefore
	case 0: // a replay after a crash, which may differ only in its time
		if *stamp = s.last.Time; !bytes.Equal(encode(), s.last.Bytes) {
			return nil, errSignedBefore
		}
		return s.last.Signature, nil
	}
	at.Time, at.Bytes = *stamp, encode()
	if at.Signature, err = s.key().Sign(at.Bytes); err != nil {
		return nil, err
	}
	if at.Votes = s.last.Votes; vote != nil {
		vote.Signature = at.Signature
		raw, err := vote.Marshal()
		if err != nil {
			return nil, err
		}
		at.Votes = append(slices.Clone(at.Votes[max(0, len(at.Votes)-1):]), raw)
	}
	if err := s.keep(at); err != nil {
		return nil, err
	}
	return at.Signature, nil
}

func (s *signer) keep(at signed) error {
	err := s.db.Update(func(w state.Writer) error {
		lastSigned.Put(w, "", at)
		return nil
	})
	if err == nil {
		s.last = at
	}
	return err
}

// votesAt returns the last votes, if they are at that height. A node that lost its
// write-ahead log cannot sign them again, and without them its peers may wait for ever.
func (s *signer) votesAt(height int64) (votes []*types.Vote) {
	for _, raw := range s.last.Votes {
		var encoded cmtproto.Vote
		if encoded.Unmarshal(raw) == nil && encoded.Height == height {
			if vote, err := types.VoteFromProto(&encoded); err == nil {
				votes = append(votes, vote)
			}
		}
	}
	return votes
}
