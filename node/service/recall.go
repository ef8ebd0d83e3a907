package service

import (
	"bufio"
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/governance/conduct"
	"github.com/hansa-node/hansa/governance/review"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/memory/search"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

const (
	// The index waits for a lull in writes, or for so many of them, since a query catches up by itself.
	indexLull, indexBacklog = 250 * time.Millisecond, 1 << 16
	maxBatchOfHits          = 1 << 14
)

// recall is the search over this node's statements, and their erasure.
type recall struct {
	*Service
	index *search.Index
}

func init() {
	register(feature{bind: (*Service).bindRecall, kinds: []chain.AnyKind{memory.ErasureKind}})
}

func (s *Service) bindRecall() error {
	m := recall{s, search.New(s.DB, s.Secrets.Tag("search"), memory.Documents)}
	server.Bind(s.Server, api.SearchMemory, m.search)
	server.Bind(s.Server, api.EraseMemory, m.eraseMemory)
	server.Bind(s.Server, api.EraseEvidence, m.eraseEvidence)
	s.stream("GET /v1/memory/export", m.export)
	s.background = append(s.background, m.keepUp, m.keepRetention)
	return nil
}

func (s *Service) arrivals() (int64, error) {
	return read(s, func(r state.Reader) (int64, error) { return chain.Arrivals(r), nil })
}

// keepUp indexes what arrives, and carries out the erasures among it.
func (m recall) keepUp(ctx context.Context) {
	for last := int64(-1); ; {
		grew := m.Chain.Grew.Next()
		now, err := m.arrivals()
		lull := now == last
		if err == nil && (lull || now-m.index.UpTo() >= indexBacklog) {
			err = cmp.Or(m.honourErasures(), m.index.CatchUp(ctx, now), m.index.Purge(ctx))
		}
		if err != nil && ctx.Err() == nil {
			m.Log.Warn("cannot keep the search index", "err", err)
		}
		if last = now; lull && !notify.Wait(ctx, grew, time.Minute) || !notify.Wait(ctx, nil, indexLull) {
			return
		}
	}
}

func filterOf(q api.MemoryQuery, reader identity.Actor) (f search.Filter, err error) {
	f = search.Filter{Reader: reader, Type: q.Type, MinConfidence: q.MinConfidence, MaxConfidence: q.MaxConfidence, Since: q.Since, Until: q.Until}
	outside := func(c *float64) bool { return c != nil && (*c < 0 || *c > 1) }
	switch {
	case len(q.Q) > search.MaxQuery:
		return f, refusal.Field("q", "is over the limit of %d bytes", search.MaxQuery)
	case q.Type != "" && memory.CheckType(q.Type) != nil:
		return f, memory.CheckType(q.Type)
	case q.ReviewState != "" && !slices.Contains(review.States, q.ReviewState):
		return f, refusal.Field("review_state", "must be one of %v", review.States)
	case outside(q.MinConfidence) || outside(q.MaxConfidence):
		return f, refusal.Field("min_confidence and max_confidence", "must be from 0 to 1")
	case q.Author != "":
		if f.Author, err = identity.ParseActor(q.Author); err != nil {
			return f, refusal.Field("author", "is not valid: %v", err)
		}
	}
	return f, nil
}

// cursor is where a list or a search has got to. A list's is only an arrival
// number, not a timestamp, so that late arrivals are never skipped.
type cursor struct {
	last search.Hit
	// upTo is the last arrival that a search covers.
	upTo int64
}

func (c cursor) text(ranked bool) string {
	if !ranked {
		return state.Seq(c.last.Arrival)
	}
	return state.Seq(c.last.Arrival) + "." + state.Seq(int64(math.Float32bits(c.last.Score))) + "." + state.Seq(c.upTo)
}

func parseCursor(text string, ranked bool, arrivals int64) (cursor, error) {
	c := cursor{upTo: arrivals}
	if text == "" {
		return c, nil
	}
	parts := append(strings.Split(text, "."), "", "")
	c.last.Arrival, _ = state.ParseSeq(parts[0])
	if ranked {
		score, _ := state.ParseSeq(parts[1])
		c.last.Score = math.Float32frombits(uint32(score))
		c.upTo, _ = state.ParseSeq(parts[2])
	}
	if c.text(ranked) != text || c.last.Arrival < 0 || c.last.Arrival > identity.MaxAmount || c.upTo < 0 || c.upTo > arrivals {
		return c, refusal.Field("cursor", "must be the next_cursor of an earlier page of the same query")
	}
	return c, nil
}

func (m recall) search(c *server.Call, q api.MemoryQuery) (page api.Page[memory.Envelope], _ error) {
	reader, ranked := m.actor(c), strings.TrimSpace(q.Q) != ""
	limit, _, limitErr := pageOf(api.Paging{Limit: q.Limit})
	filter, err := filterOf(q, reader)
	if err := cmp.Or(limitErr, err); err != nil {
		return page, err
	}
	err = m.DB.View(func(r state.Reader) error {
		at, err := parseCursor(q.Cursor, ranked, chain.Arrivals(r))
		if err != nil {
			return err
		}
		size := 0
		// take adds a statement if the reader may see it and asked for it, and reports whether there is room for more.
		take := func(hit search.Hit, record chain.Record[memory.Statement], here bool) bool {
			if at.last = hit; here && memory.Shows(record, reader) {
				if e := memory.Recall(r, record, reader); q.ReviewState == "" || e.ReviewState == q.ReviewState {
					e.Score = hit.Score
					page.Items, size = append(page.Items, e), size+e.Size()
				}
			}
			return len(page.Items) < limit && size <= maxPageBytes
		}
		if q == (api.MemoryQuery{Paging: q.Paging}) { // needs no index
			for n, record := range memory.Kind.After(r, at.last.Arrival) {
				if !take(search.Hit{Arrival: n}, record, true) {
					break
				}
			}
		} else {
			filter.Only = reviewed(r, q.ReviewState)
			err = m.eachHit(c, r, search.Query{Filter: filter, Text: strings.TrimSpace(q.Q), UpTo: at.upTo, After: at.last, Limit: limit}, take)
		}
		page.NextCursor = at.text(ranked)
		return err
	})
	return page, err
}

// reviewed returns the arrival numbers of the statements in a review state, or nil if that is most of them.
func reviewed(r state.Reader, in review.State) map[int64]bool {
	if in == "" || in == review.Unreviewed {
		return nil
	}
	arrivals := map[int64]bool{}
	for _, claim := range review.InState(r, in) {
		id, _ := recordID(claim.ID, memory.IDPrefix)
		n, _, _ := chain.Locate(r, id)
		arrivals[n] = true
	}
	return arrivals
}

// eachHit calls take with a query's hits in order, until it returns false.
func (m recall) eachHit(ctx context.Context, r state.Reader, q search.Query, take func(search.Hit, chain.Record[memory.Statement], bool) bool) error {
	weights := map[identity.Actor]float32{}
	q.Weight = func(author identity.Actor) float32 {
		if weights[author] == 0 {
			weights[author] = memory.Weight(conduct.KarmaOf(r, author))
		}
		return weights[author]
	}
	err := m.index.CatchUp(ctx, q.UpTo)
	for ; err == nil; q.Limit = min(4*q.Limit, maxBatchOfHits) {
		var hits []search.Hit
		if q.Text == "" {
			hits = m.index.List(q.Filter, q.After.Arrival, q.UpTo, q.Limit)
		} else if hits, err = m.index.Search(q); err != nil {
			break
		}
		for _, q.After = range hits {
			if record, here := memory.Kind.At(r, q.After.Arrival); !take(q.After, record, here) {
				return nil
			}
		}
		if len(hits) < q.Limit {
			break
		}
		err = ctx.Err()
	}
	return err
}

// export sends every statement that the caller may read, as JSON Lines.
func (m recall) export(c *server.Call, w http.ResponseWriter, r *http.Request) error {
	if r.URL.RawQuery != "" {
		return refusal.Invalid.New("invalid_query", "an export takes no parameters; GET /v1/memory has filters")
	}
	w.Header().Set("Content-Type", "application/jsonl")
	out := bufio.NewWriterSize(w, 64<<10)
	for q := (api.MemoryQuery{Paging: api.Paging{Limit: maxPage}}); ; {
		page, err := m.search(c, q)
		for _, e := range page.Items {
			err = cmp.Or(err, json.MarshalWrite(out, &e), out.WriteByte('\n'))
		}
		if err = cmp.Or(err, out.Flush()); err != nil {
			panic(http.ErrAbortHandler) // so that the caller cannot take a part for the whole
		}
		if q.Cursor = page.NextCursor; len(page.Items) == 0 {
			return nil
		}
	}
}
