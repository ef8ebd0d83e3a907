package api

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/merkle"
)

// extraField is the name of a struct field that keeps unknown JSON members.
const extraField = "Extra"

// scalars are the types whose JSON is not what their Go shape suggests.
var scalars = map[reflect.Type]*jsonschema.Schema{
	reflect.TypeFor[jsontext.Value]():      {Description: "any JSON"},
	reflect.TypeFor[time.Time]():           {Type: "string", Format: "date-time"},
	reflect.TypeFor[[]byte]():              {Type: "string", ContentEncoding: "base64"},
	reflect.TypeFor[identity.ID]():         {Type: "string"},
	reflect.TypeFor[identity.PublicKey]():  {Type: "string"},
	reflect.TypeFor[identity.SealingKey](): {Type: "string", ContentEncoding: "base64"},
	reflect.TypeFor[identity.Signature]():  {Type: "string"},
	reflect.TypeFor[merkle.Hash]():         {Type: "string", ContentEncoding: "base64"},
	reflect.TypeFor[covenant.Decimal]():    {Type: "number"},
}

// SchemaOf returns the JSON Schema of an input or output type. It has no unions
// with null, which some clients cannot read, and allows fields to be added.
func SchemaOf(t reflect.Type) (*jsonschema.Schema, error) {
	s, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: scalars})
	if err != nil {
		return nil, fmt.Errorf("schema of %s: %w", t, err)
	}
	simplify(s)
	return s, nil
}

func simplify(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if s.Types = slices.DeleteFunc(s.Types, func(t string) bool { return t == "null" }); len(s.Types) < 2 {
		for _, t := range s.Types {
			s.Type = t
		}
		s.Types = nil
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Not != nil {
		s.AdditionalProperties = nil
	}
	if s.Type == "object" && s.Properties == nil {
		s.Properties = map[string]*jsonschema.Schema{}
	}
	Without(s, extraField)
	for _, property := range s.Properties {
		simplify(property)
	}
	simplify(s.Items)
	simplify(s.AdditionalProperties)
}

// Without removes a property from the schema of an object.
func Without(s *jsonschema.Schema, property string) {
	is := func(name string) bool { return name == property }
	delete(s.Properties, property)
	s.Required, s.PropertyOrder = slices.DeleteFunc(s.Required, is), slices.DeleteFunc(s.PropertyOrder, is)
}
