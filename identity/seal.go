package identity

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hpke"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
)

// SealingKey is an X25519 public key that data can be encrypted to.
type SealingKey [32]byte

// OpeningKey is the private half of a [SealingKey].
type OpeningKey [32]byte

// expanded has the few opening keys of this process, since expanding one costs as much as using it.
var expanded sync.Map

func (k OpeningKey) expand() hpke.PrivateKey {
	kept, _ := expanded.Load(k)
	private, ok := kept.(hpke.PrivateKey)
	if !ok {
		private, _ = kem.NewPrivateKey(k[:]) // any 32 bytes are a key
		expanded.Store(k, private)
	}
	return private
}

// Public returns the key to seal to.
func (k OpeningKey) Public() SealingKey { return SealingKey(k.expand().PublicKey().Bytes()) }

func sealInfo(context string) []byte { return []byte("hansa/seal/1\n" + context) }

// Box is data that only some nodes can read: encrypted once, under a key that is sealed to each.
type Box struct {
	Keys []BoxKey `json:"keys"`
	Data []byte   `json:"data"`
}

// BoxKey is a box's key, sealed to one node's sealing key of the time.
type BoxKey struct {
	To  SealingKey `json:"to"`
	Key []byte     `json:"key"`
}

// ErrNotRecipient means that a box was not sealed to the key.
var ErrNotRecipient = errors.New("this node is not a recipient")

// NewBox encrypts plaintext for each of some keys. It opens only with the same context.
func NewBox(context string, plaintext []byte, to ...SealingKey) (Box, error) {
	var key [32]byte
	rand.Read(key[:])
	aead, err := boxCipher(key[:])
	if err != nil {
		return Box{}, err
	}
	box := Box{Data: aead.Seal(nil, nil, plaintext, sealInfo(context))}
	keyContext := box.keyContext(context)
	for _, recipient := range to {
		if slices.ContainsFunc(box.Keys, func(k BoxKey) bool { return k.To == recipient }) {
			continue
		}
		sealed, err := wrap(recipient, keyContext, key[:])
		if err != nil {
			return Box{}, err
		}
		box.Keys = append(box.Keys, BoxKey{recipient, sealed})
	}
	return box, nil
}

// keyContext binds a sealed key to the data, so that no recipient can swap the data.
func (b Box) keyContext(context string) string { return context + "\n" + Sum(b.Data).String() }

// OpenBox decrypts a box that was sealed to this node, under any key that it has had.
func (s Secrets) OpenBox(context string, box Box) ([]byte, error) {
	var keys []OpeningKey
	for _, held := range s.Held() {
		keys = append(keys, held.Sealing)
	}
	for _, opening := range append(keys, s.Now().Opening...) {
		own := opening.Public()
		if i := slices.IndexFunc(box.Keys, func(k BoxKey) bool { return k.To == own }); i >= 0 {
			return box.open(context, opening, box.Keys[i].Key)
		}
	}
	return nil, ErrNotRecipient
}

func (b Box) open(context string, opening OpeningKey, sealedKey []byte) ([]byte, error) {
	key, err := opening.unwrap(b.keyContext(context), sealedKey)
	if err != nil {
		return nil, err
	}
	aead, err := boxCipher(key)
	if err != nil {
		return nil, err
	}
	return aead.Open(nil, nil, b.Data, sealInfo(context))
}

func boxCipher(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
