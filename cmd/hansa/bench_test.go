package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/bench"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/devnet"
	"github.com/hansa-node/hansa/node/nodetest"
)

// drive shares b.N calls among closed-loop clients, and reports their rate and median time.
func drive(b *testing.B, clients int, call func(client int) error) {
	b.Helper()
	b.ResetTimer()
	s, err := bench.Load{Clients: clients, Time: time.Hour, Count: int64(b.N)}.Run(b.Context(), call)
	if b.StopTimer(); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(s.Rate(), "ops/s")
	b.ReportMetric(s.Millis(0.5), "p50-ms")
}

// eachShape runs a benchmark on one node and on four governors, from one client and from 256.
func eachShape(b *testing.B, prepare func(b *testing.B, operator *client.Client, clients int) func(client int) error) {
	for _, nodes := range []int{1, 4} {
		for _, clients := range []int{1, 256} {
			b.Run(fmt.Sprintf("nodes=%d/clients=%d", nodes, clients), func(b *testing.B) {
				drive(b, clients, prepare(b, processes(b, nodes).Nodes[0].Client(), clients))
			})
		}
	}
}

// BenchmarkIdle watches one of four governors for ten seconds, after it has had five to settle.
func BenchmarkIdle(b *testing.B) {
	node := processes(b, 4).Nodes[0]
	heightAfter := func(d time.Duration) int64 {
		notify.Wait(b.Context(), nil, d)
		return nodetest.Must(b, node.Client(), api.GetStatus, api.None{}).Ledger.Height
	}
	before := heightAfter(5 * time.Second)
	b.ReportMetric(float64(heightAfter(10*time.Second)-before), "blocks")
	reportMemory(b, node.PID)
}

func reportMemory(b *testing.B, pid int) {
	for unit, name := range map[string]string{"resident-MiB": "VmRSS", "peak-MiB": "VmHWM"} {
		if size, err := devnet.Memory(pid, name); err == nil {
			b.ReportMetric(float64(size>>20), unit)
		}
	}
}
