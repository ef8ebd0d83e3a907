// Package api declares every action of a node, once: its name, its input and
// output, who may call it, and a line of help. The HTTP route, the OpenAPI entry
// and the client call all come from that declaration.
package api

import (
	"reflect"
	"slices"
	"strings"
)

// Who is the credential that an action needs.
type Who int

// The credentials.
const (
	// Agent is any bearer token of the node: an agent's or the operator's.
	Agent Who = iota
	// Operator is the operator's bearer token. Whatever needs a human needs this.
	Operator
	// Anyone needs no token.
	Anyone
	// Guest is any token of the node, a covenant's included, or none if the operator allows that.
	Guest
	// Owner is a covenant's X-Owner-Token. The handler checks this credential and
	// those below, since they depend on which covenant is meant.
	Owner
	// Session is a member's X-Session-Token, or the bearer token of the agent that it is bound to.
	Session
	// OwnerSession is Owner or the owner's Session, and Party is Owner or any Session.
	OwnerSession
	Party
	// Bridge is the X-Bridge-Secret that the node was started with.
	Bridge
)

// Style is the conventions that a route follows.
type Style int

// The styles.
const (
	// V1 refuses unknown fields, and answers 202 for what is not yet committed.
	V1 Style = iota
	// ACP ignores unknown fields, and answers 503 for what is not yet committed,
	// since its clients read any 2xx as done.
	ACP
	// Tool is ACP with the input inside {"params": ...}.
	Tool
)

// DefaultMaxBody is the size limit of a request, in bytes, unless its action has another.
const DefaultMaxBody = 64 << 10

// Spec describes an action.
//
// An input field is filled from the path if the path names it, from the query if
// the method is GET or it has the tag `in:"query"`, and otherwise from the JSON
// body. A string with the tag `in:"body"` gets the whole body, whatever its type.
// A `jsonschema` tag is the field's help.
type Spec struct {
	Name, Help   string
	Method, Path string
	Who          Who
	Style        Style
	// Created makes success 201.
	Created bool
	MaxBody int64

	In, Out reflect.Type
	// Params are the input's fields that do not travel in a JSON body.
	Params []Param
}

// Place is where in a request a field travels.
type Place string

// The places.
const (
	InPath  Place = "path"
	InQuery Place = "query"
	InBody  Place = "body"
)

// Param is an input field that does not travel in a JSON body.
type Param struct {
	Name  string
	Place Place
	Field reflect.StructField
}

// Action is a declared action with input In and output Out.
type Action[In, Out any] struct{ *Spec }

var declared []*Spec

// Declare adds an action. Call it only to set a package-level variable.
func Declare[In, Out any](s Spec) Action[In, Out] {
	s.In, s.Out = reflect.TypeFor[In](), reflect.TypeFor[Out]()
	if s.Style == Tool {
		s.Method, s.Path = "POST", "/tools/"+s.Name
	}
	if s.MaxBody == 0 {
		s.MaxBody = DefaultMaxBody
	}
	for _, field := range reflect.VisibleFields(s.In) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		place := Place(field.Tag.Get("in"))
		if strings.Contains(s.Path, "{"+name+"}") {
			place = InPath
		} else if s.Method == "GET" {
			place = InQuery
		}
		if name != "" && place != "" {
			s.Params = append(s.Params, Param{name, place, field})
		}
	}
	declared = append(declared, &s)
	return Action[In, Out]{&s}
}

// Actions returns every declared action, in order of name.
func Actions() []*Spec {
	return slices.SortedFunc(slices.Values(declared), func(a, b *Spec) int { return strings.Compare(a.Name, b.Name) })
}

// HasJSONBody reports whether the action's input travels, at least in part, as JSON.
func (s *Spec) HasJSONBody() bool {
	return s.Method != "GET" && !slices.ContainsFunc(s.Params, func(p Param) bool { return p.Place == InBody })
}

// None is the input or output of an action that has none.
type None = struct{}

// Paging is the input of a list.
type Paging struct {
	Limit  int    `json:"limit,omitzero" jsonschema:"at most 1000; the default is 100"`
	Cursor string `json:"cursor,omitzero" jsonschema:"next_cursor of the page before"`
}

// Page is part of a list. The last page is empty, and its cursor finds later arrivals.
type Page[T any] struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"next_cursor"`
}

// List is a whole list.
type List[T any] struct {
	Items []T `json:"items"`
}

// Failure is the body of every answer that is not a success.
type Failure struct {
	Error string `json:"error"`
	Code  string `json:"code"`
	// OperationID is set with the code "pending": poll it at /v1/operations/{operation_id}.
	OperationID string `json:"operation_id,omitzero"`
}

// CodePending is the code of an operation that is stored and not yet committed.
const CodePending = "pending"

// Headers of the covenant protocol, and the one that makes a retry safe.
const (
	HeaderOwnerToken     = "X-Owner-Token"
	HeaderSessionToken   = "X-Session-Token"
	HeaderCovenantID     = "X-Covenant-Id"
	HeaderAgentID        = "X-Agent-Id"
	HeaderTokenWarning   = "Acp-Token-Warning"
	HeaderIdempotencyKey = "Idempotency-Key"
)

// Self stands for the id of the covenant or the member that the caller's token is for.
const Self = "self"
