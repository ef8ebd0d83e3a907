package config

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/hansa-node/hansa/ledger/verifier"
)

// VerifiersFile lists the commands that the operator has pinned as verifiers.
const VerifiersFile = "verifiers.json"

const verifiersFormat = 1

type verifiersFile struct {
	Format    int                 `json:"format"`
	Verifiers []verifier.External `json:"verifiers"`
}

// Verifiers returns the operator's own verifiers.
func (h Home) Verifiers() ([]verifier.External, error) {
	file, err := ReadJSON[verifiersFile](h, VerifiersFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err == nil && file.Format != verifiersFormat {
		err = fmt.Errorf("%s has format %d and this release reads format %d", h.Path(VerifiersFile), file.Format, verifiersFormat)
	}
	return file.Verifiers, err
}

// SetVerifiers replaces the operator's own verifiers.
func (h Home) SetVerifiers(all []verifier.External) error {
	return WriteJSON(h, VerifiersFile, verifiersFile{verifiersFormat, all})
}
