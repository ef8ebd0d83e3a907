package service

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

// importMemory checks every line before it stores any.
func (s *Service) importMemory(c *server.Call, in api.Import) (api.Imported, error) {
	lines := strings.Split(strings.TrimPrefix(in.Lines, "\ufeff"), "\n")
	drafts, errs := make([]*chain.Draft, len(lines)), make([]error, runtime.GOMAXPROCS(0))
	var workers sync.WaitGroup
	for w := range errs {
		workers.Go(func() {
			for i := w * len(lines) / len(errs); i < (w+1)*len(lines)/len(errs) && errs[w] == nil; i++ {
				if strings.TrimSpace(lines[i]) == "" {
					continue
				}
				draft, err := s.draftLine(c, []byte(lines[i]))
				if refused, ok := errors.AsType[*refusal.Error](err); ok {
					err = refused.Class.New(refused.Code, "line %d: %s", i+max(in.FirstLine, 1), refused.Message)
				}
				drafts[i], errs[w] = &draft, err
			}
		})
	}
	workers.Wait()
	if err := cmp.Or(errs...); err != nil {
		return api.Imported{}, err
	}
	if drafts = slices.DeleteFunc(drafts, func(d *chain.Draft) bool { return d == nil }); len(drafts) == 0 {
		return api.Imported{}, refusal.Field("lines", "must hold at least one statement")
	}
	// A caller that hangs up must not leave half of them stored.
	if err := s.Chain.AppendOnce(context.WithoutCancel(c), s.once(c), drafts); err != nil {
		return api.Imported{}, err
	}
	out := api.Imported{Count: len(drafts), IDs: make([]string, len(drafts))}
	for i, d := range drafts {
		out.IDs[i] = memory.IDPrefix + d.ID.String()
	}
	return out, nil
}

func (s *Service) draftLine(c *server.Call, line []byte) (chain.Draft, error) {
	var in api.NewMemory
	err := server.Decode(api.V1, line, &in)
	if err == nil && bytes.Contains(in.Extra, []byte(`"memory_id"`)) {
		// An exported envelope becomes the importer's own statement, which cites the original.
		var e memory.Envelope
		if err = server.Decode(api.V1, line, &e); e.MemoryID != "" {
			in.Statement, in.Amends = e.Statement, ""
			in.Provenance = memory.Provenance{Method: "imported", Sources: append(e.Provenance.Sources, memory.URIScheme+e.MemoryID)}
		}
	}
	if err == nil && in.Amends != "" {
		err = refusal.Field("amends", "cannot be imported; publish an amendment by itself")
	}
	if err = cmp.Or(err, complete(&in)); err != nil {
		return chain.Draft{}, err
	}
	return memory.Kind.Draft(s.Chain, c.Agent, in.Visibility, in.Statement, in.Recipients...)
}
