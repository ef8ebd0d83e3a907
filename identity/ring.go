package identity

import (
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
)

// KeySet is one generation of a node's replaceable private keys.
type KeySet struct {
	Signing   PrivateKey `json:"signing"`
	Transport PrivateKey `json:"transport"`
	Consensus PrivateKey `json:"consensus"`
	Sealing   OpeningKey `json:"sealing"`
}

func newKeySet() KeySet {
	k := KeySet{Signing: NewKey(), Transport: NewKey(), Consensus: NewKey()}
	rand.Read(k.Sealing[:])
	return k
}

// ring is what all copies of a running node's [Secrets] share.
type ring struct {
	changing sync.Mutex
	now      atomic.Pointer[Secrets]
	save     func(Secrets) error
}

// Live returns secrets that can be rotated. Every copy of them sees a change
// through [Secrets.Now], and none does before save has made it durable.
func (s Secrets) Live(save func(Secrets) error) Secrets {
	s.ring = &ring{save: save}
	s.ring.now.Store(&s)
	return s
}

// Now returns the secrets as they are after any rotation. Ask it each time that a key is used.
func (s Secrets) Now() Secrets {
	if s.ring == nil {
		return s
	}
	return *s.ring.now.Load()
}

// change stores what edit makes of the secrets, if it reports a change. Edit must not write into their slices.
func (s Secrets) change(edit func(*Secrets) bool) error {
	if s.ring == nil {
		return errors.New("these keys cannot be changed")
	}
	s.ring.changing.Lock()
	defer s.ring.changing.Unlock()
	next := s.Now()
	if !edit(&next) {
		return nil
	}
	if err := s.ring.save(next); err != nil {
		return err
	}
	s.ring.now.Store(&next)
	return nil
}

// Stage makes and stores new keys, and returns the claim to them. They are used
// only once the ledger shows them, so a crash at any point leaves keys that work.
func (s Secrets) Stage(federation ID) (KeyClaim, error) {
	next := Secrets{DID: s.DID, KeySet: newKeySet(), Recovery: s.Recovery}
	return next.Claim(federation), s.change(func(now *Secrets) bool {
		now.Staged = append(slices.Clone(now.Staged), next.KeySet)
		return true
	})
}

// Held returns the current keys, and then those that are staged.
func (s Secrets) Held() []KeySet {
	now := s.Now()
	return append([]KeySet{now.KeySet}, now.Staged...)
}

// Holds reports whether a signing key is the current one or a staged one.
func (s Secrets) Holds(signing PublicKey) bool {
	return slices.ContainsFunc(s.Held(), func(k KeySet) bool { return k.Signing.Public() == signing })
}

// Adopt switches to the keys that the ledger shows for an epoch, if they are held.
// Of the keys before, it keeps the opening key for good, and the consensus key until [Secrets.Retire].
func (s Secrets) Adopt(signing PublicKey, epoch int64) error {
	if now := s.Now(); !s.Holds(signing) || now.Signing.Public() == signing && now.Epoch == epoch {
		return nil
	}
	return s.change(func(now *Secrets) bool {
		now.Epoch = epoch
		if i := slices.IndexFunc(now.Staged, func(k KeySet) bool { return k.Signing.Public() == signing }); i >= 0 {
			now.Opening = append(slices.Clone(now.Opening), now.Sealing)
			now.Outgoing = append(slices.Clone(now.Outgoing), now.Consensus)
			// Those staged later may still be on their way to the ledger, in a recovery.
			now.KeySet, now.Staged = now.Staged[i], now.Staged[i+1:]
		}
		return true
	})
}

// ConsensusKeys returns the current consensus key, and then any that still have blocks to sign.
func (s Secrets) ConsensusKeys() []PrivateKey {
	now := s.Now()
	return append([]PrivateKey{now.Consensus}, now.Outgoing...)
}

// Retire erases the outgoing consensus keys that are no longer needed, so that
// whoever steals this node's keys later cannot sign another past with them.
func (s Secrets) Retire(needed func(PublicKey) bool) error {
	if len(s.Now().Outgoing) == 0 {
		return nil
	}
	return s.change(func(now *Secrets) bool {
		before := len(now.Outgoing)
		now.Outgoing = slices.DeleteFunc(slices.Clone(now.Outgoing), func(k PrivateKey) bool { return !needed(k.Public()) })
		return len(now.Outgoing) < before
	})
}
