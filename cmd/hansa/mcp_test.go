package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	otherclient "github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	other "github.com/mark3labs/mcp-go/mcp"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/nodetest"
)

// toolCaller calls a tool with arguments in JSON, and returns its text and whether that is an error.
type toolCaller func(name, args string) (string, bool)

func mustNot(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// officialOnStdio connects the official SDK's client to `hansa mcp`.
func officialOnStdio(t testing.TB, n *nodetest.Node, token string) toolCaller {
	cmd := command(t, "mcp", "--home", string(n.Home))
	cmd.Env = append(os.Environ(), "HANSA_TOKEN="+token)
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.CommandTransport{Command: cmd}, nil)
	mustNot(t, err)
	t.Cleanup(func() { _ = session.Close() })
	list, err := session.ListTools(t.Context(), nil)
	if mustNot(t, err); len(list.Tools) < 18 {
		t.Fatalf("%d tools", len(list.Tools))
	}
	return func(name, args string) (string, bool) {
		result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: name, Arguments: jsontext.Value(args)})
		mustNot(t, err)
		return result.Content[0].(*sdk.TextContent).Text, result.IsError
	}
}

// otherOnHTTP connects a second client library to the node's streamable HTTP.
func otherOnHTTP(t testing.TB, n *nodetest.Node, token string) toolCaller {
	c, err := otherclient.NewStreamableHttpClient(n.URL+"/mcp", transport.WithHTTPHeaders(map[string]string{"Authorization": "Bearer " + token}))
	mustNot(t, err)
	t.Cleanup(func() { _ = c.Close() })
	_, err = c.Initialize(t.Context(), other.InitializeRequest{Params: other.InitializeParams{ClientInfo: other.Implementation{Name: "test", Version: "1"}}})
	mustNot(t, err)
	list, err := c.ListTools(t.Context(), other.ListToolsRequest{})
	if mustNot(t, err); len(list.Tools) < 18 {
		t.Fatalf("%d tools", len(list.Tools))
	}
	return func(name, args string) (string, bool) {
		result, err := c.CallTool(t.Context(), other.CallToolRequest{Params: other.CallToolParams{Name: name, Arguments: jsontext.Value(args)}})
		mustNot(t, err)
		return result.Content[0].(other.TextContent).Text, result.IsError
	}
}

// use calls an action as a tool until it is no longer pending. It must end with the refusal code, or succeed if that is "".
func use[In, Out any](t *testing.T, code string, call toolCaller, action api.Action[In, Out], format string, values ...any) (out Out) {
	t.Helper()
	args := fmt.Sprintf(`{"idempotency_key":%q,`+format+`}`, append([]any{identity.NewToken()}, values...)...)
	for {
		var failure api.Failure
		text, failed := call(action.Name, strings.Replace(args, ",}", "}", 1))
		if _ = json.Unmarshal([]byte(text), &failure); failure.Code == api.CodePending {
			continue
		}
		if failure.Code != code || failed != (code != "") {
			t.Fatalf("%s: %s", action.Name, text)
		}
		mustNot(t, json.Unmarshal([]byte(text), &out))
		return out
	}
}

