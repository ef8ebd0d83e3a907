package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"

	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/mcp"
)

func init() {
	addCommand(groupWorking, "mcp", &mcpCmd{}, "Serve MCP on standard input and output, as the agent whose token is HANSA_TOKEN.")
}

type mcpCmd struct {
	seatFlags
	LogLevel slog.Level `env:"HANSA_LOG_LEVEL" default:"warn" help:"debug, info, warn or error. The log goes to standard error."`
}

func (c *mcpCmd) Run(e *env) error {
	// Standard output is for JSON-RPC alone, so not even a failure is printed there.
	e.JSON, e.URL = false, cmp.Or(e.URL, os.Getenv("ACP_SERVER_URL"))
	agent := c.apply(client.New("", os.Getenv("HANSA_TOKEN")))
	server, err := mcp.NewServer(func(http.Header) (*client.Client, error) {
		url, err := e.apiURL() // asked each time, since the node may start or move later
		if err != nil {
			return nil, err
		}
		return agent.At(url), nil
	}, slog.New(slog.NewTextHandler(e.stderr, &slog.HandlerOptions{Level: c.LogLevel})))
	if err != nil {
		return err
	}
	if err := server.Run(e, mcp.Stdio(os.Stdin, e.stdout)); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

type mcpSettings struct {
	Servers struct {
		Hansa mcpServer `json:"hansa"`
	} `json:"mcpServers"`
}

type mcpServer struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
}

// mcpSettingsFor returns what most MCP clients take as their settings. They name the
// node by its URL, since an agent that runs as another user cannot read its home.
func mcpSettingsFor(url, token string) (s mcpSettings) {
	self, _ := os.Executable()
	s.Servers.Hansa = mcpServer{cmp.Or(self, "hansa"), []string{"mcp", "--url", url}, map[string]string{"HANSA_TOKEN": token}}
	return s
}
