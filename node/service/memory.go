package service

import (
	"time"

	"github.com/hansa-node/hansa/governance/review"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/refusal"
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
		if err != nil {
			return memory.Envelope{}, err
		}
		return read(s, func(r state.Reader) (memory.Envelope, error) { return memory.Recall(r, found, s.actor(c)), nil })
	})
	server.Bind(s.Server, api.ImportMemory, s.importMemory)
	return nil
}

// complete fills in a statement's defaults.
func complete(in *api.NewMemory) (err error) {
	if in.Timestamp.IsZero() {
		in.Timestamp = time.Now().UTC()
	}
	in.Visibility, err = memory.CheckVisibility(in.Visibility)
	return err
}

func (s *Service) publishMemory(c *server.Call, in api.NewMemory) (memory.Envelope, error) {
	var amended chain.Record[memory.Statement]
	err := complete(&in)
	if err == nil && in.Amends != "" {
		amended, err = readRecord(s, c, memory.Kind, memory.IDPrefix, in.Amends)
		if err != nil || !memory.ClaimOf(amended).OwnedBy(s.actor(c)) {
			err = refusal.Field("amends", "must be the id of a statement of your own; challenge another's, or propose a ruling")
		}
	}
	if err != nil {
		return memory.Envelope{}, err
	}
	stored, err := recordFor(s, c, memory.Kind, in.Visibility, in.Recipients, in.Statement)
	out := memory.EnvelopeOf(stored)
	if err == nil && in.Amends != "" {
		_, err = submit(s, c, review.Amend, review.Amendment{Claim: memory.ClaimOf(amended), By: out.MemoryID})
		err = server.Early(err, api.MemoryRef{ID: out.MemoryID})
	}
	return out, err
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
