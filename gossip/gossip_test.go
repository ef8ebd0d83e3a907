package gossip

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state/statetest"
)

func TestFirstMessagesReachEveryoneAlongALine(t *testing.T) {
	t.Parallel()
	all := members(t, 4)
	a, b, c, d := all[0], all[1], all[2], all[3]
	a.start(b)
	alone := a.write(chain.Public, "with no peers")
	b.start(a, c)
	c.start(b, d)
	a.awaitPeer(b)
	instant := a.write(chain.Public, "the instant it connects")
	c.await(alone, instant)
	a.stop()
	b.stop()
	c.stop()
	c.start() // which empties its message cache
	d.start(c)
	d.await(alone, instant)
}

func TestABurstIntoASlowStoreArrivesWholeAndItsDropsAreCounted(t *testing.T) {
	t.Parallel()
	all := members(t, 2)
	sender, slow := all[0], all[1]
	heard, stalled := make(chan struct{}), make(chan struct{})
	release := sync.OnceFunc(func() { close(stalled) })
	defer release()
	hear := sync.OnceFunc(func() { close(heard) })
	slow.note.Check = func(r chain.Record[string], _ chain.Origin) error {
		if r.Body != "probe" {
			hear()
			<-stalled
		}
		if strings.HasSuffix(r.Body, "00") {
			notify.Wait(t.Context(), nil, 5*time.Millisecond) // the store's slowness
		}
		return nil
	}
	sender.start(slow)
	slow.start(sender)
	topic := string(sender.host.protocolID("segments/1"))
	for ctx := sender.context(); len(sender.host.wire.Load().pubsub.ListPeers(topic)) == 0 && ctx.Err() == nil; {
		slow.await(sender.write(chain.Public, "probe"))
	}
	var ids []identity.ID
	for i := range 10_000 {
		ids = append(ids, sender.write(chain.Public, fmt.Sprint(i)))
	}
	<-heard
	release()
	slow.await(ids...)
	view := slow.db.Snapshot()
	defer view.Close()
	var got []identity.ID
	for _, r := range slow.note.After(view, 0) {
		if r.Body != "probe" {
			got = append(got, r.ID)
		}
	}
	if drops := slow.hints.Drops() + sender.hints.Drops(); !slices.Equal(got, ids) || drops == 0 {
		t.Errorf("%d of %d records arrived, with %d drops counted", len(got), len(ids), drops)
	}
}

func TestRecordsUpToTheLimitTravelAndOneOverIsRefused(t *testing.T) {
	t.Parallel()
	all := members(t, 2)
	a, b := all[0], all[1]
	a.start(b)
	b.start(a)
	empty := a.write(chain.Public, "")
	view := a.db.Snapshot()
	defer view.Close()
	envelope, _, _ := chain.Raw(view, empty)
	room := chain.MaxRecord - len(envelope)
	b.await(a.write(chain.Public, strings.Repeat("x", room-1)), a.write(chain.Public, strings.Repeat("x", room)))
	_, err := a.note.Append(t.Context(), a.chain, "agent", chain.Public, strings.Repeat("x", room+1))
	after := a.db.Snapshot()
	defer after.Close()
	if refused, ok := errors.AsType[*refusal.Error](err); !ok || refused.Class != refusal.TooLarge || chain.Arrivals(after) != 3 {
		t.Errorf("one byte over: %v, with %d records stored", err, chain.Arrivals(after))
	}
}

func TestHeadsConvergeAfterEveryReconnectAndRestart(t *testing.T) {
	for _, noHints := range []bool{false, true} {
		t.Run(fmt.Sprint("gossip off: ", noHints), func(t *testing.T) {
			t.Parallel()
			all := members(t, 2)
			a, b := all[0], all[1]
			a.noHints, b.noHints = noHints, noHints
			a.start(b)
			b.start(a)
			for range 50 {
				for _, upset := range []func(){func() {}, func() { b.stop(); b.start() }} {
					fromA, fromB := a.write(chain.Public, "a"), b.write(chain.Public, "b")
					a.host.Disconnect(b.secrets.DID)
					upset()
					a.await(fromB)
					b.await(fromA)
				}
			}
		})
	}
}

