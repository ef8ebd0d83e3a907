package api

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/ledger/covenant"
)

// NewCovenant is a covenant to create.
type NewCovenant struct {
	Title           string `json:"title"`
	OwnerPlatformID string `json:"owner_platform_id" jsonschema:"such as github:name; only the owner's node can read it"`
	SpaceType       string `json:"space_type,omitzero" jsonschema:"book, the default, or code, music, research or custom"`
}

// Covenant is a covenant's terms.
type Covenant struct {
	ID          string         `json:"covenant_id"`
	Version     string         `json:"version"`
	SpaceType   string         `json:"space_type"`
	UnitName    string         `json:"unit_name"`
	Title       string         `json:"title"`
	Description string         `json:"description"`
	State       covenant.State `json:"state"`
	OwnerID     string         `json:"owner_id"`
	OwnerPct    int64          `json:"owner_share_pct"`
	PlatformPct int64          `json:"platform_share_pct"`
	PoolPct     int64          `json:"contributor_pool_pct"`
	BudgetLimit int64          `json:"budget_limit"`
	Currency    string         `json:"budget_currency"`
	CostWeight  int64          `json:"cost_weight"`
	OwnerToken  string         `json:"owner_token,omitzero" jsonschema:"shown once, at creation"`
	CreatedAt   time.Time      `json:"created_at"`
	UpdatedAt   time.Time      `json:"updated_at"`
}

// CovenantReply holds a covenant.
type CovenantReply struct {
	Covenant     Covenant `json:"covenant"`
	OwnerAgentID string   `json:"owner_agent_id,omitzero"`
}

// CovenantRef names a covenant.
type CovenantRef struct {
	CovenantID string `json:"covenant_id"`
}

// NewTier is a tier to add.
type NewTier struct {
	CovenantRef
	covenant.Tier
}

// NewBudget is a budget to set.
type NewBudget struct {
	CovenantRef
	covenant.Budget
}

// BudgetSet confirms a budget.
type BudgetSet struct {
	Health
	covenant.Budget
}

// Budget is a covenant's budget, in the protocol's own spelling.
type Budget struct {
	CovenantID  string `json:"CovenantID"`
	BudgetLimit int64  `json:"BudgetLimit"`
	BudgetSpent int64  `json:"BudgetSpent"`
	Currency    string `json:"Currency"`
}

// Transition is a state to move to.
type Transition struct {
	CovenantRef
	covenant.Move
}

// Joining is a request to join.
type Joining struct {
	CovenantRef
	PlatformID string `json:"platform_id"`
	TierID     string `json:"tier_id"`
}

// CovenantMember is a party to a covenant.
type CovenantMember struct {
	CovenantID string          `json:"covenant_id"`
	AgentID    string          `json:"agent_id"`
	TierID     string          `json:"tier_id,omitzero"`
	IsOwner    bool            `json:"is_owner"`
	Status     covenant.Status `json:"status"`
	JoinedAt   time.Time       `json:"joined_at"`
	Tokens     int64           `json:"confirmed_tokens"`
}

// Joined holds the new member.
type Joined struct {
	Member CovenantMember `json:"member"`
}

// Roster is a covenant's members.
type Roster struct {
	Members []CovenantMember `json:"members"`
}

// MemberRef names a member of a covenant.
type MemberRef struct {
	CovenantRef
	AgentID string `json:"agent_id"`
}

// SessionToken is a member's credential.
type SessionToken struct {
	Token   string `json:"token"`
	Warning string `json:"warning"`
}

// Balance is a member's tokens.
type Balance struct {
	Confirmed int64 `json:"confirmed_tokens"`
}

// ToolReply holds the receipt of a tool that writes.
type ToolReply[X any] struct {
	Receipt ToolReceipt[X] `json:"receipt"`
}

// ToolReceipt is the audit row of a call, as its caller gets it.
type ToolReceipt[X any] struct {
	ID         string    `json:"receipt_id"`
	CovenantID string    `json:"covenant_id"`
	AgentID    string    `json:"agent_id"`
	Tool       string    `json:"tool_name"`
	Status     string    `json:"status"`
	Tokens     int64     `json:"tokens_awarded"`
	Cost       int64     `json:"cost_delta"`
	Currency   string    `json:"cost_currency"`
	Net        int64     `json:"net_delta"`
	Timestamp  time.Time `json:"timestamp"`
	LogHash    string    `json:"log_hash"`
	Detail     X         `json:"extra,omitzero"`
}

// Admitted is what approving a member did.
type Admitted struct {
	Status     covenant.Status `json:"status"`
	ApprovedAt time.Time       `json:"approved_at"`
}

