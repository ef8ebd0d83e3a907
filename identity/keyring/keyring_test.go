package keyring

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLocalKeyring(t *testing.T) {
	master, first := filepath.Join(t.TempDir(), "master.key"), Key{7}
	refuses := func(saying string) {
		t.Helper()
		if _, err := OpenLocal(master, false); err == nil || !strings.Contains(err.Error(), saying) {
			t.Errorf("got %v, want an error saying %q", err, saying)
		}
	}
	refuses("is missing")
	if err := os.WriteFile(master, first[:], 0o600); err != nil {
		t.Fatal(err)
	}
	keys, err := OpenLocal(master, false)
	if key, version, _ := keys.Current(); err != nil || key != first || version != 1 {
		t.Fatalf("the lone key became version %d: %v", version, err)
	}
	context := Context("row", "platform_id")
	sealed, _ := Seal(keys, context, []byte("value"))
	if !bytes.HasPrefix(sealed, []byte{1, 0, 0, 1}) || len(sealed) != 4+12+len("value")+16 {
		t.Errorf("sealed: %x", sealed)
	}
	if version, err := keys.Rotate(); version != 2 || err != nil {
		t.Fatal(version, err)
	}
	if value, err := Open(keys, context, sealed); string(value) != "value" || err != nil {
		t.Errorf("after rotating: %q, %v", value, err)
	}
	if _, err := Open(keys, Context("another", "platform_id"), sealed); err == nil {
		t.Error("a value opens in another row")
	}
	if _, err := keys.At(3); !errors.Is(err, ErrUnavailable) {
		t.Errorf("a version that never was: %v", err)
	}
	if err := os.Chmod(filepath.Join(keys.dir, "v2.key"), 0o644); err != nil {
		t.Fatal(err)
	}
	refuses("chmod 600")
}
