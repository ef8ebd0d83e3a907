package api

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
)

// NewCovenant is a covenant to create.
type NewCovenant struct {
	Title           string `json:"title"`
	OwnerPlatformID string `json:"owner_platform_id" jsonschema:"such as github:name; only the owner's node can read it"`
	Description     string `json:"description,omitzero"`
	SpaceType       string `json:"space_type,omitzero" jsonschema:"book, the default, or code, music, research or custom"`
	RequireReceipt  bool   `json:"require_receipt,omitzero" jsonschema:"each contribution must cite a 200 SACP receipt whose evidence the owner can read"`
}

// Covenant is a covenant's terms. Only its members are shown the budget.
type Covenant struct {
	ID             string         `json:"covenant_id"`
	Version        string         `json:"version"`
	SpaceType      string         `json:"space_type"`
	UnitName       string         `json:"unit_name"`
	Title          string         `json:"title"`
	Description    string         `json:"description"`
	State          covenant.State `json:"state"`
	OwnerID        string         `json:"owner_id"`
	Home           identity.DID   `json:"home"`
	RequireReceipt bool           `json:"require_receipt,omitzero"`
	covenant.Shares
	covenant.AntiGaming
	Repository
	Genesis      covenant.Genesis `json:"genesis,omitzero"`
	Formula      string           `json:"formula,omitzero"`
	BaseRate     covenant.Decimal `json:"base_rate,omitzero"`
	Tiers        []Tier           `json:"tiers"`
	BudgetLimit  *int64           `json:"budget_limit,omitzero"`
	Currency     string           `json:"budget_currency"`
	CostWeight   int64            `json:"cost_weight"`
	SnapshotHash string           `json:"snapshot_hash,omitzero"`
	OutputID     string           `json:"settlement_output_id,omitzero"`
	OwnerToken   string           `json:"owner_token,omitzero" jsonschema:"shown once, at creation"`
	CreatedAt    time.Time        `json:"created_at"`
	UpdatedAt    time.Time        `json:"updated_at"`
}

// Tier is a class of member or of work.
type Tier struct {
	covenant.Tier
	DisplayName string `json:"display_name,omitzero"`
}

// CovenantReply holds a covenant and, for a member, its members.
type CovenantReply struct {
	Covenant     Covenant         `json:"covenant"`
	OwnerAgentID string           `json:"owner_agent_id,omitzero"`
	Members      []CovenantMember `json:"members,omitempty"`
}

// CovenantRef names a covenant.
type CovenantRef struct {
	CovenantID string `json:"covenant_id"`
}

// Covenant returns the id of the covenant that an input names.
func (r CovenantRef) Covenant() string { return r.CovenantID }

// MemberRef names a member of a covenant.
type MemberRef struct {
	CovenantRef
	AgentID string `json:"agent_id"`
}

// StateQuery asks how a covenant stands, and perhaps a member of it.
type StateQuery struct {
	CovenantRef
	AgentID string `json:"agent_id,omitzero"`
}

// CovenantState is how a covenant stands.
type CovenantState struct {
	CovenantRef
	State       covenant.State  `json:"lifecycle_status"`
	Budget      *BudgetState    `json:"budget,omitzero" jsonschema:"shown to members"`
	AgentID     string          `json:"agent_id,omitzero"`
	AgentStatus covenant.Status `json:"agent_status,omitzero"`
}

// BudgetState is what is left of a budget.
type BudgetState struct {
	Limit     int64  `json:"limit"`
	Spent     int64  `json:"spent"`
	Remaining int64  `json:"remaining" jsonschema:"-1 if there is no limit"`
	Currency  string `json:"currency"`
}

// NewTier is a tier to add.
type NewTier struct {
	CovenantRef
	covenant.NewTier
	DisplayName string `json:"display_name,omitzero"`
}