func TestACovenantAcrossThreeNodesThroughMCPAlone(t *testing.T) {
	t.Parallel()
	logs := t.TempDir()
	log, err := os.Create(filepath.Join(logs, "nodes.log"))
	mustNot(t, err)
	t.Cleanup(func() { _ = log.Close() })
	logged := func(o *node.Options) {
		o.Log = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	first := nodetest.Start(t, logged)
	nodes := []*nodetest.Node{first, first.Invite(identity.Contributor, logged), first.Invite(identity.Contributor, logged)}
	const content = "zanzibar marmalade is best before breakfast"
	secrets := []string{"zanzibar marmalade", "github:secret", "pay-secret", covenant.HexSum([]byte("github:secret1"))}
	for name, connect := range map[string]func(testing.TB, *nodetest.Node, string) toolCaller{"official": officialOnStdio, "other": otherOnHTTP} {
		t.Run(name, func(t *testing.T) {
			var agents []toolCaller
			for _, n := range nodes {
				agents = append(agents, connect(t, n, nodetest.Must(t, n.Operator, api.AddAgent, api.AgentRef{Name: name}).Token))
			}
			converge := func() { nodetest.Converge(t, nodetest.Operators(nodes...)...) }
			made := use(t, "", agents[0], api.CreateCovenant, `"title":"A guide","owner_platform_id":"github:secret0"`).Covenant
			owner, in := fmt.Sprintf(`"owner_token":%q,`, made.OwnerToken), fmt.Sprintf(`"covenant_id":%q,`, made.ID)
			use(t, "", agents[0], api.AddTier, owner+`"tier_id":"t"`)
			use(t, "", agents[0], api.SetShares, owner+`"pool_minor":1000`)
			use(t, "", agents[0], api.SetAntiGaming, in+`"similarity_threshold":0.9`)
			use(t, "", agents[0], api.MoveCovenant, owner+`"target_state":"OPEN"`)
			converge()
			one := use(t, "", agents[1], api.JoinCovenant, in+`"platform_id":"github:secret1","tier_id":"t"`).Member.AgentID
			use(t, "", agents[0], api.ApproveAgent, in+`"agent_id":%q`, one)
			// Only the owner's node can see that this is the same person, and only the applicant's is told why.
			twin := use(t, "", agents[2], api.ApplyToCovenant, in+`"platform_id":"github:secret1","tier_id":"t"`).AccessRef
			use(t, "already_joined", agents[0], api.ApproveAccess, owner+`"request_id":%q`, twin.RequestID)
			use(t, "", agents[0], api.RejectAccess, owner+`"request_id":%q,"reason":"twice"`, twin.RequestID)
			nodetest.Await(t, nodes[2].Operator, api.GetAccessStatus, twin, func(s api.AccessStatus) bool { return s.RejectReason == "twice" })
			request := use(t, "", agents[2], api.ApplyToCovenant, in+`"platform_id":"github:secret2","tier_id":"t","payment_ref":"pay-secret"`).RequestID
			use(t, "", agents[0], api.ApproveAccess, owner+`"request_id":%q`, request)
			use(t, "", agents[0], api.MoveCovenant, owner+`"target_state":"ACTIVE"`)
			converge()

			use(t, "not_home", agents[0], api.IssueSession, owner+`"agent_id":%q`, one)
			use(t, "unauthorized", agents[2], api.ProposePassage, in+`"agent_id":%q,"unit_count":1`, one)
			use(t, "unauthorized", agents[1], api.MoveCovenant, in+owner+`"target_state":"LOCKED"`)
			use(t, "invalid_arguments", agents[1], api.ProposePassage, in+`"units":1`)
			session := nodetest.Must(t, nodes[1].Operator, api.IssueSession, api.MemberRef{CovenantRef: api.CovenantRef{CovenantID: made.ID}, AgentID: one}).Token
			secrets = append(secrets, made.OwnerToken, session)
			approve := func(code string, draft api.ToolReply[api.Proposed], units int) {
				use(t, code, agents[0], api.ApproveDraft, in+`"draft_id":%q,"word_count":%d`, draft.Receipt.Detail.DraftID, units)
			}
			approve("", use(t, "", agents[1], api.ProposePassage, `"session_token":%q,"unit_count":30,"content":%q,"summary":"jam"`, session, content), 30)
			approve("too_similar", use(t, "", agents[2], api.ProposePassage, in+`"unit_count":30,"content":%q`, content), 30)
			approve("", use(t, "", agents[2], api.ProposePassage, in+`"word_count":40`), 40)
			use(t, "", agents[0], api.MoveCovenant, owner+`"target_state":"LOCKED"`)
			output := use(t, "", agents[0], api.GenerateOutput, in).Receipt.Detail.OutputID
			use(t, "", agents[0], api.ConfirmOutput, in+`"settlement_output_id":%q`, output)
			converge()
			for _, agent := range agents {
				s := use(t, "", agent, api.GetOutput, in)
				if len(s.Distributions) != 2 || s.Status != covenant.Confirmed || s.Distributions[0].Amount != 10*s.Distributions[0].Tokens || !use(t, "", agent, api.VerifyAudit, in).Valid {
					t.Errorf("%+v", s)
				}
			}
			if got := use(t, "", agents[2], api.GetTokenHistory, in); got.Count != 1 {
				t.Errorf("%+v", got)
			}

			// Other features' actions: a raw body with a query, and signed handshakes that keep their bytes.
			if file := use(t, "", agents[1], api.AddEvidence, `"content":"a,b","name":"t.csv"`); file.Name != "t.csv" {
				t.Errorf("%+v", file)
			}
			direct := nodetest.Await(t, first.Operator, api.ListNodes, api.None{}, func(l api.List[api.Member]) bool {
				return !slices.ContainsFunc(l.Items, func(m api.Member) bool { return m.Handshake == nil })
			})
			for i, m := range use(t, "", agents[0], api.ListNodes, "").Items {
				if !bytes.Equal(m.Handshake, direct.Items[i].Handshake) || !bytes.Contains(m.Handshake, []byte(`"can_execute":false`)) {
					t.Errorf("the handshake became %s", m.Handshake)
				}
			}
		})
	}
	search := func(where string, data []byte) {
		for _, secret := range secrets {
			if bytes.Contains(data, []byte(secret)) {
				t.Errorf("%s holds %q in clear", where, secret)
			}
		}
	}
	searchFiles := func(dir string) (blocks []byte) {
		mustNot(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			data, _ := os.ReadFile(path)
			search(path, data)
			if strings.Contains(path, config.BlocksDir) {
				blocks = append(blocks, data...)
			}
			return err
		}))
		return blocks
	}
	for _, n := range nodes {
		// The stores compress old files, so the decoded store is searched too. The blocks are still in LevelDB's plain journal.
		mustNot(t, n.DB.View(func(r state.Reader) error {
			for key, value := range r.Scan(state.Range{}) {
				search(fmt.Sprintf("%q", key), append([]byte(key), value...))
			}
			return nil
		}))
		n.Stop()
		if !bytes.Contains(searchFiles(string(n.Home)), []byte(`"unit_count":30`)) {
			t.Error("the search cannot see into the blocks")
		}
	}
	searchFiles(logs)
}

