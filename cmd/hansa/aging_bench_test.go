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
// on a new node each time. The two take turns, since a shared machine's speed drifts. The aged node's
// processor time includes its compactions between turns. Give it ten turns, to span one.
func BenchmarkAging(b *testing.B) {
	const clients, inTurn = 256, 20_000
	contribute := func(c *bench.Covenant, count int64) float64 {
		return statetest.Must(bench.Load{Clients: clients, Time: time.Hour, Count: count}.Run(b.Context(), c.Contribute)).Elapsed.Seconds()
	}
	agedNode := processes(b, 1).Nodes[0].Client()
	aged := statetest.Must(bench.NewCovenant(b.Context(), agedNode, clients))
	contribute(aged, *auditRows/2)
	var agedTime, freshTime, freshCPU float64
	loaded := cpuSeconds(b, agedNode)
	for b.Loop() {
		agedTime += contribute(aged, inTurn)
		node := processes(b, 1).Nodes[0]
		fresh := statetest.Must(bench.NewCovenant(b.Context(), node.Client(), clients)) // which makes about 800 rows
		before := cpuSeconds(b, node.Client())
		freshTime += contribute(fresh, inTurn)
		freshCPU += cpuSeconds(b, node.Client()) - before
		if err := node.Stop(); err != nil {
			b.Fatal(err)
		}
	}
	for unit, seconds := range map[string]float64{
		"aged-µs": agedTime, "fresh-µs": freshTime, "aged-cpu-µs": cpuSeconds(b, agedNode) - loaded, "fresh-cpu-µs": freshCPU,
	} {
		b.ReportMetric(seconds*1e6/float64(b.N*inTurn), unit)
	}
}
