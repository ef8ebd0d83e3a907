package main

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/node/api"
)

func init() {
	addCommand(groupGoverning, "key", &keyCmd{}, "Show, rotate, revoke or recover this node's keys.")
	addCommand(groupGoverning, "step-down", &stepDownCmd{}, "Stop being a governor, and stay a contributor.")
	addCommand(groupGoverning, "leave", &leaveCmd{}, "Leave the federation. The node keeps its data.")
}

type keyCmd struct {
	Show    keyShowCmd    `cmd:"" default:"withargs" help:"Print a member's DID document."`
	Rotate  keyRotateCmd  `cmd:"" help:"Replace this node's keys, under the same DID."`
	Revoke  keyRevokeCmd  `cmd:"" help:"Make this node's keys worthless, until it is recovered."`
	Recover keyRecoverCmd `cmd:"" help:"Revoke stolen keys and take new ones, by the offline recovery key."`
}

type keyShowCmd struct {
	DID string `arg:"" name:"did" optional:"" id:"" help:"The member. The default is this node."`
}

func (c *keyShowCmd) Run(e *env) error {
	if c.DID == "" {
		status, err := call(e, api.GetStatus, api.None{})
		if err != nil {
			return err
		}
		c.DID = string(status.DID)
	}
	return show(e, api.ResolveDID, api.NodeRef{DID: c.DID}, nil)
}

// changeStanding returns only once the change is in force, since the node must keep signing until then.
func changeStanding[In any](e *env, action api.Action[In, api.Standing], in In, done string) error {
	standing, err := call(e, action, in)
	if err == nil && !standing.InForce {
		fmt.Fprintln(e.stderr, "Keep the node running: it signs blocks until the change is in force.")
	}
	for err == nil && !standing.InForce {
		standing, err = call(e, api.GetStanding, api.None{})
	}
	if err != nil {
		return err
	}
	return emit(e, standing, func(p *page, _ api.Standing) { p.line("%s", done) })
}

type keyRotateCmd struct{}

func (keyRotateCmd) Run(e *env) error {
	return changeStanding(e, api.RotateKeys, api.None{}, "The node has new keys. Back up its home again: older copies hold keys that no longer work.")
}

// confirmation is the flag of a step that cannot simply be undone.
type confirmation struct {
	Yes bool `help:"Go ahead. Without it, the command only says what would happen."`
}

func (c confirmation) ask(e *env, consequence string) error {
	if c.Yes {
		return nil
	}
	standing, err := call(e, api.GetStanding, api.None{})
	if err != nil {
		return err
	}
	return errors.New(strings.TrimSpace(consequence+" "+standing.Advice) + " Add --yes to go ahead")
}

type keyRevokeCmd struct{ confirmation }

func (c *keyRevokeCmd) Run(e *env) error {
	if err := c.ask(e, "The node would be cut off until `hansa key recover` is given its recovery key."); err != nil {
		return err
	}
	return changeStanding(e, api.RevokeKeys, api.None{}, "The keys are revoked. Get new ones with `hansa key recover FILE`.")
}

type keyRecoverCmd struct {
	File string `arg:"" help:"The recovery key, or - for standard input. It is not sent to the node."`
}

func readRecoveryKey(file string) (key identity.PrivateKey, _ error) {
	text, err := readText(file, 1024)
	if err != nil {
		return nil, err
	}
	if err := key.UnmarshalText(bytes.TrimSpace(text)); err != nil {
		return nil, fmt.Errorf("%s is not a recovery key: %w", file, err)
	}
	return key, nil
}

func (c *keyRecoverCmd) Run(e *env) error {
	key, err := readRecoveryKey(c.File)
	if err != nil {
		return err
	}
	staged, err := call(e, api.StageKeys, api.None{})
	if err != nil {
		return err
	}
	return changeStanding(e, api.RecoverKeys, governance.NewRecovery(key, staged.Federation, staged.Claim),
		"The old keys are revoked, and the node has new ones. Take the recovery key offline again.")
}

type stepDownCmd struct {
	confirmation
	Successor identity.DID `placeholder:"DID" help:"The member that takes over, if this node is the last governor."`
}

func (c *stepDownCmd) Run(e *env) error {
	if err := c.ask(e, "Only a vote could make this node a governor again."); err != nil {
		return err
	}
	return changeStanding(e, api.StepDown, governance.Handover{Successor: c.Successor}, "This node is no longer a governor.")
}

type leaveCmd struct {
	Departure stepDownCmd `embed:""`
	Local     bool        `help:"Only cut this node off, without the ledger's knowing. For when there is no quorum."`
}

func (c *leaveCmd) Run(e *env) error {
	if err := c.Departure.ask(e, "The node would keep its data, and could never rejoin under this DID."); err != nil {
		return err
	}
	return changeStanding(e, api.Leave, api.Leaving{Handover: governance.Handover{Successor: c.Departure.Successor}, Local: c.Local},
		"This node has left. It keeps its data, and can now be stopped.")
}
