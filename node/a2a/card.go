// Package a2a describes a node in an agent card of the Agent2Agent protocol, version 1.0.
//
// The card is for discovery. A node takes no A2A messages, so the card names none of
// that protocol's own bindings, and points to MCP and the HTTP API.
package a2a

import (
	"crypto/ed25519"
	"fmt"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/mcp"
)

// Where a node serves its card, and the key that signs it.
const (
	CardPath = "/.well-known/agent-card.json"
	KeysPath = "/.well-known/jwks.json"
)

// Card is an agent card. No field that is optional is ever empty, so it is signed as it is sent.
type Card struct {
	Name         string            `json:"name"`
	Description  string            `json:"description"`
	Version      string            `json:"version"`
	Interfaces   []Interface       `json:"supportedInterfaces"`
	Capabilities capabilities      `json:"capabilities"`
	Security     map[string]scheme `json:"securitySchemes"`
	InputModes   []string          `json:"defaultInputModes"`
	OutputModes  []string          `json:"defaultOutputModes"`
	Skills       []skill           `json:"skills"`
	Signatures   []Signature       `json:"signatures,omitempty"`
}

// Interface is one way to call a node.
type Interface struct {
	URL     string `json:"url"`
	Binding string `json:"protocolBinding"`
	Version string `json:"protocolVersion"`
}

// Signature is a JWS whose payload is the rest of the card, in its RFC 8785 form.
type Signature struct {
	Protected string `json:"protected"`
	Signature string `json:"signature"`
}

type capabilities struct {
	Streaming bool `json:"streaming"`
	Push      bool `json:"pushNotifications"`
}

type scheme struct {
	HTTP httpScheme `json:"httpAuthSecurityScheme"`
}

type httpScheme struct {
	Description string `json:"description"`
	Scheme      string `json:"scheme"`
}

type skill struct {
	ID          string   `json:"id"`
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Tags        []string `json:"tags"`
}

// skillOf describes an action. Its id is the name of the MCP tool and of the OpenAPI operation.
func skillOf(action *api.Spec, tag string) skill {
	return skill{action.Name, strings.ReplaceAll(action.Name, "_", " "), action.Help, []string{tag}}
}

// signingKey is the node's own. A JWS signs no line break and a domain always ends in one, so neither can pass for the other.
func signingKey(secrets identity.Secrets) jose.JSONWebKey {
	now := secrets.Now()
	return jose.JSONWebKey{Key: ed25519.PrivateKey(now.Signing), KeyID: fmt.Sprintf("%s#signing:%d", now.DID, now.Epoch), Algorithm: string(jose.EdDSA), Use: "sig"}
}

// Keys returns the key that signs the card now.
func Keys(secrets identity.Secrets) jose.JSONWebKeySet {
	key := signingKey(secrets)
	return jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}}
}

// NewCard returns the signed card of the node whose API is at baseURL.
func NewCard(secrets identity.Secrets, baseURL string) (Card, error) {
	modes := []string{"application/json"}
	card := Card{
		Name: "Hansa node", Version: "1", InputModes: modes, OutputModes: modes,
		Description: fmt.Sprintf("The node %s of a Hansa federation: shared memory, receipts, handoffs, bonded tasks and covenants. Call it by MCP or by its HTTP API. It takes no A2A messages or tasks.", secrets.DID),
		Interfaces:  []Interface{{baseURL + mcp.Path, "MCP", "1.0"}, {baseURL + api.OpenAPI.Path, "OPENAPI", "1.0"}},
		Security:    map[string]scheme{"agent": {httpScheme{"An agent's token, from the node's operator.", "Bearer"}}},
		Skills: []skill{
			skillOf(api.PublishMemory.Spec, "memory"), skillOf(api.SearchMemory.Spec, "memory"), skillOf(api.ReviewMemory.Spec, "memory"),
			skillOf(api.SubmitReceipt.Spec, "receipts"), skillOf(api.ClaimHandoff.Spec, "handoffs"), skillOf(api.OfferTask.Spec, "tasks"),
			skillOf(api.ProposePassage.Spec, "covenants"), skillOf(api.GetProof.Spec, "proofs"),
		},
	}
	payload, err := identity.Marshal(card)
	if err != nil {
		return card, err
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: signingKey(secrets)},
		new(jose.SignerOptions).WithType("JOSE").WithHeader("jku", baseURL+KeysPath))
	if err != nil {
		return card, err
	}
	signed, err := signer.Sign(payload)
	if err != nil {
		return card, err
	}
	detached, err := signed.DetachedCompactSerialize()
	protected, signature, _ := strings.Cut(detached, "..")
	card.Signatures = []Signature{{protected, signature}}
	return card, err
}
