package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/store"
	"github.com/hansa-node/hansa/ledger/twin"
	"github.com/hansa-node/hansa/ledger/twin/forge"
	"github.com/hansa-node/hansa/node/api"
)

const (
	// A forge gives up on a delivery after some seconds, so a longer fetch goes on behind the answer.
	deliveryPatience = 4 * time.Second
	// deliveriesAtOnce bounds the memory that strangers can make the listener hold.
	deliveriesAtOnce = 64
)

// listen opens the webhook listener, which shares no route with the API.
func (t *twins) listen() error {
	if t.Settings.Webhooks == "" {
		return nil
	}
	listener, err := net.Listen("tcp", t.Settings.Webhooks)
	if err != nil {
		return fmt.Errorf("cannot receive webhooks: %w; choose another HOST:PORT with --webhooks", err)
	}
	t.Settings.Webhooks = listener.Addr().String()
	mux, slots := http.NewServeMux(), make(chan struct{}, deliveriesAtOnce)
	// Requests share this, so that the store is not closed under one.
	var serving sync.RWMutex
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { answerJSON(w, http.StatusOK, api.Health{OK: true}) })
	for _, from := range []forge.Forge{forge.GitHub, forge.GitLab, forge.Gitea} {
		mux.HandleFunc("POST /webhook/"+string(from), func(w http.ResponseWriter, r *http.Request) {
			if !serving.TryRLock() {
				return
			}
			defer serving.RUnlock()
			select {
			case slots <- struct{}{}:
				defer func() { <-slots }()
				if err := t.receiveWebhook(w, r, from); err != nil {
					t.Server.Refuse(w, api.ACP, err)
				}
			default:
				t.Server.Refuse(w, api.ACP, refusal.Throttled.New("busy", "the limit is %d deliveries at once", deliveriesAtOnce).After(1))
			}
		})
	}
	t.background = append(t.background, func(ctx context.Context) {
		server := &http.Server{
			Handler: mux, ReadTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 32 << 10,
			ErrorLog: slog.NewLogLogger(t.Log.Handler(), slog.LevelWarn), BaseContext: func(net.Listener) context.Context { return ctx },
		}
		defer context.AfterFunc(ctx, func() { _ = server.Close() })()
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			t.Log.Error("webhooks are no longer received", "err", err)
		}
		serving.Lock()
	})
	return nil
}

func answerJSON[T any](w http.ResponseWriter, status int, v T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, v) // if the caller has gone, there is nobody to tell
}

// delivered is the answer to a webhook.
type delivered struct {
	Event     string      `json:"event"`
	Forwarded []forwarded `json:"forwarded"`
}

type forwarded struct {
	Covenant string `json:"covenant_id"`
	Status   int    `json:"status"`
	Error    string `json:"error,omitzero"`
}

func (t *twins) receiveWebhook(w http.ResponseWriter, r *http.Request, from forge.Forge) (err error) {
	defer store.Catch(&err)
	var body []byte
	if r.ContentLength <= forge.MaxBody {
		body, err = io.ReadAll(io.LimitReader(r.Body, forge.MaxBody+1))
	}
	if r.ContentLength > forge.MaxBody || len(body) > forge.MaxBody {
		return refusal.TooLarge.New("body_too_large", "the delivery is over the limit of %d bytes", forge.MaxBody)
	} else if err != nil {
		return refusal.Invalid.New("body_unreadable", "the delivery cannot be read: %v", err)
	}
	signers, err := t.signers(from, r.Header, body)
	if err != nil {
		return err
	}
	event, err := from.Read(r.Header, body)
	if err != nil {
		return err
	}
	if signers = slices.DeleteFunc(signers, func(b bound) bool { return !twin.SameRepository(b.URL, event.Repository) }); len(signers) == 0 {
		return refusal.NotFound.New("unknown_repository", "no covenant with that secret is bound to %.200q", event.Repository)
	}
	ctx, cancel := context.WithTimeout(r.Context(), deliveryPatience)
	defer cancel()
	reply, status := delivered{Event: event.Kind}, http.StatusAccepted
	for _, b := range signers {
		outcome := forwarded{Covenant: b.ID}
		if outcome.Status, err = t.deliver(ctx, b, event, body); err != nil {
			var failure api.Failure
			explained := t.Server.Explain(api.V1, err)
			_ = json.Unmarshal(explained.Body, &failure) // the server wrote it
			outcome.Status, outcome.Error = explained.Status, failure.Error
		}
		// The forge is asked to send it again only if this node failed.
		if reply.Forwarded = append(reply.Forwarded, outcome); outcome.Status >= 500 || outcome.Status == http.StatusOK && status < 500 {
			status = outcome.Status
		}
	}
	answerJSON(w, status, reply)
	return nil
}

