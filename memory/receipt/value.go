package receipt

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/hansa-node/hansa/identity"
)

// value is part of a packet, with its line. YAML and JSON both become this, so they mean the same.
type value struct {
	kind  jsontext.Kind
	line  int
	key   string // under which its map holds it
	text  string // of a string or a number
	items []*value
}

// get returns a map's member. Like the other readers, it is safe on nil.
func (v *value) get(key string) *value {
	if v != nil && v.kind == '{' {
		for _, item := range v.items {
			if item.key == key {
				return item
			}
		}
	}
	return nil
}

func (v *value) str() string {
	if v == nil {
		return ""
	}
	return v.text
}

func (v *value) is(kind jsontext.Kind) bool { return v != nil && v.kind == kind }

// list returns a list's items, or a lone value as a list of one.
func (v *value) list() []*value {
	switch {
	case v.is('['):
		return v.items
	case v.str() != "":
		return []*value{v}
	}
	return nil
}

func errTooDeep(line int) error {
	return fmt.Errorf("line %d: it nests deeper than the limit of %d", line, identity.MaxDepth)
}

func errDuplicate(line int, key string) error {
	return fmt.Errorf("line %d: duplicate key %.60q; a key may appear only once", line, key)
}

type jsonReader struct {
	dec        *jsontext.Decoder
	text       []byte
	seen, line int
	spare      []value
}

func readJSON(text []byte, line int) (*value, error) {
	r := jsonReader{dec: jsontext.NewDecoder(bytes.NewBuffer(text)), text: text, line: line}
	root, err := r.read()
	if err == nil {
		if _, end := r.dec.ReadToken(); !errors.Is(end, io.EOF) {
			err = fmt.Errorf("line %d: text follows the JSON object; put each packet in a block tagged sacp", r.lineAt(r.dec.InputOffset()))
		}
	}
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if line := r.lineAt(bad.ByteOffset); errors.Is(err, jsontext.ErrDuplicateName) {
			err = errDuplicate(line, bad.JSONPointer.LastToken())
		} else {
			err = fmt.Errorf("line %d: %w", line, bad.Err)
		}
	}
	return root, err
}

func (r *jsonReader) lineAt(offset int64) int {
	if end := min(int(offset), len(r.text)); end > r.seen {
		r.line, r.seen = r.line+bytes.Count(r.text[r.seen:end], []byte("\n")), end
	}
	return r.line
}

func (r *jsonReader) read() (*value, error) {
	token, err := r.dec.ReadToken()
	if err != nil {
		return nil, err
	}
	if len(r.spare) == 0 {
		r.spare = make([]value, 24) // a usual packet in one allocation
	}
	v := &r.spare[0]
	v.kind, v.line, r.spare = token.Kind(), r.lineAt(r.dec.InputOffset()), r.spare[1:]
	switch {
	case v.kind == '"' || v.kind == '0':
		v.text = token.String()
	case r.dec.StackDepth() > identity.MaxDepth:
		return nil, errTooDeep(v.line)
	case v.kind == '{' || v.kind == '[':
		for next := r.dec.PeekKind(); next != '}' && next != ']'; next = r.dec.PeekKind() {
			var key string
			if v.kind == '{' {
				if token, err = r.dec.ReadToken(); err != nil {
					return nil, err
				}
				key = token.String()
			}
			item, err := r.read()
			if err != nil {
				return nil, err
			}
			item.key, v.items = key, append(v.items, item)
		}
		_, err = r.dec.ReadToken()
	}
	return v, err
}

type yamlWriter struct {
	out    bytes.Buffer
	enc    *jsontext.Encoder
	offset int
}

// write keeps a scalar as the text that was typed unless JSON would read it
// the same way, so that 010, 1.10 and dates survive.
func (w *yamlWriter) write(n *yaml.Node) (*value, error) {
	v := &value{line: n.Line + w.offset}
	var token jsontext.Token
	switch tag := n.ShortTag(); {
	case n.Kind == yaml.AliasNode:
		return nil, fmt.Errorf("line %d: YAML aliases are not allowed; write the value out", v.line)
	case w.enc.StackDepth() >= identity.MaxDepth && n.Kind != yaml.ScalarNode:
		return nil, errTooDeep(v.line)
	case n.Kind == yaml.MappingNode:
		return v, w.writeItems(v, n, jsontext.BeginObject, jsontext.EndObject)
	case n.Kind == yaml.SequenceNode:
		return v, w.writeItems(v, n, jsontext.BeginArray, jsontext.EndArray)
	case tag == "!!null":
		token = jsontext.Null
	case tag == "!!bool":
		token = jsontext.Bool(strings.EqualFold(n.Value, "true"))
	default:
		v.text, token = n.Value, jsontext.String(n.Value)
		if tag == "!!int" || tag == "!!float" {
			if number, err := identity.Canonical([]byte(n.Value)); err == nil && string(number) == n.Value {
				v.kind = '0'
				return v, w.enc.WriteValue(number)
			}
		}
	}
	v.kind = token.Kind()
	return v, w.enc.WriteToken(token)
}

func (w *yamlWriter) writeItems(v *value, n *yaml.Node, begin, end jsontext.Token) error {
	v.kind = begin.Kind()
	if err := w.enc.WriteToken(begin); err != nil {
		return err
	}
	for i := 0; i < len(n.Content); i++ {
		first := n.Content[i]
		if line := first.Line + w.offset; v.kind == '{' {
			if i++; first.Kind != yaml.ScalarNode {
				return fmt.Errorf("line %d: a key must be text, not an alias, list or map", line)
			} else if w.enc.WriteToken(jsontext.String(first.Value)) != nil {
				return errDuplicate(line, first.Value)
			}
		}
		item, err := w.write(n.Content[i])
		if err != nil {
			return err
		}
		if v.items = append(v.items, item); v.kind == '{' {
			item.key, item.line = first.Value, first.Line+w.offset
		}
	}
	return w.enc.WriteToken(end)
}
