package mcp

import (
	"bytes"
	"io"
	"log/slog"
	"net/http"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
)

// Path is where a node serves MCP.
const Path = "/mcp"

// Handler serves streamable HTTP, with no sessions. Calls go to routes with the request's own credentials.
func Handler(routes http.Handler) (http.Handler, error) {
	local := client.New("http://localhost", "")
	local.HTTP = &http.Client{Transport: inProcess{routes}}
	server, err := NewServer(func(h http.Header) (*client.Client, error) {
		c := local
		for _, name := range []string{"Authorization", api.HeaderOwnerToken, api.HeaderSessionToken, api.HeaderCovenantID, api.HeaderAgentID} {
			c = c.With(name, h.Get(name))
		}
		return c, nil
	}, slog.New(slog.DiscardHandler))
	// The node's own server has checked Host and Origin by now.
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, DisableLocalhostProtection: true, MaxRequestBodyBytes: maxMessage(),
	}), err
}

// inProcess is a transport to a handler of the same process.
type inProcess struct{ routes http.Handler }

func (t inProcess) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	if req.RequestURI = req.URL.RequestURI(); req.Body == nil {
		req.Body = http.NoBody
	}
	w := &recorder{Response: http.Response{StatusCode: http.StatusOK, Header: http.Header{}}}
	t.routes.ServeHTTP(w, req)
	w.Body = io.NopCloser(&w.body)
	return &w.Response, nil
}

type recorder struct {
	http.Response
	body bytes.Buffer
}

func (r *recorder) Header() http.Header         { return r.Response.Header }
func (r *recorder) WriteHeader(status int)      { r.StatusCode = status }
func (r *recorder) Write(b []byte) (int, error) { return r.body.Write(b) }
