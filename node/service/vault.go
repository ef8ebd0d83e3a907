package service

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/identity/keyring"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/server"
)

// vaultRow is a value that is encrypted under the keyring.
type vaultRow struct {
	Context string `json:"context"`
	Sealed  []byte `json:"sealed"`
}

var (
	vaultRows = state.NewLocal[vaultRow]("vault")
	// vaultProbes has a value for each key version that a row may need, to show at the start that the key is right.
	vaultProbes = state.NewLocal[[]byte]("vault-probe")
)

// vault keeps personal data encrypted at rest.
type vault struct {
	*Service
	keys keyring.KeyProvider
	// resealing is held by each step of a re-encryption, and shared by other writes.
	resealing sync.RWMutex
}

func openVault(s *Service) (*vault, error) {
	v := &vault{Service: s, keys: s.Keys}
	server.Bind(s.Server, api.GetKeyring, func(*server.Call, api.None) (api.Keyring, error) { return v.status(0) })
	server.Bind(s.Server, api.RotateKeyring, v.rotate)
	server.Bind(s.Server, api.Reencrypt, v.reencrypt)
	return v, s.DB.View(func(r state.Reader) error {
		if v.keys == nil {
			inHome, err := filepath.Abs(s.Home.Path(config.MasterKeyFile))
			if err != nil {
				return err
			}
			if v.keys, err = keyring.OpenLocal(cmp.Or(s.Settings.KeyFile, inHome), len(versionsInUse(r)) == 0); err != nil {
				return err
			}
		}
		for _, probe := range vaultProbes.All(r, "") {
			if _, err := keyring.Open(v.keys, nil, probe); err != nil {
				return fmt.Errorf("stored data needs version %d of the keyring, which is missing or another key; restore it from a backup: %w", keyring.VersionOf(probe), err)
			}
		}
		return nil
	})
}

func versionsInUse(r state.Reader) (versions []int) {
	for _, probe := range vaultProbes.All(r, "") {
		versions = append(versions, keyring.VersionOf(probe))
	}
	return versions
}

// update is DB.Update for a change that may put or delete values.
func (v *vault) update(change func(state.Writer) error) error {
	v.resealing.RLock()
	defer v.resealing.RUnlock()
	return v.DB.Update(change)
}

func (v *vault) put(w state.Writer, key string, context, value []byte) error {
	sealed, err := keyring.Seal(v.keys, context, value)
	if err != nil {
		return err
	}
	vaultRows.Put(w, key, vaultRow{string(context), sealed})
	if vaultProbes.Has(w, state.Seq(int64(keyring.VersionOf(sealed)))) {
		return nil
	}
	probe, err := keyring.Seal(v.keys, nil, nil)
	vaultProbes.Put(w, state.Seq(int64(keyring.VersionOf(probe))), probe)
	return err
}

// get returns a value, or nil if there is none.
func (v *vault) get(r state.Reader, key string) ([]byte, error) {
	row, ok := vaultRows.Get(r, key)
	if !ok {
		return nil, nil
	}
	return keyring.Open(v.keys, []byte(row.Context), row.Sealed)
}

func (v *vault) status(resealed int) (api.Keyring, error) {
	return read(v.Service, func(r state.Reader) (api.Keyring, error) {
		_, current, err := v.keys.Current()
		return api.Keyring{Current: current, InUse: versionsInUse(r), Resealed: resealed}, err
	})
}

func (v *vault) rotate(*server.Call, api.None) (api.Keyring, error) {
	rotator, ok := v.keys.(keyring.Rotator)
	if !ok {
		return api.Keyring{}, refusal.Conflict.New("keys_external", "this node's keys are kept by another service; rotate them there")
	}
	v.resealing.Lock()
	defer v.resealing.Unlock()
	if _, err := rotator.Rotate(); err != nil {
		return api.Keyring{}, refusal.Conflict.New("keyring_failed", "the keyring is as it was: %v", err)
	}
	return v.status(0)
}

// reencrypt moves every value to the current key, a little at a time. It is safe to interrupt and to repeat.
func (v *vault) reencrypt(c *server.Call, _ api.None) (api.Keyring, error) {
	if local, ok := v.keys.(*keyring.Local); ok {
		if err := local.Reload(); err != nil {
			return api.Keyring{}, refusal.Conflict.New("keyring_failed", "%v", err)
		}
	}
	_, current, err := v.keys.Current()
	run := resealing{version: current, more: true}
	for err == nil && run.more {
		err = v.reseal(c, &run)
	}
	if err != nil {
		return api.Keyring{}, err
	}
	return v.status(run.count)
}

// resealing is how far a re-encryption has come.
type resealing struct {
	version, count int
	from           string
	more           bool
}

func (v *vault) reseal(ctx context.Context, run *resealing) error {
	const atOnce = 500
	v.resealing.Lock()
	defer v.resealing.Unlock()
	return v.DB.Update(func(w state.Writer) error {
		old, seen := map[string]vaultRow{}, 0
		for key, row := range vaultRows.Scan(w, state.Range{From: run.from}) {
			if seen, run.from = seen+1, key; seen > atOnce {
				break
			}
			if keyring.VersionOf(row.Sealed) < run.version {
				old[key] = row
			}
		}
		for key, row := range old {
			value, err := v.get(w, key)
			if err := cmp.Or(err, v.put(w, key, []byte(row.Context), value)); err != nil {
				return err
			}
		}
		if run.count, run.more = run.count+len(old), seen > atOnce; !run.more {
			for _, version := range slices.DeleteFunc(versionsInUse(w), func(n int) bool { return n >= run.version }) {
				vaultProbes.Delete(w, state.Seq(int64(version)))
			}
		}
		return ctx.Err()
	})
}

// putPrivate stores a value in the vault.
func putPrivate[T any](v *vault, w state.Writer, key string, value T) error {
	plain, err := json.Marshal(&value)
	if err != nil {
		return err
	}
	return v.put(w, key, keyring.Context(key, "git"), plain)
}

// private returns what putPrivate stored, or the zero value.
func private[T any](v *vault, r state.Reader, key string) (value T, _ error) {
	plain, err := v.get(r, key)
	if plain == nil || err != nil {
		return value, err
	}
	return value, json.Unmarshal(plain, &value)
}
