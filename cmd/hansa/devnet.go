package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/demo"
	"github.com/hansa-node/hansa/node/devnet"
)

func init() {
	addCommand(groupRunning, "demo", &demoCmd{}, "Tell the main story on four real nodes.")
	addCommand(groupRunning, "devnet", &devnetCmd{}, "Run several governors on this machine until interrupted.")
}

const devnetPatience = 2 * time.Minute

func startDevnet(ctx context.Context, dir string, nodes int) (*devnet.Net, error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, devnetPatience)
	defer cancel()
	return devnet.Start(ctx, binary, dir, nodes)
}

type devnetCmd struct {
	Nodes int    `default:"4" help:"How many governors."`
	Dir   string `required:"" type:"path" placeholder:"DIR" help:"Where their homes and devnet.json go. Nodes that are there are started again."`
}

func (c *devnetCmd) Run(e *env) error {
	net, err := startDevnet(e, c.Dir, c.Nodes)
	if err != nil {
		return err
	}
	err = emit(e, net, func(p *page, net *devnet.Net) {
		p.line("Federation %s is ready. Press Ctrl-C to stop it.\n", net.Federation)
		p.row("HOME", "API", "PID")
		for _, n := range net.Nodes {
			p.row(n.Home, n.API, n.PID)
		}
		p.line("\nTokens are in %s. Try `hansa members --home %s`.", filepath.Join(c.Dir, devnet.File), net.Nodes[0].Home)
	})
	if err == nil {
		<-e.Done()
	}
	return errors.Join(err, net.Stop())
}

type demoCmd struct {
	Dir string `type:"path" placeholder:"DIR" help:"Where to leave the proofs, under proofs/. The default is a new temporary folder."`
}

func (c *demoCmd) Run(e *env) (err error) {
	if c.Dir == "" {
		c.Dir, err = os.MkdirTemp("", "hansa-demo-")
	} else {
		err = os.MkdirAll(c.Dir, 0o700)
	}
	if err != nil {
		return err
	}
	homes, err := os.MkdirTemp(c.Dir, "nodes-")
	if err != nil {
		return err
	}
	narration := e.stdout
	if e.JSON {
		narration = io.Discard
	}
	fmt.Fprintln(narration, "Starting four nodes, each its own process...")
	summary, err := tell(e, homes, filepath.Join(c.Dir, "proofs"), narration)
	if err != nil {
		return fmt.Errorf("%w (the nodes' logs are in %s)", err, homes)
	}
	return errors.Join(os.RemoveAll(homes), emit(e, summary, func(p *page, s demo.Summary) {
		p.line("\nThe nodes have stopped. Check a proof yourself:\n\n   hansa verify %s --federation %s", s.Proofs[0], s.Federation)
	}))
}

func tell(ctx context.Context, homes, proofs string, narration io.Writer) (demo.Summary, error) {
	net, err := startDevnet(ctx, homes, len(demo.Stage{}.Operators))
	if err != nil {
		return demo.Summary{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, devnetPatience)
	defer cancel()
	last := net.Nodes[3]
	stage := demo.Stage{Operators: [4]*client.Client(net.Clients()), ProofDir: proofs}
	stage.Kill = func() error {
		last.Kill()
		return nil
	}
	stage.Revive = func(ctx context.Context) error {
		// New ports, since another program may have taken the old ones.
		err := last.Start(ctx, "--api", "127.0.0.1:0", "--listen", "/ip4/127.0.0.1/tcp/0")
		stage.Operators[3].URL = last.API
		return err
	}
	summary, err := demo.Tell(ctx, stage, narration)
	return summary, errors.Join(err, net.Stop())
}
