package api

import (
	"time"

	"github.com/hansa-node/hansa/ledger/covenant"
)

// MaxContent is the size limit of a proposal with its content, in bytes.
const MaxContent = 1 << 20

// ToolReply holds the receipt of a tool that writes.
type ToolReply[X any] struct {
	Receipt ToolReceipt[X] `json:"receipt"`
}

// ToolReceipt is the audit row of a call, as its caller gets it.
type ToolReceipt[X any] struct {
	ID         string `json:"receipt_id"`
	CovenantID string `json:"covenant_id"`
	AgentID    string `json:"agent_id"`
	Tool       string `json:"tool_name"`
	Status     string `json:"status"`
	Tokens     int64  `json:"tokens_awarded"`
	Cost       int64  `json:"cost_delta"`
	Currency   string `json:"cost_currency"`
	Net        int64  `json:"net_delta"`
	Timestamp  string `json:"timestamp"`
	LogHash    string `json:"log_hash"`
	Detail     X      `json:"extra,omitzero"`
}

// Priced is part of the input of a tool that has a cost.
type Priced struct {
	Cost covenant.Decimal `json:"cost_cents,omitzero" jsonschema:"what the call cost you, in place of the default"`
}

// Counted is part of the input of a tool that takes a unit_count.
type Counted struct {
	WordCount covenant.Decimal `json:"word_count,omitzero" jsonschema:"another name for unit_count"`
}

// Reasoned is part of the input of a tool that says no.
type Reasoned struct {
	Reason string `json:"reason,omitzero"`
}

// Passage is a contribution.
type Passage struct {
	covenant.Offer
	Chapter string `json:"chapter,omitzero"`
	Summary string `json:"summary,omitzero" jsonschema:"a line for the owner; members can read it"`
	Content string `json:"content,omitzero" jsonschema:"the work itself; it is hashed, compared with accepted work, and not kept"`
	Counted
	Priced
}

// Units returns a contribution of some size.
func Units(n int64) Passage { return Passage{Offer: covenant.Offer{Units: covenant.Int(n)}} }

// Proposed names a new draft.
type Proposed struct {
	DraftID string `json:"draft_id"`
}

// Approval accepts a contribution.
type Approval struct {
	covenant.Approval
	Counted
	Priced
}

// Accept returns the approval of so many units of a draft.
func Accept(draftID string, units int64) Approval {
	return Approval{Approval: covenant.Approval{DraftID: covenant.Label(draftID), Units: covenant.Int(units)}}
}

// Crowding warns, after an approval, of members who hold too much.
type Crowding struct {
	Warnings []covenant.Holding `json:"concentration_warnings,omitzero"`
	Total    int64              `json:"concentration_total,omitzero"`
}

// The inputs of the tools that reject.
type (
	// AgentRejection turns a pending member away.
	AgentRejection struct {
		covenant.Admission
		Reasoned
	}
	// AccessRejection turns an applicant away.
	AccessRejection struct {
		covenant.Access
		Reasoned
	}
	// DraftRejection turns a draft down, or reverses an approval.
	DraftRejection struct {
		covenant.Rejection
		Reasoned
	}
)

// Decision is what a tool did to a member, a request or a draft.
type Decision struct {
	Status     covenant.Status `json:"status"`
	Reason     *string         `json:"reason,omitzero"`
	ApprovedAt time.Time       `json:"approved_at,omitzero"`
	AgentID    string          `json:"agent_id,omitzero"`
	TierID     covenant.Label  `json:"tier_id,omitzero"`
	Returned   *int64          `json:"tokens_returned,omitzero"`
}

// Balance is a member's tokens.
type Balance struct {
	Confirmed int64 `json:"confirmed_tokens"`
	Pending   int64 `json:"pending_tokens" jsonschema:"what the member's waiting drafts would earn in full"`
	Rejected  int64 `json:"rejected_tokens"`
	Total     int64 `json:"total_tokens"`
	Rank      int   `json:"rank"`
}

// HistoryQuery asks for a member's credits.
type HistoryQuery struct {
	MemberRef
	Status string    `json:"status,omitzero" jsonschema:"confirmed or rejected"`
	From   time.Time `json:"from,omitzero"`
	To     time.Time `json:"to,omitzero"`
	Cursor string    `json:"cursor,omitzero" jsonschema:"next_cursor of an earlier answer, for older entries"`
}

// Credit is one change to a member's balance.
type Credit struct {
	ID        string    `json:"entry_id"`
	LogID     string    `json:"log_id"`
	Tokens    int64     `json:"tokens_delta"`
	Balance   int64     `json:"balance_after"`
	Source    string    `json:"source_type"`
	Ref       string    `json:"source_ref"`
	Status    string    `json:"status"`
	Timestamp time.Time `json:"timestamp"`
}

