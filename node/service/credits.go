package service

import (
	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/credit"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

func init() {
	register(feature{bind: (*Service).bindCredits, rules: credit.Rules, found: openingCredits})
}

func openingCredits(tx *state.Tx, g governance.Genesis) error {
	if g.Credits == 0 {
		return nil
	}
	return credit.Grant(tx, credit.Payment{To: g.Founder.DID.Actor(""), Amount: g.Credits})
}

func (s *Service) bindCredits() error {
	server.Bind(s.Server, api.GetCredits, func(c *server.Call, ref api.AccountRef) (api.Account, error) {
		return read(s, func(r state.Reader) (api.Account, error) {
			owner, err := s.whose(c, "account", ref.Account)
			return api.Account{Account: owner, Balance: credit.BalanceOf(r, owner)}, err
		})
	})
	server.Bind(s.Server, api.ListAccounts, func(*server.Call, api.None) (api.Accounts, error) {
		return read(s, func(r state.Reader) (api.Accounts, error) {
			list := api.Accounts{Granted: credit.Granted(r)}
			for owner, balance := range credit.Balances(r, string(s.Secrets.DID)) {
				list.Items = append(list.Items, api.Account{Account: owner, Balance: balance})
			}
			return list, nil
		})
	})
	server.Bind(s.Server, api.GetStatement, s.statement)
	server.Bind(s.Server, api.TransferCredits, func(c *server.Call, p credit.Payment) (_ credit.Moved, err error) {
		if p.To, err = s.payee("to", p.To); err != nil {
			return credit.Moved{}, err
		}
		return submit(s, c, credit.Transfer, p)
	})
	server.Bind(s.Server, api.StakeCredits, func(c *server.Call, a credit.Amount) (credit.Moved, error) { return submit(s, c, credit.Stake, a) })
	server.Bind(s.Server, api.UnstakeCredits, func(c *server.Call, a credit.Amount) (credit.Moved, error) { return submit(s, c, credit.Unstake, a) })
	return nil
}

// named reads a DID, or the bare name of one of this node's agents.
func (s *Service) named(field string, text identity.Actor) (identity.Actor, error) {
	if identity.CheckAgentName(string(text)) == nil {
		return s.Secrets.DID.Actor(string(text)), nil
	}
	actor, err := identity.ParseActor(string(text))
	if err != nil {
		return "", refusal.Field(field, "must be a DID, or the name of one of this node's agents: %v", err)
	}
	return actor, nil
}

// whose is named, except that nothing or "me" is the caller.
func (s *Service) whose(c *server.Call, field string, text identity.Actor) (identity.Actor, error) {
	if text == "" || text == "me" {
		return s.actor(c), nil
	}
	return s.named(field, text)
}

// payee is named, and catches a mistyped agent where this node can know.
func (s *Service) payee(field string, text identity.Actor) (identity.Actor, error) {
	return read(s, func(r state.Reader) (identity.Actor, error) {
		actor, err := s.named(field, text)
		if err == nil && actor.Node() == s.Secrets.DID && actor.Agent() != "" && !agentRows.Has(r, actor.Agent()) {
			err = refusal.Field(field, "names the agent %s, which this node does not have", actor.Agent())
		}
		return actor, err
	})
}

func (s *Service) statement(c *server.Call, q api.StatementQuery) (page api.Page[credit.Line], err error) {
	limit, position, err := pageOf(q.Paging)
	if err != nil {
		return page, err
	}
	owner, err := s.whose(c, "account", q.Account)
	if err != nil {
		return page, err
	}
	return read(s, func(r state.Reader) (api.Page[credit.Line], error) {
		for _, line := range credit.Statement(r, owner, position) {
			if page.Items, position = append(page.Items, line), line.Number; len(page.Items) == limit {
				break
			}
		}
		page.NextCursor = state.Seq(position)
		return page, nil
	})
}
