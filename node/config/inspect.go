package config

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// FreeBytes returns the space that is left on the home's disk.
func (h Home) FreeBytes() (int64, error) {
	var stat syscall.Statfs_t
	err := syscall.Statfs(string(h), &stat)
	return int64(stat.Bavail) * int64(stat.Bsize), err //nolint:unconvert // the types differ between systems
}

// Exposed returns what other users could read or change, among the things directly in the home.
func (h Home) Exposed() (paths []string, err error) {
	entries, err := os.ReadDir(string(h))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode()&fs.ModeSymlink == 0 && info.Mode().Perm()&0o077 != 0 {
			paths = append(paths, filepath.Join(string(h), entry.Name()))
		}
	}
	if info, err := os.Stat(string(h)); err == nil && info.Mode().Perm()&0o022 != 0 {
		paths = append(paths, string(h))
	}
	return paths, err
}
