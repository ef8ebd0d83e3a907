package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/config"
)

func init() {
	addCommand(groupRunning, "start", &startCmd{}, "Run a node. The first run founds a federation, or joins an invite's.")
	addCommand(groupRunning, "fsck", &fsckCmd{}, "Check a stopped node's stores, and replay its ledger.")
}

type startCmd struct {
	config.Settings `embed:""`
	Invite          string        `env:"HANSA_INVITE" placeholder:"TEXT" help:"Join this invite's federation. Every member reads the whole ledger, for ever."`
	VoteWindow      time.Duration `default:"168h" help:"When founding: how long a vote stays open."`
	Credits         int64         `default:"1000000" help:"When founding: the opening credits, which the founder holds."`
	Admission       string        `default:"invite" enum:"invite,open" help:"When founding: invite, or open to let anyone join as an observer."`
	Recover         string        `placeholder:"FILE" and:"recovery" help:"Take over the member --did in a new home, by its recovery key. Give a contact as --invite."`
	DID             string        `name:"did" placeholder:"DID" and:"recovery" help:"The member to recover."`
	WithoutPeers    bool          `help:"After a restore: sign again though some members are gone for good."`
	LogFormat       string        `env:"HANSA_LOG_FORMAT" default:"text" enum:"text,json" help:"text or json."`
	LogLevel        slog.Level    `env:"HANSA_LOG_LEVEL" default:"info" help:"debug, info, warn or error."`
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
	params.OpenAdmission = c.Admission == "open"
	recovery, err := c.recovery()
	if err != nil {
		return err
	}
	node.TuneRuntime(e)
	n, err := node.Start(e, node.Options{
		Home: e.home(), Invite: c.Invite, Params: params, Credits: &c.Credits, Recover: recovery,
		Settings: c.Settings, WithoutPeers: c.WithoutPeers, Log: c.logger(e),
	})
	if err != nil {
		return err
	}
	err = emit(e, started{n.Secrets.DID, n.Federation, n.URL, n.Settings.Listen}, func(p *page, s started) {
		p.row("Node", s.DID)
		p.row("Federation", s.Federation)
		p.row("API", s.API)
		if n.Settings.TLSAPI != "" {
			p.row("TLS", n.Settings.TLSAPI)
		}
		if e.home().Has(config.TokenFile) {
			p.row("Token", e.home().Path(config.TokenFile))
		}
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
		_, _ = systemd.SdNotify(true, systemd.SdNotifyReady) // if it fails, systemd gives up waiting and says so
		select {
		case <-e.Done():
		case cause := <-n.Failed():
			err = fmt.Errorf("the node stopped: %w", cause)
		}
	}
	return errors.Join(err, n.Close())
}

func (c *startCmd) logger(e *env) *slog.Logger {
	options := &slog.HandlerOptions{Level: c.LogLevel}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(e.stderr, options))
	}
	return slog.New(slog.NewTextHandler(e.stderr, options))
}

func (c *startCmd) recovery() (*node.Recovery, error) {
	if c.Recover == "" {
		return nil, nil
	}
	did, didErr := identity.ParseDID(c.DID)
	key, err := readRecoveryKey(c.Recover)
	return &node.Recovery{DID: did, Key: key}, cmp.Or(didErr, err)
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
