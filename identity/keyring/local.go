package keyring

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// Local is a [KeyProvider] and [Rotator] over the files keys/v1.key, keys/v2.key and so on.
type Local struct {
	dir string

	mu      sync.RWMutex
	keys    map[int]Key
	current int
}

// OpenLocal opens the keyring beside keyFile. If there is none, a key at keyFile
// becomes the first version; failing that, one is made, but only if fresh says
// that nothing has been sealed yet.
func OpenLocal(keyFile string, fresh bool) (*Local, error) {
	if !filepath.IsAbs(keyFile) {
		return nil, fmt.Errorf("the key file %s must be an absolute path", keyFile)
	}
	l := &Local{dir: filepath.Join(filepath.Dir(keyFile), "keys"), keys: map[int]Key{}}
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return nil, err
	}
	if err := l.Reload(); err != nil || l.current > 0 {
		return l, err
	}
	key, err := readKey(keyFile)
	switch {
	case err == nil:
		return l, errors.Join(l.add(key), l.removeAdopted(keyFile))
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case !fresh:
		return nil, fmt.Errorf("the keyring %s is missing, and stored data is sealed with it; restore it from a backup", l.dir)
	}
	_, err = l.Rotate()
	return l, err
}

func (l *Local) removeAdopted(keyFile string) error {
	if l.current == 0 {
		return nil
	}
	return os.Remove(keyFile)
}

func fileName(version int) string { return fmt.Sprintf("v%d.key", version) }

// Reload takes up key files that were added since the keyring was opened.
func (l *Local) Reload() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	files, err := os.ReadDir(l.dir)
	if err := errors.Join(err, checkPrivate(l.dir, 0o700)); err != nil {
		return err
	}
	for _, file := range files {
		var version int
		if _, err := fmt.Sscanf(file.Name(), "v%d.key", &version); err != nil || file.Name() != fileName(version) || version < 1 || version > MaxVersion {
			continue
		}
		if _, known := l.keys[version]; known {
			continue
		}
		key, err := readKey(filepath.Join(l.dir, file.Name()))
		if err != nil {
			return err
		}
		l.keys[version], l.current = key, max(l.current, version)
	}
	return nil
}

func readKey(path string) (Key, error) {
	if err := checkPrivate(path, 0o600); err != nil {
		return Key{}, err
	}
	raw, err := os.ReadFile(path)
	if err != nil {
		return Key{}, err
	}
	if len(raw) != len(Key{}) {
		return Key{}, fmt.Errorf("%s must be %d raw bytes, and is %d", path, len(Key{}), len(raw))
	}
	return Key(raw), nil
}

// Current implements [KeyProvider].
func (l *Local) Current() (Key, int, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.keys[l.current], l.current, nil
}

// At implements [KeyProvider].
func (l *Local) At(version int) (Key, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	key, ok := l.keys[version]
	if !ok {
		return key, fmt.Errorf("%s: %w", filepath.Join(l.dir, fileName(version)), ErrUnavailable)
	}
	return key, nil
}

// Rotate implements [Rotator].
func (l *Local) Rotate() (int, error) {
	if err := l.Reload(); err != nil {
		return 0, err
	}
	var key Key
	rand.Read(key[:])
	err := l.add(key)
	_, version, _ := l.Current()
	return version, err
}

// add stores the next version. Linking a finished file means that a crash leaves no part of a key, and that none is ever replaced.
func (l *Local) add(key Key) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == MaxVersion {
		return errors.New("the keyring has used every version")
	}
	temp, err := os.CreateTemp(l.dir, ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(key[:])
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := os.Link(temp.Name(), filepath.Join(l.dir, fileName(l.current+1))); err != nil {
		return err
	}
	if err := errors.Join(syncDir(l.dir), syncDir(filepath.Dir(l.dir))); err != nil {
		return err
	}
	l.current++
	l.keys[l.current] = key
	return nil
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
