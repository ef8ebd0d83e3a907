package api

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/memory/receipt/handoff"
)

// HandoffRef names a handoff.
type HandoffRef struct {
	HandoffID string `json:"handoff_id"`
}

// LeaseTerms are the short form of an envelope that asks for a lease.
type LeaseTerms struct {
	AttemptID    string `json:"attempt_id,omitzero" in:"query" jsonschema:"a new one is named if this is left out"`
	Fingerprint  string `json:"source_fingerprint,omitzero" in:"query" jsonschema:"any stable identifier of the input; the default is the handoff's own"`
	LeaseSeconds int64  `json:"lease_seconds,omitzero" in:"query" jsonschema:"the default is 900"`
}

// LeaseRequest is CLAIM or RETRY.
type LeaseRequest struct {
	HandoffRef
	Packet string `json:"packet,omitzero" in:"body" jsonschema:"a SACP envelope, if the other fields are not enough"`
	LeaseTerms
	Readers
}

// AttemptRef names an attempt.
type AttemptRef struct {
	HandoffRef
	AttemptID string `json:"attempt_id"`
}

// LeaseRenewal asks for more time.
type LeaseRenewal struct {
	AttemptRef
	LeaseSeconds int64 `json:"lease_seconds,omitzero" jsonschema:"from now; the default is as long as before"`
}

// AttemptEnd is COMPLETE, FAIL or BLOCK.
type AttemptEnd struct {
	AttemptRef
	NewReceipt
}

// HandoffView is a handoff, with the packets that the reader can see.
type HandoffView struct {
	handoff.Handoff
	StatusCode   int               `json:"status_code"`
	LeaseLeft    float64           `json:"lease_seconds_left,omitzero" jsonschema:"on the ledger's clock"`
	ReceiptID    string            `json:"receipt_id,omitzero"`
	ApprovalID   string            `json:"approval_id,omitzero" jsonschema:"the last decision by a person"`
	StopRule     string            `json:"stop_rule,omitzero" jsonschema:"its own, or the one it inherits"`
	Packet       jsontext.Value    `json:"envelope,omitzero"`
	AttemptsMade []handoff.Attempt `json:"history,omitempty" jsonschema:"up to 1000 attempts"`
}

// QueueQuery asks what an agent owns next.
type QueueQuery struct {
	Role string `json:"role,omitzero" jsonschema:"a role's queue, or anyone for unassigned work; the default is the caller's own"`
	Paging
}

// ProposalItemRef names a memory, skill or claim.
type ProposalItemRef struct {
	ID string `json:"resource_id"`
}

// ProposalItem is a proposed memory, skill or claim.
type ProposalItem struct {
	handoff.Item
	State string `json:"state" jsonschema:"pending_verification or verified"`
}

// NewDecision is an operator's word.
type NewDecision struct {
	Subject string `json:"subject" jsonschema:"the id of a handoff, memory or skill"`
	Approve *bool  `json:"approve" jsonschema:"false refuses, which supersedes a handoff"`
	Reason  string `json:"reason,omitzero"`
}

// DecisionRef names a decision.
type DecisionRef struct {
	ID string `json:"approval_id"`
}

// DecisionQuery asks for the last decision on a subject.
type DecisionQuery struct {
	Subject string `json:"subject"`
}

// DecisionRecord is a signed decision.
type DecisionRecord struct {
	DecisionRef
	By identity.Actor `json:"decided_by"`
	receipt.Decision
}

// sacp declares a route of the SACP binding. Since 202 has its own meaning there, what is not yet committed is 503.
func sacp[In, Out any](name, method, path, help string) Action[In, Out] {
	return Declare[In, Out](Spec{Name: name, Method: method, Path: "/sacp" + path, Style: ACP, MaxBody: receipt.MaxPacket, Help: help})
}

const attemptPath = "/handoffs/{handoff_id}/attempts/{attempt_id}"

// Actions on handoffs and decisions.
var (
	SendEnvelope       = sacp[NewReceipt, Judged]("send_envelope", "POST", "/handoffs", "Carry out a SACP envelope: PROPOSE work or a memory, CLAIM, RETRY, READ or PROMOTE")
	ReadHandoff        = sacp[HandoffRef, HandoffView]("read_handoff", "GET", "/handoffs/{handoff_id}", "Read a handoff: its task, lease and attempts")
	ClaimHandoff       = sacp[LeaseRequest, Judged]("claim_handoff", "POST", "/handoffs/{handoff_id}/claim", "Take the lease on a handoff; status_code 202 means that it is yours")
	RetryHandoff       = sacp[LeaseRequest, Judged]("retry_handoff", "POST", "/handoffs/{handoff_id}/retry", "Open a new attempt after one that failed, was blocked or ran out")
	AcknowledgeHandoff = sacp[HandoffRef, Judged]("acknowledge_handoff", "POST", "/handoffs/{handoff_id}/acknowledge", "Take a handoff that has ended out of your queue")
	RenewLease         = sacp[LeaseRenewal, Judged]("renew_lease", "POST", attemptPath+"/renew", "Extend a lease that has not run out")
	CompleteAttempt    = sacp[AttemptEnd, Judged]("complete_attempt", "POST", attemptPath+"/complete", "End your attempt with a COMPLETE receipt")
	FailAttempt        = sacp[AttemptEnd, Judged]("fail_attempt", "POST", attemptPath+"/fail", "End your attempt with a FAIL receipt")
	BlockAttempt       = sacp[AttemptEnd, Judged]("block_attempt", "POST", attemptPath+"/block", "Stop your attempt for evidence, input or approval, with a BLOCK receipt")
	HandoffQueue       = sacp[QueueQuery, Page[HandoffView]]("handoff_queue", "GET", "/queue", "List the handoffs that you act on next")
	ReadReceipt        = sacp[ReceiptRef, Receipt]("read_sacp_receipt", "GET", "/receipts/{receipt_id}", "Read a receipt and its verdict, as get_receipt does")
	ReadProposal       = sacp[ProposalItemRef, ProposalItem]("read_proposed_item", "GET", "/proposals/{resource_id}", "See whether a proposed memory, skill or claim is verified")
	GetDecision        = sacp[DecisionRef, DecisionRecord]("get_approval", "GET", "/approvals/{approval_id}", "Read a person's approval or refusal")
	FindDecision       = sacp[DecisionQuery, DecisionRecord]("find_approval", "GET", "/approvals", "Find the last decision on a handoff, memory or skill")

	MakeDecision = Declare[NewDecision, DecisionRecord](Spec{Name: "make_approval", Method: "POST", Path: "/sacp/approvals", Style: ACP, Who: Operator, Created: true, Help: "Approve or refuse a handoff, memory or skill"})
)
