package server

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/node/api"
)

// route is an action's HTTP route.
type route struct {
	server  *Server
	spec    *api.Spec
	handler Handler
}

func (rt route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	c := &Call{Context: r.Context(), Caller: rt.server.CallerOf(r.Header), Spec: rt.spec, Header: r.Header, Reply: w.Header(), Target: r.RequestURI}
	out, err := rt.run(c, r)
	status := http.StatusOK
	if rt.spec.Created {
		status = http.StatusCreated
	}
	if err == nil {
		err = rt.server.heavy.send(w, rt.spec, status, out)
	}
	if err != nil {
		f := rt.server.Explain(rt.spec.Style, err)
		status = f.Status
		f.write(w)
	}
	if rt.server.Observe != nil {
		rt.server.Observe(rt.spec, status, time.Since(start))
	}
}

func (rt route) run(c *Call, r *http.Request) ([]byte, error) {
	done := func() {}
	defer func() { done() }()
	return rt.handler(c, func(input any) (err error) {
		if c.Body, err = readBody(r, rt.spec.MaxBody); err != nil {
			return err
		}
		if done, err = rt.server.heavy.await(c); err != nil { // after the body, so that a slow sender holds no turn
			return err
		}
		if rt.spec.HasJSONBody() {
			if err := decodeBody(rt.spec.Style, c.Body, input); err != nil {
				return err
			}
		}
		return setParams(c, r, input)
	})
}

func readBody(r *http.Request, limit int64) (body []byte, err error) {
	switch {
	case r.ContentLength < 0:
		body, err = io.ReadAll(io.LimitReader(r.Body, limit+1))
	case r.ContentLength <= limit:
		body = make([]byte, r.ContentLength)
		_, err = io.ReadFull(r.Body, body)
	}
	switch {
	case r.ContentLength > limit || int64(len(body)) > limit:
		return nil, refusal.TooLarge.New("body_too_large", "the request is over the limit of %d bytes", limit)
	case err != nil:
		return nil, refusal.Invalid.New("body_unreadable", "the request's body cannot be read: %v", err)
	}
	return body, nil
}

func decodeBody(style api.Style, body []byte, input any) error {
	if style == api.Tool {
		input = &struct {
			Params any `json:"params"`
		}{input}
	}
	return Decode(style, bytes.TrimPrefix(body, []byte("\ufeff")), input)
}

// Matching names loosely is what makes {"amount": 1, "AMOUNT": 9} a repeated key, and so an error.
var (
	lenient = json.MatchCaseInsensitiveNames(true)
	strict  = json.JoinOptions(lenient, json.RejectUnknownMembers(true))
)

// Decode reads an action's input from JSON, and names the field that is wrong.
func Decode(style api.Style, text []byte, input any) error {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil
	}
	options := lenient
	if style == api.V1 {
		options = strict
	}
	err := json.Unmarshal(text, input, options)
	if err == nil {
		return nil
	}
	if bad, ok := errors.AsType[*json.SemanticError](err); ok {
		field := strings.ReplaceAll(strings.TrimPrefix(string(bad.JSONPointer), "/"), "/", ".")
		switch {
		case field == "":
			return refusal.Invalid.New("invalid_json", "the body must be a JSON object")
		case errors.Is(err, json.ErrUnknownName):
			return refusal.Field(fmt.Sprintf("%.80q", field), "is not a field of this request")
		case bad.Err != nil && !isNumber(bad.GoType):
			return refusal.Field(fmt.Sprintf("%.80s", field), "is not valid: %.200s", bad.Err.Error())
		}
		return refusal.Field(fmt.Sprintf("%.80s", field), "must be %s", describe(bad.GoType))
	}
	return refusal.Invalid.New("invalid_json", "the body is not valid JSON: %.300s", strings.TrimPrefix(err.Error(), "jsontext: "))
}

func isNumber(t reflect.Type) bool {
	return t != nil && t.Kind() >= reflect.Int && t.Kind() <= reflect.Float64
}

func describe(t reflect.Type) string {
	switch {
	case t == nil:
		return "of another type"
	case t.Kind() == reflect.Float64:
		return "a number"
	case isNumber(t):
		return "a whole number in range"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Slice:
		return "a list"
	case t.Kind() == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return "a string"
	}
	return "an object"
}

func setParams(c *Call, r *http.Request, input any) error {
	if len(c.Spec.Params) == 0 && r.URL.RawQuery == "" {
		return nil
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return refusal.Invalid.New("invalid_query", "the query is malformed: %v", err)
	}
	for _, p := range c.Spec.Params {
		var text string
		switch p.Place {
		case api.InPath:
			text = r.PathValue(p.Name)
		case api.InQuery:
			text = query.Get(p.Name)
			query.Del(p.Name)
		case api.InBody:
			text = string(c.Body)
		}
		if text == "" {
			continue
		}
		if err := setText(reflect.ValueOf(input).Elem().FieldByIndex(p.Field.Index), text); err != nil {
			return refusal.Field(p.Name, "is not valid: %v", err)
		}
	}
	for name := range query {
		if c.Spec.Style == api.V1 {
			return refusal.Field(fmt.Sprintf("%.80q", name), "is not a parameter of this request")
		}
	}
	return nil
}

func setText(field reflect.Value, text string) error {
	if parser, ok := field.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return parser.UnmarshalText([]byte(text))
	}
	if field.Kind() == reflect.String {
		field.SetString(text)
	} else if json.Unmarshal(jsontext.Value(text), field.Addr().Interface()) != nil {
		return fmt.Errorf("it must be %s", describe(field.Type()))
	}
	return nil
}
