package faults

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/node/devnet"
)

// delay holds each packet between machines for 20 to 200 ms, and up to half as long again. Not every
// kernel has netem, so they are routed into a tunnel, and the runner writes them back when they are due.
func delay(ctx context.Context, c *cluster, s step) (heal, error) {
	const name, table = "slow", 7
	tunnel, err := openTunnel(name)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = tunnel.Close() }) // which removes the link and its route
	var carrying sync.WaitGroup
	carrying.Go(func() { carry(ctx, tunnel, time.Duration(20+s.random.IntN(180))*time.Millisecond, s.random) })
	ip := func(format string, args ...any) error {
		return devnet.Feed(exec.Command("ip", "-batch", "-"), format, args...)
	}
	rules := func(verb string) (err error) {
		for _, m := range c.machines {
			err = errors.Join(err, ip("rule %s iif %s table %d\n", verb, m.Link, table))
		}
		return err
	}
	for _, link := range []string{"all", name} { // packets come back by a link that is not their sender's
		err = errors.Join(err, os.WriteFile("/proc/sys/net/ipv4/conf/"+link+"/rp_filter", []byte("0"), 0))
	}
	return func(context.Context) error {
		defer carrying.Wait()
		defer stop()
		return rules("delete")
	}, errors.Join(err, ip("link set %[1]s up\nroute add default dev %[1]s table %d\n", name, table), rules("add"))
}

// carry writes packets back in order, each once it is due, until the tunnel closes.
func carry(ctx context.Context, tunnel *os.File, least time.Duration, random *rand.Rand) {
	type packet struct {
		data []byte
		due  time.Time
	}
	wire := make(chan packet, 1<<14)
	go func() {
		defer close(wire)
		for {
			data := make([]byte, 1500)
			n, err := tunnel.Read(data)
			if err != nil {
				return
			}
			wire <- packet{data[:n], time.Now().Add(least + time.Duration(random.Int64N(int64(least/2))))}
		}
	}()
	for p := range wire {
		if notify.Wait(ctx, nil, time.Until(p.due)) {
			_, _ = tunnel.Write(p.data) // it is lost, as packets may be
		}
	}
}
