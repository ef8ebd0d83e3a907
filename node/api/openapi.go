package api

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

type (
	media struct {
		Schema *jsonschema.Schema `json:"schema"`
	}
	payload struct {
		Description string           `json:"description"`
		Content     map[string]media `json:"content"`
	}
	parameter struct {
		Name     string             `json:"name"`
		In       string             `json:"in"`
		Required bool               `json:"required"`
		Schema   *jsonschema.Schema `json:"schema"`
	}
	requirement = map[string][]string
	operation   struct {
		ID          string             `json:"operationId"`
		Summary     string             `json:"summary"`
		Security    []requirement      `json:"security"`
		Parameters  []parameter        `json:"parameters,omitempty"`
		RequestBody *payload           `json:"requestBody,omitempty"`
		Responses   map[string]payload `json:"responses"`
	}
)

const components = `{"securitySchemes": {
	"agent": {"type": "http", "scheme": "bearer", "description": "An agent's token, or the operator's"},
	"operator": {"type": "http", "scheme": "bearer", "description": "The operator's token"},
	"owner": {"type": "apiKey", "in": "header", "name": "X-Owner-Token"},
	"bridge": {"type": "apiKey", "in": "header", "name": "X-Bridge-Secret"},
	"session": {"type": "apiKey", "in": "header", "name": "X-Session-Token"}}}`

var schemeNames = map[Who][]string{
	Agent: {"agent"}, Operator: {"operator"}, Guest: {"agent", "owner", "session"}, Owner: {"owner"},
	Session: {"session", "agent"}, OwnerSession: {"owner", "session", "agent"}, Party: {"owner", "session", "agent"}, Bridge: {"bridge"},
}

// Document returns the OpenAPI 3.1 description of every action.
func Document() ([]byte, error) {
	paths := map[string]map[string]operation{}
	for _, spec := range Actions() {
		op, err := describe(spec)
		if err != nil {
			return nil, err
		}
		if paths[spec.Path] == nil {
			paths[spec.Path] = map[string]operation{}
		}
		paths[spec.Path][strings.ToLower(spec.Method)] = op
	}
	return json.Marshal(struct {
		OpenAPI    string                          `json:"openapi"`
		Info       json.RawMessage                 `json:"info"`
		Components json.RawMessage                 `json:"components"`
		Paths      map[string]map[string]operation `json:"paths"`
	}{"3.1.0", json.RawMessage(`{"title": "Hansa", "version": "1"}`), json.RawMessage(components), paths})
}

func describe(spec *Spec) (op operation, err error) {
	var schemas [3]*jsonschema.Schema
	for i, t := range []reflect.Type{spec.In, spec.Out, reflect.TypeFor[Failure]()} {
		if schemas[i], err = SchemaOf(t); err != nil {
			return op, err
		}
	}
	in, out, failure := schemas[0], schemas[1], schemas[2]
	asJSON := func(description string, s *jsonschema.Schema) payload {
		return payload{description, map[string]media{"application/json": {s}}}
	}
	success := "200"
	if spec.Created {
		success = "201"
	}
	op = operation{ID: spec.Name, Summary: spec.Help, Security: []requirement{}, Responses: map[string]payload{
		success:   asJSON("Done", out),
		"default": asJSON(`Refused; or, with the code "pending", stored and not yet committed`, failure),
	}}
	for _, scheme := range schemeNames[spec.Who] {
		op.Security = append(op.Security, requirement{scheme: {}})
	}
	for _, p := range spec.Params {
		if p.Place == InBody {
			op.RequestBody = &payload{p.Name, map[string]media{"*/*": {in.Properties[p.Name]}}}
		} else {
			op.Parameters = append(op.Parameters, parameter{p.Name, string(p.Place), p.Place == InPath || slices.Contains(in.Required, p.Name), in.Properties[p.Name]})
		}
		Without(in, p.Name)
	}
	var headers []string
	if spec.Style == Tool {
		in = &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{"params": in}}
		headers = []string{HeaderCovenantID, HeaderAgentID}
	}
	if spec.Method != "GET" {
		headers = append(headers, HeaderIdempotencyKey)
	}
	for _, name := range headers {
		op.Parameters = append(op.Parameters, parameter{Name: name, In: "header", Schema: &jsonschema.Schema{Type: "string"}})
	}
	if spec.HasJSONBody() && len(in.Properties) > 0 {
		body := asJSON("The input", in)
		op.RequestBody = &body
	}
	return op, nil
}
