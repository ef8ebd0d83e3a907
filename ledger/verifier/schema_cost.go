package verifier

import (
	"fmt"
	"maps"
	"net/url"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A schema is refused if checking one path of an output, down to probeDepth, could
// evaluate more than maxExpansion subschemas. What deeper recursion and wide
// outputs can cost is bounded by maxSteps while the output is checked.
const (
	maxSchemaObjects = 5000
	maxExpansion     = 100_000
	probeDepth       = 5
	maxSteps         = 2_000_000
)

func escapePointer(p jsontext.Pointer) string {
	parts := strings.Split(string(p), "/")
	for i, part := range parts {
		parts[i] = url.PathEscape(part)
	}
	return strings.Join(parts, "/")
}

func checkSchemaSize(doc any) error {
	objects := 0
	for todo := []any{doc}; len(todo) > 0; todo = todo[1:] {
		switch v := todo[0].(type) {
		case map[string]any:
			objects, todo = objects+1, slices.AppendSeq(todo, maps.Values(v))
		case []any:
			todo = append(todo, v...)
		}
	}
	if objects > maxSchemaObjects {
		return fmt.Errorf("it is too costly: it has over the limit of %d objects", maxSchemaObjects)
	}
	return nil
}

type schemas = []*jsonschema.Schema

// edges are where a schema leads.
type edges struct {
	// here apply to the same value. Of the rest, any of each apply to one child of it, but only one of oneOf.
	here, each, oneOf schemas
}

func edgesOf(s *jsonschema.Schema, dynamic schemas) edges {
	additional, _ := s.AdditionalProperties.(*jsonschema.Schema)
	e := edges{
		here:  slices.Concat(schemas{s.Ref, s.Not, s.If, s.Then, s.Else}, s.AllOf, s.AnyOf, s.OneOf, slices.Collect(maps.Values(s.DependentSchemas))),
		each:  slices.AppendSeq(schemas{s.PropertyNames, s.Contains, s.UnevaluatedItems, s.UnevaluatedProperties}, maps.Values(s.PatternProperties)),
		oneOf: slices.Concat(schemas{additional, s.Items2020}, s.PrefixItems, slices.Collect(maps.Values(s.Properties))),
	}
	for _, dependency := range s.Dependencies {
		target, _ := dependency.(*jsonschema.Schema)
		e.here = append(e.here, target)
	}
	if s.DynamicRef != nil {
		e.here = append(e.here, s.DynamicRef.Ref)
		for _, d := range dynamic {
			if d.DynamicAnchor == s.DynamicRef.Anchor && d != s.DynamicRef.Ref {
				e.here = append(e.here, d)
			}
		}
	}
	for _, list := range []*schemas{&e.here, &e.each, &e.oneOf} {
		*list = slices.DeleteFunc(*list, func(s *jsonschema.Schema) bool { return s == nil })
	}
	return e
}

// meter refuses a schema that is too costly, and makes each of its parts count its steps.
func meter(root *jsonschema.Schema, dynamic schemas) (*meteredSchema, error) {
	graph, widestEnum := map[*jsonschema.Schema]edges{}, 0
	for todo := append(schemas{root}, dynamic...); len(todo) > 0; todo = todo[1:] {
		s := todo[0]
		if _, seen := graph[s]; seen {
			continue
		}
		if s.DraftVersion != 2020 {
			return nil, BadSpec(`only draft 2020-12 is supported; leave "$schema" out, or set it to https://json-schema.org/draft/2020-12/schema`)
		}
		if s.Enum != nil {
			widestEnum = max(widestEnum, len(s.Enum.Values))
		}
		graph[s] = edgesOf(s, dynamic)
		todo = append(todo, slices.Concat(graph[s].here, graph[s].each, graph[s].oneOf)...)
	}
	m, sizes := &meteredSchema{root: root}, expansion{graph, map[probe]int{}}
	for s, e := range graph {
		if sizes.of(probe{s, probeDepth}) > maxExpansion {
			return nil, BadSpec("it is too costly: its references loop, or expand to over the limit of %d subschemas", maxExpansion)
		}
		// Draft 2020-12 does not assert formats, which leaves this hook free. It runs as each subschema is entered.
		s.Format = &jsonschema.Format{Name: "steps", Validate: m.counter(s, e, 1+widestEnum/8)}
	}
	return m, nil
}

// counter charges for a subschema's own work, and for the start of each one that it leads to.
func (m *meteredSchema) counter(s *jsonschema.Schema, e edges, entry int) func(any) error {
	perChild, perByte, perName := entry*(1+len(e.each)), 1+patternSize(s.Pattern), 0
	for pattern := range s.PatternProperties {
		perName += patternSize(pattern)
	}
	return func(v any) error {
		const bytesInStep = 128
		m.left -= 1 + entry*len(e.here) + len(s.Required)/8
		switch v := v.(type) {
		case string:
			m.left -= len(v) * perByte / bytesInStep
		case []any:
			m.left -= len(v) * perChild
		case map[string]any:
			for name := range v {
				m.left -= perChild + len(name)*perName/bytesInStep
			}
		}
		if m.left < 0 {
			panic(outOfSteps{})
		}
		return nil
	}
}

func patternSize(pattern jsonschema.Regexp) int {
	if pattern == nil {
		return 0
	}
	parsed, err := syntax.Parse(pattern.String(), syntax.Perl)
	if err != nil {
		return 0 // it compiled, so it parses
	}
	program, _ := syntax.Compile(parsed.Simplify())
	return len(program.Inst)
}

type probe struct {
	schema *jsonschema.Schema
	depth  int
}

type expansion struct {
	graph map[*jsonschema.Schema]edges
	known map[probe]int
}

func (x expansion) of(p probe) int {
	if size, known := x.known[p]; known || p.depth < 0 {
		return size
	}
	x.known[p] = maxExpansion + 1 // reached again at this depth, it is a loop
	size, widest, e := 1, 0, x.graph[p.schema]
	for _, s := range e.here {
		size += x.of(probe{s, p.depth})
	}
	for _, s := range e.each {
		size += x.of(probe{s, p.depth - 1})
	}
	for _, s := range e.oneOf {
		widest = max(widest, x.of(probe{s, p.depth - 1}))
	}
	x.known[p] = min(size+widest, maxExpansion+1)
	return x.known[p]
}
