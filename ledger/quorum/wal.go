package quorum

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cometbft/cometbft/consensus"
)

const pruneEvery, keptLogs = 256, 2 // blocks, and files of 10 MB

func (e *Engine) walFile() string { return filepath.Join(e.cfg.Dir, "wal", "wal") }

// pruneLog deletes old parts of the write-ahead log, of which CometBFT would keep a
// gigabyte. Call it just after a block, when only the log's very end can still be needed.
func pruneLog(file string) error {
	entries, err := os.ReadDir(filepath.Dir(file))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool {
		number, rotated := strings.CutPrefix(e.Name(), filepath.Base(file)+".")
		return !rotated || strings.Trim(number, "0123456789") != ""
	})
	slices.SortStableFunc(entries, func(a, b os.DirEntry) int { return cmp.Compare(len(a.Name()), len(b.Name())) })
	for _, old := range entries[:max(0, len(entries)-keptLogs)] {
		err = errors.Join(err, os.Remove(filepath.Join(filepath.Dir(file), old.Name())))
	}
	return err
}

// markHeight notes in the write-ahead log that a pulled block is done, or a
// crash in the next height could not be replayed and a lock would be forgotten.
func markHeight(file string, height int64) error {
	wal, err := consensus.NewWAL(file)
	if err != nil {
		return err
	}
	if err := wal.Start(); err != nil {
		return err
	}
	reader, found, err := wal.SearchForEndHeight(height, &consensus.WALSearchOptions{IgnoreDataCorruptionErrors: true})
	if found {
		err = reader.Close()
	} else if err == nil {
		err = wal.WriteSync(consensus.EndHeightMessage{Height: height})
	}
	err = errors.Join(err, wal.Stop())
	wal.Wait()
	return err
}
