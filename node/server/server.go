// Package server serves declared actions over HTTP.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/store"
	"github.com/hansa-node/hansa/node/api"
)

// Caller is the holder of a bearer token. The zero value is nobody.
type Caller struct {
	Operator bool
	// Agent is the agent's name, and empty for the operator.
	Agent string
}

// Known reports whether the caller showed a valid bearer token.
func (c Caller) Known() bool { return c != Caller{} }

// Call is one request for an action, by any transport.
type Call struct {
	context.Context
	Caller
	Spec *api.Spec
	// Header has the caller's other credentials and its idempotency key. Reply has headers to send back.
	Header, Reply http.Header
	// Target and Body are what was asked, to tell a repeat from another request.
	Target string
	Body   []byte
}

// Server routes requests to handlers. Bind every action before it serves.
type Server struct {
	// IsGuest reports whether a call with no bearer token may use the actions for [api.Guest].
	IsGuest func(*Call) bool

	// Names are the host names that it answers to without TLS, besides localhost.
	Names []string
	// Limit, if set, may refuse a call before its input is read. Otherwise done is called when the call ends.
	Limit func(*Call) (done func(), err error)
	// Observe, if set, is told of each action that was answered on its HTTP route.
	Observe func(spec *api.Spec, status int, took time.Duration)

	authenticate func(token string) Caller
	log          *slog.Logger
	mux          *http.ServeMux
	bound        map[*api.Spec]Handler
	open         connections
	heavy        *heavy
}

// Handler runs an action on an input that fill sets, and returns its output as JSON.
type Handler func(c *Call, fill func(input any) error) ([]byte, error)

// New returns a server with no actions. It learns who holds a token from authenticate.
func New(authenticate func(token string) Caller, log *slog.Logger) *Server {
	s := &Server{authenticate: authenticate, log: log, mux: http.NewServeMux(), bound: map[*api.Spec]Handler{}, open: newConnections(), heavy: newHeavy()}
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.Refuse(w, api.V1, refusal.NotFound.New("no_such_route", "there is no route %.10s %.100q; /v1/openapi.json lists them", r.Method, r.URL.Path))
	})
	return s
}

// Bind gives an action its handler.
func Bind[In, Out any](s *Server, action api.Action[In, Out], handle func(*Call, In) (Out, error)) {
	handler := func(c *Call, fill func(any) error) (_ []byte, err error) {
		defer store.Catch(&err)
		if err := s.admit(c, action.Who); err != nil {
			return nil, err
		}
		if s.Limit != nil {
			done, err := s.Limit(c)
			if err != nil {
				return nil, err
			}
			defer done()
		}
		var in In
		if err := fill(&in); err != nil {
			return nil, err
		}
		out, err := handle(c, in)
		if err != nil {
			return nil, err
		}
		return encode(&out)
	}
	s.bound[action.Spec] = handler
	s.mux.Handle(action.Method+" "+action.Path, route{s, action.Spec, handler})
}

// Handler returns the handler of a declared action, for a transport other than the HTTP routes.
func (s *Server) Handler(spec *api.Spec) Handler { return s.bound[spec] }

// HandleFor adds a route that is not an action, such as a page or a stream.
func (s *Server) HandleFor(who api.Who, pattern string, handler http.Handler) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if err := s.admit(&Call{Context: r.Context(), Caller: s.CallerOf(r.Header), Header: r.Header}, who); err != nil {
			s.Refuse(w, api.V1, err)
			return
		}
		handler.ServeHTTP(w, r)
	})
}

// Complete returns an error if a declared action has no handler.
func (s *Server) Complete() (err error) {
	for _, spec := range api.Actions() {
		if s.bound[spec] == nil {
			err = errors.Join(err, fmt.Errorf("the action %s has no handler", spec.Name))
		}
	}
	return err
}

func (s *Server) admit(c *Call, who api.Who) (err error) {
	defer store.Catch(&err)
	if who == api.Guest && !c.Known() && !s.IsGuest(c) {
		who = api.Agent
	}
	return c.Permitted(who)
}

// Permitted refuses a caller who lacks the bearer token that who stands for.
func (c Caller) Permitted(who api.Who) error {
	switch {
	case who != api.Agent && who != api.Operator:
	case !c.Known():
		return refusal.Unauthorized.New("unauthorized", "send a valid token of this node as `Authorization: Bearer TOKEN`")
	case who == api.Operator && !c.Operator:
		return refusal.Forbidden.New("operator_required", "this needs the operator's token; an agent cannot do it")
	}
	return nil
}

// CallerOf returns who holds the bearer token in a request's headers.
func (s *Server) CallerOf(h http.Header) Caller {
	scheme, token, _ := strings.Cut(h.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return Caller{}
	}
	return s.authenticate(strings.TrimSpace(token))
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.open.crowded() {
		w.Header().Set("Connection", "close")
	}
	if err := s.checkOrigin(r); err != nil {
		s.Refuse(w, api.V1, err)
		return
	}
	s.mux.ServeHTTP(w, r)
}

// checkOrigin keeps web pages out: those of another origin, and those whose own name was pointed at this machine.
// Over TLS, the browser has checked the name against the certificate.
func (s *Server) checkOrigin(r *http.Request) error {
	host := r.Host
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	if _, err := netip.ParseAddr(strings.Trim(host, "[]")); err != nil && host != "localhost" && r.TLS == nil && !slices.Contains(s.Names, host) {
		return refusal.Forbidden.New("bad_host", "the API does not answer to the name %.100q; use its IP address or localhost, or add the name to api_names", host)
	}
	if origin := r.Header.Get("Origin"); origin != "" {
		if u, err := url.Parse(origin); err != nil || u.Host != r.Host {
			return refusal.Forbidden.New("bad_origin", "a page from another origin cannot call this API")
		}
	}
	return nil
}
