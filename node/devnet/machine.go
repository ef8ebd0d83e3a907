package devnet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// Machine is a network namespace with one link, to the caller's own. Make
// machines only from a process that has a network of its own: see [Isolate].
type Machine struct {
	// Addr is its address, Gateway the caller's on that link, and Link the caller's name for the link.
	Addr, Gateway, Link string

	holder *exec.Cmd
	open   io.Closer
}

// Isolate returns a command that runs with a network and mounts of its own, over which it has every right.
func Isolate(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "unshare", append([]string{"--user", "--map-root-user", "--net", "--mount", name}, args...)...)
	cmd.SysProcAttr = childAttributes()
	return cmd
}

// NewMachine makes machine number n, from 1 to 254.
func NewMachine(n int) (_ *Machine, err error) {
	m := &Machine{Addr: fmt.Sprintf("10.7.%d.2", n), Gateway: fmt.Sprintf("10.7.%d.1", n), Link: fmt.Sprintf("to%d", n), holder: exec.Command("unshare", "--net", "cat")}
	in, inErr := m.holder.StdinPipe()
	out, outErr := m.holder.StdoutPipe()
	if err := errors.Join(inErr, outErr, m.holder.Start()); err != nil {
		return nil, err
	}
	m.open = in
	// Once a byte comes back, the namespace is there.
	if _, err = in.Write([]byte{0}); err == nil {
		_, err = out.Read(make([]byte, 1))
	}
	if err == nil {
		err = Feed(exec.Command("ip", "-batch", "-"), "link set lo up\nlink add name %[1]s type veth peer name eth0 netns %[2]d\naddr add %[3]s/24 dev %[1]s\nlink set %[1]s up\n", m.Link, m.holder.Process.Pid, m.Gateway)
	}
	if err == nil {
		err = Feed(m.Command("ip", "-batch", "-"), "link set lo up\naddr add %s/24 dev eth0\nlink set eth0 up\nroute add default via %s\n", m.Addr, m.Gateway)
	}
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// HideBehind moves the machine's link to a router that masquerades for it, so that it can dial
// out and cannot be dialled. The router forwards one TCP port of its own to the machine.
func (m *Machine) HideBehind(router *Machine, port int) error {
	if err := Feed(exec.Command("ip", "-batch", "-"), "link set %s netns %d\n", m.Link, router.holder.Process.Pid); err != nil {
		return err
	}
	return errors.Join(
		Feed(router.Command("ip", "-batch", "-"), "addr add %s/24 dev %s\nlink set %[2]s up\n", m.Gateway, m.Link),
		Feed(router.Command("nft", "-f", "-"), `table ip nat {
			chain inward { type nat hook prerouting priority dstnat; iifname eth0 tcp dport %d dnat to %s; }
			chain outward { type nat hook postrouting priority srcnat; oifname eth0 masquerade; }
		}
		`, port, m.Addr),
		router.Forward())
}

// Forward makes the machine route between its links. A nil machine is the caller's own.
func (m *Machine) Forward() error {
	return Feed(m.Command("tee", "/proc/sys/net/ipv4/ip_forward"), "1")
}

// Close removes the machine, once nothing runs on it.
func (m *Machine) Close() error { return errors.Join(m.open.Close(), m.holder.Wait()) }

// Command returns a command that runs on the machine. A nil machine is the caller's own.
func (m *Machine) Command(name string, args ...string) *exec.Cmd {
	if m != nil {
		name, args = "nsenter", slices.Concat([]string{"--net", "--target", strconv.Itoa(m.holder.Process.Pid), name}, args)
	}
	cmd := exec.Command(name, args...)
	cmd.SysProcAttr = childAttributes()
	return cmd
}

// Feed runs a command on some input, and gives its output as the error if it fails.
func Feed(cmd *exec.Cmd, format string, args ...any) error {
	cmd.Stdin = strings.NewReader(fmt.Sprintf(format, args...))
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, strings.TrimSpace(string(out)))
	}
	return nil
}
