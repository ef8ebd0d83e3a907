package backup

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"filippo.io/age"
	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/zstd"

	"github.com/hansa-node/hansa/ledger/quorum"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/store"
	"github.com/hansa-node/hansa/node/config"
)

// Restore makes a home, which must be empty, from a backup. The node is marked as
// restored, so that it signs nothing until its peers have shown it what it signed
// since. If it fails, the home is left empty.
func Restore(in io.Reader, home config.Home, with ...age.Identity) (header Header, err error) {
	if entries, _ := os.ReadDir(string(home)); len(entries) > 0 {
		return header, fmt.Errorf("%s is not empty; restore into a new folder", home)
	}
	opened, err := age.Decrypt(in, with...)
	if errors.As(err, new(*age.NoIdentityMatchError)) {
		return header, errors.New("the passphrase or key does not open this backup")
	} else if err != nil {
		return header, fmt.Errorf("this is not a backup: %w", err)
	}
	unpacked, err := zstd.NewReader(opened, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return header, err
	}
	defer unpacked.Close()
	dec := cbor.NewDecoder(unpacked)
	if err := dec.Decode(&header); err != nil || header.Format != format {
		return header, fmt.Errorf("the file is damaged, or is not a backup of format %s", format)
	}
	defer func() {
		if entries, _ := os.ReadDir(string(home)); err != nil {
			for _, entry := range entries {
				err = errors.Join(err, os.RemoveAll(home.Path(entry.Name())))
			}
		}
	}()
	files, err := restoreStores(dec, home)
	if err != nil {
		return header, err
	}
	return header, restoreFiles(files, home)
}

func restoreStores(dec *cbor.Decoder, home config.Home) (files [][2][]byte, err error) {
	db, err := store.Open(home.Path(config.StoreDir), slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	blocks, err := quorum.OpenArchive(home.Path(config.BlocksDir))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, blocks.Close()) }()
	for err == nil {
		var next item
		// Reading to the very end is what authenticates the last bytes.
		if err := dec.Decode(&next); errors.Is(err, io.EOF) && files != nil {
			return files, db.SetRestored(true)
		} else if err != nil {
			return nil, fmt.Errorf("the backup is damaged or cut short: %w", err)
		}
		switch next.Part {
		case storePart:
			writes := make([]state.Write, len(next.Rows))
			for i, row := range next.Rows {
				writes[i] = state.Write{Key: string(row[0]), Value: row[1]}
			}
			err = db.Apply(writes)
		case blocksPart:
			err = blocks.Import(next.Rows)
		case filesPart:
			files = next.Rows
		}
	}
	return nil, err
}

// restoreFiles writes the genesis last: without it, a node will not start on a half-made home.
func restoreFiles(files [][2][]byte, home config.Home) error {
	if i := slices.IndexFunc(files, func(f [2][]byte) bool { return string(f[0]) == config.GenesisFile }); i >= 0 {
		files[i], files[len(files)-1] = files[len(files)-1], files[i]
	}
	for _, file := range files {
		name := string(file[0])
		if !filepath.IsLocal(name) {
			return fmt.Errorf("the backup names a file outside the home: %q", name)
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(home.Path(name)), 0o700), home.Write(name, file[1])); err != nil {
			return err
		}
	}
	return nil
}
