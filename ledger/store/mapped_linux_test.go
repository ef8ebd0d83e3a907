package store_test

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/ledger/store"
)

func TestASmallCommitWritesLittle(t *testing.T) {
	db := statetest.Must(store.Open(t.TempDir(), quiet))
	defer db.Close()
	commit := func(count, size int) {
		for i := range count {
			if err := db.Apply([]state.Write{{Key: state.Seq(int64(i)), Value: make([]byte, size)}}); err != nil {
				t.Fatal(err)
			}
		}
	}
	written := func() (n int) {
		stats, _ := os.ReadFile("/proc/self/io")
		_, rest, _ := bytes.Cut(stats, []byte("\nwrite_bytes:"))
		if _, err := fmt.Sscan(string(rest), &n); err != nil {
			t.Skip("this system does not count what a process writes")
		}
		return n
	}
	commit(100, 50<<10) // reading ahead would by now be in full swing
	before := written()
	commit(100, 100)
	if each := (written() - before) / 100; each > 4*os.Getpagesize() {
		t.Errorf("a commit of 100 bytes wrote %d", each)
	}
}
