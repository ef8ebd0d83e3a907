package api

import "github.com/hansa-node/hansa/ledger/reputation"

// ReputationQuery asks how an account has dealt with those whom the reader trusts.
type ReputationQuery struct {
	Subject string `json:"subject,omitzero" jsonschema:"the DID of a node or an agent; the default is you"`
	Trust   string `json:"trust,omitzero" jsonschema:"whose dealings count, with commas between: DIDs, self (you and this node, the default), governors or members"`
}

// GetReputation shows a reputation.
var GetReputation = Declare[ReputationQuery, reputation.Report](Spec{
	Name: "get_reputation", Method: "GET", Path: "/v1/reputation", Help: "Show an account's reputation from settled covenants, bonded tasks and karma, counting only dealings with those you trust",
})
