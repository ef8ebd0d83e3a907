package receipt

import (
	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v4"
)

// YAML writes a packet or a report as YAML, with the names and order of its JSON.
func YAML[T any](v T) ([]byte, error) {
	text, err := json.Marshal(v, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	root, err := readJSON(text, 1)
	if err != nil {
		return nil, err
	}
	return yaml.Dump(root.node())
}

func (v *value) node() *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Value: v.text}
	switch v.kind {
	case '"':
		n.Tag = "!!str"
	case 't', 'f', 'n':
		n.Value = v.kind.String()
	case '[':
		n.Kind = yaml.SequenceNode
	case '{':
		n.Kind = yaml.MappingNode
	}
	for _, item := range v.items {
		if v.kind == '{' {
			n.Content = append(n.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: item.key})
		}
		n.Content = append(n.Content, item.node())
	}
	return n
}