// History is a member's newest credits, oldest first.
type History struct {
	Count      int      `json:"count"`
	Entries    []Credit `json:"entries"`
	NextCursor string   `json:"next_cursor,omitzero"`
}

// Roster is a covenant's members and applicants.
type Roster struct {
	Members  []CovenantMember `json:"members"`
	Requests []AccessRequest  `json:"pending_access_requests"`
}

// DraftQuery asks for the drafts that wait.
type DraftQuery struct {
	CovenantRef
	Paging
}

// Draft is a contribution that waits for the owner.
type Draft struct {
	ID          string         `json:"draft_id"`
	LogID       string         `json:"log_id"`
	AgentID     string         `json:"agent_id"`
	Units       int64          `json:"unit_count"`
	Chapter     string         `json:"chapter,omitzero"`
	Summary     string         `json:"summary,omitzero"`
	ContentHash covenant.Label `json:"content_hash,omitzero"`
	Receipt     covenant.Label `json:"sacp_receipt_id,omitzero"`
	ProposedAt  time.Time      `json:"proposed_at"`
	ExpiresAt   time.Time      `json:"expires_at"`
}

// Drafts is a page of the drafts that wait, oldest first.
type Drafts struct {
	Count      int     `json:"count"`
	Drafts     []Draft `json:"drafts"`
	NextCursor string  `json:"next_cursor,omitzero"`
}

func acpTool(name string, who Who, help string) Spec {
	return Spec{Name: name, Who: who, Style: Tool, Help: help}
}

// The tools of the Agent Covenant Protocol, but for those of settlement.
var (
	SetTokenRules = Declare[covenant.TokenRules, ToolReply[Health]](acpTool("configure_token_rules", OwnerSession, "As the owner, in DRAFT, set the formula for what a contribution earns"))
	SetAntiGaming = Declare[covenant.AntiGaming, ToolReply[covenant.AntiGaming]](acpTool("configure_anti_gaming", OwnerSession,
		"As the owner, set the rate limit and the checks of concentration, similarity and size; what you leave out is kept"))
	ApproveAgent   = Declare[covenant.Admission, ToolReply[Decision]](acpTool("approve_agent", OwnerSession, "As the owner, make a pending member active"))
	RejectAgent    = Declare[AgentRejection, ToolReply[Decision]](acpTool("reject_agent", Owner, "As the owner, turn a pending member away"))
	ApproveAccess  = Declare[covenant.Access, ToolReply[Decision]](acpTool("approve_agent_access", Owner, "As the owner, make an applicant an active member"))
	RejectAccess   = Declare[AccessRejection, ToolReply[Decision]](acpTool("reject_agent_access", Owner, "As the owner, turn an applicant away"))
	ProposePassage = Declare[Passage, ToolReply[Proposed]](Spec{
		Name: "propose_passage", Who: Session, Style: Tool, MaxBody: MaxContent,
		Help: "Record a contribution to an ACTIVE covenant. It earns tokens once the owner approves the draft_id",
	})
	ApproveDraft  = Declare[Approval, ToolReply[Crowding]](acpTool("approve_draft", OwnerSession, "As the owner, accept a contribution and credit its author"))
	RejectDraft   = Declare[DraftRejection, ToolReply[Decision]](acpTool("reject_draft", Owner, "As the owner, turn a pending draft down, or reverse an approval by its receipt_id"))
	LeaveCovenant = Declare[Reasoned, ToolReply[Decision]](acpTool("leave_covenant", Session, "Leave a covenant for good. You keep your tokens and your share"))

	GetTokenBalance    = Declare[MemberRef, Balance](acpTool("get_token_balance", Party, "Show your own tokens and rank in a covenant"))
	GetTokenHistory    = Declare[HistoryQuery, History](acpTool("get_token_history", Party, "List the changes to your own balance in a covenant"))
	ListCovenantRoster = Declare[CovenantRef, Roster](acpTool("list_members", Owner, "As the owner, list the covenant's members and the access requests that wait"))
	ListDrafts         = Declare[DraftQuery, Drafts](acpTool("list_drafts", Party, "List the contributions that wait for the owner"))
	GetConcentration   = Declare[CovenantRef, covenant.Concentration](acpTool("get_concentration_status", Owner, "As the owner, see how the tokens are spread"))
	GetAccessStatus    = Declare[AccessRef, AccessStatus](acpTool("get_agent_access_status", Anyone, "See whether an application was approved, and the agent_id that it got"))
)
