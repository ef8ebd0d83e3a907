package api

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
)

// InviteTerms is what an invite grants.
type InviteTerms struct {
	Mode       identity.Mode `json:"mode,omitzero" jsonschema:"observer, or contributor, the default"`
	Scopes     []string      `json:"scopes,omitzero" jsonschema:"public and consortium; the default is all that the mode can read"`
	TTLSeconds int64         `json:"ttl_seconds,omitzero" jsonschema:"the default is a day, and the limit 30 days"`
}

// Invite admits one node. It is a secret until it is used.
type Invite struct {
	Invite    string        `json:"invite"`
	Mode      identity.Mode `json:"mode"`
	Addrs     []string      `json:"addrs"`
	ExpiresAt time.Time     `json:"expires_at"`
}

// Member is a node of the federation.
type Member struct {
	governance.Member
	Name      string `json:"name,omitzero" jsonschema:"the operator's name, from the handshake"`
	Connected bool   `json:"connected"`
	// Suspended is set while the node's chain has forked and it has anchored neither branch.
	Suspended bool           `json:"suspended,omitzero"`
	Segments  int64          `json:"segments" jsonschema:"how much of its chain this node has"`
	Anchored  int64          `json:"anchored" jsonschema:"how much of its chain the ledger has fixed"`
	Handshake jsontext.Value `json:"handshake,omitzero"`
}

// ProposalRef names a proposal.
type ProposalRef struct {
	ID string `json:"proposal_id"`
}

// Actions on membership and votes.
var (
	CreateInvite = Declare[InviteTerms, Invite](Spec{Name: "create_invite", Method: "POST", Path: "/v1/invites", Who: Operator, Created: true, Help: "Make an invite for one new node"})
	ListNodes    = Declare[None, List[Member]](Spec{Name: "list_nodes", Method: "GET", Path: "/v1/members", Help: "List the federation's member nodes and their handshakes"})

	Propose       = Declare[governance.Motion, governance.Proposal](Spec{Name: "create_proposal", Method: "POST", Path: "/v1/proposals", Created: true, Help: "Put a proposal to the governors; proposing is not voting"})
	Vote          = Declare[governance.Casting, governance.Proposal](Spec{Name: "vote", Method: "POST", Path: "/v1/proposals/{proposal_id}/votes", Who: Operator, Help: "Cast this governor's vote"})
	GetProposal   = Declare[ProposalRef, governance.Proposal](Spec{Name: "get_proposal", Method: "GET", Path: "/v1/proposals/{proposal_id}", Help: "Show a proposal and its votes"})
	ListProposals = Declare[Paging, Page[governance.Proposal]](Spec{Name: "list_proposals", Method: "GET", Path: "/v1/proposals", Help: "List proposals, newest first"})
)
