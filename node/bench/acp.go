package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
)

// Covenant is an ACTIVE covenant on any server of the Agent Covenant Protocol.
// It uses only what the protocol's reference server has too.
type Covenant struct {
	// Owner and Members speak with their sessions.
	Owner   *client.Client
	Members []*client.Client

	ctx  context.Context
	path string
}

// reply has the few fields of the protocol's answers that are needed.
type reply struct {
	Covenant struct {
		ID    string `json:"covenant_id"`
		Token string `json:"owner_token"`
	} `json:"covenant"`
	Owner  string `json:"owner_agent_id"`
	Token  string `json:"token"`
	Member struct {
		ID string `json:"agent_id"`
	} `json:"member"`
	Receipt struct {
		Extra struct {
			DraftID string `json:"draft_id"`
		} `json:"extra"`
	} `json:"receipt"`
	Valid   bool `json:"valid"`
	Entries []struct {
		Sequence int64 `json:"sequence"`
	} `json:"entries"`
}

func (c *Covenant) call(as *client.Client, method, path, format string, args ...any) (r reply, err error) {
	answer, err := as.Do(c.ctx, method, path, fmt.Appendf(nil, format, args...))
	if err != nil {
		return r, fmt.Errorf("%s: %w", path, err)
	}
	return r, json.Unmarshal(answer, &r)
}

// NewCovenant makes a covenant with so many members.
func NewCovenant(ctx context.Context, server *client.Client, members int) (_ *Covenant, err error) {
	c, run := &Covenant{ctx: ctx}, rand.Text()
	post := func(as *client.Client, path, format string, args ...any) (r reply) {
		if err == nil {
			r, err = c.call(as, "POST", path, format, args...)
		}
		return r
	}
	made := post(server, "/covenants", `{"title":"Benchmark","space_type":"code","owner_platform_id":"bench:%s"}`, run)
	id, admin := made.Covenant.ID, server.With(api.HeaderOwnerToken, made.Covenant.Token)
	session := func(agent string) *client.Client {
		token := post(admin, "/sessions/issue", `{"covenant_id":%q,"agent_id":%q}`, id, agent).Token
		return server.With(api.HeaderCovenantID, id).With(api.HeaderAgentID, agent).With(api.HeaderSessionToken, token)
	}
	c.path, c.Owner = "/covenants/"+id, session(made.Owner)
	post(admin, c.path+"/tiers", `{"tier_id":"t","token_multiplier":2}`)
	post(admin, c.path+"/budget", `{"budget_limit":%d}`, int64(1)<<50)
	post(admin, c.path+"/transition", `{"target_state":"OPEN"}`)
	for i := range members {
		agent := post(server, c.path+"/join", `{"platform_id":"bench:%s-%d","tier_id":"t"}`, run, i).Member.ID
		post(c.Owner, "/tools/approve_agent", `{"params":{"agent_id":%q}}`, agent)
		c.Members = append(c.Members, session(agent))
	}
	post(admin, c.path+"/transition", `{"target_state":"ACTIVE"}`)
	return c, err
}

const proposeTool, proposal = "/tools/propose_passage", `{"params":{"unit_count":10}}`

// Propose is one ledger operation.
func (c *Covenant) Propose(member int) error {
	_, err := c.Members[member].Do(c.ctx, "POST", proposeTool, []byte(proposal))
	return err
}

// Contribute is two: a member proposes, and the owner approves.
func (c *Covenant) Contribute(member int) error {
	r, err := c.call(c.Members[member], "POST", proposeTool, proposal)
	if err == nil {
		_, err = c.Owner.Do(c.ctx, "POST", "/tools/approve_draft",
			fmt.Appendf(nil, `{"params":{"draft_id":%q,"unit_count":10,"acceptance_ratio":1}}`, r.Receipt.Extra.DraftID))
	}
	return err
}

// Rows returns the length of the audit log.
func (c *Covenant) Rows() (int64, error) {
	r, err := c.call(c.Owner, "GET", c.path+"/audit", "")
	if len(r.Entries) == 0 {
		return 0, errors.Join(err, errors.New("the audit log is empty"))
	}
	return r.Entries[0].Sequence, err
}

// Verify has the server check the audit log.
func (c *Covenant) Verify(int) error {
	r, err := c.call(c.Owner, "GET", c.path+"/audit/verify", "")
	if err == nil && !r.Valid {
		err = errors.New("the audit log does not verify")
	}
	return err
}
