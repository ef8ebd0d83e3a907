package verifier

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/hansa-node/hansa/identity"
)

const (
	schemaURL = "hansa://spec/schema"
	maxDepth  = 64
	// Longer numbers and larger exponents would make exact arithmetic slow.
	maxDigits, maxExponent = 400, 400
	maxProblems            = 3
)

// schemaVerifier checks one JSON value against a JSON Schema of draft 2020-12.
type schemaVerifier struct {
	// Tasks come in runs with one schema, and compiling costs far more than checking.
	compiled *lru.Cache[identity.ID, *meteredSchema]
}

func newSchemaVerifier() schemaVerifier {
	cache, _ := lru.New[identity.ID, *meteredSchema](32) // fails only on a size below 1
	return schemaVerifier{cache}
}

func (schemaVerifier) Version() string { return "1" }

func (v schemaVerifier) Prepare(_ context.Context, spec []byte) (Judge, error) {
	id := identity.Sum(spec)
	schema, cached := v.compiled.Get(id)
	if !cached {
		var err error
		if schema, err = compileSchema(spec); err != nil {
			return nil, err
		}
		v.compiled.Add(id, schema)
	}
	return schema.judge, nil
}

// checkJSON refuses what is not exactly one JSON value of bounded cost. It calls
// onName, if that is set, with each member's name and its place.
func checkJSON(text []byte, onName func(string, jsontext.Pointer)) error {
	dec := jsontext.NewDecoder(bytes.NewBuffer(text))
	for started := false; !started || dec.StackDepth() > 0; started = true {
		token, err := dec.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			return errors.New("it is empty")
		case err != nil:
			return errors.New(strings.TrimPrefix(err.Error(), "jsontext: "))
		case dec.StackDepth() > maxDepth:
			return fmt.Errorf("it nests deeper than the limit of %d", maxDepth)
		case token.Kind() == '0' && !boundedNumber(token.String()):
			return fmt.Errorf("the number at %q is over the limit of %d digits or an exponent of %d", dec.StackPointer(), maxDigits, maxExponent)
		}
		if kind, n := dec.StackIndex(dec.StackDepth()); onName != nil && kind == '{' && n%2 == 1 && token.Kind() == '"' {
			onName(token.String(), dec.StackPointer())
		}
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("there is more text after the first value")
	}
	return nil
}

func boundedNumber(literal string) bool {
	digits, exponent, scaled := strings.Cut(strings.ToLower(literal), "e")
	n, err := strconv.Atoi(exponent)
	return len(digits) <= maxDigits && (!scaled || err == nil && -maxExponent <= n && n <= maxExponent)
}

func notJSON(err error) Result { return invalid("Output is not valid JSON: %v", err) }

func compileSchema(spec []byte) (*meteredSchema, error) {
	// A $dynamicRef can lead to these without any visible reference.
	var anchored []jsontext.Pointer
	if err := checkJSON(spec, func(name string, at jsontext.Pointer) {
		if name == "$dynamicAnchor" {
			anchored = append(anchored, at.Parent())
		}
	}); err != nil {
		return nil, BadSpec("it is not valid JSON: %v", err)
	}
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(spec))
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // no file and no URL
	if err := errors.Join(err, compiler.AddResource(schemaURL, doc), checkSchemaSize(doc)); err != nil {
		return nil, BadSpec("%v", err)
	}
	root, err := compiler.Compile(schemaURL)
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, BadSpec("it refers to %.200s; a schema must stand alone", outside.URL)
	} else if broken, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, BadSpec("it is not a JSON Schema: %s", problems(broken.Err))
	} else if err != nil {
		return nil, BadSpec("%v", err)
	}
	var dynamic []*jsonschema.Schema
	for _, at := range anchored {
		if s, err := compiler.Compile(schemaURL + "#" + escapePointer(at)); err == nil && s.DynamicAnchor != "" {
			dynamic = append(dynamic, s)
		}
	}
	return meter(root, dynamic)
}

// meteredSchema is a compiled schema whose evaluation stops at a number of steps.
type meteredSchema struct {
	root *jsonschema.Schema
	mu   sync.Mutex
	left int
}

type outOfSteps struct{}

func (m *meteredSchema) judge(_ context.Context, output []byte) (r Result) {
	if err := checkJSON(output, nil); err != nil {
		return notJSON(err)
	}
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(output))
	if err != nil {
		return notJSON(err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	defer func() {
		if p := recover(); p == (outOfSteps{}) {
			r = invalid("Checking the output takes over the limit of %d steps; make it smaller or less deeply nested", maxSteps)
		} else if p != nil {
			panic(p)
		}
	}()
	m.left = maxSteps
	if err := m.root.Validate(doc); err != nil {
		return invalid("Output does not meet the schema: %s", problems(err))
	}
	return Result{Verdict: Valid}
}

var english = message.NewPrinter(language.English)

// problems gives the first few causes of a validation error, in an order that does not vary.
func problems(err error) string {
	top, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err.Error()
	}
	var all []string
	for todo := []*jsonschema.ValidationError{top}; len(todo) > 0 && len(all) < 1000; todo = todo[1:] {
		if e := todo[0]; len(e.Causes) > 0 {
			todo = append(todo, e.Causes...)
		} else {
			all = append(all, fmt.Sprintf("at /%.200s, %.300s", strings.Join(e.InstanceLocation, "/"), e.ErrorKind.LocalizedString(english)))
		}
	}
	slices.Sort(all)
	all = slices.Compact(all)
	return strings.Join(all[:min(len(all), maxProblems)], "; ")
}