// signers returns the covenants whose secret a delivery is signed with. Nothing of it is parsed before this.
func (t *twins) signers(from forge.Forge, h http.Header, body []byte) (signers []bound, _ error) {
	all, err := t.allBound("")
	verdicts := map[string]bool{}
	for _, b := range all {
		link, unread := t.remoteOf(b.ID)
		if err = cmp.Or(err, unread); link.Address == "" {
			continue
		}
		if _, tried := verdicts[link.Secret]; !tried {
			verdicts[link.Secret] = from.Signed(h, body, link.Secret)
		}
		if verdicts[link.Secret] {
			signers = append(signers, b)
		}
	}
	if err == nil && len(signers) == 0 {
		err = refusal.Unauthorized.New("bad_signature", "the delivery is not signed with a secret that `hansa git link` gave")
	}
	return signers, err
}

// deliver acts on an event for one covenant. A delivery only says when to look: what
// earns is read from the repository, by the same code and book as a sync.
func (t *twins) deliver(ctx context.Context, b bound, e forge.Event, body []byte) (status int, _ error) {
	rules, err := b.rules()
	earning := e.Branch == cmp.Or(rules.Branch, e.DefaultBranch)
	if err != nil || e.Kind == "" || !earning && (e.Kind == forge.Merged || e.Kind == forge.Pushed) {
		return http.StatusAccepted, err
	}
	var fetched func() bool
	if earning && (e.Kind == forge.Merged || e.Kind == forge.Pushed || e.Kind == forge.Forced) && !b.frozen() {
		if e.Kind == forge.Merged && e.Actor != "" && e.Commit != "" {
			err = t.learn(b.ID, byPull, map[string]string{e.Commit: e.Actor})
		}
		if err = cmp.Or(err, b.countedBy(fromClone), t.learn(b.ID, byForge, e.Logins)); err == nil {
			fetched, err = t.askFetch(ctx, b.ID)
		}
		if err != nil {
			return 0, err
		}
	}
	c := ownCall(ctx)
	c.Header.Set(api.HeaderIdempotencyKey, covenant.HexSum(body))
	if _, err := t.reportEvent(c, api.EventReport{
		CovenantRef: api.CovenantRef{CovenantID: b.ID}, Kind: covenant.Label(e.Kind), Actor: e.Actor,
		Ref: twin.Cut(e.Branch, 500), Commit: twin.Cut(e.Commit, 64), Summary: e.Title, Source: twin.Cut(e.URL, 500),
	}); err != nil || fetched != nil && !fetched() {
		return http.StatusAccepted, err
	}
	return http.StatusOK, nil
}

// askFetch stores that the repository must be fetched. What it returns waits a little, and says whether it was.
func (t *twins) askFetch(ctx context.Context, id string) (func() bool, error) {
	var turn int64
	c := &t.follower(id).chore
	failures := c.failures.Load()
	err := t.changeRow(id, func(row *twinRow) {
		row.Asked++
		turn = row.Asked
	})
	t.hurry(id)
	return func() (fetched bool) {
		_ = c.done.Until(ctx, func() (bool, error) { // the fetch goes on whether or not this waits for it
			b, err := t.bound(id)
			fetched = b.Fetched >= turn
			return fetched || c.failures.Load() > failures, err
		})
		return fetched
	}, err
}
