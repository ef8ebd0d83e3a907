package service

import (
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

// Its file sorts after the covenants', so they are bound first.
func init() {
	register(feature{bind: func(s *Service) error { return s.covenants.bindEscrow() }, rules: covenant.EscrowRules})
}

func (s *covenants) bindEscrow() error {
	// A covenant's tokens say who the owner is. Only a bearer token says whose credits may be spent.
	bindPlainTool(s, api.LockEscrow, covenant.LockEscrow, api.Agent)
	bindPlainTool(s, api.TopUpEscrow, covenant.TopUpEscrow, api.Agent)
	bindPlainTool(s, api.RefundEscrow, covenant.RefundEscrow, api.Operator)
	bindPlainTool(s, api.SettleAbandoned, covenant.SettleAbandoned, api.Anyone)
	bindPlainTool(s, api.AllowTasks, covenant.AllowTasks, api.Anyone)
	bindQuery(s, api.GetEscrow, func(v view, _ api.CovenantRef) (api.EscrowStatus, error) {
		e := covenant.EscrowOf(v, v.ID)
		if e.Status == "" {
			return api.EscrowStatus{}, refusal.NotFound.New("no_escrow", "the covenant has no escrow")
		}
		return api.EscrowStatus{Escrow: e, Abandoned: e.Abandoned(v.books())}, nil
	})
	return nil
}

// bindPlainTool binds a tool with no words, whose caller needs a bearer token besides its seat.
func bindPlainTool[P, X any](s *covenants, action api.Action[P, api.ToolReply[X]], tool *covenant.Tool[P, X], bearer api.Who) {
	bindTool(s, action, func(c *server.Call, as seat, in P) (api.ToolReply[X], error) {
		if err := c.Permitted(bearer); err != nil {
			return api.ToolReply[X]{}, err
		}
		return invoke(s, c, as, tool, errand[P]{params: in}, detailOf)
	})
}
