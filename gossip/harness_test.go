package gossip

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/ledger/store"
)

// member is a host, a chain and a store, over a ledger that stands still.
type member struct {
	t         *testing.T
	ledger    *statetest.Ledger
	secrets   identity.Secrets
	db        *store.DB
	note      *chain.Kind[string]
	noHints   bool
	mayAccuse bool
	knows     []*member

	host  *Host
	hints *Hints
	chain *chain.Chain
}

const insiders chain.Audience = "insiders" // the first two members

func members(t *testing.T, count int) (all []*member) {
	l := statetest.New(t, 1, heads.Rules)
	for range count - 1 {
		l.Join(identity.Contributor)
	}
	for _, did := range l.Nodes {
		m := &member{t: t, ledger: l, secrets: l.Secrets[did], note: &chain.Kind[string]{Name: "note", Mode: identity.Contributor}}
		m.db = statetest.Must(store.Open(t.TempDir(), slog.New(slog.DiscardHandler)))
		for _, out := range l.Outcomes {
			m.must(m.db.Apply(out.Writes))
		}
		t.Cleanup(func() {
			m.stop()
			m.must(m.db.Close())
		})
		all = append(all, m)
	}
	return all
}

func (m *member) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

// start runs the member on a new port. It admits only those that it knows.
func (m *member) start(knows ...*member) {
	m.knows = append(m.knows, knows...)
	var peers []Peer
	for _, other := range m.knows {
		peers = append(peers, Peer{other.secrets.DID, other.secrets.Transport.Public()})
		if other.host != nil {
			m.must(m.db.Update(func(w state.Writer) error {
				Give(w, other.secrets.DID, other.host.Addrs())
				return nil
			}))
		}
	}
	federation := m.ledger.Machine.Federation()
	m.chain = chain.Open(chain.Config{
		DB: m.db, Federation: federation, Self: m.secrets.DID, Secrets: m.secrets, Kinds: []chain.AnyKind{m.note},
		MayRead: func(_ state.Reader, reader identity.DID, a chain.Audience) bool {
			return a == insiders && (reader == m.ledger.Nodes[0] || reader == m.ledger.Nodes[1])
		},
	})
	m.host = statetest.Must(New(Config{
		DB: m.db, Federation: federation, Self: m.secrets.DID, Secrets: m.secrets, Listen: "/ip4/127.0.0.1/tcp/0", Log: slog.New(slog.DiscardHandler),
	}))
	if m.hints = nil; !m.noHints {
		m.hints = statetest.Must(NewHints(m.host))
	}
	m.must(Replicate(m.host, ReplicatorConfig{Chain: m.chain, Hints: m.hints, Accuse: func(heads.Accusation) {
		if !m.mayAccuse {
			m.t.Error("an honest node was accused")
		}
	}}))
	m.host.SetPeers(peers)
}

func (m *member) stop() {
	if m.host != nil {
		m.must(m.host.Close())
		m.chain.Close()
		m.host = nil
	}
}

func (m *member) context() context.Context {
	ctx, cancel := context.WithTimeout(m.t.Context(), 2*time.Minute)
	m.t.Cleanup(cancel)
	return ctx
}

func (m *member) write(audience chain.Audience, text string) identity.ID {
	m.t.Helper()
	id, err := m.note.Append(m.t.Context(), m.chain, "agent", audience, text)
	m.must(err)
	return id
}

func (m *member) has(id identity.ID) bool {
	view := m.db.Snapshot()
	defer view.Close()
	_, ok := m.note.Get(view, id)
	return ok
}

func (m *member) await(ids ...identity.ID) {
	m.t.Helper()
	ctx := m.context()
	for _, id := range ids {
		m.must(m.chain.Grew.Until(ctx, func() (bool, error) { return m.has(id), nil }))
	}
}

func (m *member) awaitPeer(other *member) {
	m.t.Helper()
	m.must(m.host.Changed.Until(m.context(), func() (bool, error) { return m.host.Connected(other.secrets.DID), nil }))
}
