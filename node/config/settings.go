package config

import (
	"cmp"
	"errors"
	"io/fs"

	"github.com/hansa-node/hansa/configs"
	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
)

// Where a new node listens. If one is taken it picks a free port, and keeps it.
const (
	DefaultAPI    = "127.0.0.1:7420"
	DefaultListen = "/ip4/127.0.0.1/tcp/7421"
)

// Settings are an operator's choices. They are kept, so that later runs need only the home.
type Settings struct {
	API          string `json:"api,omitzero"`
	Listen       string `json:"listen,omitzero"`
	OperatorName string `json:"operator_name,omitzero"`
	OperatorType string `json:"operator_type,omitzero"`
}

// Settings returns the kept settings, with those that are set in over in their place.
func (h Home) Settings(over Settings) (Settings, error) {
	kept, err := ReadJSON[Settings](h, SettingsFile)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return Settings{
		API:          cmp.Or(over.API, kept.API),
		Listen:       cmp.Or(over.Listen, kept.Listen),
		OperatorName: cmp.Or(over.OperatorName, kept.OperatorName),
		OperatorType: cmp.Or(over.OperatorType, kept.OperatorType),
	}, err
}

// Handshake returns what a node with these settings says of itself, unsigned.
func (s Settings) Handshake(secrets identity.Secrets, mode identity.Mode, scopes []string) identity.Handshake {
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
		Policy:           identity.Policy{CanDelegate: true, MemoryScope: scopes, Retention: "keep"},
		ConstitutionHash: governance.ConstitutionHash(configs.Constitution),
	}
}
