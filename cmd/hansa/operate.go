package main

import (
	"fmt"

	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/mcp"
)

func init() {
	addCommand(groupRunning, "status", &statusCmd{}, "Show how the node stands.")
	addCommand(groupRunning, "agent", &agentCmd{}, "Add, list and revoke this node's agents.")
	addCommand(groupRunning, "links", &linksCmd{}, "List the connections between members.")
	addCommand(groupRunning, "inbox", &inboxCmd{}, "See and answer what waits for a person.")
}

type statusCmd struct{}

func (statusCmd) Run(e *env) error {
	return show(e, api.GetStatus, api.None{}, func(p *page, s api.Status) {
		p.row("Node", s.DID)
		p.row("Federation", s.Federation)
		if from := s.Predecessor; !from.Federation.IsZero() {
			p.row("Carries on from", from.Federation)
		}
		p.row("Mode", s.Mode)
		p.row("Peers", s.Peers)
		p.row("Ledger", fmt.Sprintf("height %d, %d entries, %s", s.Ledger.Height, s.Ledger.Entries, s.Ledger.AppHash))
		p.row("Governors", fmt.Sprintf("%d, of which %d may fail", s.Ledger.Governors, s.Ledger.Tolerates))
		p.row("Quorum", yesNo(s.Ledger.Quorum))
		p.row("Pending", s.Ledger.Pending)
	})
}

type linksCmd struct{}

func (linksCmd) Run(e *env) error {
	return show(e, api.ListLinks, api.None{}, func(p *page, list api.List[api.Link]) {
		p.row("FROM", "TO", "RELAYED")
		for _, l := range list.Items {
			p.row(l.From, l.To, yesNo(l.Relayed))
		}
	})
}

type agentCmd struct {
	Add    agentAddCmd    `cmd:"" help:"Add an agent, and print its DID and token."`
	List   agentListCmd   `cmd:"" default:"1" help:"List the agents."`
	Revoke agentRevokeCmd `cmd:"" help:"Stop an agent's token from working."`
}

type agentAddCmd struct {
	Name string `arg:"" help:"1 to 64 of a-z, 0-9, '.', '_' and '-'."`
}

func (c *agentAddCmd) Run(e *env) error {
	agent, err := call(e, api.AddAgent, api.AgentRef{Name: c.Name})
	if err != nil {
		return err
	}
	url, _ := e.apiURL() // the call has just used it
	return emit(e, addedAgent{agent, mcpSettingsFor(url, agent.Token)}, func(p *page, a addedAgent) {
		p.row("DID", a.DID)
		p.row("Token", a.Token)
		p.line("\nThe token is shown once. The agent sends it as `Authorization: Bearer TOKEN`, to the API or to")
		p.line("MCP at %s. For MCP on stdio, paste this into the client's settings:\n", url+mcp.Path)
		_ = printJSON(p.w, a.MCP) // flushing the page reports a failed write
	})
}

type addedAgent struct {
	api.AgentInfo
	MCP mcpSettings `json:"mcp"`
}

type agentListCmd struct{}

func (agentListCmd) Run(e *env) error {
	return show(e, api.ListAgents, api.None{}, func(p *page, list api.List[api.AgentInfo]) {
		p.row("NAME", "ADDED", "REVOKED", "DID")
		for _, a := range list.Items {
			p.row(a.Name, a.CreatedAt, a.RevokedAt, a.DID)
		}
	})
}

type agentRevokeCmd struct {
	Name string `arg:"" help:"The agent."`
}

func (c *agentRevokeCmd) Run(e *env) error {
	return show(e, api.RevokeAgent, api.AgentRef{Name: c.Name}, func(p *page, a api.AgentInfo) {
		p.line("The token of %s no longer works. What it wrote stays on record.", a.Name)
	})
}

type inboxCmd struct {
	List    inboxListCmd    `cmd:"" default:"1" help:"List what waits."`
	Approve inboxApproveCmd `cmd:"" help:"Approve an item."`
	Refuse  inboxRefuseCmd  `cmd:"" help:"Refuse an item."`
}

type inboxListCmd struct{}

func (inboxListCmd) Run(e *env) error {
	return show(e, api.ListInbox, api.None{}, func(p *page, list api.List[api.InboxItem]) {
		if len(list.Items) == 0 {
			p.line("Nothing waits for you.")
			return
		}
		p.row("ID", "KIND", "SINCE", "WHAT")
		for _, item := range list.Items {
			p.row(item.ID, item.Kind, item.Since, item.Title)
		}
		p.line("\nAnswer with `hansa inbox approve ID` or `hansa inbox refuse ID`.")
	})
}

type inboxAnswer struct {
	ID     string `arg:"" help:"The item."`
	Reason string `help:"Why."`
}

func (a inboxAnswer) send(e *env, approve bool) error {
	id, err := expandInboxID(e, a.ID)
	if err != nil {
		return err
	}
	return show(e, api.AnswerInbox, api.InboxAnswer{ID: id, Approve: &approve, Reason: a.Reason}, func(p *page, o api.InboxOutcome) {
		p.line("%s", o.Outcome)
	})
}

type (
	inboxApproveCmd struct{ inboxAnswer }
	inboxRefuseCmd  struct{ inboxAnswer }
)

func (c *inboxApproveCmd) Run(e *env) error { return c.send(e, true) }
func (c *inboxRefuseCmd) Run(e *env) error  { return c.send(e, false) }
