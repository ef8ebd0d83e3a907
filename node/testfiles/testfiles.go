// Package testfiles finds public test data that is not part of this repository.
package testfiles

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Path returns a file or folder under HANSA_TEST_FILES, which by default is the
// folder "shared" beside the repository. It skips the test if that is absent.
func Path(t testing.TB, name string) string {
	t.Helper()
	root := os.Getenv("HANSA_TEST_FILES")
	if root == "" {
		_, here, _, _ := runtime.Caller(0)
		root = filepath.Join(filepath.Dir(here), "..", "..", "..", "shared")
	}
	path := filepath.Join(root, name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("the outside test data is absent: %v", err)
	}
	return path
}

// Read returns a file that [Path] finds.
func Read(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(Path(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}
