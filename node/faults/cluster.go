package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/devnet"
)

// diskSize is each node's disk, which is in memory and takes only what is used.
const diskSize = 4 << 30

// cluster is four governors, each with a machine and a disk of its own. The
// runner routes between the machines, and its own calls are never cut off.
type cluster struct {
	Options
	*devnet.Net
	// machines has one to spare, for a twin.
	machines  []*devnet.Machine
	operators []*client.Client
	load      *load
	backups   [nodes]saved
	twins     []*devnet.Process

	mu     sync.Mutex
	hashes map[int64]identity.ID
}

// withCluster gives use a new cluster, and then has fsck check every node.
func withCluster(ctx context.Context, o Options, use func(*cluster) error) (err error) {
	c := &cluster{Options: o, hashes: map[int64]identity.ID{}}
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0); err != nil {
		return err
	}
	for i := range nodes + 1 {
		m, machineErr := devnet.NewMachine(i + 1)
		if machineErr != nil {
			return machineErr
		}
		c.machines = append(c.machines, m)
		defer func() { err = errors.Join(err, run("ip", "link", "delete", m.Link), m.Close()) }()
		disk := c.disk(i)
		if err := errors.Join(os.MkdirAll(disk, 0o700), run("mount", "-t", "tmpfs", "-o", fmt.Sprintf("size=%d,mode=700", diskSize), "disk", disk)); err != nil {
			return err
		}
		defer func() {
			if log, missing := os.ReadFile(filepath.Join(disk, devnet.LogFile)); err != nil && missing == nil {
				err = errors.Join(err, os.WriteFile(disk+".log", log, 0o600))
			}
			err = errors.Join(err, run("umount", "--lazy", disk), os.Remove(disk))
		}()
	}
	starting, cancel := context.WithTimeout(ctx, max(o.Patience, 2*time.Minute))
	defer cancel()
	if c.Net, err = devnet.StartOn(starting, o.Binary, o.Dir, c.machines[:nodes]); err != nil {
		return err
	}
	c.operators = c.Clients()
	c.load, err = newLoad(starting, c.operators)
	for node := 0; err == nil && node < nodes; node++ {
		c.backups[node], err = c.backUp(starting, node)
	}
	if err == nil {
		err = use(c)
	}
	for _, p := range c.twins {
		p.Kill()
	}
	if err := errors.Join(err, c.Stop()); err != nil {
		return err
	}
	for _, p := range c.Nodes {
		err = errors.Join(err, c.hansa(ctx, p, "fsck"))
	}
	return err
}

func (c *cluster) disk(node int) string { return filepath.Join(c.Dir, fmt.Sprintf("node%d", node+1)) }

func run(name string, args ...string) error { return devnet.Feed(exec.Command(name, args...), "") }

// hansa runs a command on a node's home.
func (c *cluster) hansa(ctx context.Context, p *devnet.Process, args ...string) error {
	cmd := p.Command(append(args, "--home", p.Home)...)
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	if err := cmd.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("hansa %v in %s: %w: %.2000s", args, p.Home, err, &out)
	}
	return nil
}

// describe says how each node stands, for a failure's message.
func (c *cluster) describe() (err error) {
	for i, operator := range c.operators {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		s, statusErr := client.Call(ctx, operator, api.GetStatus, api.None{})
		cancel()
		if statusErr == nil {
			statusErr = fmt.Errorf("%d peers, %+v", s.Peers, s.Ledger)
		}
		err = errors.Join(err, fmt.Errorf("node%d: %w", i+1, statusErr))
	}
	return err
}
