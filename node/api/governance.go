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
	Contact    bool          `json:"contact,omitzero" jsonschema:"make a contact instead, which grants nothing; any member can"`
}

// Invite admits one node. It is a secret until it is used.
type Invite struct {
	Invite    string        `json:"invite"`
	Mode      identity.Mode `json:"mode,omitzero"`
	Addrs     []string      `json:"addrs"`
	ExpiresAt time.Time     `json:"expires_at,omitzero"`
}

// Member is a node of the federation.
type Member struct {
	governance.Member
	Name          string        `json:"name,omitzero" jsonschema:"the operator's name, from the handshake"`
	ModeInForce   identity.Mode `json:"mode_in_force"`
	ScopesInForce []string      `json:"scopes_in_force"`
	Capabilities  []string      `json:"capabilities"`
	ChainBytes    int64         `json:"chain_bytes" jsonschema:"how much of its quota its chain takes on this node"`
	Connected     bool          `json:"connected"`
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

// MemberQuery selects members.
type MemberQuery struct {
	Capability string `json:"capability,omitzero" jsonschema:"such as reasoning or memory-write"`
}

// NewChallenge is a dispute of a proposal.
type NewChallenge struct {
	ProposalRef
	Argument string   `json:"argument" jsonschema:"why; every member can read it"`
	Evidence []string `json:"evidence,omitempty" jsonschema:"ids of evidence files, memories or receipts"`
}

// Challenge is a dispute on record.
type Challenge struct {
	governance.Objection
	Text string `json:"argument,omitzero"`
}

// Charter is what the federation has agreed on.
type Charter struct {
	governance.Charter
	Text             string                `json:"constitution"`
	Accepted         bool                  `json:"accepted" jsonschema:"whether this node has accepted that text"`
	Pause            governance.PauseState `json:"pause"`
	PauseSecondsLeft int64                 `json:"pause_seconds_left,omitzero"`
}

// Actions on membership and votes.
var (
	CreateInvite = Declare[InviteTerms, Invite](Spec{Name: "create_invite", Method: "POST", Path: "/v1/invites", Who: Operator, Created: true, Help: "Make an invite for one new node"})
	ListNodes    = Declare[None, List[Member]](Spec{Name: "list_nodes", Method: "GET", Path: "/v1/members", Help: "List the federation's member nodes and their handshakes"})
	FindNodes    = Declare[MemberQuery, List[Member]](Spec{Name: "find_nodes", Method: "GET", Path: "/v1/members/search", Help: "Find the active members that declare a capability"})

	GetCharter         = Declare[None, Charter](Spec{Name: "get_charter", Method: "GET", Path: "/v1/charter", Help: "Read the constitution, the parameters, and how the emergency pause stands"})
	AcceptConstitution = Declare[governance.Acceptance, governance.Member](Spec{Name: "accept_constitution", Method: "POST", Path: "/v1/charter/accept", Who: Operator, Help: "Accept an amended constitution"})
	CallPause          = Declare[None, governance.PauseState](Spec{Name: "call_pause", Method: "POST", Path: "/v1/pause", Who: Operator, Help: "Call, as a governor, for an emergency pause or its renewal"})

	ChallengeProposal = Declare[NewChallenge, Challenge](Spec{Name: "challenge_proposal", Method: "POST", Path: "/v1/proposals/{proposal_id}/challenges", Created: true, Help: "Attach a challenge to a proposal; any member can"})
	ListChallenges    = Declare[ProposalRef, List[Challenge]](Spec{Name: "list_challenges", Method: "GET", Path: "/v1/proposals/{proposal_id}/challenges", Help: "List the challenges to a proposal"})

	Propose       = Declare[governance.Motion, governance.Proposal](Spec{Name: "create_proposal", Method: "POST", Path: "/v1/proposals", Created: true, Help: "Put a proposal to the governors; proposing is not voting"})
	Vote          = Declare[governance.Casting, governance.Proposal](Spec{Name: "vote", Method: "POST", Path: "/v1/proposals/{proposal_id}/votes", Who: Operator, Help: "Cast this governor's vote"})
	GetProposal   = Declare[ProposalRef, governance.Proposal](Spec{Name: "get_proposal", Method: "GET", Path: "/v1/proposals/{proposal_id}", Help: "Show a proposal and its votes"})
	ListProposals = Declare[Paging, Page[governance.Proposal]](Spec{Name: "list_proposals", Method: "GET", Path: "/v1/proposals", Help: "List proposals, newest first"})
)
