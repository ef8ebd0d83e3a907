// Package identity names and authenticates the parties of a federation.
//
// A node is a [DID] and holds a set of [Secrets]; its agents are [Actor]s that
// the node signs for. Every signature covers a [Domain] and the federation's
// [ID], so it means nothing in another context. JSON is signed in its RFC 8785
// form (see [Canonical]), and signed bytes are stored and forwarded as they are.
package identity

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/big"

	"github.com/multiformats/go-multihash"
)

// ID is a SHA-256 digest. As text it is a base58 multihash ("Qm...").
type ID [sha256.Size]byte

const idTextLen = 46

// Sum returns the ID of data.
func Sum(data []byte) ID { return sha256.Sum256(data) }

// Derive returns an ID for a list of parts, which cannot run into each other.
func Derive(parts ...string) ID {
	buf := make([]byte, 0, 256)
	for _, p := range parts {
		buf = append(binary.AppendUvarint(buf, uint64(len(p))), p...)
	}
	return Sum(buf)
}

// ParseID reads the text form of an ID.
func ParseID(text string) (ID, error) {
	if len(text) == idTextLen {
		var digits [idTextLen]byte
		for i := range digits {
			digits[i] = fromBase58[text[i]]
		}
		var n big.Int
		if _, ok := n.SetString(string(digits[:]), len(base58Digits)); ok {
			if mh := n.Bytes(); len(mh) == 2+sha256.Size && mh[0] == multihash.SHA2_256 && mh[1] == sha256.Size {
				return ID(mh[2:]), nil
			}
		}
	}
	return ID{}, fmt.Errorf("%.60q is not an id: want a SHA-256 multihash, %d characters starting with Qm", text, idTextLen)
}

func (id ID) String() string {
	text, _ := id.AppendText(make([]byte, 0, idTextLen))
	return string(text)
}

// AppendText implements encoding.TextAppender. Every log entry has an id, and big.Int
// converts one a word at a time, where the multihash package goes byte by byte.
func (id ID) AppendText(text []byte) ([]byte, error) {
	var n big.Int
	n.SetBytes(append([]byte{multihash.SHA2_256, sha256.Size}, id[:]...))
	text = n.Append(text, len(base58Digits))
	for i := len(text) - idTextLen; i < len(text); i++ {
		text[i] = toBase58[text[i]]
	}
	return text, nil
}

const (
	base58Digits = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
	bigDigits    = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUV"
)

var toBase58, fromBase58 = func() (to, from [256]byte) {
	for i := range len(bigDigits) {
		to[bigDigits[i]], from[base58Digits[i]] = base58Digits[i], bigDigits[i]
	}
	return to, from
}()

// Raw returns the digest itself, for use in storage keys.
func (id ID) Raw() string { return string(id[:]) }

// IsZero reports whether id is unset.
func (id ID) IsZero() bool { return id == ID{} }

// MarshalText implements encoding.TextMarshaler.
func (id ID) MarshalText() ([]byte, error) { return id.AppendText(nil) }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseID(string(text))
	return err
}
