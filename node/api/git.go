package api

import (
	"time"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/twin"
)

// HeaderBridgeSecret carries the secret of a program that reports merges itself.
const HeaderBridgeSecret = "X-Bridge-Secret"

// Repository is a covenant's git twin. Only its members are shown it.
type Repository struct {
	URL string `json:"git_twin_url,omitzero" jsonschema:"the repository's web address; empty clears it"`
	covenant.Binding
	Config string `json:"git_twin_config_json,omitzero" jsonschema:"JSON with any of branch, unit_mapper, paths (glob, tier_id, unit_mapper) and exclude"`
}

// NewRepository is a repository to bind.
type NewRepository struct {
	CovenantRef
	Repository
}

// RepositoryQuery names a repository.
type RepositoryQuery struct {
	URL   string `json:"repo_url,omitzero"`
	Limit int    `json:"limit,omitzero"`
}

// BoundCovenants are those that a repository is bound to.
type BoundCovenants struct {
	IDs []string `json:"covenant_ids"`
}

// MergeReport is merged work, as a bridge has counted it.
type MergeReport struct {
	CovenantRef
	Author      string           `json:"author_platform_id"`
	Ref         string           `json:"draft_ref" jsonschema:"such as the pull request's address; each is paid once"`
	Units       covenant.Decimal `json:"unit_count"`
	Ratio       covenant.Decimal `json:"acceptance_ratio,omitzero"`
	ContentHash string           `json:"content_hash,omitzero"`
	Summary     string           `json:"summary,omitzero"`
}

// MergeReply says that a merge was paid, had been paid, or waits for its author.
type MergeReply struct {
	Proposal *ToolReceipt[None] `json:"propose_receipt,omitzero"`
	Approval *ToolReceipt[None] `json:"approve_receipt,omitzero"`
	AgentID  string             `json:"agent_id,omitzero"`

	Idempotent bool   `json:"idempotent,omitzero"`
	Status     string `json:"status,omitzero"`
	ProposalID string `json:"propose_log_id,omitzero"`
	ApprovalID string `json:"approve_log_id,omitzero"`

	Unmapped   bool   `json:"unmapped,omitzero"`
	HashPrefix string `json:"author_hash_prefix,omitzero"`
	CovenantID string `json:"covenant_id,omitzero"`
	Ref        string `json:"draft_ref,omitzero"`
	Detail     string `json:"detail,omitzero"`
}

// EventReport is something that happened in a repository and earns nothing.
type EventReport struct {
	CovenantRef
	Kind    covenant.Label `json:"event_kind"`
	Actor   string         `json:"actor_platform_id,omitzero"`
	Ref     string         `json:"ref,omitzero"`
	Commit  string         `json:"commit_head,omitzero"`
	Summary string         `json:"summary,omitzero"`
	Source  string         `json:"source_ref,omitzero"`
}

// EventReply is the row of an event.
type EventReply struct {
	ToolReply[covenant.TwinEvent]
	AgentID string `json:"agent_id"`
	Mapped  bool   `json:"mapped_actor"`
}

// Anchor is a confirmed settlement, as a note for its repository.
type Anchor struct {
	ID             string    `json:"anchor_id"`
	CovenantID     string    `json:"covenant_id"`
	OutputID       string    `json:"settlement_output_id"`
	URL            string    `json:"repo_url"`
	SettlementHash string    `json:"settlement_hash"`
	SnapshotHash   string    `json:"snapshot_hash"`
	Note           string    `json:"note_body"`
	Status         string    `json:"status" jsonschema:"pending or written"`
	Written        string    `json:"written_commit_sha,omitzero"`
	EnqueuedAt     time.Time `json:"enqueued_at"`
}

// Anchors are those that wait, oldest first.
type Anchors struct {
	Count   int      `json:"count"`
	Anchors []Anchor `json:"anchors"`
}

// AnchorAck says where an anchor was written.
type AnchorAck struct {
	ID      string `json:"anchor_id"`
	Written string `json:"written_commit_sha"`
}

// AnchorAcked confirms that.
type AnchorAcked struct {
	Health
	ID string `json:"anchor_id"`
}

// AnchorKey is the key that also signs a node's anchors.
type AnchorKey struct {
	Alg       string `json:"alg"`
	PublicKey []byte `json:"public_key"`
}

// NewRemote lets the node fetch a covenant's repository and push anchors to it.
type NewRemote struct {
	CovenantRef
	Remote string `json:"remote" jsonschema:"an address or absolute path that git on the node's machine can fetch and push; empty takes the permission away"`
	Secret string `json:"webhook_secret,omitzero" jsonschema:"by default the node keeps the one it has, or makes one"`
}

// Webhook is what to enter at the forge.
type Webhook struct {
	Listening string `json:"listening,omitzero" jsonschema:"where the node receives webhooks, if it does"`
	Path      string `json:"path"`
	Secret    string `json:"secret"`
}

