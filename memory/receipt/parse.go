package receipt

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
)

// MaxPacket is the size limit of a packet, in bytes.
const MaxPacket = 256 << 10

// Parse returns the canonical JSON of a packet that is written as JSON or YAML.
func Parse(text []byte) (jsontext.Value, error) {
	if len(text) > MaxPacket {
		return nil, refusal.TooLarge.New("packet_too_large", "a packet is limited to %d bytes", MaxPacket)
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	var err error
	if jsontext.Value(text).Kind() != '{' {
		text, err = fromYAML(text)
	}
	if err == nil {
		text, err = identity.Canonical(text)
	}
	if err != nil {
		return nil, refusal.Invalid.New("unreadable_packet", "the packet cannot be read: %v", err)
	}
	return text, nil
}

func fromYAML(text []byte) ([]byte, error) {
	var doc yaml.Node
	if err := yaml.Load(text, &doc); err != nil {
		return nil, err
	}
	if len(doc.Content) != 1 || doc.Content[0].Kind != yaml.MappingNode {
		return nil, fmt.Errorf("it must be one map of keys to values")
	}
	var out bytes.Buffer
	err := writeNode(jsontext.NewEncoder(&out), doc.Content[0])
	return out.Bytes(), err
}

// writeNode keeps a scalar as the text that was typed unless JSON would read it
// the same way, so that 010, 1.10 and dates survive.
func writeNode(enc *jsontext.Encoder, n *yaml.Node) (err error) {
	open, end := jsontext.BeginArray, jsontext.EndArray
	switch tag := n.ShortTag(); {
	case n.Kind == yaml.AliasNode:
		return fmt.Errorf("line %d: aliases are not allowed", n.Line)
	case enc.StackDepth() > identity.MaxDepth:
		return fmt.Errorf("line %d: it nests deeper than the limit of %d", n.Line, identity.MaxDepth)
	case n.Kind == yaml.MappingNode:
		open, end = jsontext.BeginObject, jsontext.EndObject
	case n.Kind == yaml.SequenceNode:
	case tag == "!!null":
		return enc.WriteToken(jsontext.Null)
	case tag == "!!bool":
		return enc.WriteToken(jsontext.Bool(n.Value[0]|0x20 == 't'))
	default:
		if number, err := identity.Canonical([]byte(n.Value)); (tag == "!!int" || tag == "!!float") && err == nil && string(number) == n.Value {
			return enc.WriteValue(number)
		}
		return enc.WriteToken(jsontext.String(n.Value))
	}
	err = enc.WriteToken(open)
	for i := 0; i < len(n.Content) && err == nil; i++ {
		child := n.Content[i]
		if n.Kind != yaml.MappingNode || i%2 == 1 {
			err = writeNode(enc, child)
		} else if child.Kind != yaml.ScalarNode || enc.WriteToken(jsontext.String(child.Value)) != nil {
			err = fmt.Errorf("line %d: the key %.60q is repeated or is not text", child.Line, child.Value)
		}
	}
	if err != nil {
		return err
	}
	return enc.WriteToken(end)
}
