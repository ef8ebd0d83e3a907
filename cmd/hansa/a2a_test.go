package main

import (
	"crypto/ed25519"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/node/a2a"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/nodetest"
)

func fetchJSON[T any](t *testing.T, url string) (v T) {
	t.Helper()
	req, _ := http.NewRequestWithContext(t.Context(), "GET", url, nil)
	req.Host = "localhost:1" // which the node must not sign
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	if err := json.UnmarshalRead(res.Body, &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func TestTheAgentCardIsSignedByTheKeyInTheLedger(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	card := fetchJSON[a2a.Card](t, n.URL+a2a.CardPath)
	if card.Interfaces[0].URL != n.URL+"/mcp" {
		t.Errorf("interfaces: %v", card.Interfaces)
	}
	fields := fetchJSON[map[string]jsontext.Value](t, n.URL+a2a.CardPath)
	delete(fields, "signatures")
	payload, _ := identity.Marshal(fields)
	signature := card.Signatures[0]
	signed, err := jose.ParseSignedCompact(signature.Protected+"."+base64.RawURLEncoding.EncodeToString(payload)+"."+signature.Signature, []jose.SignatureAlgorithm{jose.EdDSA})
	if err != nil {
		t.Fatal(err)
	}
	header := signed.Signatures[0].Protected
	keys := fetchJSON[jose.JSONWebKeySet](t, header.ExtraHeaders["jku"].(string))
	key := keys.Key(header.KeyID)[0].Key.(ed25519.PublicKey)
	if _, err := signed.Verify(key); err != nil || header.ExtraHeaders["typ"] != "JOSE" {
		t.Errorf("%v, with %+v", err, header)
	}
	if signed.DetachedVerify([]byte(strings.Replace(string(payload), "/mcp", "/other", 1)), key) == nil {
		t.Error("a changed card verifies")
	}
	document := nodetest.Must(t, n.Operator, api.ResolveDID, api.NodeRef{DID: string(n.DID())})
	if !slices.ContainsFunc(document.Methods, func(m identity.Method) bool { return m.ID == header.KeyID && m.Key == identity.PublicKey(key).String() }) {
		t.Errorf("%s is not in %+v", header.KeyID, document)
	}
}
