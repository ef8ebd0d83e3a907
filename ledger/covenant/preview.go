package covenant

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ParamsPolicy says what an audit row shows of a call's parameters.
type ParamsPolicy struct {
	// PreviewFields are those that are kept. If there are none, all are.
	PreviewFields []string
	// SensitiveFields show only their length, and HashPreviewFields only their start.
	SensitiveFields, HashPreviewFields []string
	// StoreHashOnly keeps nothing but a hash of the parameters.
	StoreHashOnly bool
}

// policy is that of every tool. Each tool's allow-list is the type of its parameters.
var policy = ParamsPolicy{
	SensitiveFields:   []string{"content", "text", "draft", "password", "actor_platform_id"},
	HashPreviewFields: []string{"content_hash"},
}

type object = map[string]jsontext.Value

// Preview applies the policy to a JSON object.
func (p ParamsPolicy) Preview(params jsontext.Value) (jsontext.Value, error) {
	named := func(field string) bool { return bytes.Contains(params, []byte(`"`+field+`"`)) }
	if !p.StoreHashOnly && len(p.PreviewFields) == 0 && !slices.ContainsFunc(p.SensitiveFields, named) && !slices.ContainsFunc(p.HashPreviewFields, named) {
		err := params.Canonicalize()
		return params, err
	}
	var fields object
	if err := json.Unmarshal(params, &fields); err != nil {
		return nil, err
	}
	if p.StoreHashOnly {
		var list []jsontext.Value
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			list = append(list, quote(name), fields[name])
		}
		all, err := protocolJSON(list)
		return jsontext.Value(`{"params_hash":"` + HexSum(all) + `"}`), err
	}
	for name, value := range fields {
		text := string(value)
		_ = json.Unmarshal(value, &text) // what is not a string counts as its JSON
		switch runes := []rune(text); {
		case len(p.PreviewFields) > 0 && !slices.Contains(p.PreviewFields, name):
			delete(fields, name)
		case slices.Contains(p.SensitiveFields, name):
			fields[name] = quote(fmt.Sprintf("*** (length: %d)", len(runes)))
		case slices.Contains(p.HashPreviewFields, name) && len(runes) > 8:
			fields[name] = quote(string(runes[:8]) + "...")
		}
	}
	return protocolJSON(fields)
}

// Preview returns the part of a call's preview that the ledger holds: all but its free text.
func Preview[P any](params P) (jsontext.Value, error) {
	text, err := json.Marshal(&params)
	if err != nil {
		return nil, err
	}
	return policy.Preview(text)
}

// Words are a call's free text, by the name of the parameter.
type Words map[string]string

// Complete returns the whole preview, which is what a row's params_hash is the hash of.
func (w Words) Complete(preview jsontext.Value) (jsontext.Value, error) {
	fields := object{}
	if err := json.Unmarshal(preview, &fields); err != nil {
		return nil, err
	}
	for name, text := range w {
		if fields[name] == nil { // words cannot stand in for a number that the ledger acted on
			fields[name] = quote(text)
		}
	}
	return protocolJSON(fields)
}

func quote(text string) jsontext.Value {
	quoted, _ := jsontext.AppendQuote(nil, text) // invalid UTF-8 is replaced
	return quoted
}

// protocolJSON writes v as the protocol hashes it, which is how Go's encoding/json does.
func protocolJSON[T any](v T) (jsontext.Value, error) {
	text, err := json.Marshal(v)
	if err == nil {
		err = (*jsontext.Value)(&text).Canonicalize(jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true))
	}
	return text, err
}

// HexSum returns the protocol's hash of data.
func HexSum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
