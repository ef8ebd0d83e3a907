package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/nodetest"
)

const words = "a phrase that is long enough"

func TestARestoredNodeSignsNothingUntilEveryMemberHasSpoken(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Governors(t, 2)
	a, b := nodes[0], nodes[1]
	say := func(text string) api.MemoryRef {
		return api.MemoryRef{ID: hansaJSON[api.MemoryRef](t, "memory", "add", text, "--confidence", "0.5", "--home", string(a.Home)).ID}
	}
	propose := func(n *nodetest.Node) api.ProposalRef {
		return api.ProposalRef{ID: nodetest.Must(t, n.Operator, api.Propose, governance.Motion{Kind: governance.KindText, Title: "Go on"}).ID}
	}
	before, file := say("said before the backup"), filepath.Join(t.TempDir(), "node.age")
	phrase := "--passphrase-file=" + writeFile(t, "phrase", []byte("\ufeff"+words+"\r\n"))
	fails(t, "at least 12", "backup", file, "--home", string(a.Home), "--passphrase-file", writeFile(t, "short", []byte("short")))
	hansa(t, "backup", file, "--home", string(a.Home), phrase)
	after, voted := say("said after the backup"), propose(a)
	nodetest.Await(t, b.Operator, api.GetMemory, after, nil)
	saved, _ := os.ReadFile(file)
	if bytes.Contains(saved, []byte(a.Token)) || bytes.Contains(saved, []byte(a.DID())) {
		t.Error("the backup is readable")
	}
	a.Stop()
	b.Stop()

	home := t.TempDir()
	fails(t, "is not empty", "restore", file, "--home", string(a.Home), phrase)
	fails(t, "does not open", "restore", file, "--home", home, "--passphrase-file", writeFile(t, "wrong", []byte("another phrase")))
	fails(t, "damaged", "restore", writeFile(t, "cut.age", saved[:len(saved)-1]), "--home", home, phrase)
	hansa(t, "restore", file, "--home", home, "--passphrase-file", writeFile(t, "clean", []byte(words)))
	a.Options.Home = config.Home(home)
	a.Restart()
	nodetest.Must(t, a.Operator, api.GetMemory, before)
	fails(t, "restored from a backup", "ready", "--home", home)
	fails(t, "restored from a backup", "memory", "add", "too early", "--confidence", "0.5", "--home", home)

	b.Restart()
	nodetest.Await(t, a.Operator, api.Ready, api.None{}, nil)
	nodetest.Must(t, a.Operator, api.GetMemory, after)
	nodetest.Must(t, a.Operator, api.GetProposal, voted)
	nodetest.Await(t, b.Operator, api.GetMemory, say("said after the restore"), nil)
	nodetest.Await(t, b.Operator, api.GetProposal, propose(a), nil)
	if err := b.DB.View(func(r state.Reader) error {
		if _, forked := heads.ForkOf(r, a.DID()); forked {
			return errors.New("the restored node forked its chain")
		}
		return nil
	}); err != nil {
		t.Error(err)
	}
	a.Stop()
	hansa(t, "fsck", "--home", home)
}
