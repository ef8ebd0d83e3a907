// Package config is a node's home folder and the settings in it.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
)

// The files and folders of a home.
const (
	SettingsFile = "config.json"
	KeysFile     = "keys.json"
	RecoveryFile = "recovery.key"
	// MasterKeyFile, if it is there at first, becomes the first key of the keyring beside it.
	MasterKeyFile = "master.key"
	KeyringDir    = "keys"
	GenesisFile   = "genesis.json"
	TokenFile     = "operator.token"
	// URLFile tells the command line where the running node's API is.
	URLFile   = "api.url"
	StoreDir  = "store"
	BlocksDir = "blocks"
)

// Home is the folder that holds everything of one node's.
type Home string

// Path returns the path of something in the home.
func (h Home) Path(name string) string { return filepath.Join(string(h), name) }

// Has reports whether something is in the home.
func (h Home) Has(name string) bool {
	_, err := os.Lstat(h.Path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// ReadLine returns a file's text without the white space around it.
func (h Home) ReadLine(name string) (string, error) {
	text, err := os.ReadFile(h.Path(name))
	return strings.TrimSpace(string(text)), err
}

// Write replaces a file, for its owner's eyes only. A crash leaves the old file or the new.
func (h Home) Write(name string, data []byte) error {
	temp, err := os.CreateTemp(filepath.Dir(h.Path(name)), "."+filepath.Base(name)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(data)
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := os.Rename(temp.Name(), h.Path(name)); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(h.Path(name)))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// WriteJSON replaces a file with v, as Write does.
func WriteJSON[T any](h Home, name string, v T) error {
	text, err := json.Marshal(v, jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return h.Write(name, append(text, '\n'))
}

// ReadJSON reads what WriteJSON wrote.
func ReadJSON[T any](h Home, name string) (v T, err error) {
	text, err := os.ReadFile(h.Path(name))
	if err != nil {
		return v, err
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	v, err = identity.Unmarshal[T](text)
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + bytes.Count(text[:min(int(bad.ByteOffset), len(text))], []byte("\n"))
		err = fmt.Errorf("%s is not valid JSON at line %d: %w", h.Path(name), line, bad.Err)
	} else if err != nil {
		err = fmt.Errorf("%s: %w", h.Path(name), err)
	}
	return v, err
}

// Secrets returns the node's keys, and makes them in a new home. It never
// replaces keys that have gone missing: the node would be another one.
func (h Home) Secrets() (identity.Secrets, error) {
	secrets, err := ReadJSON[identity.Secrets](h, KeysFile)
	switch {
	case err == nil && secrets.Format != identity.SecretsFormat:
		return secrets, fmt.Errorf("%s has format %d and this release reads format %d", h.Path(KeysFile), secrets.Format, identity.SecretsFormat)
	case err == nil && (secrets.Signing == nil || secrets.Transport == nil || secrets.Consensus == nil || secrets.Local.IsZero()):
		return secrets, fmt.Errorf("%s lacks a key; restore it from a backup", h.Path(KeysFile))
	case !errors.Is(err, fs.ErrNotExist):
		return secrets, err
	case h.Has(GenesisFile):
		return secrets, fmt.Errorf("%s is missing; restore it from a backup", h.Path(KeysFile))
	}
	secrets, recovery := identity.NewSecrets()
	text, _ := recovery.MarshalText()
	if err := h.Write(RecoveryFile, append(text, '\n')); err != nil {
		return secrets, err
	}
	return secrets, WriteJSON(h, KeysFile, secrets)
}
