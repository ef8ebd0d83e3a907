package node_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hansa-node/hansa/governance/review"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/memory/receipt/handoff"
	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/nodetest"
)

func visible(text string, v memory.Visibility, recipients ...identity.Actor) api.NewMemory {
	in := claim(text)
	in.Visibility, in.Recipients = v, recipients
	return in
}

func found(t *testing.T, c *client.Client, q api.MemoryQuery) (contents []string) {
	t.Helper()
	for _, e := range nodetest.Must(t, c, api.SearchMemory, q).Items {
		contents = append(contents, strings.Trim(string(e.Content), `"`))
	}
	return contents
}

// everything returns all that a node stores, and all that another would send it for the asking.
func everything(t *testing.T, n, source *nodetest.Node) []byte {
	var all bytes.Buffer
	err := n.DB.View(func(r state.Reader) error {
		for key, value := range r.Scan(state.Range{}) {
			all.WriteString(key)
			all.Write(value)
		}
		return nil
	})
	err = errors.Join(err, source.DB.View(func(r state.Reader) error {
		var wants []chain.Want
		for _, s := range source.Chain.Range(r, n.DID(), source.DID(), 1) {
			for _, leaf := range s.Leaves {
				all.Write(leaf.Data)
				wants = append(wants, chain.Want{Author: n.DID(), Leaf: chain.Leaf{ID: leaf.ID, Audience: chain.Public}})
			}
		}
		for _, got := range source.Chain.Bodies(r, n.DID(), wants) {
			all.Write(got.Leaf.Data)
		}
		return nil
	}))
	n.Stop()
	if err := errors.Join(err, filepath.WalkDir(string(n.Home), func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			all.Write(statetest.Must(os.ReadFile(path)))
		}
		return err
	})); err != nil {
		t.Fatal(err)
	}
	return all.Bytes()
}

func TestEachVisibilityReachesOnlyItsReaders(t *testing.T) {
	t.Parallel()
	traffic := map[string]*nodetest.Traffic{"observer": {}, "declining": {}, "governor": {}, "recipient": {}}
	governor := nodetest.Start(t, traffic["governor"].Record)
	author, recipient := governor.Invite(identity.Contributor), governor.Invite(identity.Contributor, traffic["recipient"].Record)
	observer := governor.Invite(identity.Observer, traffic["observer"].Record)
	declining := governor.Invite(identity.Contributor, traffic["declining"].Record, func(o *node.Options) {
		o.Settings.MemoryScope, o.Settings.Capabilities = []string{"public"}, []string{"tool-use"}
	})
	writer, sibling, named, unnamed := author.Agent("writer"), author.Agent("sibling"), recipient.Agent("named"), recipient.Agent("unnamed")
	const public, consortium, sealed, private = "marker openwords", "marker clubwords", "marker boxedwords", "marker ownwords"
	to := recipient.DID().Actor("named")
	var refs []api.MemoryRef
	for _, in := range []api.NewMemory{visible(private, chain.Private), visible(sealed, chain.Sealed, to), visible(consortium, ""), visible(public, chain.Public)} {
		refs = append(refs, api.MemoryRef{ID: nodetest.Must(t, writer, api.PublishMemory, in).MemoryID})
	}
	paper := strings.Repeat("\x00\xffboxedwords", 100_000)
	file := nodetest.Must(t, writer, api.AddEvidence, api.NewEvidence{Content: paper, Visibility: chain.Sealed, Recipients: api.Actors(to)})
	argue(t, named, refs[1], review.Challenge, "boxedwords, I doubt it")
	argue(t, named, refs[2], review.Challenge, "clubwords, I doubt it")
	for _, n := range []*nodetest.Node{governor, recipient, observer, declining} {
		prove(t, n, refs[3].ID)
	}
	nodetest.Await(t, writer, api.GetMemory, refs[1], func(e memory.Envelope) bool { return len(e.Dissent) == 1 && e.Dissent[0].Text != "" })
	nodetest.Await(t, governor.Operator, api.GetMemory, refs[2], nil)
	nodetest.Await(t, named, api.GetEvidence, file.EvidenceRef, nil)
	_ = recipient.Chain.Grew.Until(nodetest.Context(t), func() (bool, error) {
		got, _ := named.Do(t.Context(), "GET", "/v1/evidence/"+file.ID+"/content", nil)
		return string(got) == paper, nil
	})
	if got, err := named.Do(t.Context(), "GET", "/v1/evidence/"+file.ID+"/content", nil); string(got) != paper {
		t.Errorf("the file came back as %d bytes: %v", len(got), err)
	}
	nodetest.Refused(t, "not_found", unnamed, api.GetEvidence, file.EvidenceRef)
	nodetest.Refused(t, "not_found", unnamed, api.GetProof, api.ProofRef{ID: refs[1].ID})
	nodetest.Refused(t, "invalid_field", declining.Operator, api.PublishMemory, visible("x", ""))
	nodetest.Refused(t, "mode_too_low", observer.Operator, api.PublishMemory, claim("x"))
	nodetest.Await(t, observer.Operator, api.FindNodes, api.MemberQuery{Capability: "tool-use"}, func(l api.List[api.Member]) bool {
		return len(l.Items) == 1 && l.Items[0].DID == declining.DID() && len(l.Items[0].ScopesInForce) == 1
	})

	for reader, want := range map[*client.Client][]string{
		writer: {private, sealed, consortium, public}, author.Operator: {private, sealed, consortium, public}, sibling: {consortium, public},
		named: {sealed, consortium, public}, unnamed: {consortium, public}, governor.Operator: {consortium, public},
		observer.Operator: {public}, declining.Operator: {public},
	} {
		for _, q := range []api.MemoryQuery{{}, {Q: "marker"}, {Type: "claim"}} {
			if got := found(t, reader, q); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
				t.Errorf("%+v: got %q, want %q", q, got, want)
			}
		}
		events := string(toJSON(t, nodetest.Must(t, reader, api.PollEvents, api.EventQuery{})))
		if export := statetest.Must(reader.Do(t.Context(), "GET", "/v1/memory/export", nil)); strings.Count(events+string(export), "marker ") != 2*len(want) {
			t.Errorf("the events and the export do not have just %q", want)
		}
	}

	// A node that joins with the author gone gets what it may read.
	stored := map[string][]byte{"observer": everything(t, observer, author), "declining": everything(t, declining, author)}
	late := governor.Invite(identity.Contributor)
	stored["recipient"] = everything(t, recipient, author)
	author.Stop()
	later := governor.Invite(identity.Contributor)
	nodetest.Await(t, later.Operator, api.GetMemory, refs[2], func(e memory.Envelope) bool { return len(e.Dissent) == 1 })
	nodetest.Await(t, late.Operator, api.GetMemory, refs[3], nil)
	author.Restart()
	stored["governor"] = everything(t, governor, author)
	for name, want := range map[string]string{"observer": "open", "declining": "open", "governor": "open club", "recipient": "open club boxed"} {
		for _, word := range []string{"open", "club", "boxed", "own"} {
			if has := bytes.Contains(stored[name], []byte(word+"words")); has != strings.Contains(want, word) {
				t.Errorf("the %s has %q: %v", name, word+"words", has)
			}
			// Sealed words travel in their box, even to a recipient.
			if got := bytes.Contains(traffic[name].Bytes(), []byte(word+"words")); got != (strings.Contains(want, word) && word != "boxed") {
				t.Errorf("the %s was sent %q: %v", name, word+"words", got)
			}
		}
	}
}

