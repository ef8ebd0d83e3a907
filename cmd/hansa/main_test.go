package main

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/demo"
	"github.com/hansa-node/hansa/node/devnet"
	"github.com/hansa-node/hansa/node/nodetest"
)

// asHansa makes the test binary act as the hansa binary, for itself and its children.
const asHansa = "TEST_BINARY_IS_HANSA"

func TestMain(m *testing.M) {
	if os.Getenv(asHansa) != "" {
		main()
	}
	_ = os.Setenv(asHansa, "1")
	os.Exit(m.Run())
}

func binary(t testing.TB) string {
	t.Helper()
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func command(t testing.TB, args ...string) *exec.Cmd {
	return exec.CommandContext(nodetest.Context(t), binary(t), args...)
}

// hansa runs a command that must succeed, and returns its standard output.
func hansa(t testing.TB, args ...string) string {
	t.Helper()
	out, err := command(t, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		t.Fatalf("hansa %v: %v: %s%s", args, err, out, exit.Stderr)
	} else if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

// hansaJSON runs a command with --json.
func hansaJSON[T any](t testing.TB, args ...string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(hansa(t, append([]string{"--json"}, args...)...)), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

// fails runs a command that must fail and say something.
func fails(t testing.TB, saying string, args ...string) {
	t.Helper()
	if out, err := command(t, args...).CombinedOutput(); err == nil || !strings.Contains(string(out), saying) {
		t.Errorf("hansa %v: got %v: %s\nwant a failure saying %q", args, err, out, saying)
	}
}

func writeFile(t testing.TB, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// processes runs a devnet until the test ends.
func processes(t testing.TB, nodes int) *devnet.Net {
	t.Helper()
	net, err := devnet.Start(nodetest.Context(t), binary(t), t.TempDir(), nodes)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := net.Stop(); err != nil {
			t.Error(err)
		}
	})
	return net
}

// daemon runs a command that stays up, from when it first prints until stop is called or the test ends.
func daemon(t *testing.T, args ...string) (stop func()) {
	t.Helper()
	return stay(t, exec.Command(binary(t), args...))
}

func stay(t *testing.T, cmd *exec.Cmd) (stop func()) {
	t.Helper()
	cmd.Stderr = t.Output()
	stdout, err := cmd.StdoutPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	stop = sync.OnceFunc(func() {
		if err := errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()); err != nil {
			t.Errorf("%v did not stop cleanly: %v", cmd.Args, err)
		}
	})
	t.Cleanup(stop)
	if _, err := stdout.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	return stop
}

var freePorts = []string{"--api", "127.0.0.1:0", "--listen", "/ip4/127.0.0.1/tcp/0"}

func TestDemo(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	summary := hansaJSON[demo.Summary](t, "demo", "--dir", dir)
	if left, _ := os.ReadDir(dir); len(summary.Proofs) < 4 || len(left) != 1 {
		t.Fatalf("proofs %v, and left %v", summary.Proofs, left)
	}
	for _, path := range summary.Proofs {
		if got := hansa(t, "verify", path, "--federation", summary.Federation.String()); !strings.Contains(got, "by 3 of its 4 governors") {
			t.Errorf("%s: %s", path, got)
		}
		file, _ := os.ReadFile(path)
		tampered := writeFile(t, "tampered.json", bytes.Replace(file, []byte(`"height": `), []byte(`"height": 1`), 1))
		fails(t, "does not verify", "verify", tampered, "--federation", summary.Federation.String())
	}
}

func TestTwoTerminalsMakeAFederation(t *testing.T) {
	t.Parallel()
	a, b := "--home="+t.TempDir(), "--home="+t.TempDir()
	fails(t, "no node is running", "invite", a)
	stopA := daemon(t, append([]string{"start", a, "--operator", "Evil\x1b[2J"}, freePorts...)...)
	invite := strings.TrimSpace(hansa(t, "invite", a))
	daemon(t, append([]string{"start", b, "--invite", invite}, freePorts...)...)
	fails(t, "already been used", append([]string{"start", "--home", t.TempDir(), "--invite", invite}, freePorts...)...)

	id := hansaJSON[governance.Proposal](t, "propose", "text", "Meet on Friday", b).ID
	if got := hansa(t, "inbox", a); !strings.Contains(got, id) {
		t.Errorf("inbox: %s", got)
	}
	if got := hansa(t, "vote", id, "yes", a); !strings.Contains(got, "is passed") {
		t.Errorf("vote: %s", got)
	}
	file := writeFile(t, "proof.json", []byte(hansa(t, "proof", id, a)))
	checkpoint := writeFile(t, "checkpoint.json", []byte(hansa(t, "checkpoint", "--for", file, b)))
	federation := hansaJSON[api.Status](t, "status", b).Federation.String()
	if got := hansa(t, "verify", file, "--federation", federation, "--checkpoint", checkpoint); !strings.Contains(got, "Checkpoint") {
		t.Errorf("verify: %s", got)
	}
	if got := hansa(t, "members", a); strings.Count(got, "did:acip:") != 2 || !strings.Contains(got, `Evil\x1b[2J`) {
		t.Errorf("members: %q", got)
	}
	fails(t, "stop it first", "fsck", a)
	stopA()
	if got := hansa(t, "fsck", a); !strings.Contains(got, "which replay to") {
		t.Errorf("fsck: %s", got)
	}
}

func TestDevnetWritesItsFileAndLeavesNothingRunning(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	stop := daemon(t, "devnet", "--nodes", "2", "--dir", dir)
	net, err := config.ReadJSON[devnet.Net](config.Home(dir), devnet.File)
	if err != nil || len(net.Nodes) != 2 {
		t.Fatal(net, err)
	}
	for _, n := range net.Nodes {
		if s := nodetest.Must(t, n.Client(), api.GetStatus, api.None{}); s.DID != n.DID || s.Federation != net.Federation || s.Mode != identity.Governor {
			t.Errorf("status: %+v", s)
		}
	}
	stop()
	for _, n := range net.Nodes {
		if err := syscall.Kill(n.PID, 0); err == nil {
			t.Errorf("process %d still runs", n.PID)
		}
	}
}
