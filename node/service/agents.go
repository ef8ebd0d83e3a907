package service

import (
	"sync"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

type agentRow struct {
	TokenHash identity.ID `json:"token_hash"`
	CreatedAt time.Time   `json:"created_at"`
	RevokedAt time.Time   `json:"revoked_at"`
}

var agentRows = state.NewLocal[agentRow]("agent")

// agents knows who holds each valid bearer token, by the token's hash.
type agents struct {
	changing sync.Mutex
	mu       sync.RWMutex
	callers  map[identity.ID]server.Caller
}

func (a *agents) authenticate(token string) server.Caller {
	hash := identity.TokenHash(token)
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.callers[hash]
}

func (a *agents) set(name string, row agentRow) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.callers[row.TokenHash] = (server.Caller{Agent: name}); !row.RevokedAt.IsZero() {
		delete(a.callers, row.TokenHash)
	}
}

func init() { register(feature{bind: (*Service).bindAgents}) }

func (s *Service) bindAgents() error {
	server.Bind(s.Server, api.AddAgent, s.addAgent)
	server.Bind(s.Server, api.ListAgents, s.listAgents)
	server.Bind(s.Server, api.RevokeAgent, s.revokeAgent)
	s.agents.callers = map[identity.ID]server.Caller{s.OperatorHash: {Operator: true}}
	return s.DB.View(func(r state.Reader) error {
		for name, row := range agentRows.All(r, "") {
			s.agents.set(name, row)
		}
		return nil
	})
}

func (s *Service) agentInfo(name string, row agentRow) api.AgentInfo {
	return api.AgentInfo{Name: name, DID: s.Secrets.DID.Actor(name), CreatedAt: row.CreatedAt, RevokedAt: row.RevokedAt}
}

// changeAgent stores what change makes of an agent's row, which is zero for a new name.
func (s *Service) changeAgent(name string, change func(agentRow) (agentRow, error)) (api.AgentInfo, error) {
	if err := identity.CheckAgentName(name); err != nil {
		return api.AgentInfo{}, refusal.Invalid.New("invalid_field", "%v", err)
	}
	s.agents.changing.Lock()
	defer s.agents.changing.Unlock()
	var row agentRow
	if err := s.DB.Update(func(w state.Writer) (err error) {
		row, _ = agentRows.Get(w, name)
		row, err = change(row)
		agentRows.Put(w, name, row)
		return err
	}); err != nil {
		return api.AgentInfo{}, err
	}
	s.agents.set(name, row)
	return s.agentInfo(name, row), nil
}

// addAgent also gives a revoked agent a new token, under the same DID.
func (s *Service) addAgent(_ *server.Call, ref api.AgentRef) (api.AgentInfo, error) {
	token := identity.NewToken()
	info, err := s.changeAgent(ref.Name, func(old agentRow) (agentRow, error) {
		if !old.CreatedAt.IsZero() && old.RevokedAt.IsZero() {
			return old, refusal.Conflict.New("agent_exists", "the agent %s exists; to replace its token, revoke it and add it again", ref.Name)
		}
		return agentRow{TokenHash: identity.TokenHash(token), CreatedAt: time.Now().UTC()}, nil
	})
	info.Token = token
	return info, err
}

func (s *Service) revokeAgent(_ *server.Call, ref api.AgentRef) (api.AgentInfo, error) {
	return s.changeAgent(ref.Name, func(row agentRow) (agentRow, error) {
		if row.CreatedAt.IsZero() {
			return row, refusal.NotFound.New("not_found", "this node has no agent %s", ref.Name)
		}
		if row.RevokedAt.IsZero() {
			row.RevokedAt = time.Now().UTC()
		}
		return row, nil
	})
}

func (s *Service) listAgents(*server.Call, api.None) (api.List[api.AgentInfo], error) {
	return read(s, func(r state.Reader) (list api.List[api.AgentInfo], _ error) {
		for name, row := range agentRows.All(r, "") {
			list.Items = append(list.Items, s.agentInfo(name, row))
		}
		return list, nil
	})
}

// AgentRows returns the stored agents, for another home of the same node.
func AgentRows(r state.Reader) (rows []state.Write) {
	for key, value := range r.Scan(state.Range{Prefix: "n/agent/"}) {
		rows = append(rows, state.Write{Key: key, Value: value})
	}
	return rows
}
