//go:build !unix

package keyring

import (
	"io/fs"
	"os"
)

// checkPrivate can only check that the file is there: modes mean nothing on this system.
func checkPrivate(path string, _ fs.FileMode) error {
	_, err := os.Stat(path)
	return err
}
