package governance

import (
	"cmp"
	"math"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// RecoveryDomain is that of a recovery key's signature over a claim to new keys.
const RecoveryDomain identity.Domain = "hansa/recovery/1"

// RetiredKeys are keys that a node once had. What they signed before still verifies.
type RetiredKeys struct {
	Keys   identity.Keys `json:"keys"`
	Height int64         `json:"height"`
	Time   time.Time     `json:"time"`
	// Revoked is set if a recovery replaced them, so that a thief may hold them.
	Revoked bool `json:"revoked,omitzero"`
}

// keyOwner says whose a key is or was.
type keyOwner struct {
	Node  identity.DID `json:"node"`
	Epoch int64        `json:"epoch"`
}

var (
	retiredKeys = state.NewTable[RetiredKeys]("retired-keys") // by node/epoch
	keyOwners   = state.NewTable[keyOwner]("key-owner")
)

// Retired returns a node's keys of an earlier epoch.
func Retired(r state.Reader, node identity.DID, epoch int64) (RetiredKeys, bool) {
	return retiredKeys.Get(r, string(node)+"/"+state.Seq(epoch))
}

// DocumentOf returns a present or past member's DID document.
func DocumentOf(r state.Reader, m Member) identity.Document {
	doc := identity.NewDocument(m.DID)
	add := func(epoch int64, keys identity.Keys, until time.Time, revoked bool) {
		if revoked {
			doc.Add(epoch, keys, time.Time{}, until)
		} else {
			doc.Add(epoch, keys, until, time.Time{})
		}
	}
	for epoch := range m.Epoch {
		old, _ := Retired(r, m.DID, epoch)
		add(epoch, old.Keys, old.Time, old.Revoked)
	}
	add(m.Epoch, m.Keys, m.EndedAt, m.Status == Revoked)
	return doc
}

// ReadableBy returns the last block that the holder of a transport key may read.
// A key that is no longer good gets the block that says so, and learns nothing later.
func ReadableBy(r state.Reader, transport identity.PublicKey) int64 {
	owner, _ := keyOwners.Get(r, transport.String())
	m, _ := MemberOf(r, owner.Node)
	switch old, retired := Retired(r, owner.Node, owner.Epoch); {
	case retired && old.Keys.Transport == transport:
		return old.Height
	case m.Keys.Transport != transport:
		return 0
	case m.Status == Active:
		return math.MaxInt64
	case m.Status != Expelled && m.Mode == identity.Governor:
		return m.EndedHeight + 1 // the last that a departing governor signs
	}
	return m.EndedHeight
}

// takeKeys registers keys that were never used before as a node's.
func takeKeys(tx *state.Tx, claim identity.KeyClaim, federation identity.ID, epoch int64) error {
	if err := claim.Verify(federation); err != nil {
		return refusal.Invalid.New("bad_keys", "%v", err)
	}
	for _, key := range []identity.PublicKey{claim.Keys.Signing, claim.Keys.Transport, claim.Keys.Consensus} {
		if keyOwners.Has(tx, key.String()) {
			return refusal.Conflict.New("key_in_use", "the key %s has been used before", key)
		}
		keyOwners.Put(tx, key.String(), keyOwner{claim.DID, epoch})
	}
	return nil
}

// rekey gives a member its next epoch's keys.
func rekey(tx *state.Tx, m Member, claim identity.KeyClaim, revoked bool) (Member, error) {
	if claim.DID != m.DID || claim.Keys.Recovery != m.Keys.Recovery {
		// A thief who could change the recovery key would own the DID.
		return m, refusal.Field("claim", "must keep the node's DID and recovery key")
	}
	retiredKeys.Put(tx, string(m.DID)+"/"+state.Seq(m.Epoch), RetiredKeys{m.Keys, cmp.Or(m.EndedHeight, tx.Height), tx.Time, revoked})
	m.Epoch, m.Keys = m.Epoch+1, claim.Keys
	m.Status, m.EndedHeight, m.EndedAt = Active, 0, time.Time{}
	return m, cmp.Or(takeKeys(tx, claim, tx.Federation, m.Epoch), putMember(tx, m))
}

// Rotation replaces a node's keys.
type Rotation struct {
	// From is the signing key that is replaced, so that a rotation which was overtaken does nothing.
	From  identity.PublicKey `json:"from"`
	Claim identity.KeyClaim  `json:"claim"`
}

// Rotate gives a node new keys under the same DID. A governor's new consensus key signs from two blocks on.
var Rotate = &state.Op[Rotation, Member]{
	Kind:   "member.rotate",
	Access: state.Access{Human: true, Governance: true},
	Apply: func(tx *state.Tx, in Rotation) (Member, error) {
		m, _ := MemberOf(tx, tx.Node())
		if in.From != m.Keys.Signing {
			return m, refusal.Conflict.New("keys_changed", "the node's keys have changed since this rotation was asked for")
		}
		return rekey(tx, m, in.Claim, false)
	},
}

// Recovery is a claim to new keys that the offline recovery key has signed.
type Recovery struct {
	Claim     identity.KeyClaim  `json:"claim"`
	Key       identity.PublicKey `json:"key"`
	Signature identity.Signature `json:"signature"`
}

// NewRecovery signs a claim with a recovery key.
func NewRecovery(key identity.PrivateKey, federation identity.ID, claim identity.KeyClaim) Recovery {
	return Recovery{claim, key.Public(), key.Sign(RecoveryDomain, federation, claim.Payload())}
}

// Check returns the member that the recovery is good for.
func (in Recovery) Check(r state.Reader, federation identity.ID) (Member, error) {
	m, _ := MemberOf(r, in.Claim.DID)
	switch {
	case m.Status != Active && m.Status != Revoked:
		return m, errNotMember(in.Claim.DID)
	case identity.RecoveryCommitment(in.Key) != m.Keys.Recovery || !in.Key.Verify(RecoveryDomain, federation, in.Claim.Payload(), in.Signature):
		return m, refusal.Forbidden.New("wrong_recovery_key", "that is not the recovery key of %s", m.DID)
	}
	return m, nil
}

// Recover revokes a node's keys and gives it new ones. Any member may send it on the node's behalf.
var Recover = &state.Op[Recovery, Member]{
	Kind:   "member.recover",
	Access: state.Access{Governance: true},
	Apply: func(tx *state.Tx, in Recovery) (Member, error) {
		m, err := in.Check(tx, tx.Federation)
		if err != nil {
			return m, err
		}
		if m.Mode == identity.Governor && (m.Status == Revoked || len(Governors(tx)) > 1) {
			m.Mode, m.Elected = identity.Contributor, true // its new keys may be on a node that is far behind
		}
		m.Departing = ""
		return rekey(tx, m, in.Claim, true)
	},
}

// Revoke makes a node's keys worthless at once, until its recovery key gives it others.
var Revoke = &state.Op[struct{}, Member]{
	Kind:   "member.revoke",
	Access: state.Access{Human: true, Governance: true},
	Apply: func(tx *state.Tx, _ struct{}) (Member, error) {
		m, _ := MemberOf(tx, tx.Node())
		m.end(tx, Revoked)
		return m, putMember(tx, m)
	},
}
