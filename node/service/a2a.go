package service

import (
	"net"
	"net/http"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/node/a2a"
	"github.com/hansa-node/hansa/node/api"
)

func init() { register(feature{bind: (*Service).bindCard}) }

func (s *Service) bindCard() error {
	s.Server.HandleFor(api.Anyone, "GET "+a2a.CardPath, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		card, err := a2a.NewCard(s.Secrets, s.ownURL(r))
		if err != nil {
			s.Server.Refuse(w, api.V1, err)
			return
		}
		serveDocument(w, card)
	}))
	s.Server.HandleFor(api.Anyone, "GET "+a2a.KeysPath, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		serveDocument(w, a2a.Keys(s.Secrets))
	}))
	return nil
}

func serveDocument[T any](w http.ResponseWriter, document T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, document) // if the caller has gone, there is nobody to tell
}

// ownURL returns where a request reached this node. The card signs it, so the
// caller's Host counts only if the operator's settings or certificate have that name.
func (s *Service) ownURL(r *http.Request) string {
	name := (&url.URL{Host: r.Host}).Hostname()
	local := r.Context().Value(http.LocalAddrContextKey).(net.Addr).String()
	switch {
	case slices.Contains(s.Settings.APINames, name) && r.TLS == nil:
		return "https://" + name
	case r.TLS == nil:
		return "http://" + local
	}
	if cert, err := s.Settings.Certificate(); err == nil && cert.Leaf.VerifyHostname(name) == nil {
		_, port, _ := net.SplitHostPort(local)
		return "https://" + net.JoinHostPort(name, port)
	}
	return "https://" + local
}