func TestBodiesGoOnlyToThoseWithTheRight(t *testing.T) {
	t.Parallel()
	all := members(t, 3)
	author, insider, outsider := all[0], all[1], all[2]
	author.start(insider, outsider)
	outsider.start(author, insider)
	inside, private, public := author.write(insiders, "inside"), author.write(chain.Private, "private"), author.write(chain.Public, "public")
	outsider.await(public)
	asked := []chain.Want{{Leaf: chain.Leaf{ID: inside, Audience: chain.Public}}, {Leaf: chain.Leaf{ID: private, Audience: chain.Public}}}
	if got, err := bodiesRPC.Call(t.Context(), outsider.host, author.secrets.DID, asked); err != nil || len(got) > 0 {
		t.Errorf("asking by id gave %d bodies, %v", len(got), err)
	}
	// The insider learns of the record from a node without its body, and gets that when the author is back.
	author.stop()
	insider.start(author, outsider)
	insider.await(public)
	author.start()
	insider.await(inside)
	if outsider.has(inside) || outsider.has(private) || insider.has(private) {
		t.Error("a body reached a node with no right to it")
	}
	view := outsider.db.Snapshot()
	defer view.Close()
	if totals, err := chain.Verify(view, outsider.ledger.Machine.Federation()); err != nil || totals.Records != 3 {
		t.Errorf("a chain with withheld bodies: %+v, %v", totals, err)
	}
}

func TestForgedSegmentsChangeNothing(t *testing.T) {
	t.Parallel()
	all := members(t, 2)
	author, reader := all[0], all[1]
	reader.note.Check = func(r chain.Record[string], _ chain.Origin) error {
		if r.Body == "bad" {
			return errors.New("bad")
		}
		return nil
	}
	author.start()
	reader.start()
	good, bad := author.write(chain.Public, "good"), author.write(chain.Public, "bad")
	view := author.db.Snapshot()
	defer view.Close()
	segments := author.chain.Range(view, reader.secrets.DID, author.secrets.DID, 1)
	for name, forge := range map[string]func(*chain.Segment){
		"signature": func(s *chain.Segment) { s.Signature[0] ^= 1 },
		"header":    func(s *chain.Segment) { s.Header = bytes.Replace(s.Header, []byte(`"seq":1`), []byte(`"seq":2`), 1) },
		"body": func(s *chain.Segment) {
			s.Leaves[0].Data = bytes.Replace(s.Leaves[0].Data, []byte("good"), []byte("evil"), 1)
		},
		"audience": func(s *chain.Segment) { s.Leaves[0].Audience = chain.Private },
		"leaves":   func(s *chain.Segment) { s.Leaves = append(s.Leaves, s.Leaves[0]) },
	} {
		forged := segments[0].Only(func(chain.Leaf) bool { return true })
		forge(&forged)
		if added, err := reader.chain.Ingest([]chain.Segment{forged}); added > 0 || !errors.Is(err, chain.ErrInvalid) {
			t.Errorf("a forged %s: %d added, %v", name, added, err)
		}
	}
	if _, err := reader.chain.Ingest(segments[1:]); !errors.Is(err, chain.ErrGap) {
		t.Errorf("out of order: %v", err)
	}
	if added, err := reader.chain.Ingest(slices.Concat(segments, segments)); added != 2 || !errors.Is(err, chain.ErrBadRecord) || !reader.has(good) || reader.has(bad) {
		t.Errorf("a bad record in a good segment, sent twice: %d added, %v", added, err)
	}
}

func TestAStrangerReachesOnlyTheJoinProtocol(t *testing.T) {
	t.Parallel()
	m := members(t, 1)[0]
	m.start()
	m.host.ServeJoin(nil)
	stranger := statetest.Must(newLibp2p(identity.NewKey()))
	defer stranger.Close()
	m.must(stranger.Connect(t.Context(), peer.AddrInfo{ID: m.host.wire.Load().ID(), Addrs: parseAddrs(m.host.Addrs())}))
	ask := func(id protocol.ID) ([]byte, error) {
		raw, err := stranger.NewStream(m.context(), m.host.wire.Load().ID(), id)
		if err != nil {
			return nil, err
		}
		s := newStream(m.context(), raw)
		defer s.Close()
		if err := Send(s, "nonsense"); err != nil {
			return nil, err
		}
		return s.Read(1 << 20)
	}
	protocols := m.host.wire.Load().Mux().Protocols()
	for _, id := range protocols {
		if answer, err := ask(id); (err == nil) != (id == joinProtocol) || err == nil && !bytes.Contains(answer, []byte("malformed_frame")) {
			t.Errorf("%s: %q, %v", id, answer, err)
		}
	}
	if len(protocols) < 8 {
		t.Errorf("only %v were tried", protocols)
	}
}
