package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	otherclient "github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	other "github.com/mark3labs/mcp-go/mcp"

	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/nodetest"
)

// connectAs does what a client does with its settings.
func connectAs(t *testing.T, settings string) *otherclient.Client {
	t.Helper()
	var file struct {
		Servers map[string]struct {
			mcpServer
			URL     string            `json:"url"`
			Headers map[string]string `json:"headers"`
		} `json:"mcpServers"`
	}
	mustNot(t, json.Unmarshal([]byte(settings), &file, json.RejectUnknownMembers(true)))
	s := file.Servers["hansa"]
	if s.URL != "" {
		c, err := otherclient.NewStreamableHttpClient(s.URL, transport.WithHTTPHeaders(s.Headers))
		mustNot(t, err)
		return c
	}
	env := []string{"HANSA_HOME=" + filepath.Join(t.TempDir(), "absent")} // as for another user
	for name, value := range s.Env {
		env = append(env, name+"="+value)
	}
	c, err := otherclient.NewStdioMCPClient(s.Command, env, s.Args...)
	mustNot(t, err)
	return c
}

func TestMCPSettingsWorkAsPasted(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	added := hansaJSON[struct {
		Token string         `json:"token"`
		MCP   jsontext.Value `json:"mcp"`
	}](t, "agent", "add", "scout", "--home", string(n.Home))
	all := []string{string(added.MCP)}
	fill := strings.NewReplacer("http://"+config.DefaultAPI, n.URL, "${env:HANSA_TOKEN}", added.Token, "...", added.Token, `"command": "hansa"`, `"command": "`+binary(t)+`"`)
	for _, block := range regexp.MustCompile("(?ms)^```json\n(.*?)^```").FindAllStringSubmatch(readPage(t, "../../docs/mcp.md"), -1) {
		all = append(all, fill.Replace(block[1]))
	}
	if len(all) < 3 {
		t.Errorf("found only %q", all)
	}
	for _, settings := range all {
		c, ctx := connectAs(t, settings), nodetest.Context(t)
		t.Cleanup(func() { _ = c.Close() })
		_, err := c.Initialize(ctx, other.InitializeRequest{Params: other.InitializeParams{ClientInfo: other.Implementation{Name: "test", Version: "1"}}})
		mustNot(t, err)
		list, err := c.ListTools(ctx, other.ListToolsRequest{})
		if mustNot(t, err); len(list.Tools) > 128 {
			t.Errorf("an agent is listed %d tools, and some models take only 128", len(list.Tools))
		}
		who, err := c.CallTool(ctx, other.CallToolRequest{Params: other.CallToolParams{Name: "whoami"}})
		if mustNot(t, err); !strings.Contains(who.Content[0].(other.TextContent).Text, string(n.DID().Actor("scout"))) {
			t.Errorf("%s: %+v", settings, who)
		}
	}
}
