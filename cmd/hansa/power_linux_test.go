package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hansa-node/hansa/node/devnet"
	"github.com/hansa-node/hansa/node/nodetest"
)

// The nodes live on an ext4 image. A copy of the image, taken once they are killed,
// has what they synced and lacks what was only in memory: the disk after a power cut.
func TestAPowerCutLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	const ownMounts = "TEST_HAS_ITS_OWN_MOUNTS"
	if os.Getenv(ownMounts) == "" {
		if _, err := exec.LookPath("mkfs.ext4"); err != nil || exec.Command("unshare", "--mount", "test", "-w", "/dev/loop-control").Run() != nil {
			t.Skip("this test needs root, loop devices and mkfs.ext4")
		}
		cmd := exec.CommandContext(t.Context(), "unshare", "--mount", binary(t), "-test.v", "-test.run", "^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), ownMounts+"=1", asHansa+"=")
		if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
			t.Errorf("%v\n%s", err, out)
		} else {
			t.Logf("%s", out)
		}
		return
	}
	run := func(name string, args ...string) {
		t.Helper()
		if err := devnet.Feed(exec.Command(name, args...), ""); err != nil {
			t.Fatal(err)
		}
	}
	image, disk := filepath.Join(t.TempDir(), "image"), t.TempDir()
	run("mkfs.ext4", "-q", "-E", "nodiscard,lazy_itable_init=1,lazy_journal_init=1", image, "1G")
	plugIn := func() { run("mount", "-o", "loop,commit=600,noinit_itable", image, disk) }
	plugIn()
	t.Cleanup(func() { run("umount", "--lazy", disk) })
	net, err := devnet.Start(nodetest.Context(t), binary(t), disk, 4)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = net.Stop() })

	var acked acknowledged
	unsynced := filepath.Join(disk, "unsynced")
	for range 3 {
		acked.load(t, net, func() {
			if err := os.WriteFile(unsynced, []byte("only in memory"), 0o600); err != nil {
				t.Error(err)
			}
			for _, p := range net.Nodes {
				_ = p.Signal(syscall.SIGKILL)
			}
			for _, p := range net.Nodes {
				p.Kill()
			}
		})
		run("cp", "--sparse=always", image, image+".cut")
		run("umount", disk)
		run("mv", image+".cut", image)
		plugIn()
		if text, _ := os.ReadFile(unsynced); len(text) > 0 {
			t.Log("this cut lost nothing, since the system had just written everything")
		}
		_ = os.Remove(unsynced)
		revive(t, net.Nodes)
	}
	acked.check(t, net)
}
