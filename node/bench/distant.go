package bench

import (
	"errors"
	"net"
	"path"
	"time"

	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/devnet"
)

// oneWay is how long a byte takes between distant nodes.
const oneWay = 50 * time.Millisecond

// distant moves each node to a new port, and puts a slow link where its peers still dial.
func distant(r runner, nodes *devnet.Net) (ours, _ float64, err error) {
	for _, p := range nodes.Nodes {
		home := config.Home(p.Home)
		before, err := home.Settings(config.Settings{})
		if err := errors.Join(err, p.Stop()); err != nil {
			return 0, 0, err
		}
		front, err := net.Listen("tcp", "127.0.0.1:"+path.Base(before.Listen))
		if err != nil {
			return 0, 0, err
		}
		defer front.Close()
		err = p.Start(r.ctx, "--listen", "/ip4/127.0.0.1/tcp/0", "--advertise", before.Listen)
		after, readErr := home.Settings(config.Settings{})
		if err := errors.Join(err, readErr); err != nil {
			return 0, 0, err
		}
		go relaySlowly(front, "127.0.0.1:"+path.Base(after.Listen))
	}
	if err := devnet.Seat(r.ctx, nodes.Clients()...); err != nil {
		return 0, 0, err
	}
	ours, err = onCovenant(1, (*Covenant).Propose, median)(r, nodes.Nodes[0].Client())
	return ours, 0, err
}

func relaySlowly(front net.Listener, to string) {
	for {
		near, err := front.Accept()
		if err != nil {
			return
		}
		far, err := net.Dial("tcp", to)
		if err != nil {
			_ = near.Close()
			continue
		}
		go copyLate(far, near)
		go copyLate(near, far)
	}
}

func copyLate(to, from net.Conn) {
	type packet struct {
		data []byte
		due  time.Time
	}
	wire := make(chan packet, 1024)
	go func() {
		defer close(wire)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			wire <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(oneWay)}
		}
	}()
	defer to.Close()
	for p := range wire {
		time.Sleep(time.Until(p.due)) //nolint:forbidigo // the delay is the point
		_, _ = to.Write(p.data)       // the other direction notices a closed link
	}
}
