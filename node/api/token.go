package api

import "github.com/hansa-node/hansa/identity"

// TokenLock is a new operator's token that the node never sees.
type TokenLock struct {
	Hash   identity.ID `json:"hash"`
	Sealed []byte      `json:"sealed" jsonschema:"the token as an age file"`
}

// LockToken is the action behind `hansa token lock`.
var LockToken = Declare[TokenLock, Health](Spec{Name: "lock_operator_token", Method: "POST", Path: "/v1/operator/token", Who: Operator, Help: "Replace the operator's token with one that is kept under a passphrase"})
