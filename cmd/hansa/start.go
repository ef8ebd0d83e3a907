package main

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/config"
)

type startCmd struct {
	API          string        `env:"HANSA_API" placeholder:"HOST:PORT" help:"Where to serve the API. A new node takes 127.0.0.1:7420, or a free port."`
	Listen       string        `env:"HANSA_LISTEN" placeholder:"MULTIADDR" help:"Where to listen for peers. A new node takes /ip4/127.0.0.1/tcp/7421, or a free port; use /ip4/0.0.0.0/tcp/7421 for peers on other machines."`
	Invite       string        `env:"HANSA_INVITE" placeholder:"TEXT" help:"Join this invite's federation. Every member reads the whole ledger, for ever."`
	Operator     string        `placeholder:"NAME" help:"The operator's name, which every member sees."`
	OperatorType string        `placeholder:"TYPE" help:"human, company, foundation or autonomous-cluster."`
	VoteWindow   time.Duration `default:"168h" help:"When founding: how long a vote stays open."`
	LogLevel     slog.Level    `env:"HANSA_LOG_LEVEL" default:"info" help:"debug, info, warn or error."`
}

type started struct {
	DID        identity.DID `json:"did"`
	Federation identity.ID  `json:"federation"`
	API        string       `json:"api"`
	Listen     string       `json:"listen"`
}

func (c *startCmd) Run(e *env) error {
	params := governance.DefaultParams()
	params.VoteSeconds = int64(c.VoteWindow / time.Second)
	node.TuneRuntime(e)
	n, err := node.Start(e, node.Options{
		Home: e.home(), Invite: c.Invite, Params: params,
		Settings: config.Settings{API: c.API, Listen: c.Listen, OperatorName: c.Operator, OperatorType: c.OperatorType},
		Log:      slog.New(slog.NewTextHandler(e.stderr, &slog.HandlerOptions{Level: c.LogLevel})),
	})
	if err != nil {
		return err
	}
	err = emit(e, started{n.Secrets.DID, n.Federation, n.URL, n.Settings.Listen}, func(p *page, s started) {
		p.row("Node", s.DID)
		p.row("Federation", s.Federation)
		p.row("API", s.API)
		p.row("Token", e.home().Path(config.TokenFile))
		p.row("Peers", s.Listen)
		switch {
		case n.First && c.Invite != "":
			p.line("\nJoined. Every member, this node included, can read the whole ledger for ever.")
		case n.First:
			p.line("\nFounded a federation. Invite others with `hansa invite`, and add agents with `hansa agent add NAME`.")
		}
		if e.home().Has(config.RecoveryFile) {
			p.line("Move %s off this machine and keep it safe.", e.home().Path(config.RecoveryFile))
		}
	})
	if err == nil {
		select {
		case <-e.Done():
		case cause := <-n.Failed():
			err = fmt.Errorf("the node stopped: %w", cause)
		}
	}
	return errors.Join(err, n.Close())
}

type fsckCmd struct{}

func (fsckCmd) Run(e *env) error {
	last := time.Now()
	checked, err := node.Fsck(e.home(), func(done, total int64) {
		if time.Since(last) > 2*time.Second {
			last = time.Now()
			fmt.Fprintf(e.stderr, "replayed %d of %d blocks\n", done, total)
		}
	})
	if err != nil {
		return err
	}
	return emit(e, checked, func(p *page, c node.Checked) {
		p.line("Chains: %s records in %s segments by %s nodes, all signed and linked.", c.Records, c.Segments, c.Chains)
		p.line("Ledger: %s entries in %s blocks, which replay to %s.", c.Entries, c.Height, c.AppHash)
	})
}
