package main

import (
	"bytes"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/node/bench"
	"github.com/hansa-node/hansa/node/client"
)

var auditRows = flag.Int64("rows", 1_000_000, "how many audit rows BenchmarkAging starts from")

func cpuSeconds(b *testing.B, node *client.Client) (seconds float64) {
	_, rest, _ := bytes.Cut(statetest.Must(node.Do(b.Context(), "GET", "/metrics", nil)), []byte("\nprocess_cpu_seconds_total"))
	if _, err := fmt.Sscan(string(rest), &seconds); err != nil {
		b.Fatal(err)
	}
	return seconds
}

// cpuAtRest waits until a node has finished its work in the background and given its memory back.
func cpuAtRest(b *testing.B, node *client.Client) float64 {
	const window, idle = 3 * time.Second, 0.1
	for last := cpuSeconds(b, node); notify.Wait(b.Context(), nil, window); {
		now := cpuSeconds(b, node)
		if now-last < idle {
			return now
		}
		last = now
	}
	return 0
}

// BenchmarkAging compares contributions over HTTP to a covenant with many audit rows and to one with a thousand,
// on a new node each time. The two take turns, since a shared machine's speed drifts. A turn goes from rest to
// rest, so its processor time includes every flush and compaction that it causes. Eight turns span one compaction.
func BenchmarkAging(b *testing.B) {
	const clients, inTurn, alone = 256, 20_000, 100
	contribute := func(c *bench.Covenant, clients int, count int64) bench.Sample {
		return statetest.Must(bench.Load{Clients: clients, Time: time.Hour, Count: count}.Run(b.Context(), c.Contribute))
	}
	sums := map[string]float64{}
	turn := func(name string, node *client.Client, c *bench.Covenant) {
		sums[name+"-alone-ms"] += contribute(c, 1, alone).Millis(0.5)
		before := cpuAtRest(b, node)
		sums[name+"-µs"] += 1e6 / contribute(c, clients, inTurn).Rate()
		sums[name+"-cpu-µs"] += (cpuAtRest(b, node) - before) * 1e6 / inTurn
	}
	covenantOn := func(node *client.Client) *bench.Covenant { // with about 800 rows
		return statetest.Must(bench.NewCovenant(b.Context(), node, clients))
	}
	agedNode := processes(b, 1).Nodes[0].Client()
	aged := covenantOn(agedNode)
	contribute(aged, clients, *auditRows/2)
	for b.Loop() {
		turn("aged", agedNode, aged)
		node := processes(b, 1).Nodes[0]
		turn("fresh", node.Client(), covenantOn(node.Client()))
		if err := node.Stop(); err != nil {
			b.Fatal(err)
		}
	}
	for unit, sum := range sums {
		b.ReportMetric(sum/float64(b.N), unit)
	}
}
