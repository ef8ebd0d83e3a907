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

// catchUp times a new node on a long ledger. Since that takes long to make, it also
// reports how the rate held up and what the ledger takes on disk.
func catchUp(r runner, net *devnet.Net) (catching, committing float64, err error) {
	const parts = 10
	tenth := Load{Clients: manyClients, Time: time.Hour, Count: max(1, r.Operations/2/parts)}
	founder := net.Nodes[0].Client()
	// Governors that share cores all compact at once, and a call may then be answered as pending. Its contribution is made anew.
	var late atomic.Int64
	patiently := func(c *Covenant) func(int) error {
		return func(member int) error {
			for {
				err := c.Contribute(member)
				if client.Code(err) != api.CodePending {
					return err
				}
				late.Add(1)
			}
		}
	}
	c, err := NewCovenant(r.ctx, founder, manyClients)
	// The aged rate is that of the last half, which spans a compaction of the store; one tenth has it or not by luck.
	var fresh, aged Sample
	for i := 0; err == nil && i < parts; i++ {
		var s Sample
		s, err = tenth.Run(r.ctx, patiently(c))
		if committing += s.Elapsed.Seconds(); i == 0 {
			fresh = s
		} else if i >= parts/2 {
			aged = aged.plus(s)
		}
	}
	if err != nil {
		return 0, 0, err
	}
	// A shared machine's speed drifts, so the fresh rate is taken both before and after.
	err = r.onFederation(len(net.Nodes), func(other *devnet.Net) error {
		c, err := NewCovenant(r.ctx, other.Nodes[0].Client(), manyClients)
		if err != nil {
			return err
		}
		s, err := tenth.Run(r.ctx, patiently(c))
		fresh = fresh.plus(s)
		return err
	})
	goal, statusErr := client.Call(r.ctx, founder, api.GetStatus, api.None{})
	if err := errors.Join(err, statusErr); err != nil {
		return 0, 0, err
	}
	size := fmt.Sprint("-", len(net.Nodes))
	r.report(Row{Name: "aged-contributions" + size, Unit: perSecond, Hansa: aged.Rate(), Against: "a new federation", Peer: fresh.Rate()})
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

// agedClaims compares a new node's rate of claims with that of the last half of many, from agents who take turns.
func agedClaims(r runner, net *devnet.Net) (aged, fresh float64, err error) {
	const agents = 10_000
	operator, freshRate := net.Nodes[0].Client(), func() (rate float64, err error) {
		err = r.onFederation(1, func(other *devnet.Net) (err error) {
			rate, err = claims(manyClients, Sample.Rate)(r, other.Nodes[0].Client())
			return err
		})
		return rate, err
	}
	before, err := freshRate()
	if err != nil {
		return 0, 0, err
	}
	callers := make([]*client.Client, agents)
	for i := range callers {
		added, err := client.Call(r.ctx, operator, api.AddAgent, api.AgentRef{Name: fmt.Sprint("agent-", i)})
		if err != nil {
			return 0, 0, err
		}
		callers[i] = operator.As(added.Token)
	}
	var sent atomic.Int64
	claim := func(int) error {
		n := int(sent.Add(1))
		_, err := callers[n%agents].Do(r.ctx, "POST", api.PublishMemory.Path, Claim(n))
		return err
	}
	half := Load{Clients: manyClients, Time: time.Hour, Count: r.Operations / 2}
	_, err = half.Run(r.ctx, claim)
	s, agedErr := half.Run(r.ctx, claim)
	r.reportPeak("peak-memory-claims", net)
	after, afterErr := freshRate()
	return s.Rate(), (before + after) / 2, errors.Join(err, agedErr, afterErr)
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
