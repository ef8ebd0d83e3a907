package quorum

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cometbft/cometbft/crypto/ed25519"
	cmtproto "github.com/cometbft/cometbft/proto/tendermint/types"
	"github.com/cometbft/cometbft/types"

	"github.com/hansa-node/hansa/identity"
)

// Seal is a block header with just enough signatures to make it final.
type Seal struct {
	// Header is in CometBFT's protobuf encoding.
	Header     []byte      `json:"header"`
	Round      int32       `json:"round"`
	Parts      uint32      `json:"parts"`
	PartsHash  []byte      `json:"parts_hash"`
	Validators []Precommit `json:"validators"`
}

// Precommit is a validator, and its signature if that is one of the quorum.
type Precommit struct {
	Key       identity.PublicKey `json:"key"`
	Time      time.Time          `json:"time,omitzero"`
	Signature identity.Signature `json:"signature,omitzero"`
}

// Seal returns the seal of a stored block.
func (a *Archive) Seal(height int64) (seal Seal, err error) {
	defer catch(&err)
	commit, err := a.commit(height)
	if err != nil {
		return seal, err
	}
	set, err := a.states.LoadValidators(height)
	if err != nil {
		return seal, err
	}
	seal = Seal{Round: commit.Round, Parts: commit.BlockID.PartSetHeader.Total, PartsHash: commit.BlockID.PartSetHeader.Hash}
	taken := 0
	for i, v := range set.Validators {
		p := Precommit{Key: identity.PublicKey(v.PubKey.Bytes())}
		if sig := commit.Signatures[i]; sig.BlockIDFlag == types.BlockIDFlagCommit && !isQuorum(taken, set.Size()) {
			p.Time, p.Signature = sig.Timestamp.UTC(), identity.Signature(sig.Signature)
			taken++
		}
		seal.Validators = append(seal.Validators, p)
	}
	seal.Header, err = a.blocks.LoadBlockMeta(height).Header.ToProto().Marshal()
	return seal, err
}

// Sealed is what a verified seal says.
type Sealed struct {
	Height  int64
	Time    time.Time
	AppHash identity.ID
	Signers []identity.PublicKey
	// Validators is the size of the set that the signers are a quorum of.
	Validators int
}

// Verifier follows a federation's validators from its founder, one seal at a time.
type Verifier struct {
	chainID string
	height  int64
	trusted []byte // hash of the validator set
	// Changed is whether the last seal announced other validators.
	Changed bool
}

// NewVerifier trusts only the founder's consensus key.
func NewVerifier(federation identity.ID, founder identity.PublicKey) *Verifier {
	set := types.NewValidatorSet([]*types.Validator{types.NewValidator(ed25519.PubKey(founder[:]), power)})
	return &Verifier{chainID: federation.String(), trusted: set.Hash()}
}

// Verify checks a seal that is later than the last, and by the validators that the last one announced.
func (v *Verifier) Verify(seal Seal) (out Sealed, err error) {
	defer catch(&err)
	var raw cmtproto.Header
	if err := raw.Unmarshal(seal.Header); err != nil {
		return out, fmt.Errorf("the header is malformed: %w", err)
	}
	header, err := types.HeaderFromProto(&raw)
	if again, _ := header.ToProto().Marshal(); err != nil || !bytes.Equal(again, seal.Header) || len(header.AppHash) != len(out.AppHash) {
		return out, errors.New("the header is malformed")
	}
	out = Sealed{Height: header.Height, Time: header.Time, AppHash: identity.ID(header.AppHash), Validators: len(seal.Validators)}
	commit := &types.Commit{Height: header.Height, Round: seal.Round, BlockID: types.BlockID{
		Hash: header.Hash(), PartSetHeader: types.PartSetHeader{Total: seal.Parts, Hash: seal.PartsHash},
	}}
	set := &types.ValidatorSet{}
	for _, p := range seal.Validators {
		validator := types.NewValidator(ed25519.PubKey(slices.Clone(p.Key[:])), power)
		sig := types.NewCommitSigAbsent()
		if !p.Time.IsZero() || p.Signature != (identity.Signature{}) {
			sig = types.CommitSig{BlockIDFlag: types.BlockIDFlagCommit, ValidatorAddress: validator.Address, Timestamp: p.Time, Signature: slices.Clone(p.Signature[:])}
			out.Signers = append(out.Signers, p.Key)
			if p.Time.Location() != time.UTC {
				return out, errors.New("a signature's time is not in UTC")
			}
		}
		set.Validators, commit.Signatures = append(set.Validators, validator), append(commit.Signatures, sig)
	}
	switch {
	case header.ChainID != v.chainID:
		return out, errors.New("the header is another federation's")
	case header.Height <= v.height:
		return out, errors.New("the headers are out of order")
	case !bytes.Equal(header.ValidatorsHash, v.trusted) || !bytes.Equal(set.Hash(), v.trusted):
		return out, fmt.Errorf("block %d is not signed by the governors of its time", header.Height)
	}
	if err := set.VerifyCommit(v.chainID, commit.BlockID, header.Height, commit); err != nil {
		return out, fmt.Errorf("block %d lacks a quorum's valid signatures", header.Height)
	}
	v.Changed = !bytes.Equal(v.trusted, header.NextValidatorsHash)
	v.height, v.trusted = header.Height, header.NextValidatorsHash
	return out, nil
}
