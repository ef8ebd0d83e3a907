//go:build unix

package keyring

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// checkPrivate refuses a file or folder that another user could read.
func checkPrivate(path string, mode fs.FileMode) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case info.Mode().Perm()&^mode != 0:
		return fmt.Errorf("%s has mode %04o; run `chmod %o` on it", path, info.Mode().Perm(), mode)
	case int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid():
		return fmt.Errorf("%s must belong to the user who runs the node", path)
	}
	return nil
}
