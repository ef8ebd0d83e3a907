package receipt

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
)

// Protocol is the one version of SACP.
const Protocol = "SACP/0.1"

// The types of packet.
const (
	TypeEnvelope = "handoff"
	TypeReceipt  = "receipt"
)

// The methods.
const (
	MethodRead     = "READ"
	MethodClaim    = "CLAIM"
	MethodComplete = "COMPLETE"
	MethodFail     = "FAIL"
	MethodBlock    = "BLOCK"
	MethodRetry    = "RETRY"
	MethodPropose  = "PROPOSE"
	MethodPromote  = "PROMOTE"
)

// The status codes.
const (
	Completed       = 200
	Accepted        = 202
	NoAction        = 204
	Superseded      = 301
	InvalidPacket   = 400
	Duplicate       = 409
	MissingEvidence = 412
	LeaseActive     = 423
	AgentError      = 500
	LeaseExpired    = 504
)

var statusTexts = map[int]string{
	Completed: "completed", Accepted: "accepted_processing", NoAction: "no_action_needed",
	Superseded: "superseded_by_human_decision", InvalidPacket: "invalid_packet", Duplicate: "duplicate_handoff",
	MissingEvidence: "missing_evidence", LeaseActive: "lease_active", AgentError: "agent_error", LeaseExpired: "lease_expired",
}

// StatusText returns the name of a status code, or "" if it is not one.
func StatusText(code int) string { return statusTexts[code] }

// The types of claim.
const (
	UserStatement = "user_statement"
	RetrievedFact = "retrieved_fact"
	ToolResult    = "tool_result"
	Inference     = "inference"
)

// How well a claim is supported.
const (
	Supported     = "supported"
	Unsupported   = "unsupported"
	Unverified    = "unverified"
	NotApplicable = "not_applicable"
)

// The results of verification.
const (
	Passed  = "passed"
	Failed  = "failed"
	NotRun  = "not_run"
	Blocked = "blocked"
)

// The roles that the protocol routes work to.
const (
	Coordinator       = "Coordinator"
	AssignedAgent     = "AssignedAgent"
	ProducingAgent    = "ProducingAgent"
	ClaimReviewer     = "ClaimReviewer"
	RetrievalReviewer = "RetrievalReviewer"
	Human             = "Human"
)

// Claim is one thing that an agent asserts.
type Claim struct {
	Text          string `json:"text"`
	ClaimType     string `json:"claim_type"`
	SourceID      string `json:"source_id"`
	SupportStatus string `json:"support_status"`
}

// Verification is how the work was checked.
type Verification struct {
	Status     string `json:"status"`
	Method     string `json:"method"`
	EvidenceID string `json:"evidence_id,omitzero"`
	Reason     string `json:"reason,omitzero"`
}

// Extensions are a packet's extras, under dotted keys such as vendor.hansa.task.
type Extensions map[string]jsontext.Value

// Set stores a list of strings, or one string, under key.
func Set[T string | []string](e *Extensions, key string, value T) {
	if *e == nil {
		*e = Extensions{}
	}
	(*e)[key], _ = json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // strings always encode
}

// Receipt is a receipt packet. Start one with [New].
type Receipt struct {
	Protocol              string       `json:"protocol"`
	Type                  string       `json:"type"`
	Method                string       `json:"method"`
	StatusCode            int          `json:"status_code"`
	HandoffID             string       `json:"handoff_id"`
	AttemptID             string       `json:"attempt_id"`
	AgentID               string       `json:"agent_id"`
	ProcessedAt           string       `json:"processed_at,omitzero"`
	SourceFingerprint     string       `json:"source_fingerprint,omitzero"`
	Claims                []Claim      `json:"claims"`
	Verification          Verification `json:"verification"`
	ResidualRisk          string       `json:"residual_risk,omitzero"`
	NextOwner             string       `json:"next_owner"`
	HumanDecisionRequired bool         `json:"human_decision_required"`
	Extensions            Extensions   `json:"extensions,omitempty"`
}

// New returns a receipt with a status, the method that goes with it, and the
// coordinator as its next owner. It is valid once its Verification is filled in.
func New(status int, handoff, attempt, agent string) Receipt {
	method := MethodBlock
	switch {
	case status < Superseded:
		method = MethodComplete
	case status >= AgentError:
		method = MethodFail
	}
	return Receipt{
		Protocol: Protocol, Type: TypeReceipt, Method: method, StatusCode: status,
		HandoffID: handoff, AttemptID: attempt, AgentID: agent, NextOwner: Coordinator,
	}
}

// JSON returns the receipt in canonical form, as [Stored] holds it.
func (r Receipt) JSON() (jsontext.Value, error) { return identity.Marshal(&r) }

// Envelope is a handoff packet: a request about a piece of work.
type Envelope struct {
	Protocol          string         `json:"protocol"`
	Type              string         `json:"type"`
	Method            string         `json:"method"`
	ResourceType      string         `json:"resource_type"`
	ResourceID        string         `json:"resource_id"`
	HandoffID         string         `json:"handoff_id"`
	AttemptID         string         `json:"attempt_id"`
	AgentID           string         `json:"agent_id"`
	CreatedAt         string         `json:"created_at"`
	SourceFingerprint string         `json:"source_fingerprint"`
	ContentType       string         `json:"content_type"`
	LeaseOwner        string         `json:"lease_owner,omitzero"`
	LeaseExpiresAt    string         `json:"lease_expires_at,omitzero"`
	ReplyTo           string         `json:"reply_to,omitzero"`
	Body              jsontext.Value `json:"body,omitzero"`
	Extensions        Extensions     `json:"extensions,omitempty"`
}

// JSON returns the envelope in canonical form.
func (e Envelope) JSON() (jsontext.Value, error) { return identity.Marshal(&e) }
