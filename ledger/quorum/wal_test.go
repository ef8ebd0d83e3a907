package quorum

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestPruningKeepsTheLogsEnd(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"wal", "wal.998", "wal.999", "wal.1000", "wal.1001", "wal.CORRUPTED"} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	err := pruneLog(filepath.Join(dir, "wal"))
	entries, _ := os.ReadDir(dir)
	var left []string
	for _, e := range entries {
		left = append(left, e.Name())
	}
	if err != nil || !slices.Equal(left, []string{"wal", "wal.1000", "wal.1001", "wal.CORRUPTED"}) {
		t.Error(left, err)
	}
}
