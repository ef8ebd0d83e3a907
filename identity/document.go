package identity

import (
	"fmt"
	"time"

	"github.com/multiformats/go-multibase"
)

// Document is a W3C DID document.
type Document struct {
	Context         []string `json:"@context"`
	ID              DID      `json:"id"`
	Methods         []Method `json:"verificationMethod"`
	Authentication  []string `json:"authentication"`
	AssertionMethod []string `json:"assertionMethod"`
	KeyAgreement    []string `json:"keyAgreement"`
}

// Method is a key in a [Document].
type Method struct {
	ID         string `json:"id"`
	Type       string `json:"type"`
	Controller DID    `json:"controller"`
	Key        string `json:"publicKeyMultibase"`
	// Expires is when the key was replaced, and Revoked when it was declared stolen.
	Expires time.Time `json:"expires,omitzero"`
	Revoked time.Time `json:"revoked,omitzero"`
}

// NewDocument returns the document of a DID with no keys.
func NewDocument(did DID) Document {
	return Document{Context: []string{"https://www.w3.org/ns/did/v1", "https://w3id.org/security/multikey/v1"}, ID: did}
}

// Add lists one epoch's keys. Only those that have neither expired nor been
// revoked may be used; the others are there to check old signatures.
func (d *Document) Add(epoch int64, keys Keys, expires, revoked time.Time) {
	// The colon keeps a key's id apart from every agent's.
	method := func(use, key string) string {
		id := fmt.Sprintf("%s#%s:%d", d.ID, use, epoch)
		d.Methods = append(d.Methods, Method{id, "Multikey", d.ID, key, expires, revoked})
		return id
	}
	const x25519Multicodec = "\xec\x01"
	signing, transport := method("signing", keys.Signing.String()), method("transport", keys.Transport.String())
	sealing := method("sealing", multibase.MustNewEncoder(multibase.Base58BTC).Encode(append([]byte(x25519Multicodec), keys.Sealing[:]...)))
	method("consensus", keys.Consensus.String())
	if expires.IsZero() && revoked.IsZero() {
		d.Authentication, d.AssertionMethod, d.KeyAgreement = []string{signing, transport}, []string{signing}, []string{sealing}
	}
}
