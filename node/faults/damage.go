package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"filippo.io/age"

	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/store"
	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/backup"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/config"
)

// fill shrinks a disk until its node refuses writes, and half of the time until its store waits too.
func fill(ctx context.Context, c *cluster, s step) (heal, error) {
	node := s.order[0]
	resize := func(size int64) error { return run("mount", "-o", fmt.Sprintf("remount,size=%d", size), c.disk(node)) }
	free, err := config.Home(c.disk(node)).FreeBytes()
	if err == nil {
		err = resize(diskSize - free + []int64{store.Floor / 16, store.Floor * 3 / 2}[s.random.IntN(2)])
	}
	if err != nil {
		return nil, err
	}
	_, err = client.Call(ctx, c.operators[node], api.AddAgent, api.AgentRef{Name: "late"})
	if refused, ok := errors.AsType[*client.Error](err); !ok || refused.Status != http.StatusInsufficientStorage {
		return nil, errors.Join(errors.New("a write to a full disk was not answered with 507"), err)
	}
	return func(ctx context.Context) error {
		if _, err := client.Call(ctx, c.operators[node], api.Ready, api.None{}); client.Code(err) != "disk_full" {
			return errors.Join(errors.New("a node with a full disk did not say so when asked if it was ready"), err)
		}
		if _, err := survey(ctx, c.operators[node]); err != nil {
			return fmt.Errorf("reading from a full disk: %w", err)
		}
		return resize(diskSize)
	}, nil
}

// damage stops a node, gently or not, and spoils one of its files. If fsck sees nothing
// wrong, the node starts as it is, and the checks show whether that was right.
func damage(spoil func(data []byte, at int) []byte) func(context.Context, *cluster, step) (heal, error) {
	return func(_ context.Context, c *cluster, s step) (heal, error) {
		p := c.Nodes[s.order[0]]
		if s.random.IntN(2) == 0 {
			p.Kill()
		} else if err := p.Stop(); err != nil {
			return nil, err
		}
		var names []string
		for _, pattern := range []string{"store/*.sst", "store/*.mem", "store/MANIFEST", "blocks/blocks.db/0*", "blocks/blocks.db/MANIFEST-*", "blocks/wal/wal"} {
			found, _ := fs.Glob(os.DirFS(p.Home), pattern)
			names = append(names, found...)
		}
		name := filepath.Join(p.Home, names[s.random.IntN(len(names))])
		data, err := os.ReadFile(name)
		if used := len(bytes.TrimRight(data, "\x00")); err == nil && used > 0 {
			err = os.WriteFile(name, spoil(data, s.random.IntN(used)), 0o600)
		}
		return func(ctx context.Context) error {
			if c.hansa(ctx, p, "fsck") == nil && p.Start(ctx) == nil {
				return nil
			}
			if err := c.hansa(ctx, p, "repair"); err != nil {
				return fmt.Errorf("after damage to %s: %w", name, err)
			}
			return c.rejoin(ctx, s.order[0])
		}, err
	}
}

func flipBit(data []byte, at int) []byte {
	data[at] ^= 1 << (at % 8)
	return data
}

func cutShort(data []byte, at int) []byte { return data[:at] }

// rejoin starts a node, and gives its agent a new token if it does not know the one in use.
func (c *cluster) rejoin(ctx context.Context, node int) error {
	if err := c.Nodes[node].Start(ctx); err != nil {
		return err
	}
	l := c.load
	if _, err := client.Call(ctx, l.agents[node], api.GetStatus, api.None{}); client.Code(err) != "unauthorized" {
		return err
	}
	_, _ = try(ctx, c.operators[node], api.RevokeAgent, api.AgentRef{Name: agentName}) // it may not be there
	added, err := try(ctx, c.operators[node], api.AddAgent, api.AgentRef{Name: agentName})
	l.agents[node], l.book.seats[node] = l.agents[node].As(added.Token), l.book.seats[node].As(added.Token)
	return err
}

// saved is a backup of a node, and the key that opens it.
type saved struct {
	file []byte
	key  *age.X25519Identity
}

func (c *cluster) backUp(ctx context.Context, node int) (b saved, err error) {
	if b.key, err = age.GenerateX25519Identity(); err == nil {
		b.file, err = c.operators[node].Do(ctx, "POST", api.BackupPath, fmt.Appendf(nil, `{"recipients": [%q]}`, b.key.Recipient()))
	}
	return b, err
}

// restore replaces a node's home with the backup from when its federation was new.
func restore(_ context.Context, c *cluster, s step) (heal, error) {
	p, from := c.Nodes[s.order[0]], c.backups[s.order[0]]
	p.Kill()
	entries, err := os.ReadDir(p.Home)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(p.Home, entry.Name())))
	}
	if err == nil {
		_, err = backup.Restore(bytes.NewReader(from.file), config.Home(p.Home), from.key)
	}
	return func(ctx context.Context) error { return c.rejoin(ctx, s.order[0]) }, err
}

// twin runs a second process with a node's keys and data, on another machine. Both
// are sent operations and statements, so that each proposes, votes and forks the chain.
func twin(ctx context.Context, c *cluster, s step) (heal, error) {
	p, home := c.Nodes[s.order[0]], filepath.Join(c.disk(nodes), fmt.Sprint(time.Now().UnixNano()))
	p.Kill()
	if err := errors.Join(run("cp", "-a", p.Home, home), p.Start(ctx)); err != nil {
		return nil, err
	}
	second, err := p.Twin(ctx, home, c.machines[nodes])
	if err != nil {
		return nil, err
	}
	c.twins = append(c.twins, second)
	both, stop := context.WithCancel(ctx)
	done := make(chan struct{})
	// What either acknowledges is not promised, so these are of a kind that the checks do not count.
	write := func(ctx context.Context, to *client.Client) (api.Judged, error) {
		return client.Call(ctx, to, api.SubmitReceipt, packet(receipt.MethodFail, failed, "failed", fmt.Sprint("hf_twin_", time.Now().UnixNano()), "attempt_001"))
	}
	pair := []*client.Client{c.operators[s.order[0]], second.Client()}
	go func() {
		defer close(done)
		for turn := 0; notify.Wait(both, nil, c.Pace); turn++ {
			_, _ = write(both, pair[turn%2])
		}
	}()
	return func(ctx context.Context) error {
		stop()
		<-done
		second.Kill()
		return errors.Join(ctx.Err(), os.RemoveAll(home))
	}, nil
}
