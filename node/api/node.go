package api

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/proof"
)

// Health is the answer of a health check.
type Health struct {
	OK bool `json:"ok"`
}

// Status is how a node stands.
type Status struct {
	DID         identity.DID           `json:"did"`
	Federation  identity.ID            `json:"federation"`
	Predecessor governance.Predecessor `json:"predecessor,omitzero" jsonschema:"the federation that this one carries on from"`
	Mode        identity.Mode          `json:"mode" jsonschema:"the mode in force"`
	Membership  governance.Status      `json:"membership" jsonschema:"active, left, expelled or revoked"`
	Peers       int                    `json:"peers" jsonschema:"how many members are connected"`
	Ledger      LedgerStatus           `json:"ledger"`
	// GossipDrops counts hints that full queues lost. Repair makes up for them.
	GossipDrops int64 `json:"gossip_drops"`
}

// LedgerStatus is how a node's ledger stands.
type LedgerStatus struct {
	Height    int64       `json:"height"`
	AppHash   identity.ID `json:"app_hash"`
	Entries   int64       `json:"entries"`
	Governors int         `json:"governors"`
	Tolerates int         `json:"tolerates" jsonschema:"how many governors can fail without stopping the ledger"`
	Paused    bool        `json:"paused"`
	Quorum    bool        `json:"quorum" jsonschema:"whether enough governors are connected to commit"`
	Pending   int         `json:"pending" jsonschema:"operations of this node that wait for a commit"`
}

// AgentRef names an agent of the node.
type AgentRef struct {
	Name string `json:"name" jsonschema:"1 to 64 of a-z, 0-9, '.', '_' and '-'"`
}

// AgentInfo is an agent of the node.
type AgentInfo struct {
	Name      string         `json:"name"`
	DID       identity.Actor `json:"did"`
	CreatedAt time.Time      `json:"created_at"`
	RevokedAt time.Time      `json:"revoked_at,omitzero"`
	Token     string         `json:"token,omitzero" jsonschema:"shown once, when the agent is added"`
}

// OperationRef names a ledger operation.
type OperationRef struct {
	ID identity.ID `json:"operation_id"`
}

// Operation is how a ledger operation stands.
type Operation struct {
	ID     identity.ID    `json:"operation_id"`
	State  string         `json:"state" jsonschema:"pending, committed or refused"`
	Kind   string         `json:"kind,omitzero"`
	Height int64          `json:"height,omitzero"`
	Result jsontext.Value `json:"result,omitzero"`
	Code   string         `json:"code,omitzero"`
	Error  string         `json:"error,omitzero"`
}

// The states of an operation.
const (
	OperationPending   = "pending"
	OperationCommitted = "committed"
	OperationRefused   = "refused"
)

// ProofRef names something that can be proved.
type ProofRef struct {
	ID string `json:"id" jsonschema:"the id of a memory, receipt, proposal, settlement output or operation"`
}

// CheckpointQuery asks for a checkpoint that covers an earlier proof.
type CheckpointQuery struct {
	Since int64 `json:"since,omitzero" jsonschema:"log.size of the proof"`
}

// InboxItem is something that waits for the operator.
type InboxItem struct {
	ID    string    `json:"id"`
	Kind  string    `json:"kind"`
	Title string    `json:"title"`
	Since time.Time `json:"since,omitzero"`
	// Approve and Refuse say what each answer would do. An item with neither is a notice.
	Approve string `json:"approve,omitzero"`
	Refuse  string `json:"refuse,omitzero"`
}

// InboxAnswer is the operator's decision on an item.
type InboxAnswer struct {
	ID      string `json:"id"`
	Approve *bool  `json:"approve" jsonschema:"true to approve, false to refuse"`
	Reason  string `json:"reason,omitzero"`
}

// InboxOutcome says what an answer did.
type InboxOutcome struct {
	ID      string `json:"id"`
	Outcome string `json:"outcome"`
}

// Actions on the node itself.
var (
	Live      = Declare[None, Health](Spec{Name: "live", Method: "GET", Path: "/livez", Who: Anyone, Help: "Check that the node is running"})
	Ready     = Declare[None, Health](Spec{Name: "ready", Method: "GET", Path: "/readyz", Who: Anyone, Help: "Check that the node has caught up and can commit"})
	OpenAPI   = Declare[None, jsontext.Value](Spec{Name: "openapi", Method: "GET", Path: "/v1/openapi.json", Help: "Get the OpenAPI description of this API"})
	GetStatus = Declare[None, Status](Spec{Name: "get_status", Method: "GET", Path: "/v1/status", Help: "Show this node's identity, peers and ledger height"})

	AddAgent    = Declare[AgentRef, AgentInfo](Spec{Name: "add_agent", Method: "POST", Path: "/v1/agents", Who: Operator, Created: true, Help: "Add an agent and show its token, once"})
	ListAgents  = Declare[None, List[AgentInfo]](Spec{Name: "list_agents", Method: "GET", Path: "/v1/agents", Who: Operator, Help: "List this node's agents"})
	RevokeAgent = Declare[AgentRef, AgentInfo](Spec{Name: "revoke_agent", Method: "DELETE", Path: "/v1/agents/{name}", Who: Operator, Help: "Stop an agent's token from working"})

	GetOperation  = Declare[OperationRef, Operation](Spec{Name: "get_operation", Method: "GET", Path: "/v1/operations/{operation_id}", Who: Guest, Help: "Poll a ledger operation that was answered as pending; its result needs a bearer token"})
	GetProof      = Declare[ProofRef, proof.Proof](Spec{Name: "get_proof", Method: "GET", Path: "/v1/proofs/{id}", Help: "Get a proof that can be checked offline with `hansa verify`"})
	GetCheckpoint = Declare[CheckpointQuery, proof.Checkpoint](Spec{Name: "get_checkpoint", Method: "GET", Path: "/v1/checkpoint", Help: "Get the newest signed log, and proof that it extends an earlier one"})

	ListInbox   = Declare[None, List[InboxItem]](Spec{Name: "list_inbox", Method: "GET", Path: "/v1/inbox", Who: Operator, Help: "List everything that waits for the operator"})
	AnswerInbox = Declare[InboxAnswer, InboxOutcome](Spec{Name: "answer_inbox", Method: "POST", Path: "/v1/inbox/{id}", Who: Operator, Help: "Approve or refuse an item in the inbox"})
)
