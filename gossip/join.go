package gossip

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/fxamacker/cbor/v2"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
)

// The join protocol's name has no federation in it, so that a mismatch can be named.
const joinProtocol protocol.ID = "/hansa/join/1"

const (
	invitePrefix   = "hansa1-"
	inviteChecksum = 4
	maxInvite      = 8 << 10
)

// Invite is everything that a new node needs to join. It is a secret until it is used.
// One with no grant is only a contact: a way to reach the federation.
type Invite struct {
	_          struct{} `cbor:",toarray"`
	Federation identity.ID
	// Transport and Addrs reach the grant's issuer.
	Transport identity.PublicKey
	Addrs     []string
	Grant     []byte
	Signature identity.Signature
	// Seed is that of the grant's one-use key.
	Seed [32]byte
}

// Invite issues an invite on the terms of grant, signed with the node's signing key.
func (h *Host) Invite(key identity.PrivateKey, grant governance.Grant) (Invite, error) {
	oneUse := identity.NewKey()
	grant.Issuer, grant.Key = h.cfg.Self, oneUse.Public()
	signed, err := identity.Sign(key, governance.GrantDomain, h.cfg.Federation, grant)
	invite := h.Contact()
	invite.Grant, invite.Signature, invite.Seed = signed.Payload, signed.Signature, oneUse.Seed()
	return invite, errors.Join(err, grant.Check())
}

// Contact returns an invite that grants nothing.
func (h *Host) Contact() Invite {
	return Invite{Federation: h.cfg.Federation, Transport: h.wire.Load().key.Public(), Addrs: h.Addrs()}
}

// Signed returns the invite's grant.
func (i Invite) Signed() identity.Signed[governance.Grant] {
	return identity.Signed[governance.Grant]{Payload: i.Grant, Signature: i.Signature}
}

// Text returns the invite as one pasteable word.
func (i Invite) Text() string {
	raw, _ := cbor.Marshal(i) // no field of it can fail to encode
	sum := identity.Sum(raw)
	return invitePrefix + base64.RawURLEncoding.EncodeToString(append(raw, sum[:inviteChecksum]...))
}

// ParseInvite reads an invite, also one that a mail program has wrapped or quoted.
func ParseInvite(text string) (Invite, error) {
	text = strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("\"'`<>\ufeff", r) {
			return -1
		}
		return r
	}, text)
	encoded, ok := strings.CutPrefix(text, invitePrefix)
	if !ok || len(text) > maxInvite {
		return Invite{}, fmt.Errorf("the invite is wrong: an invite starts with %q and comes from `hansa invite`", invitePrefix)
	}
	var invite Invite
	raw, err := base64.RawURLEncoding.DecodeString(encoded)
	body := raw[:max(len(raw)-inviteChecksum, 0)]
	if sum := identity.Sum(body); err != nil || !bytes.Equal(raw[len(body):], sum[:inviteChecksum]) || cbor.Unmarshal(body, &invite) != nil {
		return Invite{}, errors.New("the invite is wrong: it is cut short or mistyped; copy all of it again")
	}
	return invite, nil
}

// JoinRequest is what a stranger may ask.
type JoinRequest struct {
	Federation identity.ID `cbor:"1,keyasint"`
	// Application is a [governance.Application] as JSON.
	Application []byte `cbor:"2,keyasint"`
	Handshake   []byte `cbor:"3,keyasint"`
	// Recovery is a [governance.Recovery] as JSON, in place of those two.
	Recovery []byte `cbor:"4,keyasint,omitempty"`
}

// Welcome is the answer to a node that has been admitted.
type Welcome struct {
	Genesis []byte `cbor:"1,keyasint"`
	// Node is the member that answered.
	Node identity.DID `cbor:"2,keyasint"`
}

var joinRPC = RPC[JoinRequest, Welcome]{Name: "join", MaxQuestion: 64 << 10, MaxAnswer: 1 << 20}

// ServeJoin answers strangers who ask to join.
func (h *Host) ServeJoin(admit func(context.Context, JoinRequest) (Welcome, error)) {
	h.handle(joinProtocol, joinRPC.Name, joinRPC.server(
		func(ctx context.Context, _ identity.DID, req JoinRequest) (Welcome, error) { return admit(ctx, req) }))
}

// Join asks the invite's issuer to admit the node with those secrets. Asking again is harmless.
func Join(ctx context.Context, invite Invite, secrets identity.Secrets, handshake []byte) (Welcome, error) {
	a := governance.Application{Claim: secrets.Claim(invite.Federation)}
	if len(invite.Grant) > 0 {
		a.Grant, a.Admission = invite.Signed(), identity.KeyFromSeed(invite.Seed).Sign(governance.AdmissionDomain, invite.Federation, []byte(secrets.DID))
	}
	application, err := identity.Marshal(a)
	if err != nil {
		return Welcome{}, fmt.Errorf("the invite is wrong: %w", err)
	}
	return knock(ctx, invite, JoinRequest{Federation: invite.Federation, Application: application, Handshake: handshake})
}

// Recover asks the member that a contact reaches to put a recovery in the ledger. Asking again is harmless.
func Recover(ctx context.Context, contact Invite, recovery governance.Recovery) (Welcome, error) {
	doc, err := identity.Marshal(recovery)
	if err != nil {
		return Welcome{}, err
	}
	return knock(ctx, contact, JoinRequest{Federation: contact.Federation, Recovery: doc})
}

// Contacts returns a way to reach each admitted peer.
func (h *Host) Contacts() (contacts []Invite) {
	for did, p := range h.roster.Load().byDID {
		contacts = append(contacts, Invite{Federation: h.cfg.Federation, Transport: p.Transport, Addrs: h.AddrsOf(did)})
	}
	return contacts
}

func knock(ctx context.Context, invite Invite, request JoinRequest) (Welcome, error) {
	// A key for this call only: the node's own connection would be cut on admission.
	caller, err := newLibp2p(identity.NewKey())
	if err != nil {
		return Welcome{}, err
	}
	defer caller.Close()
	issuer := peer.AddrInfo{ID: Peer{Transport: invite.Transport}.id(), Addrs: parseAddrs(invite.Addrs)}
	dialCtx, cancelDial := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancelDial()
	if err := caller.Connect(dialCtx, issuer); err != nil {
		why := "check that it is running, and that its --listen address can be reached from here"
		if strings.Contains(err.Error(), "peer id mismatch") {
			why = "another node answers there, so the invite is wrong or out of date"
		}
		return Welcome{}, fmt.Errorf("cannot reach the node that issued the invite at %s: %s", strings.Join(invite.Addrs, ", "), why)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	raw, err := caller.NewStream(ctx, issuer.ID, joinProtocol)
	if err != nil {
		return Welcome{}, err
	}
	return joinRPC.ask(newStream(ctx, raw), request)
}
