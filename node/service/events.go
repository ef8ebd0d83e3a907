package service

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

const (
	// A quiet stream gets a line this often, so that proxies keep it open.
	streamPulse  = 15 * time.Second
	streamPause  = 5 * time.Millisecond
	maxStreams   = 256
	eventsPerRun = 256
)

func init() { register(feature{bind: (*Service).bindEvents}) }

func (s *Service) bindEvents() error {
	server.Bind(s.Server, api.PollEvents, s.events)
	open := make(chan struct{}, maxStreams)
	s.stream("GET /v1/events", func(c *server.Call, w http.ResponseWriter, r *http.Request) error {
		select {
		case open <- struct{}{}:
			defer func() { <-open }()
			return s.streamEvents(c, w, cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("cursor")))
		default:
			return refusal.Throttled.New("too_many_streams", "the limit of %d open event streams is reached", maxStreams).After(1)
		}
	})
	return nil
}

// place is how many of this node's records, and of the ledger's entries, a reader has had. Both only ever grow.
type place struct{ arrivals, entries int64 }

func (p place) String() string { return fmt.Sprintf("%d-%d", p.arrivals, p.entries) }

func parsePlace(r state.Reader, text string) (p place, _ error) {
	head, _ := state.HeadOf(r)
	end := place{chain.Arrivals(r), head.Tree.Size}
	if text == "now" {
		return end, nil
	}
	_, _ = fmt.Sscanf(text, "%d-%d", &p.arrivals, &p.entries) // what it misreads is not written back the same
	if text != "" && p.String() != text || min(p.arrivals, p.entries) < 0 || p.arrivals > end.arrivals || p.entries > end.entries {
		return p, refusal.Field("cursor", "must be now, or the id of an event from this node")
	}
	return p, nil
}

// events gives up to half of a page to the ledger first, so that neither plane can starve the other.
func (s *Service) events(c *server.Call, q api.EventQuery) (api.Page[api.Event], error) {
	return read(s, func(r state.Reader) (page api.Page[api.Event], _ error) {
		limit, _, limitErr := pageOf(api.Paging{Limit: q.Limit})
		at, err := parsePlace(r, q.Cursor)
		if err := cmp.Or(limitErr, err); err != nil {
			return page, err
		}
		size := 0
		add := func(name string, data []byte) {
			page.Items, size = append(page.Items, api.Event{ID: at.String(), Event: name, Data: data}), size+len(data)
		}
		for index, result := range state.Log(r, at.entries) {
			var entry state.Entry[jsontext.Value]
			if err := json.Unmarshal(result.Entry, &entry); err != nil {
				return page, err
			}
			if at.entries = index + 1; entry.Refused == "" && entry.Kind != heads.Anchor.Kind {
				add(entry.Kind, result.Entry)
			}
			if 2*len(page.Items) >= limit || 2*size > maxPageBytes {
				break
			}
		}
		for n, record := range memory.Kind.After(r, at.arrivals) {
			if len(page.Items) == limit || size > maxPageBytes {
				break
			}
			if at.arrivals = n; memory.Shows(record, s.actor(c)) {
				data, err := json.Marshal(memory.Recall(r, record, s.actor(c)))
				if err != nil {
					return page, err
				}
				add("memory", data)
			}
		}
		page.NextCursor = at.String()
		return page, nil
	})
}

func (s *Service) streamEvents(c *server.Call, w http.ResponseWriter, cursor string) error {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Time{}) // the server's would end the stream
	// The token is checked each time round, since it may be revoked meanwhile.
	for begun := false; s.Server.CallerOf(c.Header).Known(); begun = true {
		grew, committed := s.Chain.Grew.Next(), s.Ledger.Committed.Next()
		page, err := s.events(c, api.EventQuery{Cursor: cursor, Limit: eventsPerRun})
		if err != nil && !begun {
			return err
		} else if err != nil {
			break
		}
		var text []byte
		for _, e := range page.Items {
			text = fmt.Appendf(text, "id: %s\nevent: %s\ndata: %s\n\n", e.ID, e.Event, e.Data)
		}
		if cursor = page.NextCursor; len(text) == 0 {
			text = fmt.Appendf(nil, "id: %s\n\n", cursor) // no event, but a place to resume from
		}
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Cache-Control", "no-store")
		_ = control.SetWriteDeadline(time.Now().Add(2 * streamPulse))
		if _, err := w.Write(text); err != nil || control.Flush() != nil {
			break
		}
		if len(page.Items) > 0 {
			continue
		}
		select {
		case <-grew:
		case <-committed:
		case <-time.After(streamPulse):
		case <-c.Done():
		}
		if !notify.Wait(c, nil, streamPause) {
			break
		}
	}
	return nil
}
