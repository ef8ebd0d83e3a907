package nodetest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

const isolatedVar = "TEST_HAS_ITS_OWN_NETWORK"

// Isolated reports whether the test has a network of its own, in which it may make
// [Machine]s. If it has not, Isolated runs it again in one, and the caller should return.
func Isolated(t *testing.T, env ...string) bool {
	t.Helper()
	if os.Getenv(isolatedVar) != "" {
		return true
	}
	isolate := func(name string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), name, args...)
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		return cmd
	}
	_, err := exec.LookPath("nsenter")
	Need(t, "ip, nsenter and network namespaces", errors.Join(err, isolate("ip", "link", "add", "name", "one", "type", "veth").Run()))
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := isolate(self, "-test.v", "-test.run", "^"+t.Name()+"$")
	cmd.Env = append(append(os.Environ(), isolatedVar+"=1"), env...)
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

// Machine is a network namespace with one link, to the test's own, which forwards nothing.
type Machine struct {
	// Addr is its address, and Gateway the test's on that link.
	Addr, Gateway string
	pid           string
}

// NewMachine makes machine number n, from 1 to 254.
func NewMachine(t *testing.T, n int) Machine {
	t.Helper()
	holder := exec.Command("cat")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	open, err := holder.StdinPipe()
	if err := errors.Join(err, holder.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(open.Close(), holder.Wait()) })
	m := Machine{fmt.Sprintf("10.7.%d.2", n), fmt.Sprintf("10.7.%d.1", n), strconv.Itoa(holder.Process.Pid)}
	link := fmt.Sprintf("to%d", n)
	outside, inside := exec.Command("ip", "-batch", "-"), m.Command("ip", "-batch", "-")
	outside.Stdin = strings.NewReader(fmt.Sprintf("link set lo up\nlink add name %[1]s type veth peer name eth0 netns %[2]s\naddr add %[3]s/24 dev %[1]s\nlink set %[1]s up\n", link, m.pid, m.Gateway))
	inside.Stdin = strings.NewReader(fmt.Sprintf("link set lo up\naddr add %s/24 dev eth0\nlink set eth0 up\nroute add default via %s\n", m.Addr, m.Gateway))
	for _, cmd := range []*exec.Cmd{outside, inside} {
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	return m
}

// Command returns a command that runs on the machine.
func (m Machine) Command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command("nsenter", append([]string{"--net", "--target", m.pid, name}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}
