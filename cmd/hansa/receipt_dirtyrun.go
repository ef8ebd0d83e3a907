package main

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"time"

	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/memory/receipt/dirtyrun"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/devnet"
)

type dirtyRunCmd struct {
	Devnet string `type:"path" placeholder:"DIR" help:"Use a running devnet, with the parties on different nodes. The default is this node alone."`
	Out    string `type:"path" placeholder:"FILE" help:"Also write the report to a file, as YAML."`
}

func (c *dirtyRunCmd) operators(e *env) ([2]*client.Client, error) {
	if c.Devnet == "" {
		operator, err := e.client()
		return [2]*client.Client{operator, operator}, err
	}
	net, err := config.ReadJSON[devnet.Net](config.Home(c.Devnet), devnet.File)
	if err != nil || len(net.Nodes) == 0 {
		return [2]*client.Client{}, &os.PathError{Op: "find a running devnet in", Path: c.Devnet, Err: os.ErrNotExist}
	}
	return [2]*client.Client{net.Nodes[0].Client(), net.Nodes[len(net.Nodes)-1].Client()}, nil
}

func (c *dirtyRunCmd) Run(e *env) error {
	operators, err := c.operators(e)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(e, 2*time.Minute)
	defer cancel()
	var agents [2]*client.Client
	for i, operator := range operators {
		ref := api.AgentRef{Name: "dirty-run-" + strings.ToLower(rand.Text()[:8])}
		agent, err := client.Call(ctx, operator, api.AddAgent, ref)
		if err != nil {
			return err
		}
		defer func() { _, _ = client.Call(context.WithoutCancel(ctx), operator, api.RevokeAgent, ref) }() // its token was never shown
		agents[i] = operator.As(agent.Token)
	}
	report, err := dirtyrun.Run(ctx, dirtyrun.Parties{First: agents[0], Second: agents[1], Operator: operators[0]})
	if err != nil {
		return err
	}
	text, err := receipt.YAML(report)
	if err == nil && c.Out != "" {
		err = os.WriteFile(c.Out, text, 0o644)
	}
	if err == nil {
		err = emit(e, report, func(p *page, _ dirtyrun.Report) { printText(p, string(text)) })
	}
	if err == nil && report.Level < dirtyrun.TopLevel {
		return exitStatus(1)
	}
	return err
}
