package identity

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is how deeply signed JSON may nest.
const MaxDepth = 64

// MaxAmount is the largest integer that every JSON reader keeps exact.
const MaxAmount = 1<<53 - 1

// Canonical returns the RFC 8785 form of a JSON text. It refuses what that form
// would silently change: repeated keys, invalid Unicode, and integers or
// exponents that a float64 cannot hold.
func Canonical(text []byte) (jsontext.Value, error) {
	if err := CheckJSON(text, MaxDepth); err != nil {
		return nil, err
	}
	out := jsontext.Value(bytes.Clone(text))
	err := out.Canonicalize()
	return out, err
}

// CheckJSON refuses JSON that [Canonical] would, with another limit on depth.
func CheckJSON(text []byte, maxDepth int) error {
	dec := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(dec)
	dec.Reset(bytes.NewBuffer(text))
	for {
		var err error
		if dec.PeekKind() == '0' {
			err = checkNumber(dec)
		} else {
			_, err = dec.ReadToken()
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case dec.StackDepth() > maxDepth:
			return fmt.Errorf("JSON nests deeper than the limit of %d", maxDepth)
		}
	}
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

func checkNumber(dec *jsontext.Decoder) error {
	literal, err := dec.ReadValue()
	if err != nil {
		return err
	}
	const alwaysExact = 15 // digits
	f, err := strconv.ParseFloat(string(literal), 64)
	rounded := len(literal) > alwaysExact && !bytes.ContainsAny(literal, ".eE") &&
		strconv.FormatFloat(f, 'f', -1, 64) != string(literal)
	if err != nil || rounded {
		return fmt.Errorf("the number %.40s at %q is too large to keep exactly; send it as a string", literal, dec.StackPointer())
	}
	return nil
}

// Marshal returns the RFC 8785 form of v.
func Marshal[T any](v T) (jsontext.Value, error) {
	text, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return Canonical(text)
}

// Unmarshal reads a signed or stored format, in which an unknown key is an error.
func Unmarshal[T any](text []byte) (T, error) {
	var v T
	err := json.Unmarshal(text, &v, json.RejectUnknownMembers(true))
	return v, err
}

// Signed is a document of type T in the exact bytes that were signed.
type Signed[T any] struct {
	Payload   jsontext.Value `json:"payload"`
	Signature Signature      `json:"signature"`
}

// Sign signs the canonical form of v.
func Sign[T any](key PrivateKey, domain Domain, federation ID, v T) (Signed[T], error) {
	payload, err := Marshal(v)
	if err != nil {
		return Signed[T]{}, err
	}
	return Signed[T]{Payload: payload, Signature: key.Sign(domain, federation, payload)}, nil
}

// Unverified decodes the document, so that the caller can learn whose key to check.
func (s Signed[T]) Unverified() (T, error) { return Unmarshal[T](s.Payload) }

// SignedBy reports whether key signed the document in that domain and federation.
func (s Signed[T]) SignedBy(key PublicKey, domain Domain, federation ID) bool {
	return key.Verify(domain, federation, s.Payload, s.Signature)
}

// ID identifies the document, whoever signed it.
func (s Signed[T]) ID() ID { return Sum(s.Payload) }
