package bench

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/devnet"
)

// work readies a federation for a load, and returns a client's call.
type work func(*devnet.Net) (func(client int) error, error)

// age makes so many calls on a federation. It returns the time of all, and the rate of the last half, which spans
// a compaction of the store. A shared machine's speed drifts, so a new federation's rate is taken before and after.
func (r runner) age(net *devnet.Net, calls int64, aging, fresh work) (seconds, agedRate, freshRate float64, err error) {
	run := func(net *devnet.Net, w work, counts ...int64) (last Sample, total time.Duration, err error) {
		call, err := w(net)
		for i := 0; err == nil && i < len(counts); i++ {
			last, err = Load{Clients: manyClients, Time: time.Hour, Count: max(1, counts[i])}.Run(r.ctx, call)
			total += last.Elapsed
		}
		return last, total, err
	}
	addFresh := func(other *devnet.Net) error {
		s, _, err := run(other, fresh, calls/10)
		freshRate += s.Rate() / 2
		return err
	}
	if err := r.onFederation(len(net.Nodes), addFresh); err != nil {
		return 0, 0, 0, err
	}
	lastHalf, total, err := run(net, aging, calls/2, calls/2)
	if err == nil {
		err = r.onFederation(len(net.Nodes), addFresh)
	}
	return total.Seconds(), lastHalf.Rate(), freshRate, err
}

// catchUp times a new node on a long ledger. Since that takes long to make, it also
// reports how the rate held up and what the ledger takes on disk.
func catchUp(r runner, net *devnet.Net) (catching, committing float64, err error) {
	// Where many governors share few cores, a call may be answered as pending. Its contribution is made anew.
	var late atomic.Int64
	contribute := func(net *devnet.Net) (func(int) error, error) {
		c, err := NewCovenant(r.ctx, net.Nodes[0].Client(), manyClients)
		return func(member int) error {
			for {
				err := c.Contribute(member)
				if client.Code(err) != api.CodePending {
					return err
				}
				late.Add(1)
			}
		}, err
	}
	committing, aged, fresh, err := r.age(net, r.Operations/2, contribute, contribute)
	goal, statusErr := client.Call(r.ctx, net.Nodes[0].Client(), api.GetStatus, api.None{})
	if err := errors.Join(err, statusErr); err != nil {
		return 0, 0, err
	}
	size := fmt.Sprint("-", len(net.Nodes))
	r.report(Row{Name: "aged-contributions" + size, Unit: perSecond, Hansa: aged, Against: "a new federation", Peer: fresh})
	r.report(Row{Name: "pending-answers" + size, Unit: "calls", Hansa: float64(late.Load())})
	r.report(Row{Name: "disk-per-operation" + size, Unit: "bytes", Hansa: float64(diskUse(net.Nodes[0].Home)) / float64(goal.Ledger.Entries)})
	start := time.Now()
	joiner, err := net.Add(r.ctx)
	if err == nil {
		_, err = client.Poll(r.ctx, joiner.Client(), api.GetStatus, api.None{}, func(s api.Status) bool { return s.Ledger.Height >= goal.Ledger.Height })
	}
	catching = time.Since(start).Seconds()
	r.reportPeak("peak-memory"+size, net)
	return catching, committing, err
}

// agedClaims compares the rate of one agent's claims on a new node with that of many agents' on an aged one.
func agedClaims(r runner, net *devnet.Net) (aged, fresh float64, err error) {
	_, aged, fresh, err = r.age(net, r.Operations, r.claimsFrom(10_000), r.claimsFrom(1))
	r.reportPeak("peak-memory-claims", net)
	return aged, fresh, err
}

// claimsFrom has so many new agents take turns.
func (r runner) claimsFrom(agents int) work {
	return func(net *devnet.Net) (func(int) error, error) {
		operator, callers := net.Nodes[0].Client(), make([]*client.Client, agents)
		for i := range callers {
			added, err := client.Call(r.ctx, operator, api.AddAgent, api.AgentRef{Name: fmt.Sprint("agent-", i)})
			if err != nil {
				return nil, err
			}
			callers[i] = operator.As(added.Token)
		}
		var sent atomic.Int64
		return func(int) error {
			n := int(sent.Add(1))
			_, err := callers[n%agents].Do(r.ctx, "POST", api.PublishMemory.Path, Claim(n))
			return err
		}, nil
	}
}

// reportPeak reports the most that any node has had resident, where /proc tells.
func (r runner) reportPeak(name string, net *devnet.Net) {
	var peak float64
	for _, n := range net.Nodes {
		resident, _ := devnet.Memory(n.PID, "VmHWM")
		peak = max(peak, float64(resident>>20))
	}
	if peak > 0 {
		r.report(Row{Name: name, Unit: "MiB", Hansa: peak})
	}
}

// diskUse counts blocks in use, since the store's logs are sparse.
func diskUse(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var info syscall.Stat_t
		if syscall.Lstat(path, &info) == nil {
			size += info.Blocks * 512
		}
		return nil
	})
	return size
}
