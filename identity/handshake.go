package identity

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ACIPVersion is the version of AI-CIP that this node speaks.
const ACIPVersion = "0.1.0"

const (
	handshakeDomain Domain = "hansa/handshake/1"
	// MaxHandshake is the size limit of a signed handshake, in bytes.
	MaxHandshake = 16 << 10
)

// Mode is how far a node takes part.
type Mode string

// The modes, from least to most.
const (
	Observer    Mode = "observer"
	Contributor Mode = "contributor"
	Governor    Mode = "governor"
)

var modes = []Mode{Observer, Contributor, Governor}

// Valid reports whether m is one of the three modes.
func (m Mode) Valid() bool { return slices.Contains(modes, m) }

// AtLeast reports whether m grants all that other does.
func (m Mode) AtLeast(other Mode) bool { return slices.Index(modes, m) >= slices.Index(modes, other) }

// Operator is the party that answers for a node.
type Operator struct {
	Type string `json:"type" jsonschema:"human, company, foundation or autonomous-cluster"`
	Name string `json:"name"`
}

// Policy is the limits that a node sets for itself.
type Policy struct {
	CanExecute  bool     `json:"can_execute"`
	CanDelegate bool     `json:"can_delegate"`
	MemoryScope []string `json:"memory_scope"`
	Retention   string   `json:"retention" jsonschema:"keep, or a number of days such as 90d"`
}

// Handshake is a node's signed statement of who runs it and on what terms.
type Handshake struct {
	ACIPVersion      string         `json:"acip_version"`
	NodeID           DID            `json:"node_id"`
	Operator         Operator       `json:"operator"`
	Capabilities     []string       `json:"capabilities"`
	JoinMode         Mode           `json:"join_mode"`
	Policy           Policy         `json:"policy_envelope"`
	ConstitutionHash string         `json:"constitution_hash"`
	Signature        Signature      `json:"signature,omitzero"`
	Extra            jsontext.Value `json:",embed"`
}

var (
	retentionForm    = regexp.MustCompile(`^(keep|[1-9][0-9]{0,4}d)$`)
	constitutionForm = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
)

// Check names the first field that breaks the protocol.
func (h Handshake) Check() error {
	switch {
	case h.ACIPVersion != ACIPVersion:
		return fmt.Errorf("acip_version is %.20q; this node speaks %s", h.ACIPVersion, ACIPVersion)
	case !slices.Contains([]string{"human", "company", "foundation", "autonomous-cluster"}, h.Operator.Type):
		return errors.New("operator.type must be human, company, foundation or autonomous-cluster")
	case h.Operator.Name == "" || len(h.Operator.Name) > 200:
		return errors.New("operator.name must be 1 to 200 bytes")
	case len(h.Capabilities) > 64 || slices.ContainsFunc(h.Capabilities, func(c string) bool { return c == "" || len(c) > 100 }):
		return errors.New("capabilities must be at most 64 names of 1 to 100 bytes")
	case !h.JoinMode.Valid():
		return errors.New("join_mode must be observer, contributor or governor")
	case !retentionForm.MatchString(h.Policy.Retention):
		return errors.New(`policy_envelope.retention must be "keep" or a number of days such as "90d"`)
	case !constitutionForm.MatchString(h.ConstitutionHash):
		return errors.New(`constitution_hash must be "sha256:" and 64 hex digits`)
	}
	if did, err := ParseDID(string(h.NodeID)); err != nil || did != h.NodeID {
		return errors.New("node_id must be a did:acip")
	}
	return nil
}

// Sign returns the handshake as it travels: canonical, with its signature inside.
func (h Handshake) Sign(key PrivateKey, federation ID) (jsontext.Value, error) {
	h.Signature = Signature{}
	unsigned, err := Marshal(h)
	if err != nil {
		return nil, err
	}
	h.Signature = key.Sign(handshakeDomain, federation, unsigned)
	signed, err := Marshal(h)
	if err != nil {
		return nil, err
	}
	_, err = VerifyHandshake(signed, key.Public(), federation)
	return signed, err
}

// VerifyHandshake reads a handshake that key signed. The signature is checked
// over the document as it came, so fields unknown here are covered too.
func VerifyHandshake(doc []byte, key PublicKey, federation ID) (Handshake, error) {
	if len(doc) > MaxHandshake {
		return Handshake{}, fmt.Errorf("the handshake is over the limit of %d bytes", MaxHandshake)
	}
	var h Handshake
	var split struct {
		Signature Signature      `json:"signature"`
		Rest      jsontext.Value `json:",embed"`
	}
	if err := errors.Join(json.Unmarshal(doc, &h, json.MatchCaseInsensitiveNames(true)), json.Unmarshal(doc, &split)); err != nil {
		return Handshake{}, fmt.Errorf("handshake: %w", err)
	}
	if err := h.Check(); err != nil {
		return Handshake{}, err
	}
	unsigned, err := Canonical(split.Rest)
	if err != nil {
		return Handshake{}, fmt.Errorf("handshake: %w", err)
	}
	if !key.Verify(handshakeDomain, federation, unsigned, split.Signature) {
		return Handshake{}, errors.New("signature: the handshake was not signed by this node for this federation")
	}
	return h, nil
}
