package service

import (
	"context"
	"crypto/ed25519"
	"net/http"
	"os"
	"sync"
	"sync/atomic"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/twin"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

// twins follows the repositories of the covenants whose owner is at home on this node.
type twins struct {
	*covenants
	bridgeSecret string
	anchorKey    ed25519.PrivateKey
	all          sync.Map // of *follower, by covenant
	wake         notify.Kick
	// changing is held to change a [twinRow], and anchoring to make a note.
	changing, anchoring keyedLock
}

// follower is what the node has in memory of one covenant's repository.
type follower struct {
	// mu is held from reading what is owed until the ledger has answered. It guards the fields up to chore.
	mu    sync.Mutex
	book  *twin.Book
	pages int64
	// platformIDs caches those of the members, by their sealed names.
	platformIDs map[covenant.Label]string
	// stalled is an operation that waits for a quorum, and refused the work that the ledger turned down.
	stalled identity.ID
	refused map[string]bool

	chore   chore
	problem atomic.Pointer[string]
}

// twinRow is what a node stores of a covenant that it has bound.
type twinRow struct {
	// Source is who counts the work. Two sources could not tell that they had seen the same.
	Source string `json:"source"`
	// Asked counts the webhooks that called for a fetch, and Fetched is how many of them are answered.
	Asked   int64 `json:"asked"`
	Fetched int64 `json:"fetched"`
	// Written is the commit of the notes that has the anchor.
	Written string `json:"written"`
}

const fromClone, fromBridge = "a clone", "a bridge"

var (
	twinRows  = state.NewLocal[twinRow]("git-twin")   // by covenant
	twinPages = state.NewLocal[twin.Page]("git-page") // by covenant/sequence
)

func (s *covenants) bindTwins() error {
	t := &twins{covenants: s, bridgeSecret: os.Getenv("ACP_BRIDGE_SECRET"), wake: notify.NewKick()}
	s.twins, s.background = t, append(s.background, t.tendAll)
	bindRoute(s, api.BindRepository, t.bind)
	bindRoute(s, api.GetTwin, t.status)
	bindRoute(s, api.StartTwin, func(_ *server.Call, as seat, in api.NewStart) (api.Health, error) {
		return api.Health{OK: true}, t.withBook(as.Covenant, func(f *follower) error { return t.start(f, as.Covenant, in.Commit) })
	})
	bindRoute(s, api.FindCommit, func(c *server.Call, as seat, in api.CommitQuery) (out api.CommitFound, err error) {
		out.Commit, out.Begun, err = keeper{t, as.Covenant}.Find(c, in.Commits)
		return out, err
	})
	bindRoute(s, api.AddChanges, func(c *server.Call, as seat, in api.NewChanges) (api.Synced, error) {
		return t.addChanges(c, as.Covenant, in.Changes)
	})
	bindRoute(s, api.MapAuthors, func(c *server.Call, as seat, in api.NewAuthors) (out api.Synced, err error) {
		if err = t.learn(as.Covenant, byOwner, in.Authors); err == nil {
			out.Tokens, err = t.payNow(c, as.Covenant)
		}
		return out, err
	})
	bindRoute(s, api.ImportHistory, t.importHistory)
	server.Bind(s.Server, api.SetRemote, t.setRemote)
	t.bindBridge()
	if err := t.bindAnchors(); err != nil {
		return err
	}
	return t.listen()
}

func (t *twins) follower(id string) *follower {
	f, ok := t.all.Load(id)
	if !ok {
		f, _ = t.all.LoadOrStore(id, &follower{platformIDs: map[covenant.Label]string{}, refused: map[string]bool{}})
	}
	return f.(*follower)
}

// ownCall is a call that the node makes itself.
func ownCall(ctx context.Context) *server.Call {
	return &server.Call{Context: ctx, Spec: api.ReportEvent.Spec, Header: http.Header{}}
}
