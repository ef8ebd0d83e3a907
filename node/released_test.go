package node_test

import (
	"archive/zip"
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/proof"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/nodetest"
)

var keep = flag.String("keep", "", "save the demo's first node and proofs as testdata/NAME.zip, which must be new")

// held is what a node shows of a saved home.
type held struct {
	Federation identity.ID `json:"federation"`
	AppHash    identity.ID `json:"app_hash"`
	Found      string      `json:"found"`
	Receipts   int         `json:"receipts"`
	Agents     int         `json:"agents"`
	Covenant   string      `json:"covenant"`
	Balance    int64       `json:"balance"`
}

func holdings(t *testing.T, c *client.Client) held {
	t.Helper()
	status := nodetest.Must(t, c, api.GetStatus, api.None{})
	found := nodetest.Await(t, c, api.SearchMemory, api.MemoryQuery{Q: "coffee"}, func(p api.Page[memory.Envelope]) bool { return len(p.Items) > 0 })
	return held{
		status.Federation, status.Ledger.AppHash, found.Items[0].MemoryID + " " + string(found.Items[0].Content),
		len(nodetest.Must(t, c, api.ListReceipts, api.ReceiptQuery{}).Items), len(nodetest.Must(t, c, api.ListAgents, api.None{}).Items),
		nodetest.Must(t, c, api.ListCovenants, api.Paging{}).Items[0].Title, nodetest.Must(t, c, api.GetCredits, api.AccountRef{}).Free,
	}
}

// The saved homes are never changed. Their keys are those of federations that were made for this and thrown away.
func TestWhatEarlierReleasesStoredStillOpens(t *testing.T) {
	t.Parallel()
	if *keep != "" {
		saveHome(t, filepath.Join("testdata", *keep+".zip"))
	}
	saved, _ := filepath.Glob("testdata/*.zip")
	if len(saved) == 0 {
		t.Fatal("no home is saved")
	}
	for _, name := range saved {
		archive, err := zip.OpenReader(name)
		if err != nil {
			t.Fatal(err)
		}
		unpacked, opts := config.Home(t.TempDir()), nodetest.Options(t)
		if err := errors.Join(os.CopyFS(string(unpacked), archive), archive.Close()); err != nil {
			t.Fatal(err)
		}
		nodetest.CopyHome(t, opts.Home, unpacked)
		want, err := config.ReadJSON[held](opts.Home, "held.json")
		checked, fsckErr := node.Fsck(opts.Home, func(int64, int64) {})
		if err := errors.Join(err, fsckErr); err != nil || checked.AppHash != want.AppHash {
			t.Fatalf("%s replays to %s, want %s: %v", name, checked.AppHash, want.AppHash, err)
		}
		proofs, _ := filepath.Glob(opts.Home.Path("proofs/*"))
		for _, path := range proofs {
			file, _ := os.ReadFile(path)
			if _, err := proof.Verify(file, want.Federation); err != nil {
				t.Errorf("%s: %s: %v", name, filepath.Base(path), err)
			}
		}
		n, err := node.Start(nodetest.Context(t), opts)
		if err != nil {
			t.Fatal(err)
		}
		token, _ := opts.Home.ReadLine(config.TokenFile)
		if got := holdings(t, client.New(n.URL, token)); got != want || len(proofs) < 4 {
			t.Errorf("%s has %d proofs and holds %+v, want %+v", name, len(proofs), got, want)
		}
		if err := n.Close(); err != nil {
			t.Error(err)
		}
	}
}

func saveHome(t *testing.T, name string) {
	nodes := nodetest.Governors(t, 4)
	home := nodes[0].Home
	if err := os.Mkdir(home.Path("proofs"), 0o700); err != nil {
		t.Fatal(err)
	}
	nodetest.Demo(t, nodes, home.Path("proofs"))
	nodetest.Converge(t, nodetest.Operators(nodes...)...)
	for _, n := range nodes[1:] {
		n.Stop()
	}
	nodes[0].Restart()
	err := config.WriteJSON(home, "held.json", holdings(t, nodes[0].Operator))
	nodes[0].Stop()
	file, createErr := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(0o644))
	if err := errors.Join(err, createErr); err != nil {
		t.Fatal(err)
	}
	archive := zip.NewWriter(file)
	if err := errors.Join(archive.AddFS(os.DirFS(string(home))), archive.Close(), file.Close()); err != nil {
		t.Fatal(err)
	}
}
