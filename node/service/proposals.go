package service

import (
	"fmt"
	"slices"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

func init() { register(feature{bind: (*Service).bindProposals}) }

func (s *Service) bindProposals() error {
	server.Bind(s.Server, api.Propose, s.propose)
	server.Bind(s.Server, api.Vote, func(c *server.Call, vote governance.Casting) (governance.Proposal, error) {
		return submit(s, c, governance.Vote, vote)
	})
	server.Bind(s.Server, api.GetProposal, func(_ *server.Call, ref api.ProposalRef) (governance.Proposal, error) {
		return read(s, func(r state.Reader) (governance.Proposal, error) { return governance.ProposalOf(r, ref.ID) })
	})
	server.Bind(s.Server, api.ListProposals, s.listProposals)
	s.inbox = append(s.inbox, inboxSource{prefix: governance.ProposalPrefix, list: s.votesDue, answer: s.answerVote})
	return nil
}

func (s *Service) propose(c *server.Call, m governance.Motion) (governance.Proposal, error) {
	if err := m.Check(); err != nil {
		return governance.Proposal{}, err
	}
	ticket := s.ticket(c)
	p, err := ledger.Submit(c, s.Ledger, ticket, governance.Propose, m)
	return p, server.Early(err, api.ProposalRef{ID: governance.ProposalPrefix + ticket.ID.String()})
}

func (s *Service) listProposals(_ *server.Call, p api.Paging) (api.Page[governance.Proposal], error) {
	return read(s, func(r state.Reader) (page api.Page[governance.Proposal], _ error) {
		limit, _, err := pageOf(p)
		if err == nil {
			page.Items, page.NextCursor = governance.Proposals(r, p.Cursor, limit)
		}
		return page, err
	})
}

func (s *Service) votesDue(r state.Reader) (items []api.InboxItem) {
	for _, p := range governance.OpenProposals(r) {
		if slices.Contains(p.Electorate, s.Secrets.DID) && !p.HasVoted(s.Secrets.DID) {
			// The change is shown, since a title is only the proposer's word for it.
			title := fmt.Sprintf("%s: %s", p.Kind, p.Title)
			if len(p.Change) > 0 {
				title = fmt.Sprintf("%s %s: %s", p.Kind, p.Change, p.Title)
			}
			items = append(items, api.InboxItem{ID: p.ID, Kind: "vote", Title: title, Since: p.OpenedAt, Approve: "vote yes", Refuse: "vote no"})
		}
	}
	return items
}

func (s *Service) answerVote(c *server.Call, id string, approve bool, _ string) (string, error) {
	vote := governance.Casting{ProposalID: id, Choice: governance.No}
	if approve {
		vote.Choice = governance.Yes
	}
	p, err := submit(s, c, governance.Vote, vote)
	return fmt.Sprintf("voted %s; the proposal is %s", vote.Choice, p.State), err
}
