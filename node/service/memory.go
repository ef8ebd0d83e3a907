package service

import (
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

func init() {
	register(feature{bind: (*Service).bindMemory, kinds: []chain.AnyKind{memory.Kind}, mayRead: memory.MayRead})
}

func (s *Service) bindMemory() error {
	server.Bind(s.Server, api.PublishMemory, s.publishMemory)
	server.Bind(s.Server, api.GetMemory, func(c *server.Call, ref api.MemoryRef) (memory.Envelope, error) {
		found, err := readRecord(s, c, memory.Kind, memory.IDPrefix, ref.ID)
		return memory.EnvelopeOf(found), err
	})
	server.Bind(s.Server, api.ListMemory, s.listMemory)
	return nil
}

func (s *Service) publishMemory(c *server.Call, in api.NewMemory) (memory.Envelope, error) {
	visibility, err := memory.CheckVisibility(in.Visibility)
	if err != nil {
		return memory.Envelope{}, err
	}
	if in.Timestamp.IsZero() {
		in.Timestamp = time.Now().UTC()
	}
	stored, err := recordFor(s, c, memory.Kind, visibility, in.Recipients, in.Statement)
	return memory.EnvelopeOf(stored), err
}

// recordFor appends a call's one chain record, which has recipients if it is sealed, and returns it as it is stored.
func recordFor[T any](s *Service, c *server.Call, kind *chain.Kind[T], audience chain.Audience, recipients []identity.Actor, body T) (chain.Record[T], error) {
	draft, err := kind.Draft(s.Chain, c.Agent, audience, body, recipients...)
	if err != nil {
		return chain.Record[T]{}, err
	}
	made := chain.Record[T]{ID: draft.ID, Author: s.actor(c), Audience: audience, Recipients: draft.Recipients, Body: body}
	draft.Once = s.once(c)
	if err := s.Chain.Append(c, &draft); err != nil || draft.ID == made.ID {
		return made, err
	}
	return readRecord(s, c, kind, "", draft.ID.String())
}

// readRecord returns a record if the caller may see it.
func readRecord[T any](s *Service, c *server.Call, kind *chain.Kind[T], prefix, id string) (chain.Record[T], error) {
	return read(s, func(r state.Reader) (chain.Record[T], error) {
		hash, valid := recordID(id, prefix)
		found, ok := kind.Get(r, hash)
		if !valid || !ok || !memory.Shows(found, s.actor(c)) {
			return chain.Record[T]{}, errNotFound(id)
		}
		return found, nil
	})
}

// listMemory pages by arrival here, not by timestamp, so that late arrivals are never skipped.
func (s *Service) listMemory(c *server.Call, p api.Paging) (page api.Page[memory.Envelope], err error) {
	limit, position, err := pageOf(p)
	if err != nil {
		return page, err
	}
	err = s.DB.View(func(r state.Reader) error {
		size := 0
		for n, found := range memory.Kind.After(r, position) {
			if position = n; memory.Shows(found, s.actor(c)) {
				page.Items, size = append(page.Items, memory.EnvelopeOf(found)), size+len(found.Body.Content)+len(found.Body.Extra)
			}
			if len(page.Items) == limit || size > maxPageBytes {
				break
			}
		}
		return nil
	})
	page.NextCursor = state.Seq(position)
	return page, err
}
