package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/nodetest"
)

// corpus makes claims of 20 words, drawn by Zipf's law from 50,000 as a language's are.
type corpus struct{ words *rand.Zipf }

func newCorpus() corpus { return corpus{rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.05, 2, 50_000)} }

func (c corpus) text(words int) string {
	var text []byte
	for range words {
		text = append(strconv.AppendUint(text, 50_000+c.words.Uint64()*7919, 36), ' ')
	}
	return string(text)
}

func (c corpus) load(b *testing.B, operator *client.Client, claims int) {
	const chunk = 10_000
	for ; claims > 0; claims -= chunk {
		var lines []byte
		for range min(chunk, claims) {
			lines = fmt.Appendf(lines, `{"type":"claim","content":%q,"confidence":0.5,"provenance":{"method":"measured"}}`+"\n", c.text(20))
		}
		if _, err := operator.Do(b.Context(), "POST", "/v1/memory/import", lines); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkImport(b *testing.B) {
	operator := processes(b, 1).Nodes[0].Client()
	b.ResetTimer()
	newCorpus().load(b, operator, b.N)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "claims/s")
}

func percentile(took []time.Duration, p int) float64 {
	slices.Sort(took)
	return took[len(took)*p/100].Seconds() * 1000
}

// BenchmarkSearch asks for three words at a time among a million claims, and then starts the node again.
func BenchmarkSearch(b *testing.B) {
	node, words := processes(b, 1).Nodes[0], newCorpus()
	operator := node.Client()
	search := func() time.Duration {
		start := time.Now()
		if page, err := client.Call(b.Context(), operator, api.SearchMemory, api.MemoryQuery{Q: words.text(3), Paging: api.Paging{Limit: 10}}); len(page.Items) == 0 {
			b.Fatal("no hits", err)
		}
		return time.Since(start)
	}
	words.load(b, operator, 1_000_000)
	search()
	var took []time.Duration
	for b.Loop() {
		took = append(took, search())
	}
	b.ReportMetric(percentile(took, 50), "p50-ms")
	b.ReportMetric(percentile(took, 99), "p99-ms")
	reportMemory(b, node.PID)

	if err := node.Stop(); err != nil {
		b.Fatal(err)
	}
	start := time.Now()
	if err := node.Start(nodetest.Context(b)); err != nil {
		b.Fatal(err)
	}
	operator = node.Client()
	nodetest.Await(b, operator, api.Ready, api.None{}, nil)
	b.ReportMetric(time.Since(start).Seconds()*1000, "ready-ms")
	b.ReportMetric(search().Seconds()*1000, "first-search-ms")
}

// BenchmarkSpread times a claim from its sending until the event streams of all ten nodes have had it.
func BenchmarkSpread(b *testing.B) {
	operators := processes(b, 10).Clients()
	for _, visibility := range []memory.Visibility{chain.Public, memory.Consortium} {
		b.Run(string(visibility), func(b *testing.B) {
			var streams []*bufio.Scanner
			for _, c := range operators {
				stream, err := c.Open(b.Context(), "GET", "/v1/events?cursor=now", nil)
				if err != nil {
					b.Fatal(err)
				}
				defer stream.Close()
				streams = append(streams, bufio.NewScanner(stream))
			}
			claim := aClaim
			claim.Visibility = visibility
			var took []time.Duration
			for b.Loop() {
				start := time.Now()
				id := nodetest.Must(b, operators[len(took)%len(operators)], api.PublishMemory, claim).MemoryID
				for _, lines := range streams {
					for !strings.Contains(lines.Text(), id) {
						if !lines.Scan() {
							b.Fatal("a stream ended", lines.Err())
						}
					}
				}
				took = append(took, time.Since(start))
				notify.Wait(b.Context(), nil, 50*time.Millisecond)
			}
			b.ReportMetric(percentile(took, 50), "p50-ms")
			b.ReportMetric(percentile(took, 99), "p99-ms")
		})
	}
}
