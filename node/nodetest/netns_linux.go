package nodetest

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/hansa-node/hansa/node/devnet"
)

const isolatedVar = "TEST_HAS_ITS_OWN_NETWORK"

// NeedNamespaces skips a test that cannot have a network of its own, or lacks some commands.
func NeedNamespaces(t *testing.T, commands ...string) {
	t.Helper()
	err := devnet.Isolate(t.Context(), "ip", "link", "add", "name", "one", "type", "veth").Run()
	for _, name := range append(commands, "nsenter") {
		_, missing := exec.LookPath(name)
		err = errors.Join(err, missing)
	}
	Need(t, "ip, unshare and network namespaces", err)
}

// Isolated reports whether the test has a network and mounts of its own, in which it may make
// machines. If it has not, Isolated runs it again with them, and the caller should return.
func Isolated(t *testing.T, env ...string) bool {
	t.Helper()
	if os.Getenv(isolatedVar) != "" {
		return true
	}
	NeedNamespaces(t)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := devnet.Isolate(t.Context(), self, "-test.v", "-test.run", "^"+t.Name()+"$")
	cmd.Env = append(append(os.Environ(), isolatedVar+"=1"), env...)
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

// Machine is a network namespace with one link, to the test's own, which forwards nothing unless told to.
type Machine = *devnet.Machine

// NewMachine makes machine number n, from 1 to 254.
func NewMachine(t *testing.T, n int) Machine {
	t.Helper()
	m, err := devnet.NewMachine(n)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	return m
}