// TwinStatus is how far a covenant has followed its repository.
type TwinStatus struct {
	Repository
	State   covenant.State   `json:"state"`
	Rules   twin.Rules       `json:"rules"`
	Start   string           `json:"start,omitzero" jsonschema:"the commit after which work earns"`
	Head    string           `json:"head,omitzero"`
	Remote  string           `json:"remote,omitzero"`
	Problem string           `json:"problem,omitzero" jsonschema:"why the node's last fetch or push failed; it tries again"`
	Genesis covenant.Genesis `json:"genesis,omitzero"`
	Waiting []Unpaid         `json:"waiting"`
	Anchor  *Anchor          `json:"anchor,omitzero"`
}

// Unpaid is the work of one author that waits.
type Unpaid struct {
	PlatformID string `json:"platform_id"`
	Units      int64  `json:"unit_count"`
	GT         int64  `json:"genesis_tokens"`
}

// CommitQuery asks for the first of some commits that has been counted.
type CommitQuery struct {
	CovenantRef
	Commits []string `json:"commits"`
}

// CommitFound is the answer.
type CommitFound struct {
	Commit string `json:"commit"`
	Begun  bool   `json:"begun" jsonschema:"whether any commit has been counted"`
}

// NewStart names the commit after which work earns.
type NewStart struct {
	CovenantRef
	Commit string `json:"commit"`
}

// NewChanges are commits of the branch, oldest first.
type NewChanges struct {
	CovenantRef
	Changes []twin.Change `json:"changes"`
}

// Synced is what some changes came to.
type Synced struct {
	Changes  int      `json:"changes" jsonschema:"those that were new"`
	Units    int64    `json:"unit_count"`
	Tokens   int64    `json:"tokens_awarded"`
	Oversize []string `json:"oversize,omitempty" jsonschema:"commits that changed too many lines to earn"`
}

// NewAuthors says whose some email addresses are.
type NewAuthors struct {
	CovenantRef
	Authors map[string]string `json:"authors" jsonschema:"from email address to platform id, or to __SKIP__"`
}

// NewGenesis is the import of a history.
type NewGenesis struct {
	CovenantRef
	Import twin.Genesis `json:"import"`
}

func twinRoute(name, method, path string, maxBody int64, help string) Spec {
	return Spec{Name: name, Method: method, Path: oneCovenant + "/git-twin" + path, Who: Owner, Style: ACP, MaxBody: maxBody, Help: help}
}

const maxTwinBody = 8 << 20

// The actions of a git twin.
var (
	BindRepository = Declare[NewRepository, Health](twinRoute("set_git_twin", "POST", "", 0, "Bind a covenant in DRAFT to a git repository, whose merged work then earns tokens"))
	GetTwin        = Declare[CovenantRef, TwinStatus](twinRoute("get_git_twin", "GET", "", 0, "Show how far the repository is counted, whose work waits, and the anchor"))
	StartTwin      = Declare[NewStart, Health](twinRoute("start_git_twin", "POST", "/start", 0, "Count only the work after a commit"))
	FindCommit     = Declare[CommitQuery, CommitFound](twinRoute("find_git_commit", "POST", "/find", 0, "Find the newest commit that has been counted, for `hansa git sync`"))
	AddChanges     = Declare[NewChanges, Synced](twinRoute("add_git_changes", "POST", "/changes", maxTwinBody, "Credit commits that `hansa git sync` has read"))
	MapAuthors     = Declare[NewAuthors, Synced](twinRoute("map_git_authors", "POST", "/authors", 0, "Say which platform id an author's email address is"))
	ImportHistory  = Declare[NewGenesis, covenant.Genesis](twinRoute("import_git_history", "POST", "/import", maxTwinBody, "Give genesis tokens for past work, once, from what `hansa git import` made"))
	SetRemote      = Declare[NewRemote, Webhook](Spec{
		Name: "set_git_remote", Method: "POST", Path: "/v1/git/remotes", Who: Operator, Help: "Let this node fetch a covenant's repository when a webhook says so, and push its anchor",
	})

	ListBound    = Declare[RepositoryQuery, BoundCovenants](acpRoute("list_git_twin_covenants", "GET", "/git-twin/covenants", Bridge, "List the covenants that are bound to a repository"))
	ReportMerge  = Declare[MergeReport, MergeReply](acpRoute("report_git_merge", "POST", "/git-twin/merge", Bridge, "Credit merged work that a bridge has counted"))
	ReportEvent  = Declare[EventReport, EventReply](acpRoute("record_git_twin_event", "POST", "/git-twin/event", Bridge, "Log something that happened in a repository"))
	ListAnchors  = Declare[RepositoryQuery, Anchors](acpRoute("list_pending_anchors", "GET", "/git-twin/anchors/pending", Bridge, "List the anchors that have not been written"))
	AckAnchor    = Declare[AnchorAck, AnchorAcked](acpRoute("ack_anchor", "POST", "/git-twin/anchors/{anchor_id}/ack", Bridge, "Say that an anchor was written; the covenant's owner can too"))
	GetAnchorKey = Declare[None, AnchorKey](acpRoute("get_anchor_key", "GET", "/git-twin/pubkey", Guest, "Show the key that signs this node's anchors, if it has one"))
)
