package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/node/api"
)

func init() {
	addCommand(groupGoverning, "invite", &inviteCmd{}, "Print an invite for one new node.")
	addCommand(groupGoverning, "members", &membersCmd{}, "List the federation's nodes.")
	addCommand(groupGoverning, "vote", &voteCmd{}, "Cast this governor's vote.")
	addCommand(groupGoverning, "proposals", &proposalsCmd{}, "List proposals, newest first, or show one.")
}

type inviteCmd struct {
	Mode    identity.Mode `default:"contributor" enum:"observer,contributor" help:"observer or contributor. A governor needs a vote."`
	Scopes  []string      `help:"The shared memory that it may read: public, consortium. The default is all that the mode allows."`
	Expires time.Duration `default:"24h" help:"How long the invite can be used."`
	Contact bool          `help:"Print a contact instead, which grants nothing and is no secret. It serves to join an open federation, to apply to another, or to recover."`
}

func (c *inviteCmd) Run(e *env) error {
	if c.Contact {
		return show(e, api.CreateInvite, api.InviteTerms{Contact: true}, func(p *page, contact api.Invite) { p.line("%s", contact.Invite) })
	}
	if c.Expires < time.Second {
		return fmt.Errorf("--expires must be at least a second, not %s", c.Expires)
	}
	terms := api.InviteTerms{Mode: c.Mode, Scopes: c.Scopes, TTLSeconds: int64(c.Expires / time.Second)}
	return show(e, api.CreateInvite, terms, func(p *page, invite api.Invite) {
		// Only the invite goes to standard output, so that $(hansa invite) works.
		fmt.Fprintf(e.stderr, "This admits one %s, until %s. Keep it secret. Use it with `hansa start --invite TEXT`.\n",
			invite.Mode, invite.ExpiresAt.Local().Format(time.DateTime))
		if !slices.ContainsFunc(invite.Addrs, func(a string) bool { return !strings.HasPrefix(a, "/ip4/127.") && !strings.HasPrefix(a, "/ip6/::1/") }) {
			fmt.Fprintln(e.stderr, "It works only on this machine. For others, restart this node with --listen /ip4/0.0.0.0/tcp/7421.")
		}
		p.line("%s", invite.Invite)
	})
}

type membersCmd struct {
	Capability string `help:"Only the members whose handshakes have this capability."`
}

func (c *membersCmd) Run(e *env) error {
	return show(e, api.FindNodes, api.MemberQuery{Capability: c.Capability}, func(p *page, list api.List[api.Member]) {
		p.row("DID", "MODE", "STATUS", "CONNECTED", "OPERATOR")
		for _, m := range list.Items {
			status := string(m.Status)
			if m.Suspended {
				status = "suspended"
			} else if m.Elected {
				status = "elected"
			}
			p.row(m.DID, m.InForce(), status, yesNo(m.Connected), m.Name)
		}
	})
}

func printProposal(p *page, proposal governance.Proposal) {
	p.line("%s is %s, with %s of the %s yes votes that it needs.", proposal.ID, strings.TrimSpace(string(proposal.State)+" "+proposal.Reason),
		proposal.Count(governance.Yes), proposal.Needed)
	if proposal.Advice != "" {
		p.line("%s", proposal.Advice)
	}
	if proposal.State == governance.Open {
		p.line("Governors vote with `hansa vote %s yes`.", proposal.ID)
	}
}

type voteCmd struct {
	Proposal string            `arg:"" id:"" help:"The proposal's id."`
	Choice   governance.Choice `arg:"" enum:"yes,no,abstain" help:"yes, no or abstain."`
}

func (c *voteCmd) Run(e *env) error {
	return show(e, api.Vote, governance.Casting{ProposalID: c.Proposal, Choice: c.Choice}, printProposal)
}

// paging is the flags of a list.
type paging struct {
	Limit  int    `default:"50" help:"How many to show."`
	Cursor string `help:"The next_cursor of the page before."`
}

// more says how to go on after a full page.
func (f paging) more(p *page, shown int, cursor string) {
	if shown == f.Limit {
		p.line("\nFor more, add --cursor %s", cursor)
	}
}

type proposalsCmd struct {
	ID string `arg:"" optional:"" id:"" help:"One proposal, to show in full."`
	paging
}

func (c *proposalsCmd) Run(e *env) error {
	if c.ID != "" {
		return show(e, api.GetProposal, api.ProposalRef{ID: c.ID}, func(p *page, proposal governance.Proposal) {
			p.row("Title", proposal.Title)
			p.row("Kind", proposal.Kind)
			p.row("Proposer", proposal.Proposer)
			printLines(p, "Text", proposal.Text)
			printLines(p, "Change", string(proposal.Change))
			p.row()
			printProposal(p, proposal)
		})
	}
	return show(e, api.ListProposals, api.Paging(c.paging), func(p *page, list api.Page[governance.Proposal]) {
		p.row("ID", "KIND", "STATE", "YES", "TITLE")
		for _, item := range list.Items {
			p.row(item.ID, item.Kind, item.State, fmt.Sprintf("%d/%d", item.Count(governance.Yes), item.Needed), item.Title)
		}
		c.more(p, len(list.Items), list.NextCursor)
	})
}
