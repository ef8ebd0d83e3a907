// Package service carries out a node's actions. Each feature registers what it adds
// (actions, ledger rules and kinds of record) in its own file: see feature.go.
package service

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
	"sync"

	"github.com/hansa-node/hansa/gossip"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/identity/keyring"
	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/store"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/server"
)

// Parts are the running parts of a node.
type Parts struct {
	Home         config.Home
	Settings     config.Settings
	Secrets      identity.Secrets
	Keys         keyring.KeyProvider
	OperatorHash identity.ID
	Federation   identity.ID
	Genesis      []byte
	DB           *store.DB
	Host         *gossip.Host
	Hints        *gossip.Hints
	Chain        *chain.Chain
	Ledger       *ledger.Ledger
	Log          *slog.Logger
}

// Service is a node's features.
type Service struct {
	Parts
	Server *server.Server

	agents     agents
	inbox      []inboxSource
	background []func(context.Context)
	covenants  *covenants
}

// New binds every action.
func New(parts Parts) (*Service, error) {
	s := &Service{Parts: parts}
	s.Server = server.New(s.agents.authenticate, s.Log)
	for _, f := range features {
		if err := f.bind(s); err != nil {
			return nil, err
		}
	}
	return s, s.Server.Complete()
}

// Run does the features' background work until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var all sync.WaitGroup
	for _, work := range s.background {
		all.Go(func() { work(ctx) })
	}
	all.Wait()
}

// actor returns the DID of whoever made a call.
func (s *Service) actor(c *server.Call) identity.Actor { return s.Secrets.DID.Actor(c.Agent) }

// once returns what identifies a call that has an idempotency key, and the zero
// value for one that has none. Scope is any credential that it has besides its bearer token.
func (s *Service) once(c *server.Call, scope ...string) chain.Once {
	key := c.Header.Get(api.HeaderIdempotencyKey)
	if key == "" {
		return chain.Once{}
	}
	return chain.Once{
		Key:    s.Secrets.Tag(append([]string{"idempotency-key", c.Agent, strconv.FormatBool(c.Operator), key}, scope...)...),
		Digest: s.Secrets.Tag("request", c.Spec.Name, c.Target, string(c.Body)),
	}
}

// ticket returns the ticket for a call's ledger operation: the same one if the call is a repeat.
func (s *Service) ticket(c *server.Call, scope ...string) ledger.Ticket {
	if once := s.once(c, scope...); once != (chain.Once{}) {
		return s.Ledger.KeyedTicket(c.Agent, once.Key, once.Digest)
	}
	return s.Ledger.Ticket(c.Agent)
}

// submit has a call's one ledger operation carried out.
func submit[In, Out any](s *Service, c *server.Call, op *state.Op[In, Out], in In) (Out, error) {
	return ledger.Submit(c, s.Ledger, s.ticket(c), op, in)
}

// record appends a call's one chain record, and returns it as it is stored.
func record[T any](s *Service, c *server.Call, kind *chain.Kind[T], audience chain.Audience, body T) (chain.Record[T], error) {
	return recordFor(s, c, kind, audience, nil, body)
}

// read returns what look finds in one consistent view of the node's store.
func read[T any](s *Service, look func(state.Reader) (T, error)) (v T, err error) {
	err = s.DB.View(func(r state.Reader) (err error) {
		v, err = look(r)
		return err
	})
	return v, err
}

// recordID returns the record that an id with that prefix names.
func recordID(id, prefix string) (identity.ID, bool) {
	text, ok := strings.CutPrefix(id, prefix)
	parsed, err := identity.ParseID(text)
	return parsed, ok && err == nil
}

func errNotFound(id string) error {
	return refusal.NotFound.New("not_found", "this node has nothing with the id %.80q for this reader", id)
}

const (
	defaultPage, maxPage = 100, 1000
	// A page ends early once it is this large.
	maxPageBytes = 8 << 20
)

// pageOf returns a page's size and the position that its cursor stands for, which is 0 for none.
func pageOf(p api.Paging) (limit int, position int64, err error) {
	if limit = p.Limit; limit == 0 {
		limit = defaultPage
	}
	position, valid := state.ParseSeq(p.Cursor)
	switch {
	case limit < 0 || limit > maxPage:
		return 0, 0, refusal.Field("limit", "must be from 1 to %d", maxPage)
	case p.Cursor != "" && (!valid || position > identity.MaxAmount):
		return 0, 0, refusal.Field("cursor", "must be the next_cursor of an earlier page")
	}
	return limit, position, nil
}
