package service

import (
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/mcp"
)

func init() {
	register(feature{bind: func(s *Service) error {
		handler, err := mcp.Handler(s.Server)
		s.Server.HandleFor(api.Guest, mcp.Path, handler)
		return err
	}})
}
