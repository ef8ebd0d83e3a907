package identity

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/multiformats/go-multibase"
	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519/extra/cache"
)

// Domain says what a signature is for. Its last part is the format's version.
type Domain string

// The one verifier: the ZIP-215 rules that CometBFT uses, less small-order keys.
var (
	verifier    = cache.NewVerifier(cache.NewLRUCache(1024))
	verifyRules = &ed25519.Options{Verify: &ed25519.VerifyOptions{AllowSmallOrderR: true, AllowNonCanonicalR: true}}
)

var multikeyPrefix = []byte{0xed, 0x01}

const multikeyLen = 48

// PublicKey is an Ed25519 public key. As text it is a multikey ("z6Mk...").
type PublicKey [ed25519.PublicKeySize]byte

var errMultikey = errors.New("want an Ed25519 multikey, 48 characters starting with z6Mk")

// ParsePublicKey reads a multikey, and refuses a key that anyone could sign for.
func ParsePublicKey(text string) (PublicKey, error) {
	var key PublicKey
	if err := key.UnmarshalText([]byte(text)); err != nil {
		return PublicKey{}, err
	}
	y := curve.CompressedEdwardsY(key)
	point, err := new(curve.EdwardsPoint).SetCompressedY(&y)
	if err != nil || !y.IsCanonicalVartime() || point.IsSmallOrder() {
		return PublicKey{}, errors.New("the key is not a usable Ed25519 key")
	}
	return key, nil
}

func (k PublicKey) String() string {
	return multibase.MustNewEncoder(multibase.Base58BTC).Encode(append(bytes.Clone(multikeyPrefix), k[:]...))
}

// MarshalText implements encoding.TextMarshaler.
func (k PublicKey) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. It checks the form only,
// since Verify accepts no signature from an unusable key.
func (k *PublicKey) UnmarshalText(text []byte) error {
	if len(text) != multikeyLen || text[0] != multibase.Base58BTC {
		return errMultikey
	}
	_, raw, err := multibase.Decode(string(text))
	raw, ok := bytes.CutPrefix(raw, multikeyPrefix)
	if err != nil || !ok || len(raw) != len(k) {
		return errMultikey
	}
	*k = PublicKey(raw)
	return nil
}

// Verify reports whether sig is k's signature of payload in that domain and federation.
func (k PublicKey) Verify(domain Domain, federation ID, payload []byte, sig Signature) bool {
	return verifier.VerifyWithOptions(k[:], signedBytes(domain, federation, payload), sig[:], verifyRules)
}

// PrivateKey is an Ed25519 key: its seed, then its public key. As text it is the seed in hex.
type PrivateKey []byte

// NewKey makes a random key.
func NewKey() PrivateKey {
	var seed [ed25519.SeedSize]byte
	rand.Read(seed[:])
	return KeyFromSeed(seed)
}

// KeyFromSeed returns the key that RFC 8032 derives from seed.
func KeyFromSeed(seed [ed25519.SeedSize]byte) PrivateKey {
	return PrivateKey(ed25519.NewKeyFromSeed(seed[:]))
}

// Seed returns the secret from which k is derived.
func (k PrivateKey) Seed() [ed25519.SeedSize]byte { return [ed25519.SeedSize]byte(k) }

// Public returns the key that verifies k's signatures.
func (k PrivateKey) Public() PublicKey { return PublicKey(k[ed25519.SeedSize:]) }

// Sign signs payload for one domain and federation.
func (k PrivateKey) Sign(domain Domain, federation ID, payload []byte) Signature {
	return Signature(ed25519.Sign(ed25519.PrivateKey(k), signedBytes(domain, federation, payload)))
}

// MarshalText implements encoding.TextMarshaler.
func (k PrivateKey) MarshalText() ([]byte, error) {
	return hex.AppendEncode(nil, k[:ed25519.SeedSize]), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *PrivateKey) UnmarshalText(text []byte) error {
	seed, err := hex.AppendDecode(nil, text)
	if err != nil || len(seed) != ed25519.SeedSize {
		return errors.New("a private key is 64 hex digits")
	}
	*k = KeyFromSeed([ed25519.SeedSize]byte(seed))
	return nil
}

// signedBytes is "<domain>\n<federation id>\n<payload>".
func signedBytes(domain Domain, federation ID, payload []byte) []byte {
	return bytes.Join([][]byte{[]byte(domain), []byte(federation.String()), payload}, []byte{'\n'})
}

// Signature is an Ed25519 signature. As text it is "ed25519:" and base64.
type Signature [ed25519.SignatureSize]byte

const signaturePrefix = "ed25519:"

// MarshalText implements encoding.TextMarshaler.
func (s Signature) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode([]byte(signaturePrefix), s[:]), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Signature) UnmarshalText(text []byte) error {
	encoded, ok := strings.CutPrefix(string(text), signaturePrefix)
	raw, err := base64.StdEncoding.Strict().DecodeString(encoded)
	if !ok || err != nil || len(raw) != len(s) {
		return errors.New(`a signature is "ed25519:" and 64 bytes in base64`)
	}
	*s = Signature(raw)
	return nil
}
