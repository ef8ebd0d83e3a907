package main

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/devnet"
	"github.com/hansa-node/hansa/node/nodetest"
)

var (
	aClaim = api.NewMemory{Visibility: "public", Statement: memory.Statement{
		Type: "claim", Content: jsontext.Value(`"The cache's hit rate rose from 71% to 84% after the key change."`), Confidence: new(0.9),
		Provenance: memory.Provenance{Method: "measured", Sources: []string{"urn:example:run-7"}},
	}}
	aMotion = governance.Motion{Kind: governance.KindText, Title: "Under load"}
)

// acknowledged is the writes that nodes said they had made.
type acknowledged struct {
	mu                sync.Mutex
	claims, proposals []string
}

// load writes to every node until enough proposals are acknowledged, and goes on writing while crash runs.
func (a *acknowledged) load(t *testing.T, net *devnet.Net, crash func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(nodetest.Context(t))
	var writers sync.WaitGroup
	var progress notify.Signal
	var count atomic.Int64
	for _, c := range net.Clients() {
		for range 4 {
			writers.Go(func() {
				for {
					claim, err := client.Call(ctx, c, api.PublishMemory, aClaim)
					if err != nil {
						return
					}
					p, err := client.Call(ctx, c, api.Propose, aMotion)
					a.mu.Lock()
					if a.claims = append(a.claims, claim.MemoryID); err == nil {
						a.proposals = append(a.proposals, p.ID)
						count.Add(1)
					}
					a.mu.Unlock()
					progress.Fire()
				}
			})
		}
	}
	err := progress.Until(ctx, func() (bool, error) { return count.Load() >= 100, nil })
	crash()
	cancel()
	if writers.Wait(); err != nil {
		t.Fatal("the load made no progress")
	}
}

func TestKillUnderLoadLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	net := processes(t, 4)
	var acked acknowledged
	for _, victims := range [][]*devnet.Process{net.Nodes[:1], net.Nodes[1:3], net.Nodes, net.Nodes[3:], net.Nodes} {
		acked.load(t, net, func() {
			for _, p := range victims {
				p.Kill()
			}
		})
		revive(t, victims)
	}
	acked.check(t, net)
}

func revive(t *testing.T, victims []*devnet.Process) {
	t.Helper()
	for _, p := range victims {
		if p.Start(nodetest.Context(t)) != nil { // another test may have taken its ports
			if err := p.Start(nodetest.Context(t), freePorts...); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// check finds every write on every node, and has fsck read each.
func (a *acknowledged) check(t *testing.T, net *devnet.Net) {
	t.Helper()
	nodetest.Converge(t, net.Clients()...)
	for _, c := range net.Clients() {
		for _, id := range a.claims {
			nodetest.Await(t, c, api.GetMemory, api.MemoryRef{ID: id}, nil)
		}
		for _, id := range a.proposals {
			nodetest.Must(t, c, api.GetProposal, api.ProposalRef{ID: id})
		}
	}
	for _, p := range net.Nodes {
		p.Kill()
	}
	for _, p := range net.Nodes {
		hansa(t, "fsck", "--home", p.Home)
	}
}
