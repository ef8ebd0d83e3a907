package identity

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
)

const keysDomain Domain = "hansa/keys/1"

// Secrets are a node's private keys. Each has one use, so that each can be
// replaced alone and none can be tricked into signing for another.
type Secrets struct {
	Format int `json:"format"`
	DID    DID `json:"did"`
	// The keys are those of the time when this copy was made: see [Secrets.Now].
	KeySet
	// Epoch counts the times that the keys have been replaced.
	Epoch int64 `json:"epoch,omitzero"`
	// Staged are keys that the ledger does not show yet.
	Staged []KeySet `json:"staged,omitempty"`
	// Outgoing are earlier consensus keys that still have blocks to sign.
	Outgoing []PrivateKey `json:"outgoing,omitempty"`
	// Opening are the earlier sealing keys, so that old boxes still open.
	Opening []OpeningKey `json:"opening,omitempty"`
	// Local keys the values that only this node may be able to compute.
	Local ID `json:"local"`
	// Recovery commits to the recovery key, which the node does not keep.
	Recovery ID `json:"recovery"`

	ring *ring
}

// SecretsFormat is the version of the stored form of [Secrets].
const SecretsFormat = 1

// NewSecrets makes the keys of a new node, and its offline recovery key.
func NewSecrets() (secrets Secrets, recovery PrivateKey) {
	recovery = NewKey()
	secrets = Secrets{
		Format: SecretsFormat, KeySet: newKeySet(),
		Recovery: RecoveryCommitment(recovery.Public()),
	}
	secrets.DID = NewDID(secrets.Signing.Public())
	rand.Read(secrets.Local[:])
	return secrets, recovery
}

// RecoveryCommitment is what the ledger holds in place of a recovery key.
func RecoveryCommitment(key PublicKey) ID { return Derive("hansa/recovery/1", key.String()) }

// Tag returns a keyed digest of parts that no other party can compute or test guesses against.
func (s Secrets) Tag(parts ...string) ID {
	digest := Derive(parts...)
	mac := hmac.New(sha256.New, s.Local[:])
	mac.Write(digest[:])
	return ID(mac.Sum(nil))
}

// Keys are the public halves of a node's [Secrets].
type Keys struct {
	Signing   PublicKey  `json:"signing"`
	Transport PublicKey  `json:"transport"`
	Consensus PublicKey  `json:"consensus"`
	Sealing   SealingKey `json:"sealing"`
	Recovery  ID         `json:"recovery"`
}

// Public returns the keys that the ledger holds for the node.
func (s Secrets) Public() Keys {
	s = s.Now()
	return Keys{s.Signing.Public(), s.Transport.Public(), s.Consensus.Public(), s.Sealing.Public(), s.Recovery}
}

// KeyClaim binds keys to a DID. Every signing key signs it, so that nobody can
// register a key that they do not hold.
type KeyClaim struct {
	DID    DID          `json:"did"`
	Keys   Keys         `json:"keys"`
	Proofs [3]Signature `json:"proofs"`
}

// Claim returns the node's claim to its keys in one federation. A founder, whose
// federation has no id yet, passes the zero ID.
func (s Secrets) Claim(federation ID) KeyClaim {
	s = s.Now()
	c := KeyClaim{DID: s.DID, Keys: s.Public()}
	for i, key := range []PrivateKey{s.Signing, s.Transport, s.Consensus} {
		c.Proofs[i] = key.Sign(keysDomain, federation, c.Payload())
	}
	return c
}

// Verify checks that the claimant holds its keys and that they differ.
func (c KeyClaim) Verify(federation ID) error {
	k := c.Keys
	if k.Signing == k.Transport || k.Signing == k.Consensus || k.Transport == k.Consensus {
		return errors.New("the signing, transport and consensus keys must differ")
	}
	if _, err := newSender(k.Sealing); err != nil {
		return errors.New("the sealing key is not a usable X25519 key")
	}
	for i, key := range []PublicKey{k.Signing, k.Transport, k.Consensus} {
		if !key.Verify(keysDomain, federation, c.Payload(), c.Proofs[i]) {
			return errors.New("a key did not sign the claim to it")
		}
	}
	return nil
}

// Payload is what is signed of a claim.
func (c KeyClaim) Payload() []byte {
	k := c.Keys
	id := Derive(string(c.DID), string(k.Signing[:]), string(k.Transport[:]), string(k.Consensus[:]), string(k.Sealing[:]), k.Recovery.Raw())
	return id[:]
}

// NewToken makes a bearer token: 64 random hex digits. Store only its [TokenHash].
func NewToken() string {
	var raw [32]byte
	rand.Read(raw[:])
	return hex.EncodeToString(raw[:])
}

// TokenHash is the form in which a token is stored and looked up.
func TokenHash(token string) ID { return Sum([]byte(token)) }
