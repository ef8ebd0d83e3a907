package service

import (
	"maps"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/server"
)

func init() {
	register(feature{bind: func(s *Service) error {
		server.Bind(s.Server, api.LockToken, s.lockToken)
		return nil
	}})
}

func (s *Service) lockToken(_ *server.Call, in api.TokenLock) (api.Health, error) {
	if in.Hash.IsZero() || len(in.Sealed) == 0 {
		return api.Health{}, refusal.Field("hash", "and sealed are required")
	}
	s.agents.mu.Lock()
	defer s.agents.mu.Unlock()
	if err := s.Home.LockToken(config.LockedToken{Format: config.LockedTokenFormat, Hash: in.Hash, Sealed: in.Sealed}); err != nil {
		return api.Health{}, err
	}
	maps.DeleteFunc(s.agents.callers, func(_ identity.ID, c server.Caller) bool { return c.Operator }) // console sessions too
	s.agents.callers[in.Hash] = server.Caller{Operator: true}
	return api.Health{OK: true}, nil
}
