package service

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/proof"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

func init() { register(feature{bind: (*Service).bindProofs}) }

func (s *Service) bindProofs() error {
	server.Bind(s.Server, api.GetProof, func(c *server.Call, ref api.ProofRef) (proof.Proof, error) {
		return whenSigned(c, s, func(r state.Reader) (proof.Proof, error) { return s.prove(r, s.actor(c), ref.ID) })
	})
	server.Bind(s.Server, api.GetCheckpoint, func(c *server.Call, q api.CheckpointQuery) (proof.Checkpoint, error) {
		if q.Since < 0 {
			return proof.Checkpoint{}, refusal.Field("since", "cannot be negative")
		}
		return whenSigned(c, s, func(r state.Reader) (proof.Checkpoint, error) { return s.prover().Checkpoint(r, q.Since) })
	})
	return nil
}

func (s *Service) prover() proof.Builder {
	return proof.Builder{Genesis: s.Genesis, Seal: s.Ledger.Seal}
}

// prove finds what an id stands for: a subject of the ledger, an operation, or a chain record.
func (s *Service) prove(r state.Reader, reader identity.Actor, id string) (proof.Proof, error) {
	if len(id) > 256 {
		return proof.Proof{}, errNotFound(id)
	}
	if index, ok := state.SubjectIndex(r, id); ok {
		return s.prover().Entry(r, index)
	}
	hash, _ := identity.ParseID(id[strings.LastIndexByte(id, '_')+1:])
	if index, ok := state.OpIndex(r, hash); ok && hash.String() == id {
		return s.prover().Entry(r, index)
	}
	record, ok := chain.Header(r, hash)
	if !ok || !s.mayProve(record, reader) {
		return proof.Proof{}, errNotFound(id)
	}
	return s.prover().Record(r, record.Author.Node(), hash)
}

// mayProve keeps a proof, which shows its record, from readers that the record is not for.
func (s *Service) mayProve(record chain.Record[struct{}], reader identity.Actor) bool {
	if _, err := memory.CheckVisibility(record.Audience); err != nil {
		return reader.Agent() == "" || reader == record.Author
	}
	return memory.Shows(record, reader)
}

// whenSigned waits a little for the anchor and the block that a new proof needs.
func whenSigned[T any](ctx context.Context, s *Service, build func(state.Reader) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, ledger.Patience)
	defer cancel()
	for {
		committed := s.Ledger.Committed.Next()
		v, err := read(s, build)
		if !errors.Is(err, proof.ErrNotYet) {
			return v, err
		}
		// An anchor can also be waiting for segments to arrive.
		if !notify.Wait(ctx, committed, 100*time.Millisecond) {
			return v, refusal.Unavailable.New("not_yet_provable", "a quorum of governors has not signed this yet; try again").After(1)
		}
	}
}
