package main

import (
	"flag"
	"strings"
	"testing"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/bench"
	"github.com/hansa-node/hansa/node/nodetest"
)

var records = flag.Int("records", 1_000_000, "how many claims BenchmarkLists loads")

// BenchmarkLists times each list of the command line as a whole process, each route that
// the console's pages call, and a start. Besides the claims, it has a page of receipts and of proposals.
func BenchmarkLists(b *testing.B) {
	node, words := processes(b, 1).Nodes[0], newCorpus()
	operator := node.Client()
	words.load(b, operator, *records)
	var proposal string
	for range 50 {
		proposal = nodetest.Must(b, operator, api.Propose, governance.Motion{Kind: governance.KindText, Title: strings.TrimSpace(words.text(3))}).ID
		nodetest.Must(b, operator, api.DiagnoseReport, api.Report{Text: "All tests pass.", Store: true})
	}
	owner := statetest.Must(bench.NewCovenant(b.Context(), operator, 50)).Owner
	covenant := owner.Header(api.HeaderCovenantID)
	claim := nodetest.Must(b, operator, api.PublishMemory, aClaim).MemoryID
	word := strings.TrimSpace(words.text(1))
	nodetest.Must(b, operator, api.SearchMemory, api.MemoryQuery{Q: word}) // waits for the index

	timed := func(name string, ask func(b *testing.B)) {
		b.Run(strings.NewReplacer(claim, "ID", claim[:14], "PREFIX", proposal, "ID", covenant, "ID", "/", "_").Replace(name), func(b *testing.B) {
			var took []time.Duration
			for b.Loop() {
				start := time.Now()
				ask(b)
				took = append(took, time.Since(start))
			}
			b.ReportMetric(percentile(took, 50), "p50-ms")
			b.ReportMetric(percentile(took, 99), "p99-ms")
		})
	}
	for _, line := range []string{
		"version", "status", "doctor", "members", "links", "inbox", "agent list", "proposals", "memory list", "memory search " + word,
		"memory list --review-state contested", "memory list --type warning", "memory show " + claim[:14], "receipt list", "handoff queue",
		"task list", "covenant list", "credit statement", "conduct cases",
	} {
		timed("hansa "+line, func(b *testing.B) { hansa(b, append(strings.Fields(line), "--home", node.Home)...) })
	}
	for _, route := range []string{
		"v1/status", "v1/members", "v1/links", "v1/doctor", "v1/inbox", "v1/proposals?limit=50", "v1/memory?limit=50", "v1/memory?limit=50&q=" + word,
		"v1/memory/" + claim, "v1/memory/" + claim + "/reviews?limit=50", "v1/receipts?newest=true&limit=50", "v1/tasks?limit=50",
		"covenants?limit=50", "v1/covenants/" + covenant + "/shares", "v1/proofs/" + claim, "v1/proofs/" + proposal,
	} {
		timed("GET "+route, func(b *testing.B) {
			if _, err := operator.Do(b.Context(), "GET", "/"+route, nil); err != nil {
				b.Fatal(err)
			}
		})
	}
	b.Run("start", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			if err := node.Stop(); err != nil {
				b.Fatal(err)
			}
			b.StartTimer()
			if err := node.Start(nodetest.Context(b)); err != nil {
				b.Fatal(err)
			}
			nodetest.Await(b, node.Client(), api.Ready, api.None{}, nil)
		}
		b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ready-ms")
	})
}
