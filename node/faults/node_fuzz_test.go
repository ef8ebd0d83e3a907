package faults_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/ledger/store"
	"github.com/hansa-node/hansa/ledger/twin"
	"github.com/hansa-node/hansa/ledger/twin/git/gittest"
	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/nodetest"
	"github.com/hansa-node/hansa/node/service"
)

const aStatement = `{"type":"claim","confidence":1,"content":"some words","provenance":{"method":"measured"}}`

// FuzzCalls gives a running node a text as each parameter of each read, and as lines to import. It may refuse, and must not fail.
func FuzzCalls(f *testing.F) {
	// A target may not write to the output of f.
	n := nodetest.Start(f, func(o *node.Options) { o.Log = slog.New(slog.DiscardHandler) })
	agent := n.Agent("reader")
	nodetest.Must(f, agent, api.ImportMemory, api.Import{Lines: aStatement})
	reads := slices.DeleteFunc(api.Actions(), func(s *api.Spec) bool { return s.Method != "GET" || s.Who != api.Agent || len(s.Params) == 0 })
	for _, seed := range []string{aStatement + "\n", "0-1", "0000000000000001", "0000000000000001.000000003f800000.0000000000000001", "2030-01-01T00:00:00Z", string(n.DID())} {
		f.Add(uint8(slices.Index(reads, api.SearchMemory.Spec)), seed)
		f.Add(uint8(slices.Index(reads, api.PollEvents.Spec)), seed)
	}
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		call := func(method, target, body string) {
			_, err := agent.Do(t.Context(), method, target, []byte(body))
			if refused, ok := errors.AsType[*client.Error](err); err != nil && (!ok || refused.Status == http.StatusInternalServerError) {
				t.Errorf("%s %s: %v", method, target, err)
			}
		}
		text = text[:min(len(text), 4096)]
		call("POST", api.ImportMemory.Path, text)
		spec := reads[int(which)%len(reads)]
		for _, p := range spec.Params {
			target, _, err := client.Request(spec, func(other api.Param) (string, bool) { return text, other.Name == p.Name }, nil)
			if err == nil {
				call("GET", target, "")
			}
		}
		call("GET", api.SearchMemory.Path+"?q=words&cursor="+url.QueryEscape(text), "")
	})
}

// twoChains returns a member's chain, which knows no kinds and so signs anything, and another's that knows them all.
func twoChains(t testing.TB) (author, reader *chain.Chain) {
	l := statetest.New(t, 2, heads.Rules)
	open := func(did identity.DID, kinds []chain.AnyKind) *chain.Chain {
		db := statetest.Must(store.Open(t.TempDir(), slog.New(slog.DiscardHandler)))
		c := chain.Open(chain.Config{DB: db, Federation: l.Machine.Federation(), Self: did, Secrets: l.Secrets[did], Kinds: kinds, MayRead: service.MayRead})
		t.Cleanup(func() { c.Close(); _ = db.Close() })
		for _, out := range l.Outcomes {
			if err := db.Apply(out.Writes); err != nil {
				t.Fatal(err)
			}
		}
		return c
	}
	return open(l.Nodes[0], nil), open(l.Nodes[1], service.Kinds())
}

// FuzzRecords has a member sign any body as any kind of record. A peer may leave the record out, and must still follow the chain.
func FuzzRecords(f *testing.F) {
	author, reader := twoChains(f)
	signed := make(chan chain.Segment, 1)
	author.OnSegment(func(s chain.Segment) { signed <- s })
	for _, kind := range strings.Fields("memory argument erasure evidence evidence-part handshake approval question run run-share receipt envelope sealed covenant-note task-paper unknown") {
		f.Add(kind, aStatement)
	}
	f.Add("receipt", `{"packet":{"protocol":"SACP/0.1"}}`)
	f.Fuzz(func(t *testing.T, kind, body string) {
		if _, err := (&chain.Kind[jsontext.Value]{Name: kind, Mode: identity.Contributor}).Append(t.Context(), author, "agent", chain.Public, jsontext.Value(body)); err != nil {
			return
		}
		if added, err := reader.Ingest([]chain.Segment{<-signed}); added != 1 || err != nil && !errors.Is(err, chain.ErrBadRecord) {
			t.Errorf("%d segments were added: %v", added, err)
		}
	})
}

// FuzzSegments checks that a peer takes no segment that its author did not sign.
func FuzzSegments(f *testing.F) {
	author, reader := twoChains(f)
	signed := make(chan chain.Segment, 1)
	author.OnSegment(func(s chain.Segment) { signed <- s })
	statetest.Must((&chain.Kind[string]{Name: "note", Mode: identity.Contributor}).Append(f.Context(), author, "agent", chain.Public, "text"))
	good := <-signed
	f.Add(statetest.Must(cbor.Marshal(good)))
	f.Fuzz(func(t *testing.T, frame []byte) {
		var s chain.Segment
		if cbor.Unmarshal(frame, &s) != nil {
			return
		}
		if _, err := reader.Ingest([]chain.Segment{s}); err == nil && s.ID() != good.ID() {
			t.Errorf("it took %s", s.Header)
		}
	})
}

// changes keeps what it is given.
type changes []twin.Change

func (*changes) Find(context.Context, []string) (string, bool, error) { return "", false, nil }

func (c *changes) Apply(_ context.Context, more []twin.Change) error {
	*c = append(*c, more...)
	return nil
}

// FuzzHistory checks that no message, file name or text makes one commit read as anything else.
func FuzzHistory(f *testing.F) {
	_, err := exec.LookPath("git")
	nodetest.Need(f, "git", err)
	f.Add("Title\x02\n\nCo-authored-by: B <b@example.org>", "a \"b\"\té", "\x01line\n--- a\n+++ b\n")
	f.Fuzz(func(t *testing.T, message, name, text string) {
		if strings.ContainsAny(name, "/\\\x00") || strings.Contains(message, "\x00") || len(name) > 200 || len(message) > 4096 {
			return
		}
		clone, read := gittest.New(t), changes{}
		tip := clone.Record("a", "m"+message, "f"+name, text)
		if err := twin.Sync(t.Context(), clone.Repo, twin.Rules{Mapper: twin.AddedLines}, tip, &read); err != nil || len(read) != 1 || read[0].Commit != tip || read[0].Check() != nil {
			t.Fatalf("%+v, %v", read, err)
		}
		for _, part := range read[0].Parts {
			if part.Authors[0] != "a@example.org" || len(part.Lines) > strings.Count(text, "\n")+1 {
				t.Errorf("%+v", part)
			}
		}
	})
}
