package identity

import (
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hpke"
	"errors"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
)

// A box's key is wrapped for a recipient under a secret that an HPKE context exports for that box alone
// (RFC 9180, section 5.3). Setting a context up costs far more than an export, so one serves several boxes.
const (
	wrapInfo       = "hansa/seal/1"
	boxesInContext = 256
	keptContexts   = 256
	encapsulated   = 32 // bytes
)

var kem = hpke.DHKEM(ecdh.X25519())

type sender struct {
	*hpke.Sender
	enc  []byte
	used atomic.Int64
}

type recipientKey struct {
	key OpeningKey
	enc [encapsulated]byte
}

// lru.New fails only on a size below 1.
var (
	senders, _    = lru.New[SealingKey, *sender](keptContexts)
	recipients, _ = lru.New[recipientKey, *hpke.Recipient](keptContexts)
)

func newSender(to SealingKey) (*sender, error) {
	public, err := kem.NewPublicKey(to[:])
	if err != nil {
		return nil, err
	}
	enc, context, err := hpke.NewSender(public, hpke.HKDFSHA256(), hpke.ExportOnly(), []byte(wrapInfo))
	return &sender{Sender: context, enc: enc}, err
}

// wrap encrypts a box's key. It opens only with the same context.
func wrap(to SealingKey, context string, key []byte) (_ []byte, err error) {
	s, ok := senders.Get(to)
	if !ok || s.used.Add(1) >= boxesInContext {
		if s, err = newSender(to); err != nil {
			return nil, err
		}
		senders.Add(to, s)
	}
	aead, err := exported(s.Export, context)
	if err != nil {
		return nil, err
	}
	return aead.Seal(append([]byte(nil), s.enc...), nil, key, nil), nil
}

func (k OpeningKey) unwrap(context string, wrapped []byte) (_ []byte, err error) {
	if len(wrapped) < encapsulated {
		return nil, errors.New("the box's key is cut short")
	}
	id := recipientKey{k, [encapsulated]byte(wrapped)}
	r, ok := recipients.Get(id)
	if !ok {
		if r, err = hpke.NewRecipient(id.enc[:], k.expand(), hpke.HKDFSHA256(), hpke.ExportOnly(), []byte(wrapInfo)); err != nil {
			return nil, err
		}
		recipients.Add(id, r)
	}
	aead, err := exported(r.Export, context)
	if err != nil {
		return nil, err
	}
	return aead.Open(nil, nil, wrapped[encapsulated:], nil)
}

func exported(export func(string, int) ([]byte, error), context string) (cipher.AEAD, error) {
	secret, err := export(context, 32)
	if err != nil {
		return nil, err
	}
	return boxCipher(secret)
}