func TestRecall(t *testing.T) {
	t.Parallel()
	author := nodetest.Start(t)
	peer, agent := author.Invite(identity.Contributor), author.Agent("a")
	line := func(kind, text string, confidence float64, day int) string {
		return fmt.Sprintf(`{"type":%q,"content":%q,"confidence":%v,"timestamp":"2026-01-%02dT00:00:00Z","provenance":{"method":"measured"},"x_unit":"bar"}`+"\r\n", kind, text, confidence, day)
	}

	t.Run("import is all or nothing, and filters select", func(t *testing.T) {
		var lines string
		for i, kind := range []string{"observation", "claim", "task", "decision", "warning", "refutation", "amendment"} {
			lines += line(kind, "tide "+kind, float64(i+1)/10, i+1)
		}
		refused := nodetest.Refused(t, "invalid_field", agent, api.ImportMemory, api.Import{Lines: lines + line("claim", "x", 2, 1)})
		if !strings.HasPrefix(refused.Error(), "line 8: confidence") || len(found(t, agent, api.MemoryQuery{})) > 0 {
			t.Errorf("a bad line: %v", refused)
		}
		for range 2 {
			nodetest.Must(t, agent.With(api.HeaderIdempotencyKey, "k"), api.ImportMemory, api.Import{Lines: "\ufeff" + lines + "\n"})
		}
		day := func(d int) time.Time { return time.Date(2026, 1, d, 0, 0, 0, 0, time.UTC) }
		for want, q := range map[int]api.MemoryQuery{
			0: {Author: string(peer.DID())}, 1: {Type: "warning"}, 2: {Since: day(2), Until: day(4)}, 3: {MinConfidence: new(0.3), MaxConfidence: new(0.5)},
			4: {Author: string(author.DID().Actor("a")), Since: day(4)}, 7: {Author: string(author.DID()), ReviewState: review.Unreviewed},
		} {
			for _, q.Q = range []string{"", "tide"} {
				var got int
				for q.Limit, q.Cursor = 2, ""; ; {
					page := nodetest.Must(t, agent, api.SearchMemory, q)
					if got, q.Cursor = got+len(page.Items), page.NextCursor; len(page.Items) == 0 {
						break
					}
				}
				if got != want {
					t.Errorf("%+v: %d hits, want %d", q, got, want)
				}
			}
		}
		nodetest.Must(t, peer.Operator, api.ImportMemory, api.Import{Lines: string(statetest.Must(agent.Do(t.Context(), "GET", "/v1/memory/export", nil)))})
		copied := nodetest.Must(t, peer.Operator, api.SearchMemory, api.MemoryQuery{Author: string(peer.DID())}).Items
		if len(copied) != 7 || copied[0].Provenance.Method != "imported" || len(copied[0].Provenance.Sources) != 1 || string(copied[0].Extra) != `{"x_unit":"bar"}` {
			t.Errorf("an export came back as %+v", copied)
		}
	})

	t.Run("an amendment deprecates", func(t *testing.T) {
		old, amendment := publish(t, author, "it is 3"), claim("it is 4")
		amendment.Type, amendment.Amends = "amendment", old.ID
		nodetest.Refused(t, "invalid_field", agent, api.PublishMemory, amendment)
		by := nodetest.Must(t, author.Operator, api.PublishMemory, amendment).MemoryID
		nodetest.Await(t, peer.Operator, api.GetMemory, old, func(e memory.Envelope) bool { return e.ReviewState == review.Deprecated && e.Thread.AmendedBy == by })
	})

	t.Run("a stream resumes with no gap or repeat", func(t *testing.T) {
		cursor, seen := nodetest.Must(t, peer.Operator, api.PollEvents, api.EventQuery{Cursor: "now"}).NextCursor, map[string]int{}
		for round := range 3 {
			want := []string{publish(t, author, "before").ID, nodetest.Must(t, agent, api.Propose, motion("x")).ID}
			stream := statetest.Must(peer.Operator.With("Last-Event-ID", cursor).Open(nodetest.Context(t), "GET", "/v1/events", nil))
			want = append(want, publish(t, author, "during").ID)
			for lines := bufio.NewScanner(stream); slices.ContainsFunc(want, func(id string) bool { return seen[id] == 0 }); {
				if !lines.Scan() {
					t.Fatal("the stream ended", lines.Err())
				}
				if id, ok := strings.CutPrefix(lines.Text(), "id: "); ok {
					cursor = id
				}
				seen[regexp.MustCompile(`(mem|prop)_\w+`).FindString(lines.Text())]++
			}
			if _ = stream.Close(); round == 1 {
				peer.Restart()
			}
		}
		delete(seen, "")
		if slices.Max(slices.Collect(maps.Values(seen))) > 1 {
			t.Errorf("repeated events: %v", seen)
		}
	})

	t.Run("erasure and retention leave the chain sound", func(t *testing.T) {
		secret, aged := publish(t, author, "regrettable"), publish(t, author, "ancient")
		prove(t, peer, aged.ID)
		nodetest.Refused(t, "not_author", agent, api.EraseMemory, secret)
		nodetest.Must(t, author.Operator, api.EraseMemory, secret)
		gone := func(word string) {
			nodetest.Await(t, peer.Operator, api.SearchMemory, api.MemoryQuery{Q: word}, func(p api.Page[memory.Envelope]) bool { return len(p.Items) == 0 })
		}
		gone("regrettable")
		nodetest.Refused(t, "not_found", peer.Operator, api.GetMemory, secret)

		if err := peer.DB.Update(func(w state.Writer) error { // as if all this had come two days ago
			state.NewLocal[int64]("arrival-mark").Put(w, state.Seq(time.Now().Add(-48*time.Hour).Unix()), chain.Arrivals(w))
			return nil
		}); err != nil {
			t.Fatal(err)
		}
		recent := publish(t, author, "recent")
		peer.Options.Settings.Retention = "1d"
		peer.Restart()
		gone("ancient")
		prove(t, peer, recent.ID)
		nodetest.Must(t, author.Operator, api.GetMemory, aged)
		peer.Stop()
		if _, err := node.Fsck(peer.Home, func(int64, int64) {}); err != nil {
			t.Error(err)
		}
	})
}

func TestAPromotionShowsOnlyIfItIsTheAuthorsOperators(t *testing.T) {
	l := statetest.New(t, 2, handoff.Rules)
	for i, want := range []bool{true, false} {
		record := chain.Record[memory.Statement]{ID: identity.Derive(strconv.Itoa(i)), Author: l.Nodes[0].Actor("a")}
		id, approval := memory.ClaimOf(record).ID, identity.Derive("approval")
		statetest.Do(l, l.Operator(i), handoff.Approve, handoff.Ruling{Subject: id, Approved: true, Record: approval})
		statetest.Do(l, l.Operator(i), handoff.Promote, handoff.Proposal{Item: id, Approval: approval})
		if e := memory.Recall(l, record, l.Operator(0)); e.Promoted != want || e.ReviewState != review.Unreviewed {
			t.Errorf("promoted by node %d: %+v", i, e)
		}
	}
}
