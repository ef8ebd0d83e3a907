package api

// IDQuery is the start of an id.
type IDQuery struct {
	Prefix string `json:"prefix" jsonschema:"the start of an id or of a member's DID, such as mem_QmT4x or did:acip:z6Mkq7"`
	Within string `json:"within,omitzero" jsonschema:"for the ids of a covenant's members, requests, drafts and disputes: the covenant; the default is that of the token"`
}

// IDMatches are the ids that start with a prefix.
type IDMatches struct {
	IDs  []string `json:"ids" jsonschema:"at most 10"`
	More bool     `json:"more" jsonschema:"set if there may be others, so that a longer prefix is needed"`
}

// ExpandID finds whole ids. A caller with no bearer token finds only those within its token's covenant.
var ExpandID = Declare[IDQuery, IDMatches](Spec{Name: "expand_id", Method: "GET", Path: "/v1/ids", Who: Guest, Help: "Find the whole ids that start with a prefix"})