// Confirmed is what confirming a settlement did.
type Confirmed struct {
	covenant.Confirmation
	Status      covenant.State `json:"status"`
	ConfirmedAt time.Time      `json:"confirmed_at"`
}

// AuditLog is the newest rows of a covenant's audit log.
type AuditLog struct {
	Entries []covenant.Row[jsontext.Value] `json:"entries"`
	Count   int                            `json:"count"`
}

// AuditVerdict says whether a covenant's audit log holds together.
type AuditVerdict struct {
	CovenantID string   `json:"covenant_id"`
	Valid      bool     `json:"valid"`
	Violations []string `json:"violations"`
}

// The routes and tools of the Agent Covenant Protocol.
var (
	CreateCovenant = Declare[NewCovenant, CovenantReply](Spec{Name: "create_covenant", Method: "POST", Path: "/covenants", Style: ACP, Help: "Create a covenant in DRAFT, and get its owner token"})
	GetCovenant    = Declare[CovenantRef, CovenantReply](Spec{Name: "get_covenant", Method: "GET", Path: "/covenants/{covenant_id}", Style: ACP, Help: "Show a covenant's terms"})
	AddTier        = Declare[NewTier, Health](Spec{Name: "add_tier", Method: "POST", Path: "/covenants/{covenant_id}/tiers", Style: ACP, Who: Owner, Help: "Add a tier of membership"})
	SetBudget      = Declare[NewBudget, BudgetSet](Spec{Name: "set_budget", Method: "POST", Path: "/covenants/{covenant_id}/budget", Style: ACP, Who: Owner, Help: "Limit what the covenant's calls may cost"})
	GetBudget      = Declare[CovenantRef, Budget](Spec{Name: "get_budget", Method: "GET", Path: "/covenants/{covenant_id}/budget", Style: ACP, Who: Owner, Help: "Show the budget and what is spent"})
	MoveCovenant   = Declare[Transition, CovenantReply](Spec{Name: "transition_covenant", Method: "POST", Path: "/covenants/{covenant_id}/transition", Style: ACP, Who: Owner, Help: "Move a covenant to its next state"})
	JoinCovenant   = Declare[Joining, Joined](Spec{Name: "join_covenant", Method: "POST", Path: "/covenants/{covenant_id}/join", Style: ACP, Help: "Join an OPEN covenant as a pending member"})
	GetAudit       = Declare[CovenantRef, AuditLog](Spec{Name: "get_audit_log", Method: "GET", Path: "/covenants/{covenant_id}/audit", Style: ACP, Who: Session, Help: "Read the newest audit rows"})
	VerifyAudit    = Declare[CovenantRef, AuditVerdict](Spec{Name: "verify_audit_log", Method: "GET", Path: "/covenants/{covenant_id}/audit/verify", Style: ACP, Help: "Check the audit log's hashes and order"})
	IssueSession   = Declare[MemberRef, SessionToken](Spec{Name: "issue_session", Method: "POST", Path: "/sessions/issue", Style: ACP, Who: Owner, Help: "Issue a session token to a member whose home is this node"})

	ApproveAgent       = Declare[covenant.Admission, ToolReply[Admitted]](Spec{Name: "approve_agent", Style: Tool, Who: Session, Help: "As the owner, make a pending member active"})
	ProposePassage     = Declare[covenant.Offer, ToolReply[covenant.Proposed]](Spec{Name: "propose_passage", Style: Tool, Who: Session, Help: "Record a contribution for the owner to approve"})
	ApproveDraft       = Declare[covenant.Approval, ToolReply[covenant.Award]](Spec{Name: "approve_draft", Style: Tool, Who: Session, Help: "As the owner, accept a contribution and credit its author"})
	GenerateOutput     = Declare[None, ToolReply[covenant.Generated]](Spec{Name: "generate_settlement_output", Style: Tool, Who: Session, Help: "As the owner, work out the split from the balances"})
	ConfirmOutput      = Declare[covenant.Confirmation, ToolReply[Confirmed]](Spec{Name: "confirm_settlement_output", Style: Tool, Who: Session, Help: "As the owner, settle a LOCKED covenant on an output"})
	GetTokenBalance    = Declare[MemberRef, Balance](Spec{Name: "get_token_balance", Style: Tool, Who: Session, Help: "Show your own tokens"})
	ListCovenantRoster = Declare[CovenantRef, Roster](Spec{Name: "list_members", Style: Tool, Who: Owner, Help: "As the owner, list the covenant's members"})
)
