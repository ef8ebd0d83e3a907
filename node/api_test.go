package node_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/nodetest"
)

func TestBadRequestsAreRefusedByNameAndChangeNothing(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	agent := n.Agent("writer")
	const rest = `"content":"x","provenance":{"method":"measured"}`
	for _, c := range []struct {
		as                 *client.Client
		route, body, names string
		status             int
	}{
		{agent.As(""), "GET /v1/status", "", "token", 401},
		{agent.As(identity.NewToken()), "POST /v1/memory", "{}", "token", 401},
		{agent, "POST /v1/agents", `{"name":"x"}`, "operator", 403},
		{agent, "POST /v1/proposals/x/votes", `{"choice":"yes"}`, "operator", 403},
		{agent, "GET /debug/pprof/", "", "operator", 403},
		{agent.With("Origin", "http://example.com"), "GET /v1/status", "", "origin", 403},
		{agent, "GET /v1/nothing", "", "no route", 404},
		{agent, "GET /v1/memory/mem_x", "", "mem_x", 404},
		{agent, "GET /v1/proofs/x", "", "nothing", 404},
		{agent, "GET /v1/memory?limit=x", "", "limit", 400},
		{agent, "GET /v1/memory?cursor=x", "", "cursor", 400},
		{agent, "GET /v1/memory?limt=1", "", "limt", 400},
		{agent, "POST /v1/memory", `{`, "not valid JSON", 400},
		{agent, "POST /v1/memory", `[]`, "object", 400},
		{agent, "POST /v1/memory", `{"type":"rumour","confidence":1,` + rest + `}`, "type", 400},
		{agent, "POST /v1/memory", `{"type":"claim","confidence":2,` + rest + `}`, "confidence", 400},
		{agent, "POST /v1/memory", `{"type":"claim","confidence":"high",` + rest + `}`, "confidence", 400},
		{agent, "POST /v1/memory", `{"type":"claim","confidence":0,"CONFIDENCE":1,` + rest + `}`, "duplicate", 400},
		{agent, "POST /v1/memory", `{"type":"claim","confidence":1,"review_state":"verified",` + rest + `}`, "review_state", 400},
		{agent, "POST /v1/memory", `{"type":"claim","confidence":1,"n":9007199254740993,` + rest + `}`, "too large", 400},
		{agent, "POST /v1/memory", `{"type":"claim","confidence":1,"visibility":"all",` + rest + `}`, "visibility", 400},
		{agent, "POST /v1/memory", `{"type":"claim","confidence":1,"content":"x","provenance":{"method":"voted","author":"x"}}`, "author", 400},
		{agent, "POST /v1/memory", `{"type":"claim","confidence":1,"pad":"` + strings.Repeat("x", chain.MaxRecord) + `",` + rest + `}`, "limit", 413},
		{agent, "POST /v1/proposals", strings.Repeat(" ", api.DefaultMaxBody+1), "limit", 413},
		{agent, "POST /v1/proposals", `{"kind":"coup","title":"x"}`, "kind", 400},
		{agent, "POST /v1/proposals", `{"kind":"text","titel":"x"}`, "titel", 400},
		{agent, "POST /v1/receipts", "protocol: SACP/0.1\ntype: receipt\ntype: receipt\n", "line 3", 400},
		{agent, "POST /v1/receipts", "protocol: SACP/0.1\na: &x [1]\nb: *x\n", "alias", 400},
		{n.Operator, "POST /v1/agents", `{"name":"A B"}`, "name", 400},
		{n.Operator, "POST /v1/agents", `{"name":"writer"}`, "exists", 409},
	} {
		method, target, _ := strings.Cut(c.route, " ")
		_, err := c.as.Do(t.Context(), method, target, []byte(c.body))
		if refused, ok := errors.AsType[*client.Error](err); !ok || refused.Status != c.status || refused.Code == "" || !strings.Contains(refused.Error(), c.names) {
			t.Errorf("%s %.80s: got %v, want %d naming %q", c.route, c.body, err, c.status, c.names)
		}
	}
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, n.URL+"/livez", nil)
	req.Host = "rebound.example"
	if res, err := agent.HTTP.Do(req); err != nil || res.Body.Close() != nil || res.StatusCode != http.StatusForbidden {
		t.Errorf("another Host: %v, %v", res, err)
	}
	if len(nodetest.Must(t, agent, api.SearchMemory, api.MemoryQuery{}).Items)+len(nodetest.Must(t, agent, api.ListProposals, api.Paging{}).Items) > 0 {
		t.Error("a refused request was stored")
	}
}

