package config

import (
	"cmp"

	"github.com/hansa-node/hansa/configs"
	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
)

// Declared are the settings that a node tells the others in its handshake.
type Declared struct {
	OperatorName string `json:"operator,omitzero" name:"operator" env:"HANSA_OPERATOR" placeholder:"NAME" help:"The operator's name, which every member sees."`
	OperatorType string `json:"operator_type,omitzero" env:"HANSA_OPERATOR_TYPE" placeholder:"TYPE" help:"human, company, foundation or autonomous-cluster."`
	CanExecute   *bool  `json:"can_execute,omitzero" env:"HANSA_CAN_EXECUTE" help:"Let this node run other people's code, in a sandbox, to verify tasks. The default is false."`
	CanDelegate  *bool  `json:"can_delegate,omitzero" env:"HANSA_CAN_DELEGATE" help:"Let this node's agents hand work to other nodes. The default is true."`
}

// Executes reports whether the node may run other people's code.
func (s Declared) Executes() bool { return s.CanExecute != nil && *s.CanExecute }

// Delegates reports whether the node's agents may hand work to other nodes.
func (s Declared) Delegates() bool { return s.CanDelegate == nil || *s.CanDelegate }

// Handshake returns what a node with these settings says of itself, unsigned.
func (s Declared) Handshake(secrets identity.Secrets, mode identity.Mode, scopes []string) identity.Handshake {
	capabilities := []string{"memory-read"}
	if mode.AtLeast(identity.Contributor) {
		capabilities = append(capabilities, "memory-write")
	}
	return identity.Handshake{
		ACIPVersion: identity.ACIPVersion,
		NodeID:      secrets.DID,
		Operator: identity.Operator{
			Type: cmp.Or(s.OperatorType, "human"),
			// The default gives away neither a user's name nor a machine's.
			Name: cmp.Or(s.OperatorName, "node-"+string(secrets.DID[len(secrets.DID)-6:])),
		},
		Capabilities:     capabilities,
		JoinMode:         mode,
		Policy:           identity.Policy{CanExecute: s.Executes(), CanDelegate: s.Delegates(), MemoryScope: scopes, Retention: "keep"},
		ConstitutionHash: governance.ConstitutionHash(configs.Constitution),
	}
}