// NewBudget is a budget to set.
type NewBudget struct {
	CovenantRef
	covenant.BudgetChange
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

// NewShares are terms of settlement to set.
type NewShares struct {
	CovenantRef
	covenant.Shares
}

// Transition is a state to move to.
type Transition struct {
	CovenantRef
	covenant.Move
}

// Newcomer is someone to admit.
type Newcomer struct {
	CovenantRef
	PlatformID string `json:"platform_id" jsonschema:"who this is elsewhere, such as github:name; only the owner's node can read it"`
}

// Joining is a request to join.
type Joining struct {
	Newcomer
	covenant.Joining
}

// NewMember returns a request to join.
func NewMember(covenantID, platformID string, tier covenant.Label) Joining {
	return Joining{Newcomer{CovenantRef{covenantID}, platformID}, covenant.Joining{Tier: tier}}
}

// Invitation is a member for the owner to add.
type Invitation struct {
	Newcomer
	covenant.Invitation
}

// Application is a request for access.
type Application struct {
	Joining
	PaymentRef      string `json:"payment_ref,omitzero" jsonschema:"for the owner to check; the node does not"`
	SelfDeclaration string `json:"self_declaration,omitzero"`
}

// AccessRequest is an application, as its maker and the owner see it.
type AccessRequest struct {
	AccessStatus
	HashPrefix      string `json:"platform_id_hash_prefix,omitzero"`
	PaymentRef      string `json:"payment_ref"`
	SelfDeclaration string `json:"self_declaration,omitzero"`
}

// AccessRef names an application.
type AccessRef struct {
	CovenantRef
	RequestID string `json:"request_id"`
}

// AccessStatus is how an application stands.
type AccessStatus struct {
	AccessRef
	TierID       covenant.Label  `json:"tier_id"`
	Status       covenant.Status `json:"status"`
	AgentID      string          `json:"agent_id,omitzero" jsonschema:"the new member, once approved"`
	CreatedAt    time.Time       `json:"created_at"`
	ResolvedAt   time.Time       `json:"resolved_at,omitzero"`
	RejectReason string          `json:"reject_reason,omitzero"`
}

// CovenantMember is a party to a covenant.
type CovenantMember struct {
	MemberRef
	Account    identity.Actor  `json:"account"`
	TierID     covenant.Label  `json:"tier_id,omitzero"`
	IsOwner    bool            `json:"is_owner"`
	Status     covenant.Status `json:"status"`
	JoinedAt   time.Time       `json:"joined_at"`
	Tokens     int64           `json:"confirmed_tokens"`
	GT         int64           `json:"genesis_tokens,omitzero"`
	HashPrefix string          `json:"platform_id_hash_prefix,omitzero"`
}

// Joined holds the new member.
type Joined struct {
	Member CovenantMember `json:"member"`
}

// SessionToken is a member's credential.
type SessionToken struct {
	Token   string `json:"token"`
	Warning string `json:"warning"`
}

// Revoked counts tokens that no longer work.
type Revoked struct {
	Count int `json:"revoked"`
}

// Credentials says what the tokens of a request are good for.
type Credentials struct {
	Operator bool           `json:"operator"`
	DID      identity.Actor `json:"did,omitzero" jsonschema:"whose the bearer token is"`
	// Guest is set if the caller may create, read and join covenants.
	Guest        bool       `json:"guest"`
	Owns         string     `json:"owns,omitzero" jsonschema:"the covenant of the owner token"`
	Session      *MemberRef `json:"session,omitzero" jsonschema:"the member of the session token"`
	OwnerSession bool       `json:"owner_session,omitzero"`
}

// AuditQuery asks for a page of an audit log.
type AuditQuery struct {
	CovenantRef
	Limit  int   `json:"limit,omitzero" jsonschema:"at most 1000; the default is 50"`
	Before int64 `json:"before,omitzero" jsonschema:"only rows before this sequence: give next_before of the last page"`
}

// AuditRow is a line of a covenant's audit log, with every field that its hash covers.
type AuditRow struct {
	LogID        string         `json:"log_id"`
	PrevLogID    string         `json:"prev_log_id"`
	CovenantID   string         `json:"covenant_id"`
	Sequence     int64          `json:"sequence"`
	AgentID      string         `json:"agent_id"`
	Actor        identity.Actor `json:"actor,omitzero"`
	Tool         string         `json:"tool_name"`
	ToolType     string         `json:"tool_type"`
	Result       string         `json:"result"`
	ResultDetail string         `json:"result_detail,omitzero"`
	Detail       jsontext.Value `json:"detail,omitzero"`
	Beneficiary  string         `json:"beneficiary,omitzero" jsonschema:"the member whose balance moved by tokens_delta"`
	Tokens       int64          `json:"tokens_delta"`
	Cost         int64          `json:"cost_delta"`
	Currency     string         `json:"cost_currency"`
	Net          int64          `json:"net_delta"`
	Spent        int64          `json:"spent_delta"`
	StateBefore  covenant.State `json:"state_before"`
	StateAfter   covenant.State `json:"state_after"`
	Timestamp    string         `json:"timestamp"`
	Preview      jsontext.Value `json:"params_preview"`
	// Withheld is set if the preview lacks free text that this node does not have.
	Withheld    bool   `json:"text_withheld,omitzero"`
	ParamsHash  string `json:"params_hash"`
	SpecVersion string `json:"spec_version"`
	Hash        string `json:"hash"`
	OperationID string `json:"operation_id"`
}

// AuditLog is rows of a covenant's audit log, newest first.
type AuditLog struct {
	Entries    []AuditRow `json:"entries"`
	Count      int        `json:"count"`
	NextBefore int64      `json:"next_before,omitzero"`
}

// AuditVerdict says whether a covenant's audit log holds together.
type AuditVerdict struct {
	CovenantID string   `json:"covenant_id"`
	Valid      bool     `json:"valid"`
	Rows       int64    `json:"rows"`
	Violations []string `json:"violations"`
}

func acpRoute(name, method, path string, who Who, help string) Spec {
	return Spec{Name: name, Method: method, Path: path, Who: who, Style: ACP, Help: help}
}

const oneCovenant = "/covenants/{covenant_id}"

// The routes of the Agent Covenant Protocol.
var (
	CreateCovenant = Declare[NewCovenant, CovenantReply](acpRoute("create_covenant", "POST", "/covenants", Guest,
		"Create a covenant in DRAFT: a shared project whose contributions earn tokens. Keep the owner_token, which is shown once. Next: add_tier, then transition_covenant to OPEN"))
	ListCovenants    = Declare[Paging, Page[Covenant]](acpRoute("list_covenants", "GET", "/covenants", Agent, "List the covenants that have a member on this node"))
	GetCovenant      = Declare[CovenantRef, CovenantReply](acpRoute("get_covenant", "GET", oneCovenant, Guest, "Show a covenant's terms and tiers, and to a member its members"))
	GetCovenantState = Declare[StateQuery, CovenantState](acpRoute("get_covenant_state", "GET", oneCovenant+"/state", Guest, "Show a covenant's state, a member's status, and to a member the budget"))
	AddTier          = Declare[NewTier, Health](acpRoute("add_tier", "POST", oneCovenant+"/tiers", Owner, "Add a tier of membership, in DRAFT or OPEN"))
	SetBudget        = Declare[NewBudget, BudgetSet](acpRoute("set_budget", "POST", oneCovenant+"/budget", Owner, "Limit what the covenant's calls may cost"))
	GetBudget        = Declare[CovenantRef, Budget](acpRoute("get_budget", "GET", oneCovenant+"/budget", Owner, "Show the budget and what is spent"))
	SetShares        = Declare[NewShares, CovenantReply](acpRoute("set_shares", "POST", oneCovenant+"/shares", Owner, "Set, in DRAFT, how the reward is split, the pool of money and the dispute window"))
	MoveCovenant     = Declare[Transition, CovenantReply](acpRoute("transition_covenant", "POST", oneCovenant+"/transition", Owner,
		"Move a covenant one step along DRAFT, OPEN, ACTIVE, LOCKED. After LOCKED: generate_settlement_output, then confirm_settlement_output"))
	JoinCovenant = Declare[Joining, Joined](acpRoute("join_covenant", "POST", oneCovenant+"/join", Guest,
		"Join an OPEN covenant as a pending member, whom the owner then approves. An agent that joins with its own token needs no session token"))
	ApplyToCovenant = Declare[Application, AccessRequest](acpRoute("apply_to_covenant", "POST", oneCovenant+"/apply", Guest,
		"Ask the owner of an OPEN covenant for membership; poll get_agent_access_status with the request_id"))
	AdmitMember = Declare[Invitation, Joined](acpRoute("admit_member", "POST", oneCovenant+"/admit", Owner, "Add an active member in one step, also once the covenant is ACTIVE"))
	GetAudit    = Declare[AuditQuery, AuditLog](acpRoute("get_audit_log", "GET", oneCovenant+"/audit", Party, "Read a covenant's audit rows, newest first"))
	VerifyAudit = Declare[CovenantRef, AuditVerdict](acpRoute("verify_audit_log", "GET", oneCovenant+"/audit/verify", Guest, "Check a covenant's whole audit log against the ledger and the balances"))

	IssueSession = Declare[MemberRef, SessionToken](acpRoute("issue_session", "POST", "/sessions/issue", Owner,
		"Issue a session token to a member whose home is this node. Away from the owner's node, the operator does this"))
	RotateSession  = Declare[MemberRef, SessionToken](acpRoute("rotate_session", "POST", "/sessions/rotate", Session, "Replace your session tokens with a new one; the old work for 30 seconds more"))
	RevokeSessions = Declare[MemberRef, Revoked](acpRoute("revoke_sessions", "POST", "/sessions/revoke", Party, "Stop a member's session tokens from working: your own, or any that you could issue"))
	WhoAmI         = Declare[None, Credentials](Spec{Name: "whoami", Method: "GET", Path: "/v1/whoami", Who: Anyone, Help: "Show what your tokens are good for"})
)
