package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
)

// Where a new node listens. If one is taken it picks a free port, and keeps it.
const (
	DefaultAPI    = "127.0.0.1:7420"
	DefaultListen = "/ip4/127.0.0.1/tcp/7421"
)

// Settings are an operator's choices. They are kept, so that later runs need only the home.
//
// Each is declared once: its tags give its key in the file, its flag of `hansa
// start` and its variable. The zero value means "not set", so a switch is a *bool.
type Settings struct {
	API           string `json:"api,omitzero" env:"HANSA_API" placeholder:"HOST:PORT" help:"Where to serve the API. A new node takes 127.0.0.1:7420, or a free port."`
	Listen        string `json:"listen,omitzero" env:"HANSA_LISTEN" placeholder:"MULTIADDR" help:"Where to listen for peers. A new node takes /ip4/127.0.0.1/tcp/7421, or a free port; use /ip4/0.0.0.0/tcp/7421 for peers on other machines."`
	KeyFile       string `json:"key_file,omitzero" env:"ACP_KEY_FILE" placeholder:"PATH" help:"Keep the keyring in the folder keys beside this absolute path. The default is in the home."`
	OpenCovenants *bool  `json:"open_covenants,omitzero" env:"HANSA_OPEN_COVENANTS" help:"Let callers with no token create, read and join covenants, for clients that send none. The default is false."`
	Reach         `embed:""`
	Declared      `embed:""`
	Git           `embed:""`
}

// Settings returns the kept settings, with those that are set in over in their place.
func (h Home) Settings(over Settings) (Settings, error) {
	kept, err := ReadJSON[Settings](h, SettingsFile)
	if bad, ok := errors.AsType[*json.SemanticError](err); ok && errors.Is(err, json.ErrUnknownName) {
		return kept, fmt.Errorf("%s: %q is not a setting; `hansa config check --help` lists them", h.Path(SettingsFile), bad.JSONPointer.LastToken())
	} else if ok {
		return kept, fmt.Errorf("%s: %s must be %s", h.Path(SettingsFile), cmp.Or(strings.TrimPrefix(string(bad.JSONPointer), "/"), "the file"), formOf(bad.GoType))
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return kept, err
	}
	set, err := json.Marshal(over, json.OmitZeroStructFields(true))
	if err == nil {
		err = json.Unmarshal(set, &kept)
	}
	return kept, cmp.Or(err, kept.CheckAddresses())
}

// formOf says how a setting of some type is written in the file.
func formOf(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[Settings]():
		return "a JSON object"
	case reflect.TypeFor[bool]():
		return "true or false, with no quotes"
	case reflect.TypeFor[[]string]():
		return `a list, such as ["a", "b"]`
	}
	return "text in quotes"
}
