// Package client calls a node's actions from Go.
//
//	c := client.New("http://127.0.0.1:7420", token)
//	status, err := client.Call(ctx, c, api.GetStatus, api.None{})
//
// Package [api] declares every action with the types of its input and output.
//
// # Credentials
//
// The token is an agent's, from `hansa agent add`, or the operator's. [Client.As]
// and [Client.With] return copies with other credentials, such as a covenant's
// [api.HeaderSessionToken]. Copies share their connections.
//
// # Refusals and retries
//
// A refusal is an [*Error], whose [Code] is stable. [api.CodePending] means that the
// operation is stored and will be carried out: do not send it again, but wait
// with [Client.Await], or use [Commit] in place of [Call]. After any other error,
// such as a lost connection, a write may or may not have happened. To repeat one
// safely, set [api.HeaderIdempotencyKey] before the first try.
//
// A client has no timeout of its own, so give each call a context with one.
package client

import (
	"bytes"
	"context"
	"crypto/rand"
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

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/node/api"
)

const maxAnswer = 256 << 20

// Client calls one node with one set of credentials. It is safe for concurrent use.
type Client struct {
	// URL is the node's base URL.
	URL    string
	HTTP   *http.Client
	header http.Header
}

// New returns a client that sends a bearer token, unless that is empty.
func New(baseURL, token string) *Client {
	c := &Client{
		URL:    strings.TrimRight(baseURL, "/"),
		HTTP:   &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024, IdleConnTimeout: time.Minute, DisableCompression: true}},
		header: http.Header{"Content-Type": {"application/json"}},
	}
	return c.As(token)
}

// At returns a client with the same credentials for another base URL.
func (c *Client) At(baseURL string) *Client {
	next := *c
	next.URL = strings.TrimRight(baseURL, "/")
	return &next
}

// As returns a client that sends another bearer token, or none.
func (c *Client) As(token string) *Client {
	if token != "" {
		token = "Bearer " + token
	}
	return c.With("Authorization", token)
}

// With returns a client that also sends a header, or no longer does if value is empty.
func (c *Client) With(name, value string) *Client {
	next := *c
	next.header = c.header.Clone()
	if next.header.Set(name, value); value == "" {
		next.header.Del(name)
	}
	return &next
}

// Header returns a header that the client sends, or "".
func (c *Client) Header(name string) string { return c.header.Get(name) }

// Error is a node's refusal.
type Error struct {
	Status int
	api.Failure
	// Body is the whole answer. For a pending operation it has the ids and tokens that are already known.
	Body []byte
}

func (e *Error) Error() string { return e.Failure.Error }

// Code returns the code of the node's refusal in err's chain, or "".
func Code(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}

// Call performs an action.
func Call[In, Out any](ctx context.Context, c *Client, action api.Action[In, Out], in In) (out Out, err error) {
	target, body, err := encode(action.Spec, &in)
	if err != nil {
		return out, err
	}
	answer, err := c.Do(ctx, action.Method, target, body)
	if err == nil {
		err = json.Unmarshal(answer, &out)
	}
	return out, err
}

// Do sends one request, and returns the body of a success.
func (c *Client) Do(ctx context.Context, method, target string, body []byte) ([]byte, error) {
	res, err := c.Open(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	defer res.Close()
	return io.ReadAll(io.LimitReader(res, maxAnswer))
}

// Open is Do for a body or an answer that is a stream. The caller must close the answer.
func (c *Client) Open(ctx context.Context, method, target string, body io.Reader) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.URL+target, body)
	if err != nil {
		return nil, err
	}
	req.Header = c.header
	res, err := c.HTTP.Do(req)
	if err != nil {
		return nil, err
	}
	if res.StatusCode == http.StatusOK || res.StatusCode == http.StatusCreated {
		return res.Body, nil
	}
	defer res.Body.Close()
	refused := &Error{Status: res.StatusCode}
	refused.Body, err = io.ReadAll(io.LimitReader(res.Body, 1<<20))
	if err != nil || json.Unmarshal(refused.Body, &refused.Failure) != nil || refused.Code == "" {
		refused.Failure.Error = fmt.Sprintf("%s answered %s, and may not be a Hansa node", c.URL, res.Status)
	}
	return nil, refused
}

func encode[In any](spec *api.Spec, in *In) (target string, body []byte, err error) {
	return Request(spec, func(p api.Param) (string, bool) {
		field := reflect.ValueOf(in).Elem().FieldByIndex(p.Field.Index)
		return textOf(field), !field.IsZero()
	}, func() ([]byte, error) { return json.Marshal(in) })
}

// Request returns the target and body that ask for an action. It gets the text of
// each of the action's parameters from param, and then the rest of the input from rest.
func Request(spec *api.Spec, param func(api.Param) (text string, set bool), rest func() ([]byte, error)) (target string, body []byte, err error) {
	target, query := spec.Path, url.Values{}
	for _, p := range spec.Params {
		switch text, set := param(p); {
		case p.Place == api.InPath && (text == "" || text == "." || text == ".."):
			return "", nil, fmt.Errorf("%s is required", p.Name)
		case p.Place == api.InPath:
			target = strings.Replace(target, "{"+p.Name+"}", url.PathEscape(text), 1)
		case p.Place == api.InBody:
			body = []byte(text)
		case set:
			query.Set(p.Name, text)
		}
	}
	if len(query) > 0 {
		target += "?" + query.Encode()
	}
	if spec.HasJSONBody() {
		if body, err = rest(); spec.Style == api.Tool {
			body = fmt.Appendf(nil, `{"params":%s}`, body)
		}
	}
	return target, body, err
}

func textOf(field reflect.Value) string {
	if field.Kind() == reflect.Pointer && field.IsNil() {
		return ""
	}
	if m, ok := field.Interface().(encoding.TextMarshaler); ok {
		text, _ := m.MarshalText()
		return string(text)
	}
	return fmt.Sprint(reflect.Indirect(field).Interface())
}

// Await polls a pending operation until it is committed or refused.
func (c *Client) Await(ctx context.Context, operationID string) (op api.Operation, err error) {
	id, err := identity.ParseID(operationID)
	if err != nil {
		return op, err
	}
	return Poll(ctx, c, api.GetOperation, api.OperationRef{ID: id}, func(op api.Operation) bool { return op.State != api.OperationPending })
}

// Poll repeats an action until it succeeds with an output that done accepts, or
// ctx ends. It is for waiting until something has reached a node. A nil done accepts any.
func Poll[In, Out any](ctx context.Context, c *Client, action api.Action[In, Out], in In, done func(Out) bool) (Out, error) {
	var last error
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		out, err := Call(ctx, c, action, in)
		if err == nil && (done == nil || done(out)) {
			return out, nil
		}
		if ctx.Err() == nil {
			last = err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return out, fmt.Errorf("waiting on %s at %s: %w", action.Name, c.URL, errors.Join(ctx.Err(), last))
		}
	}
}

// Commit is Call for a caller that would sooner wait than poll. While the answer
// is "pending" it repeats the action under one idempotency key, until ctx ends.
func Commit[In, Out any](ctx context.Context, c *Client, action api.Action[In, Out], in In) (Out, error) {
	if c.header.Get(api.HeaderIdempotencyKey) == "" {
		c = c.With(api.HeaderIdempotencyKey, rand.Text())
	}
	for {
		if out, err := Call(ctx, c, action, in); Code(err) != api.CodePending {
			return out, err
		}
	}
}
