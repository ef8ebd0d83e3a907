package service

import (
	"cmp"
	"context"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

// markEvery is how finely retention knows when a record arrived.
const markEvery = time.Hour

var (
	// arrivalMarks hold, by Unix second, how many records had arrived by then.
	arrivalMarks = state.NewLocal[int64]("arrival-mark")
	// erasedUpTo holds how far, by arrival number, retention and authors' requests have been carried out.
	erasedUpTo = state.NewLocal[int64]("erased-up-to")
)

const byRetention, byRequest = "retention", "request"

func (m recall) eraseMemory(c *server.Call, ref api.MemoryRef) (api.Erased, error) {
	found, err := readRecord(m.Service, c, memory.Kind, memory.IDPrefix, ref.ID)
	if err != nil {
		return api.Erased{}, err
	}
	return m.erase(c, ref.ID, found.Author, memory.Erasure{Audience: found.Audience, Records: []identity.ID{found.ID}})
}

func (m recall) eraseEvidence(c *server.Call, ref api.EvidenceRef) (api.Erased, error) {
	found, err := readRecord(m.Service, c, memory.EvidenceKind, memory.EvidencePrefix, ref.ID)
	if err != nil {
		return api.Erased{}, err
	}
	return m.erase(c, ref.ID, found.Author, memory.Erasure{Audience: found.Audience, Records: append(found.Body.Parts, found.ID)})
}

func (m recall) erase(c *server.Call, id string, author identity.Actor, e memory.Erasure) (api.Erased, error) {
	if !c.Operator && author != m.actor(c) {
		return api.Erased{}, refusal.Forbidden.New("not_author", "only its author or the operator can erase it")
	}
	me, err := m.me()
	out := api.Erased{ID: id, Everywhere: author.Node() == me.DID && m.acts(me) && e.Audience != chain.Private}
	if err == nil && out.Everywhere {
		_, err = memory.ErasureKind.Append(c, m.Chain, c.Agent, chain.Public, e)
	}
	if err != nil {
		return out, err
	}
	return out, m.carryOut(author, e)
}

func (m recall) carryOut(by identity.Actor, e memory.Erasure) error {
	arrivals, err := m.Chain.Withdraw(by, e.Audience, e.Records)
	for _, n := range arrivals {
		err = cmp.Or(err, m.index.Forget(n-1, n))
	}
	return err
}

func (m recall) honourErasures() error {
	return m.DB.View(func(r state.Reader) error {
		done, _ := erasedUpTo.Get(r, byRequest)
		for n, request := range memory.ErasureKind.After(r, done) {
			if err := m.carryOut(request.Author, request.Body); err != nil {
				return err
			}
			if err := m.DB.Update(func(w state.Writer) error {
				erasedUpTo.Put(w, byRequest, n)
				return nil
			}); err != nil {
				return err
			}
		}
		return nil
	})
}

// keepRetention notes when records arrive even while all are kept, so that a retention set later knows their age.
func (m recall) keepRetention(ctx context.Context) {
	for {
		if err := m.expire(time.Now()); err != nil {
			m.Log.Warn("cannot erase what is past its retention", "err", err)
		}
		if !notify.Wait(ctx, nil, markEvery) {
			return
		}
	}
}

func (m recall) expire(now time.Time) error {
	var done, due int64
	keep := m.Settings.KeepFor()
	if err := m.DB.Update(func(w state.Writer) error {
		var marked int64
		done, _ = erasedUpTo.Get(w, byRetention)
		for key, arrivals := range arrivalMarks.All(w, "") {
			if marked = arrivals; keep > 0 && key <= state.Seq(max(now.Add(-keep).Unix(), 0)) {
				due = arrivals
			}
		}
		if arrivals := chain.Arrivals(w); arrivals > marked {
			arrivalMarks.Put(w, state.Seq(now.Unix()), arrivals)
		}
		return nil
	}); err != nil || due <= done {
		return err
	}
	if err := cmp.Or(m.Chain.Expire(done, due), m.index.Forget(done, due)); err != nil {
		return err
	}
	return m.DB.Update(func(w state.Writer) error {
		erasedUpTo.Put(w, byRetention, due)
		return nil
	})
}