func TestTokensAreHashedAndRevocationLasts(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	kept := nodetest.Must(t, n.Operator, api.AddAgent, api.AgentRef{Name: "kept"})
	gone := nodetest.Must(t, n.Operator, api.AddAgent, api.AgentRef{Name: "gone"})
	nodetest.Must(t, n.Operator, api.RevokeAgent, api.AgentRef{Name: "gone"})
	for range 2 {
		nodetest.Refused(t, "unauthorized", n.Operator.As(gone.Token), api.GetStatus, api.None{})
		if got := nodetest.Must(t, n.Operator.As(kept.Token), api.PublishMemory, claim("x")); got.Provenance.Author != n.DID().Actor("kept") {
			t.Errorf("the author is %s", got.Provenance.Author)
		}
		n.Restart()
	}
	n.Stop()
	if err := filepath.WalkDir(string(n.Home), func(path string, d fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		if bytes.Contains(data, []byte(kept.Token)) || d.Name() != config.TokenFile && bytes.Contains(data, []byte(n.Token)) {
			t.Errorf("%s holds a token", path)
		}
		if info, _ := d.Info(); filepath.Dir(path) == string(n.Home) && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
}

func TestARepeatedClaimIsStoredOnceAndAPrivateOneIsItsAuthors(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	author, other := n.Agent("author").With(api.HeaderIdempotencyKey, "k"), n.Agent("other")
	private := claim("mine")
	private.Visibility = chain.Private
	first, again := nodetest.Must(t, author, api.PublishMemory, private), nodetest.Must(t, author, api.PublishMemory, private)
	nodetest.Refused(t, "idempotency_key_reused", author, api.PublishMemory, claim("different"))
	if !bytes.Equal(toJSON(t, first), toJSON(t, again)) || len(nodetest.Must(t, author, api.SearchMemory, api.MemoryQuery{}).Items) != 1 {
		t.Errorf("the repeat gave %+v", again)
	}
	nodetest.Refused(t, "not_found", other, api.GetMemory, api.MemoryRef{ID: first.MemoryID})
	nodetest.Refused(t, "not_found", other, api.GetProof, api.ProofRef{ID: first.MemoryID})
	if got := nodetest.Must(t, other, api.SearchMemory, api.MemoryQuery{}).Items; len(got) > 0 {
		t.Errorf("another agent lists %v", got)
	}
}

func TestTheCursorMissesNoLateArrival(t *testing.T) {
	t.Parallel()
	reader := nodetest.Start(t)
	peer := reader.Invite(identity.Contributor)
	at := func(n *nodetest.Node, text string, when time.Time) api.MemoryRef {
		in := claim(text)
		in.Timestamp = when
		return api.MemoryRef{ID: nodetest.Must(t, n.Operator, api.PublishMemory, in).MemoryID}
	}
	now := time.Now().UTC()
	for i := range 1000 {
		at(reader, fmt.Sprint(i), now)
	}
	seen := map[string]bool{}
	for paging, pages := (api.Paging{Limit: 100}), 0; ; pages++ {
		if pages == 5 {
			nodetest.Await(t, reader.Operator, api.GetMemory, at(peer, "late", now.AddDate(0, 0, -1)), nil)
			reader.Restart()
		}
		page := nodetest.Must(t, reader.Operator, api.SearchMemory, api.MemoryQuery{Paging: paging})
		for _, item := range page.Items {
			if seen[item.MemoryID] {
				t.Fatalf("%s came twice", item.Content)
			}
			seen[item.MemoryID] = true
		}
		if paging.Cursor = page.NextCursor; len(page.Items) == 0 {
			break
		}
	}
	if len(seen) != 1001 {
		t.Errorf("%d claims came", len(seen))
	}
}

func TestAVoteWaitsInTheInbox(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	id := nodetest.Must(t, n.Agent("a"), api.Propose, motion("lunch")).ID
	if inbox := nodetest.Must(t, n.Operator, api.ListInbox, api.None{}).Items; len(inbox) != 1 || inbox[0].ID != id {
		t.Fatalf("inbox: %+v", inbox)
	}
	nodetest.Must(t, n.Operator, api.AnswerInbox, api.InboxAnswer{ID: id, Approve: new(false)})
	if p := nodetest.Must(t, n.Operator, api.GetProposal, api.ProposalRef{ID: id}); p.State != governance.Rejected || len(nodetest.Must(t, n.Operator, api.ListInbox, api.None{}).Items) > 0 {
		t.Errorf("the proposal is %s", p.State)
	}
}

func TestOpenAPIDescribesEveryAction(t *testing.T) {
	t.Parallel()
	var doc struct {
		Paths map[string]map[string]struct {
			ID string `json:"operationId"`
		} `json:"paths"`
	}
	text := nodetest.Must(t, nodetest.Start(t).Operator, api.OpenAPI, api.None{})
	fromJSON(t, text, &doc)
	for _, spec := range api.Actions() {
		if got := doc.Paths[spec.Path][strings.ToLower(spec.Method)].ID; got != spec.Name || spec.Help == "" {
			t.Errorf("%s %s is described as %q", spec.Method, spec.Path, got)
		}
	}
	if bytes.Contains(text, []byte(`"null"`)) {
		t.Error("a schema has a union with null")
	}
}
