package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/hansa-node/hansa/identity"
)

// LockedTokenFile takes the place of TokenFile when the token is under a passphrase.
const LockedTokenFile = "operator.locked"

// LockedTokenFormat is the version of a [LockedToken].
const LockedTokenFormat = 1

// LockedToken is an operator's token that the node can check and cannot read.
type LockedToken struct {
	Format int         `json:"format"`
	Hash   identity.ID `json:"hash"`
	// Sealed is the token as an age file.
	Sealed []byte `json:"sealed"`
}

// LockedToken reads the locked token.
func (h Home) LockedToken() (LockedToken, error) {
	locked, err := ReadJSON[LockedToken](h, LockedTokenFile)
	if err == nil && locked.Format != LockedTokenFormat {
		err = fmt.Errorf("%s has format %d and this release reads format %d", h.Path(LockedTokenFile), locked.Format, LockedTokenFormat)
	}
	return locked, err
}

// LockToken replaces the operator's token with a locked one.
func (h Home) LockToken(locked LockedToken) error {
	if err := WriteJSON(h, LockedTokenFile, locked); err != nil {
		return err
	}
	if err := os.Remove(h.Path(TokenFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// OperatorHash returns the hash of the operator's token, and makes a token if there is none.
func (h Home) OperatorHash() (identity.ID, error) {
	const shortest = 32
	if locked, err := h.LockedToken(); !errors.Is(err, fs.ErrNotExist) {
		return locked.Hash, err
	}
	token, err := h.ReadLine(TokenFile)
	if errors.Is(err, fs.ErrNotExist) {
		token = identity.NewToken()
		err = h.Write(TokenFile, []byte(token+"\n"))
	}
	if err == nil && len(token) < shortest {
		err = fmt.Errorf("the token in %s is under %d characters; delete the file to get a new one", h.Path(TokenFile), shortest)
	}
	return identity.TokenHash(token), err
}
