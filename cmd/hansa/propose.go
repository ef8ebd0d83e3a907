package main

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/governance/conduct"
	"github.com/hansa-node/hansa/governance/review"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
)

func init() { addCommand(groupGoverning, "propose", &proposeCmd{}, "Put a proposal to the governors.") }

type proposeCmd struct {
	Text    proposeTextCmd    `cmd:"" help:"Propose a text, which changes nothing by itself."`
	Admit   proposeAdmitCmd   `cmd:"" help:"Propose to admit a node that has no invite."`
	Mode    proposeModeCmd    `cmd:"" help:"Propose another mode or other scopes for a node."`
	Expel   proposeExpelCmd   `cmd:"" help:"Propose to expel a node."`
	Amend   proposeAmendCmd   `cmd:"" help:"Propose a new text of the constitution."`
	Params  proposeParamsCmd  `cmd:"" help:"Propose new values of parameters."`
	Rules   proposeRulesCmd   `cmd:"" help:"Propose to raise the rules version."`
	Ruling  proposeRulingCmd  `cmd:"" help:"Propose a verdict on a claim, or on anything else in dispute."`
	Lift    proposeLiftCmd    `cmd:"" help:"Propose to lift an agent's quarantine."`
	Referee proposeRefereeCmd `cmd:"" help:"Propose to make an agent a referee."`
	Resume  proposeResumeCmd  `cmd:"" help:"Propose to end a pause."`
	Other   proposeOtherCmd   `cmd:"" help:"Propose a change of any kind, given as JSON."`
}

type proposeTextCmd struct {
	Title string `arg:"" help:"What is proposed. Every member can read it for ever."`
	Text  string `help:"The proposal in full."`
}

func (c *proposeTextCmd) Run(e *env) error {
	return show(e, api.Propose, governance.Motion{Kind: governance.KindText, Title: c.Title, Text: c.Text}, printProposal)
}

type proposeAdmitCmd struct {
	File   string        `arg:"" help:"The application.json that the node's first start left in its home."`
	Mode   identity.Mode `default:"contributor" enum:"observer,contributor" help:"observer or contributor."`
	Scopes []string      `help:"The shared memory that it may read: public, consortium."`
}

func (c *proposeAdmitCmd) Run(e *env) error {
	text, err := readText(c.File, state.MaxOpBytes)
	if err != nil {
		return err
	}
	claim, err := identity.Unmarshal[identity.KeyClaim](text)
	if err != nil {
		return fmt.Errorf("%s is not an application: %w", c.File, err)
	}
	return proposeChange(e, governance.KindAdmit, "Admit a node", governance.Admission{Claim: claim, Mode: c.Mode, Scopes: c.Scopes})
}

type proposeModeCmd struct {
	Node   string        `arg:"" id:"" help:"The node's DID."`
	Mode   identity.Mode `arg:"" enum:"observer,contributor,governor" help:"observer, contributor or governor."`
	Scopes []string      `help:"The shared memory that it may read from then on: public, consortium."`
}

func (c *proposeModeCmd) Run(e *env) error {
	did, err := identity.ParseDID(c.Node)
	if err != nil {
		return err
	}
	return proposeChange(e, governance.KindMode, "Change a node's mode to "+string(c.Mode), governance.ModeChange{Node: did, Mode: c.Mode, Scopes: c.Scopes})
}

type proposeExpelCmd struct {
	Node string `arg:"" id:"" help:"The node's DID."`
}

func (c *proposeExpelCmd) Run(e *env) error {
	did, err := identity.ParseDID(c.Node)
	if err != nil {
		return err
	}
	return proposeChange(e, governance.KindExpel, "Expel a node", governance.Expulsion{Node: did})
}

type proposeAmendCmd struct {
	File string `arg:"" help:"The whole new text, or - for standard input."`
}

func (c *proposeAmendCmd) Run(e *env) error {
	text, err := readText(c.File, governance.MaxText)
	if err != nil {
		return err
	}
	// The text is known by its hash, which should not depend on the editor that saved it.
	lines := strings.TrimSpace(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))) + "\n"
	return proposeChange(e, governance.KindAmend, "Amend the constitution", governance.Amendment{Text: lines})
}

type proposeParamsCmd struct {
	Values map[string]string `arg:"" help:"NAME=VALUE, such as vote_seconds=3600. 'hansa constitution' shows the names."`
}

func (c *proposeParamsCmd) Run(e *env) error {
	change := map[string]jsontext.Value{}
	for name, value := range c.Values {
		if change[name] = jsontext.Value(value); !change[name].IsValid() {
			return fmt.Errorf("the value of %s must be JSON, such as 3600 or true", name)
		}
	}
	return proposeChange(e, governance.KindParams, "Set parameters", change)
}

type proposeRulesCmd struct {
	Version int64 `arg:"" help:"The next version. A node whose release lacks it stops when the vote passes."`
}

func (c *proposeRulesCmd) Run(e *env) error {
	return proposeChange(e, governance.KindRules, "Raise the rules version", governance.Upgrade{Version: c.Version})
}

type proposeRulingCmd struct {
	Subject string         `arg:"" id:"" help:"The id of the claim, or of what else is in dispute."`
	Verdict review.Verdict `arg:"" enum:"uphold,dismiss,deprecate" help:"uphold or dismiss the challenges, or deprecate the claim."`
}

func (c *proposeRulingCmd) Run(e *env) error {
	return proposeChange(e, review.KindRuling, "Rule on a dispute", review.Ruling{Subject: c.Subject, Verdict: c.Verdict})
}

type proposeLiftCmd struct {
	Agent identity.Actor `arg:"" help:"The agent's DID."`
}

func (c *proposeLiftCmd) Run(e *env) error {
	return proposeChange(e, conduct.KindLift, "Lift a quarantine", conduct.Release{Agent: c.Agent})
}

type proposeRefereeCmd struct {
	Agent  identity.Actor `arg:"" help:"The agent's DID."`
	Remove bool           `help:"Take the role away instead."`
}

func (c *proposeRefereeCmd) Run(e *env) error {
	return proposeChange(e, conduct.KindReferee, "Change an agent's role of referee", conduct.Appointment{Agent: c.Agent, Remove: c.Remove})
}

type proposeResumeCmd struct{}

func (proposeResumeCmd) Run(e *env) error {
	return proposeChange(e, governance.KindResume, "End the pause", struct{}{})
}

type proposeOtherCmd struct {
	Kind   string `arg:"" help:"The kind of proposal."`
	Title  string `arg:"" help:"What is proposed."`
	Change string `arg:"" help:"What happens if it passes, as JSON."`
}

func (c *proposeOtherCmd) Run(e *env) error {
	return proposeChange(e, c.Kind, c.Title, jsontext.Value(c.Change))
}

func proposeChange[T any](e *env, kind, title string, change T) error {
	doc, err := identity.Marshal(change)
	if err != nil {
		return err
	}
	return show(e, api.Propose, governance.Motion{Kind: kind, Title: title, Change: doc}, printProposal)
}
