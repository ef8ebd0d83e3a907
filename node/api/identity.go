package api

import (
	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
)

// NodeRef names a node.
type NodeRef struct {
	DID string `json:"did"`
}

// Standing is this node's own membership.
type Standing struct {
	governance.Member
	InForce bool   `json:"in_force" jsonschema:"false while the node must keep running to hand over its seat or its old key; ask get_standing until it is true"`
	Advice  string `json:"advice,omitzero" jsonschema:"how many failures the other governors would survive"`
}

// StagedKeys are new keys that wait for the recovery key's signature.
type StagedKeys struct {
	Federation identity.ID       `json:"federation"`
	Claim      identity.KeyClaim `json:"claim"`
}

// Leaving is how to leave.
type Leaving struct {
	governance.Handover
	Local bool `json:"local,omitzero" jsonschema:"only cut this node off, for good, without the ledger's knowing; for when there is no quorum"`
}

// Actions on this node's keys and membership.
var (
	ResolveDID  = Declare[NodeRef, identity.Document](Spec{Name: "resolve_did", Method: "GET", Path: "/v1/dids/{did}", Help: "Get a member's DID document, with every key that it has had"})
	GetStanding = Declare[None, Standing](Spec{Name: "get_standing", Method: "GET", Path: "/v1/standing", Help: "Show this node's membership, and whether its last change is in force"})
	RotateKeys  = Declare[None, Standing](Spec{Name: "rotate_keys", Method: "POST", Path: "/v1/keys/rotate", Who: Operator, Help: "Replace this node's keys, under the same DID"})
	StageKeys   = Declare[None, StagedKeys](Spec{Name: "stage_keys", Method: "POST", Path: "/v1/keys/stage", Who: Operator, Help: "Make new keys for the recovery key to sign"})
	RecoverKeys = Declare[governance.Recovery, Standing](Spec{Name: "recover_keys", Method: "POST", Path: "/v1/keys/recover", Who: Operator, Help: "Revoke this node's keys, and take staged ones that the recovery key signed"})
	RevokeKeys  = Declare[None, Standing](Spec{Name: "revoke_keys", Method: "POST", Path: "/v1/keys/revoke", Who: Operator, Help: "Make this node's keys worthless until it is recovered"})
	StepDown    = Declare[governance.Handover, Standing](Spec{Name: "step_down", Method: "POST", Path: "/v1/step-down", Who: Operator, Help: "Stop being a governor, and stay a contributor"})
	Leave       = Declare[Leaving, Standing](Spec{Name: "leave", Method: "POST", Path: "/v1/leave", Who: Operator, Help: "Leave the federation, keeping this node's data"})
)
