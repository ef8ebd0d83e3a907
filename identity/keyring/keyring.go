// Package keyring encrypts values at rest, under keys that can be rotated.
//
// A sealed value is the byte 0x01, the key's version in three bytes, a random
// nonce, and the AES-256-GCM ciphertext with its tag.
package keyring

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"
)

// MaxVersion is the highest version that a key can have.
const MaxVersion = 1<<24 - 1

const format, headerSize = 0x01, 4

// Key is an AES-256 key.
type Key [32]byte

// ErrUnavailable means that a provider does not have the key of some version.
var ErrUnavailable = errors.New("key version unavailable")

// KeyProvider holds the keys. It is safe for concurrent use, and is asked for
// every value, so one that calls a service should cache what it unwraps.
type KeyProvider interface {
	// Current returns the key for new values. Its version is from 1 to
	// [MaxVersion], and never goes down.
	Current() (Key, int, error)
	// At returns the key of a version: always the same bytes, or an error that
	// wraps [ErrUnavailable]. It never returns another key in its place.
	At(version int) (Key, error)
}

// Rotator is a provider that can make a new current key.
type Rotator interface {
	// Rotate returns the new version once its key would survive a power cut.
	Rotate() (int, error)
}

// Context binds a value to the row and column that it is stored in.
func Context(row, column string) []byte { return []byte("acp-server|" + row + "|" + column) }

// Seal encrypts a value under the current key.
func Seal(keys KeyProvider, context, value []byte) ([]byte, error) {
	key, version, err := keys.Current()
	if err != nil {
		return nil, err
	}
	aead, err := cipherOf(key)
	if err != nil {
		return nil, err
	}
	return aead.Seal([]byte{format, byte(version >> 16), byte(version >> 8), byte(version)}, nil, value, context), nil
}

// VersionOf returns the version of the key that sealed a value, or 0 if it is not a sealed value.
func VersionOf(sealed []byte) int {
	if len(sealed) < headerSize || sealed[0] != format {
		return 0
	}
	return int(sealed[1])<<16 | int(sealed[2])<<8 | int(sealed[3])
}

// Open decrypts what [Seal] made with the same context.
func Open(keys KeyProvider, context, sealed []byte) ([]byte, error) {
	version := VersionOf(sealed)
	if version == 0 {
		return nil, errors.New("the value is not sealed in a format that this release reads")
	}
	key, err := keys.At(version)
	if err != nil {
		return nil, err
	}
	aead, err := cipherOf(key)
	if err != nil {
		return nil, err
	}
	return aead.Open(nil, nil, sealed[headerSize:], context)
}

func cipherOf(key Key) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
