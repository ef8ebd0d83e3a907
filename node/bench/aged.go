package bench

import (
	"errors"
	"io/fs"
	"path/filepath"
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
	founder := net.Nodes[0].Client()
	c, err := NewCovenant(r.ctx, founder, manyClients)
	var rates []float64
	for err == nil && len(rates) < parts {
		var s Sample
		s, err = Load{Clients: manyClients, Time: time.Hour, Count: max(1, r.Operations/2/parts)}.Run(r.ctx, c.Contribute)
		rates, committing = append(rates, s.Rate()), committing+s.Elapsed.Seconds()
	}
	goal, statusErr := client.Call(r.ctx, founder, api.GetStatus, api.None{})
	if err := errors.Join(err, statusErr); err != nil {
		return 0, 0, err
	}
	r.report(Row{Name: "aged-contributions-4", Unit: perSecond, Hansa: rates[parts-1], Against: "first tenth", Peer: rates[0]})
	r.report(Row{Name: "disk-per-operation", Unit: "bytes", Hansa: float64(diskUse(net.Nodes[0].Home)) / float64(goal.Ledger.Entries)})
	start := time.Now()
	joiner, err := net.Add(r.ctx)
	if err == nil {
		_, err = client.Poll(r.ctx, joiner.Client(), api.GetStatus, api.None{}, func(s api.Status) bool { return s.Ledger.Height >= goal.Ledger.Height })
	}
	return time.Since(start).Seconds(), committing, err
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
