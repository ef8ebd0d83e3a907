package quorum

import (
	"bytes"
	"cmp"
	"errors"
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
// signer, whose record can roll back in a power cut. Only consensus calls it.
type signer struct {
	// key returns the key for the next block. CometBFT asks for its public half after each one.
	key  func() ed25519.PrivKey
	db   *store.DB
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
	v.Signature, err = s.sign(at, &v.Timestamp, func() []byte { return types.VoteSignBytes(chainID, v) })
	return err
}

func (s *signer) SignProposal(chainID string, p *cmtproto.Proposal) (err error) {
	at := signed{Height: p.Height, Round: p.Round, Step: stepPropose}
	p.Signature, err = s.sign(at, &p.Timestamp, func() []byte { return types.ProposalSignBytes(chainID, p) })
	return err
}

func (s *signer) sign(at signed, stamp *time.Time, encode func() []byte) (_ []byte, err error) {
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
