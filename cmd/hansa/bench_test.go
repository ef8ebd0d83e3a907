package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/hansa-node/hansa/ledger/covenant"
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

func activeCovenant(b testing.TB, operator *client.Client, count int) (owner *client.Client, members []*client.Client) {
	b.Helper()
	made := nodetest.Must(b, operator, api.CreateCovenant, api.NewCovenant{Title: "Benchmark", OwnerPlatformID: "owner"})
	ref := api.CovenantRef{CovenantID: made.Covenant.ID}
	admin := operator.With(api.HeaderOwnerToken, made.Covenant.OwnerToken)
	session := func(id string) *client.Client {
		token := nodetest.Must(b, admin, api.IssueSession, api.MemberRef{CovenantRef: ref, AgentID: id}).Token
		return operator.As("").With(api.HeaderCovenantID, ref.CovenantID).With(api.HeaderAgentID, id).With(api.HeaderSessionToken, token)
	}
	owner = session(made.OwnerAgentID)
	nodetest.Must(b, admin, api.AddTier, api.NewTier{CovenantRef: ref, NewTier: covenant.NewTier{ID: "t"}})
	nodetest.Must(b, admin, api.MoveCovenant, api.Transition{CovenantRef: ref, Move: covenant.Move{Target: "OPEN"}})
	for i := range count {
		id := nodetest.Must(b, operator, api.JoinCovenant, api.NewMember(ref.CovenantID, fmt.Sprint("member", i), "t")).Member.AgentID
		nodetest.Must(b, owner, api.ApproveAgent, covenant.Admission{Agent: covenant.Label(id)})
		members = append(members, session(id))
	}
	nodetest.Must(b, admin, api.MoveCovenant, api.Transition{CovenantRef: ref, Move: covenant.Move{Target: "ACTIVE"}})
	return owner, members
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
