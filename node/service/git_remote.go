package service

import (
	"cmp"
	"context"
	"encoding/hex"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hansa-node/hansa/ledger/anchor"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/store"
	"github.com/hansa-node/hansa/ledger/twin"
	"github.com/hansa-node/hansa/ledger/twin/git"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/server"
)

// remote is where the operator lets the node reach a covenant's repository. An owner
// cannot name it, or any agent could have the node dial anywhere with the operator's keys.
type remote struct {
	Address string `json:"address"`
	Secret  string `json:"secret"`
}

func (t *twins) remoteOf(id string) (remote, error) {
	return read(t.Service, func(r state.Reader) (remote, error) { return private[remote](t.vault, r, "git-remote/"+id) })
}

func (t *twins) setRemote(_ *server.Call, in api.NewRemote) (api.Webhook, error) {
	b, unbound := t.bound(in.CovenantID)
	old, err := t.remoteOf(b.ID)
	switch err = cmp.Or(unbound, err); {
	case err != nil:
		return api.Webhook{}, err
	case in.Remote != "" && (in.Remote[0] == '-' || !filepath.IsAbs(in.Remote) && !strings.Contains(in.Remote, ":")):
		return api.Webhook{}, refusal.Field("remote", "must be an address that git can fetch, or an absolute path")
	case in.Secret != "" && len(in.Secret) < 16:
		return api.Webhook{}, refusal.Field("webhook_secret", "must have at least 16 characters")
	}
	// Covenants of one repository get one secret, so that one webhook serves them all.
	made := t.Secrets.Tag("webhook-secret", strings.ToLower(twin.WebURL(b.URL)))
	link := remote{in.Remote, cmp.Or(in.Secret, old.Secret, hex.EncodeToString(made[:]))}
	err = t.vault.update(func(w state.Writer) error { return putPrivate(t.vault, w, "git-remote/"+b.ID, link) })
	t.hurry(b.ID)
	return api.Webhook{Listening: t.Settings.Webhooks, Path: "/webhook/" + string(b.Provider), Secret: link.Secret}, err
}

// chore is the background work for one covenant, of which one round runs at a time.
type chore struct {
	running, urgent atomic.Bool
	// done fires after each round, and failures counts those that failed.
	done     notify.Signal
	failures atomic.Int64
	// The rest is the running round's: the rows that have been looked at, and when to try again.
	rows  int64
	pause time.Duration
	retry time.Time
}

const (
	// tendEvery spaces the looks at a busy ledger.
	tendEvery = 200 * time.Millisecond
	// A failed round is tried again after a pause that doubles up to longestPause.
	firstPause, longestPause = time.Second, 10 * time.Minute
	longestRound             = 30 * time.Minute
)

func (t *twins) hurry(id string) {
	t.follower(id).chore.urgent.Store(true)
	t.wake.Send()
}

func (t *twins) tendAll(ctx context.Context) {
	var rounds sync.WaitGroup
	defer rounds.Wait()
	for {
		committed := t.Ledger.Committed.Next()
		all, err := t.allBound("")
		if err != nil {
			t.Log.Warn("cannot list the covenants with a repository", "err", err)
		}
		for _, b := range all {
			f := t.follower(b.ID)
			if c := &f.chore; b.Written == "" && !c.running.Load() {
				changed := b.rows != c.rows || b.Asked > b.Fetched || c.pause > 0
				if c.urgent.Swap(false) || changed && time.Now().After(c.retry) {
					c.running.Store(true)
					rounds.Go(func() { t.round(ctx, f, b.ID) })
				}
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-t.wake:
		case <-committed:
			notify.Wait(ctx, t.wake, tendEvery)
		case <-time.After(firstPause):
		}
	}
}

func (t *twins) round(ctx context.Context, f *follower, id string) {
	c := &f.chore
	if err := t.tend(ctx, f, id); err == nil {
		c.pause, c.retry = 0, time.Now().Add(tendEvery)
		f.problem.Store(nil)
	} else if ctx.Err() == nil {
		c.pause = min(max(2*c.pause, firstPause), longestPause)
		c.retry = time.Now().Add(c.pause)
		f.problem.Store(new(err.Error()))
		c.failures.Add(1)
		t.Log.Warn("cannot follow a repository at present", "covenant", id, "again_in", c.pause, "err", err)
	}
	c.running.Store(false)
	c.done.Fire()
	t.wake.Send()
}

// tend pays what has become due, fetches what webhooks told of, and pushes the anchor.
func (t *twins) tend(ctx context.Context, f *follower, id string) (err error) {
	defer store.Catch(&err)
	ctx, cancel := context.WithTimeout(ctx, longestRound)
	defer cancel()
	b, unbound := t.bound(id)
	link, err := t.remoteOf(id)
	if err = cmp.Or(unbound, err); err != nil {
		return err
	}
	if f.chore.rows = b.rows; !b.frozen() {
		if _, err := t.payNow(ctx, id); err != nil {
			return err
		}
	}
	switch {
	case link.Address == "":
	case b.unanchored():
		return t.inMirror(ctx, b, func(mirror git.Repo, rules twin.Rules) error {
			a, err := t.anchorOf(ctx, b)
			if err == nil {
				a.Written, err = anchor.Push(ctx, mirror, link.Address, rules.Branch, a.Note)
			}
			if err == nil {
				_, err = t.markWritten(id, a.Written)
			}
			return err
		})
	case b.Asked > b.Fetched && b.countedBy(fromClone) == nil:
		err = t.inMirror(ctx, b, func(mirror git.Repo, rules twin.Rules) error {
			tip, err := mirror.FetchTip(ctx, link.Address, rules.Branch)
			if err != nil {
				return err
			}
			return twin.Sync(ctx, mirror, rules, tip, keeper{t, id})
		})
	}
	if err != nil || b.Asked == b.Fetched {
		return err
	}
	return t.changeRow(id, func(row *twinRow) { row.Fetched = b.Asked })
}

func (t *twins) inMirror(ctx context.Context, b bound, use func(git.Repo, twin.Rules) error) error {
	rules, badRules := b.rules()
	mirror, err := git.Bare(ctx, filepath.Join(t.Home.Path(config.GitDir), b.ID))
	if err = cmp.Or(badRules, err); err != nil {
		return err
	}
	return use(mirror, rules)
}
