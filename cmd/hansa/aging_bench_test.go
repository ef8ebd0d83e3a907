package main

import (
	"bytes"
	"flag"
	"fmt"
	"testing"
	"time"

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

// BenchmarkAging compares contributions over HTTP to a covenant with many audit rows and to one with a thousand,
// on a new node each time. The two take turns, since a shared machine's speed drifts. Each is warmed first,
// since a node at rest has given its memory back. The aged node's processor time includes what it does
// between turns. Give it ten turns, to span a compaction.
func BenchmarkAging(b *testing.B) {
	const clients, warmUp, inTurn = 256, 5000, 20_000
	contribute := func(c *bench.Covenant, count int64) float64 {
		return statetest.Must(bench.Load{Clients: clients, Time: time.Hour, Count: count}.Run(b.Context(), c.Contribute)).Elapsed.Seconds()
	}
	covenantOn := func(node *client.Client) *bench.Covenant { // with about 800 rows
		return statetest.Must(bench.NewCovenant(b.Context(), node, clients))
	}
	agedNode := processes(b, 1).Nodes[0].Client()
	aged := covenantOn(agedNode)
	contribute(aged, *auditRows/2)
	var agedTime, agedCPU, freshTime, freshCPU float64
	for b.Loop() {
		contribute(aged, warmUp)
		agedCPU -= cpuSeconds(b, agedNode)
		agedTime += contribute(aged, inTurn)

		node := processes(b, 1).Nodes[0]
		fresh := covenantOn(node.Client())
		contribute(covenantOn(node.Client()), warmUp)
		freshCPU -= cpuSeconds(b, node.Client())
		freshTime += contribute(fresh, inTurn)
		freshCPU, agedCPU = freshCPU+cpuSeconds(b, node.Client()), agedCPU+cpuSeconds(b, agedNode)
		if err := node.Stop(); err != nil {
			b.Fatal(err)
		}
	}
	for unit, seconds := range map[string]float64{"aged-µs": agedTime, "fresh-µs": freshTime, "aged-cpu-µs": agedCPU, "fresh-cpu-µs": freshCPU} {
		b.ReportMetric(seconds*1e6/float64(b.N*inTurn), unit)
	}
}