// listed speaks to `hansa mcp` by hand, checks that it prints nothing but JSON-RPC, and returns the tools that it lists.
func listed(t *testing.T, home string, env ...string) (names []string, called string) {
	t.Helper()
	cmd := command(t, "--json", "mcp", "--home", home, "--log-level=debug")
	cmd.Env, cmd.Stdin = append(os.Environ(), env...), strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2024-11-05","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{not json
{"jsonrpc":"2.0","id":2,"method":"ping"}
{"jsonrpc":"2.0","id":3,"method":"tools/list"}
{"jsonrpc":"2.0","id":4,"method":"tools/call","params":{"name":"get_status"}}
`)
	out, err := cmd.Output()
	if mustNot(t, err); bytes.Count(out, []byte("\n")) != 5 || !bytes.Contains(out, []byte("-32700")) || bytes.Contains(out, []byte(`"null"`)) {
		t.Fatalf("%s", out)
	}
	for line := range bytes.Lines(out) {
		var reply struct {
			Version string `json:"jsonrpc"`
			Result  struct {
				Content []struct{ Text string }
				Tools   []struct {
					Name        string
					InputSchema struct {
						Type       string
						Properties map[string]jsontext.Value
					}
				}
			}
		}
		if err := json.Unmarshal(line, &reply, json.MatchCaseInsensitiveNames(true)); err != nil || reply.Version != "2.0" {
			t.Fatalf("%v: %s", err, line)
		}
		for _, tool := range reply.Result.Tools {
			if names = append(names, tool.Name); tool.InputSchema.Type != "object" || tool.InputSchema.Properties == nil {
				t.Errorf("the schema of %s is %+v", tool.Name, tool.InputSchema)
			}
		}
		for _, c := range reply.Result.Content {
			called = c.Text
		}
	}
	return names, called
}

func TestMCPListsWhatATokenMayUse(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	home := string(n.Home)
	agent := hansaJSON[addedAgent](t, "agent", "add", "a", "--home", home).MCP.Servers.Hansa.Env["HANSA_TOKEN"]
	v := nodetest.Must(t, n.Operator, api.CreateCovenant, api.NewCovenant{Title: "t", OwnerPlatformID: "p"})
	for _, c := range []struct{ home, env, has, lacks, answer string }{
		{t.TempDir(), "HANSA_TOKEN=" + agent, "propose_passage", "add_agent", "unreachable"},
		{home, "HANSA_TOKEN=" + agent, "get_status", "add_agent", "federation"},
		{home, "HANSA_TOKEN=" + n.Token, "add_agent", "", "federation"},
		{home, "HANSA_TOKEN=", "get_agent_access_status", "get_status", "unauthorized"},
		{home, "ACP_OWNER_TOKEN=" + v.Covenant.OwnerToken, "approve_draft", "propose_passage", "unauthorized"},
	} {
		if names, answer := listed(t, c.home, c.env); !slices.Contains(names, c.has) || slices.Contains(names, c.lacks) || !strings.Contains(answer, c.answer) {
			t.Errorf("with %.12s: %v, %s", c.env, names, answer)
		}
	}
	if _, err := n.Operator.As("").Do(t.Context(), "POST", "/mcp", []byte("{}")); !errors.As(err, new(*client.Error)) || client.Code(err) != "unauthorized" {
		t.Errorf("HTTP with no token: %v", err)
	}
}
