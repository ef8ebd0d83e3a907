package faults

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/hansa-node/hansa/node/devnet"
)

// layer is what a fault acts on. Two faults of a schedule are on different layers.
type layer int

const (
	onNodes layer = iota
	onNetwork
)

type heal func(context.Context) error

type fault struct {
	name   string
	layer  layer
	inject func(context.Context, *cluster, step) (heal, error)
	// forgets is set if the victim loses its disk. What it alone held is not promised, so it gets no calls.
	forgets bool
}

var catalogue = []fault{
	{name: "kill", inject: kill(1)},
	{name: "kill-two", inject: kill(2)},
	{name: "kill-all", inject: kill(nodes)},
	{name: "pause", inject: pause(1)},
	{name: "pause-two", inject: pause(2)},
	{name: "full-disk", inject: fill},
	{name: "flip", inject: damage(flipBit), forgets: true},
	{name: "cut", inject: damage(cutShort), forgets: true},
	{name: "restore", inject: restore, forgets: true},
	{name: "twin", inject: twin, forgets: true},
	{name: "halves", layer: onNetwork, inject: sever([][2]int{{0, 2}, {0, 3}, {1, 2}, {1, 3}})},
	{name: "isolate", layer: onNetwork, inject: sever([][2]int{{0, 1}, {0, 2}, {0, 3}})},
	{name: "ring", layer: onNetwork, inject: sever([][2]int{{0, 2}, {1, 3}})},
	{name: "loss", layer: onNetwork, inject: lose},
	{name: "delay", layer: onNetwork, inject: delay},
	{name: "narrow", layer: onNetwork, inject: narrow},
}

// Names returns the name of every fault.
func Names() (names []string) {
	for _, f := range catalogue {
		names = append(names, f.name)
	}
	return names
}

func named(names []string) (pool []fault, _ error) {
	for _, name := range names {
		i := slices.Index(Names(), name)
		if i < 0 {
			return nil, fmt.Errorf("there is no fault %q; choose from %s", name, strings.Join(Names(), ", "))
		}
		pool = append(pool, catalogue[i])
	}
	if pool == nil {
		return catalogue, nil
	}
	return pool, nil
}

// each does something to the first few nodes of a step, all at once.
func (c *cluster) each(s step, count int, do func(*devnet.Process) error) error {
	var all sync.WaitGroup
	errs := make([]error, count)
	for i, node := range s.order[:count] {
		all.Go(func() { errs[i] = do(c.Nodes[node]) })
	}
	all.Wait()
	return errors.Join(errs...)
}

func kill(count int) func(context.Context, *cluster, step) (heal, error) {
	return func(_ context.Context, c *cluster, s step) (heal, error) {
		return func(ctx context.Context) error {
				return c.each(s, count, func(p *devnet.Process) error { return p.Start(ctx) })
			}, c.each(s, count, func(p *devnet.Process) error {
				if !p.Running() {
					return fmt.Errorf("the node in %s stopped by itself", p.Home)
				}
				p.Kill()
				return nil
			})
	}
}

func pause(count int) func(context.Context, *cluster, step) (heal, error) {
	return func(_ context.Context, c *cluster, s step) (heal, error) {
		send := func(sig syscall.Signal) error {
			return c.each(s, count, func(p *devnet.Process) error { return p.Signal(sig) })
		}
		return func(context.Context) error { return send(syscall.SIGCONT) }, send(syscall.SIGSTOP)
	}
}

// filter applies rules to the packets between machines.
func filter(rules string) (heal, error) {
	nft := func(script string) error { return devnet.Feed(exec.Command("nft", "-f", "-"), "%s\n", script) }
	return func(context.Context) error { return nft("delete table ip faults") },
		nft("table ip faults {\nchain between {\ntype filter hook forward priority 0\n" + rules + "}\n}")
}

// sever silently drops all packets between pairs of a step's nodes.
func sever(pairs [][2]int) func(context.Context, *cluster, step) (heal, error) {
	return func(_ context.Context, c *cluster, s step) (heal, error) {
		var rules strings.Builder
		for _, pair := range pairs {
			fmt.Fprintf(&rules, "ip saddr {%[1]s, %[2]s} ip daddr {%[1]s, %[2]s} drop\n", c.machines[s.order[pair[0]]].Addr, c.machines[s.order[pair[1]]].Addr)
		}
		return filter(rules.String())
	}
}

func lose(_ context.Context, _ *cluster, s step) (heal, error) {
	return filter(fmt.Sprintf("numgen random mod 100 < %d drop\n", 5+s.random.IntN(25)))
}

// narrow slows the links to two nodes, so that packets queue for up to half a second.
func narrow(_ context.Context, c *cluster, s step) (heal, error) {
	tc := func(command string) error {
		return devnet.Feed(exec.Command("tc", "-batch", "-"), command+command, c.machines[s.order[0]].Link, c.machines[s.order[1]].Link)
	}
	return func(context.Context) error { return tc("qdisc delete dev %s root\n") },
		tc(fmt.Sprintf("qdisc add dev %%s root tbf rate %dkbit burst 2k latency 500ms\n", 100+s.random.IntN(400)))
}
