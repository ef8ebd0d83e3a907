package main

import (
	"fmt"
	"time"

	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/config"
)

func init() {
	addCommand(groupRunning, "repair", &repairCmd{}, "Rebuild a stopped node's damaged data from its peers.")
	addCommand(groupRunning, "refound", &refoundCmd{}, "Carry on as a new federation, after the quorum is lost for good.")
}

type repairCmd struct{}

func (repairCmd) Run(e *env) error {
	last := time.Now()
	done, err := node.Repair(e, node.Options{Home: e.home()}, func(height int64) {
		if time.Since(last) > 5*time.Second {
			last = time.Now()
			fmt.Fprintf(e.stderr, "at block %d; the repair ends once every member has answered, and `hansa doctor` names those that are away\n", height)
		}
	})
	if err != nil {
		return err
	}
	return emit(e, done, func(p *page, done node.Repaired) {
		p.line("Rebuilt up to block %s. Start the node again.", done.Height)
		switch done.Kept {
		case node.KeptAll:
			p.line("Its own tokens and private records were readable, though the newest may be gone. Check `hansa agent list` for a revocation that is undone.")
		case node.KeptSome:
			p.line("Some of its own tokens, private records and covenant secrets may be gone or out of date. Check `hansa agent list`.")
		default:
			p.line("Its own tokens, private records and covenant secrets could not be read, and no peer has them. Add the agents again, or restore a backup instead.")
		}
		p.line("The old files are in %s. Delete them when you are satisfied.", done.Damaged)
	})
}

type refoundCmd struct {
	Into   string `required:"" type:"path" placeholder:"DIR" help:"The node's new home. The stopped node in --home is left as it is."`
	Invite string `env:"HANSA_INVITE" placeholder:"TEXT" help:"Join the new federation that another survivor has founded, and check its balances."`
}

func (c *refoundCmd) Run(e *env) error {
	done, err := node.Refound(e, e.home(), node.Options{Home: config.Home(c.Into), Invite: c.Invite})
	if err != nil {
		return err
	}
	return emit(e, done, func(p *page, done node.Refounded) {
		p.row("Federation", done.Federation)
		p.row("Carries on from", done.Predecessor.Federation)
		p.row("At height", done.Predecessor.Height)
		p.row("Credits", done.Credits)
		p.line("\nStart the node with --home %s. Keep the old home: it has the old records, and makes their proofs.", c.Into)
		if c.Invite == "" {
			p.line("Each other survivor needs an invite from it, for `hansa refound --invite`.")
		}
	})
}
