package identity

import (
	"crypto/ecdh"
	"crypto/hpke"
)

// SealingKey is an X25519 public key that data can be encrypted to.
type SealingKey [32]byte

// OpeningKey is the private half of a [SealingKey].
type OpeningKey [32]byte

var kem = hpke.DHKEM(ecdh.X25519())

// Public returns the key to seal to.
func (k OpeningKey) Public() SealingKey {
	private, _ := ecdh.X25519().NewPrivateKey(k[:]) // any 32 bytes are a key
	return SealingKey(private.PublicKey().Bytes())
}

// Seal encrypts plaintext with HPKE. It opens only with the same context.
func Seal(to SealingKey, context string, plaintext []byte) ([]byte, error) {
	public, err := kem.NewPublicKey(to[:])
	if err != nil {
		return nil, err
	}
	return hpke.Seal(public, hpke.HKDFSHA256(), hpke.AES256GCM(), sealInfo(context), plaintext)
}

// Open decrypts what [Seal] made.
func (k OpeningKey) Open(context string, sealed []byte) ([]byte, error) {
	private, err := kem.NewPrivateKey(k[:])
	if err != nil {
		return nil, err
	}
	return hpke.Open(private, hpke.HKDFSHA256(), hpke.AES256GCM(), sealInfo(context), sealed)
}

func sealInfo(context string) []byte { return []byte("hansa/seal/1\n" + context) }
