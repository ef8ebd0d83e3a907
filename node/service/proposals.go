package service

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

func init() {
	register(feature{bind: (*Service).bindProposals, kinds: []chain.AnyKind{memory.ArgumentKind}})
}

func (s *Service) bindProposals() error {
	server.Bind(s.Server, api.Propose, s.propose)
	server.Bind(s.Server, api.Vote, func(c *server.Call, vote governance.Casting) (governance.Proposal, error) {
		if err := vote.Choice.Check(); err != nil {
			return governance.Proposal{}, err
		}
		return s.advised(submit(s, c, governance.Vote, vote))
	})
	server.Bind(s.Server, api.GetProposal, func(_ *server.Call, ref api.ProposalRef) (governance.Proposal, error) {
		return s.advised(read(s, func(r state.Reader) (governance.Proposal, error) { return governance.ProposalOf(r, ref.ID) }))
	})
	server.Bind(s.Server, api.ListProposals, s.listProposals)
	server.Bind(s.Server, api.ChallengeProposal, s.challengeProposal)
	server.Bind(s.Server, api.ListChallenges, func(c *server.Call, ref api.ProposalRef) (api.List[api.Challenge], error) {
		return read(s, func(r state.Reader) (list api.List[api.Challenge], _ error) {
			p, err := governance.ProposalOf(r, ref.ID)
			for _, o := range governance.Objections(r, p.ID) {
				list.Items = append(list.Items, api.Challenge{Objection: o, Text: memory.ArgumentOf(r, o.Argument, o.By, s.actor(c))})
			}
			return list, err
		})
	})
	s.inbox = append(s.inbox, inboxSource{prefix: governance.ProposalPrefix, list: s.votesDue, answer: s.answerVote})
	return nil
}

func (s *Service) propose(c *server.Call, m governance.Motion) (governance.Proposal, error) {
	if err := cmp.Or(m.Check(), s.nameAuthor(c, &m)); err != nil {
		return governance.Proposal{}, err
	}
	ticket := s.ticket(c)
	p, err := s.advised(ledger.Submit(c, s.Ledger, ticket, governance.Propose, m))
	return p, server.Early(err, api.ProposalRef{ID: governance.ProposalPrefix + ticket.ID.String()})
}

// survival says what a number of governors can stand.
func survival(governors int) string {
	if governors < governance.FewestToExpel {
		return fmt.Sprintf("with %d of them, the governors survive no failure, so the ledger waits whenever one is down, and none can be expelled.", governors)
	}
	return fmt.Sprintf("with %d of them, the governors survive %d being down at once.", governors, governance.Tolerance(governors))
}

func adviceOn(r state.Reader, p governance.Proposal) string {
	if n, changes := governance.GovernorsAfter(r, p.Motion); changes && p.State == governance.Open {
		return "If it passes: " + survival(n)
	}
	return ""
}

// advised adds to a proposal what a change of governors would mean.
func (s *Service) advised(p governance.Proposal, err error) (governance.Proposal, error) {
	if err != nil {
		return p, err
	}
	p.Advice, err = read(s, func(r state.Reader) (string, error) { return adviceOn(r, p), nil })
	return p, err
}

func (s *Service) challengeProposal(c *server.Call, in api.NewChallenge) (api.Challenge, error) {
	if _, err := read(s, func(r state.Reader) (governance.Proposal, error) { return governance.ProposalOf(r, in.ID) }); err != nil {
		return api.Challenge{}, err
	}
	if err := governance.CheckEvidence(in.Evidence); err != nil {
		return api.Challenge{}, err
	}
	argument, err := record(s, c, memory.ArgumentKind, chain.Public, in.Argument)
	if err != nil {
		return api.Challenge{}, err
	}
	o, err := submit(s, c, governance.Challenge, governance.Objection{ProposalID: in.ID, Evidence: in.Evidence, Argument: argument.ID})
	return api.Challenge{Objection: o, Text: in.Argument}, err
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
			if p.Challenges > 0 {
				title += fmt.Sprintf(" (challenged %d times)", p.Challenges)
			}
			if advice := adviceOn(r, p); advice != "" {
				title += ". " + advice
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
