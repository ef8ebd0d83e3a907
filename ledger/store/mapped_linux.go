package store

import (
	"fmt"
	"os"
	"strings"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
	"golang.org/x/sys/unix"
)

// maxMapped is how much of mapped files the process may have resident before the store's pages are let go.
const maxMapped = 96 << 20

// unmapFiles takes the files' pages out of the process, where every page that
// was ever read or written would stay. The tables' remain in the system's cache.
func (db *DB) unmapFiles() (needed bool) {
	var size, resident, mapped int
	statm, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(statm), &size, &resident, &mapped); err != nil || mapped*os.Getpagesize() < maxMapped {
		return false
	}
	// An iterator keeps the tables of its time mapped, so their addresses cannot pass
	// to other memory meanwhile. Those listed both before and after it are among them.
	before := db.badger.Tables()
	txn := db.Snapshot()
	defer txn.Close()
	defer txn.badger.NewIterator(badger.IteratorOptions{}).Close()
	listed := map[string]int{}
	for _, t := range append(before, db.badger.Tables()...) {
		listed[table.IDToFilename(t.ID)]++
	}
	swollen := mapped*os.Getpagesize() > maxMapped*3/2
	db.advise(func(name string) (advice uintptr, given bool) {
		if listed[name] == 2 {
			return unix.MADV_DONTNEED, true
		}
		// Any other file can be unmapped at any time, so it gets advice that harms nothing else at its address, but empties
		// the cache. A log is seldom read again. The tables that a compaction has made so far are spared unless they are many.
		return unix.MADV_PAGEOUT, isLog(name) || swollen
	})
	return true
}

// adviseLogs turns reading ahead off for the logs, which are written through their mappings. It
// would cache them in ever larger folios, and a sync writes a whole folio: half a megabyte for one claim.
func (db *DB) adviseLogs() {
	db.advise(func(name string) (uintptr, bool) { return unix.MADV_RANDOM, isLog(name) })
}

func isLog(name string) bool {
	return strings.HasSuffix(name, ".mem") || strings.HasSuffix(name, ".vlog")
}

// advise tells the system how the store's mapped files will be used.
func (db *DB) advise(adviceFor func(name string) (advice uintptr, given bool)) {
	dir, _ := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", db.dir.Fd()))
	regions, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.SplitSeq(string(regions), "\n") {
		_, name, ours := strings.Cut(line, " "+dir+"/")
		advice, given := adviceFor(name)
		if !ours || !given {
			continue
		}
		var start, end uintptr
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err == nil {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, advice) // it is only advice
		}
	}
}
