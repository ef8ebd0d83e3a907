package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/node/config"
)

func TestAnOperatorSharesMemoryAndChangesKeys(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	home := "--home=" + dir
	daemon(t, append([]string{"start", home}, freePorts...)...)
	says := func(want string, args ...string) {
		t.Helper()
		if got := hansa(t, append(args, home)...); !strings.Contains(got, want) {
			t.Errorf("hansa %v: got %q, want %q", args, got, want)
		}
	}

	file := strings.TrimSpace(hansa(t, "evidence", "add", writeFile(t, "gauge.csv", []byte("t,bar\n1,\xff\n")), home))
	says("Saved", "evidence", "get", file, filepath.Join(dir, "copy.csv"))
	if got, _ := os.ReadFile(filepath.Join(dir, "copy.csv")); string(got) != "t,bar\n1,\xff\n" {
		t.Errorf("the file came back as %q", got)
	}
	id := strings.TrimSpace(hansa(t, "memory", "add", "Pressure \x1b[2Jfell in Zürich", "--confidence", "0.8", "--source", "hansa:"+file, home))
	says("is contested", "memory", "review", id, "challenge", "The gauge sticks", "--evidence", file)
	says(`Pressure \x1b[2Jfell`, "memory", "search", "zurich", "--review-state", "contested")
	says("The gauge sticks", "memory", "show", id)
	says("The gauge sticks", "memory", "thread", id)

	export := hansa(t, "memory", "export", home)
	for range 2 {
		says("Imported 2 ", "memory", "import", writeFile(t, "all.jsonl", []byte("\ufeff"+strings.ReplaceAll(export+"\n"+export, "\n", "\r\n"))))
	}
	fails(t, "line 2: ", "memory", "import", writeFile(t, "bad.jsonl", []byte(export+"{")), home)
	if got := hansa(t, "memory", "export", home); strings.Count(got, "\n") != 3 {
		t.Errorf("after the imports: %s", got)
	}

	says("new keys", "key", "rotate")
	says("old keys are revoked", "key", "recover", filepath.Join(dir, config.RecoveryFile))
	says(`"revoked"`, "key")
	says("passed", "vote", hansaJSON[governance.Proposal](t, "propose", "params", "burst_turns=5", "open_admission=true", home).ID, "yes")
	says(`"open_admission":true`, "constitution")
	says("is paused", "pause")
	fails(t, "have paused", "memory", "add", "x", "--confidence", "1", home)
	fails(t, "Add --yes", "leave", home)
	says("has left", "leave", "--yes")
}
