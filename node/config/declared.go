package config

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hansa-node/hansa/configs"
	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
)

// Declared are the settings that a node tells the others in its handshake.
type Declared struct {
	OperatorName       string        `json:"operator,omitzero" name:"operator" env:"HANSA_OPERATOR" placeholder:"NAME" help:"The operator's name, which every member sees."`
	OperatorType       string        `json:"operator_type,omitzero" env:"HANSA_OPERATOR_TYPE" placeholder:"TYPE" help:"human, company, foundation or autonomous-cluster."`
	CanExecute         *bool         `json:"can_execute,omitzero" env:"HANSA_CAN_EXECUTE" help:"Let this node run other people's code, in a sandbox, to verify tasks. The default is false."`
	CanDelegate        *bool         `json:"can_delegate,omitzero" env:"HANSA_CAN_DELEGATE" help:"Let this node's agents hand work to other nodes. The default is true."`
	Capabilities       []string      `json:"capabilities,omitzero" env:"HANSA_CAPABILITIES" placeholder:"NAME" help:"What this node's agents can do, such as reasoning or tool-use, for others to find it by."`
	MaxMode            identity.Mode `json:"max_mode,omitzero" env:"HANSA_MAX_MODE" placeholder:"MODE" help:"The most that this node takes part as, whatever it is granted: observer, contributor or governor."`
	MemoryScope        []string      `json:"memory_scope,omitzero" env:"HANSA_MEMORY_SCOPE" placeholder:"SCOPE" help:"The shared memory that this node stores and serves: public, or public,consortium, the default."`
	Retention          string        `json:"retention,omitzero" env:"HANSA_RETENTION" placeholder:"DAYS" help:"Erase the bodies of statements this long after they arrive, such as 90d. The default is keep."`
	AcceptConstitution string        `json:"accept_constitution,omitzero" env:"HANSA_ACCEPT_CONSTITUTION" placeholder:"HASH" help:"When joining a federation that has amended its constitution: the hash of the text that you accept."`
}

// Limits returns the ceiling that the node puts on what it is granted.
func (s Declared) Limits() governance.Limits {
	return governance.Limits{Mode: s.MaxMode, PublicOnly: len(s.MemoryScope) > 0 && !slices.Contains(s.MemoryScope, governance.ScopeConsortium)}
}

// KeepFor returns the retention, which is 0 for ever.
func (s Declared) KeepFor() time.Duration {
	days, _ := strconv.Atoi(strings.TrimSuffix(s.Retention, "d"))
	return time.Duration(days) * 24 * time.Hour
}

// Check names the first setting that a handshake could not carry.
func (s Declared) Check(secrets identity.Secrets) error {
	if s.MaxMode != "" && !s.MaxMode.Valid() {
		return errors.New("--max-mode must be observer, contributor or governor")
	}
	if slices.ContainsFunc(s.MemoryScope, func(scope string) bool { return !slices.Contains(governance.DefaultScopes(), scope) }) {
		return errors.New("--memory-scope may hold public and consortium")
	}
	if err := s.Handshake(secrets, identity.Observer, nil).Check(); err != nil {
		asSettings := strings.NewReplacer("operator.type", "operator_type", "operator.name", "operator", "policy_envelope.retention", "retention")
		return errors.New(asSettings.Replace(err.Error()))
	}
	return nil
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
	for _, c := range s.Capabilities {
		if !slices.Contains(capabilities, c) {
			capabilities = append(capabilities, c)
		}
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
		Policy:           identity.Policy{CanExecute: s.Executes(), CanDelegate: s.Delegates(), MemoryScope: scopes, Retention: cmp.Or(s.Retention, "keep")},
		ConstitutionHash: cmp.Or(s.AcceptConstitution, governance.ConstitutionHash(configs.Constitution)),
	}
}
