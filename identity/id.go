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

	"github.com/mr-tron/base58"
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
		if mh, _ := base58.Decode(text); len(mh) == 2+sha256.Size && mh[0] == multihash.SHA2_256 && mh[1] == sha256.Size {
			return ID(mh[2:]), nil
		}
	}
	return ID{}, fmt.Errorf("%.60q is not an id: want a SHA-256 multihash, %d characters starting with Qm", text, idTextLen)
}

func (id ID) String() string {
	mh := [2 + sha256.Size]byte{multihash.SHA2_256, sha256.Size}
	copy(mh[2:], id[:])
	return base58.Encode(mh[:])
}

// AppendText implements encoding.TextAppender.
func (id ID) AppendText(text []byte) ([]byte, error) { return append(text, id.String()...), nil }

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
