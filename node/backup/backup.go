// Package backup copies a running node into one encrypted stream, and makes a home from such a stream.
//
// The stream is an age file. Inside is a zstd-compressed sequence of CBOR items:
// a [Header], the rows of the store, the rows of the block archive, and the
// home's files.
package backup

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/zstd"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/quorum"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/store"
	"github.com/hansa-node/hansa/node/config"
)

const (
	format        = "hansa/backup/1"
	minPassphrase = 12
	// An item is restored in one transaction.
	itemBytes, itemRows = 1 << 20, 8192
	maxFile             = 1 << 20
)

// Header says what a backup is of.
type Header struct {
	Format     string       `json:"format"`
	Node       identity.DID `json:"did"`
	Federation identity.ID  `json:"federation"`
	Height     int64        `json:"height"`
	Time       time.Time    `json:"time"`
}

type part int

const (
	storePart part = iota + 1
	blocksPart
	filesPart // always last, and in one item
)

type item struct {
	_    struct{} `cbor:",toarray"`
	Part part
	Rows [][2][]byte
}

// Recipients returns who can open a backup: whoever has a passphrase, or the private halves of some age keys.
func Recipients(passphrase string, keys []string) ([]age.Recipient, error) {
	switch {
	case (passphrase == "") == (len(keys) == 0):
		return nil, refusal.Field("passphrase", "or recipients is required, and not both")
	case len(keys) > 0:
		recipients, err := age.ParseRecipients(strings.NewReader(strings.Join(keys, "\n")))
		if err != nil {
			return nil, refusal.Field("recipients", "must be age public keys: %v", err)
		}
		return recipients, nil
	case len(passphrase) < minPassphrase:
		return nil, refusal.Field("passphrase", "must be at least %d characters, since it guards the whole node", minPassphrase)
	}
	recipient, err := age.NewScryptRecipient(passphrase)
	return []age.Recipient{recipient}, err
}

// Source is a running node.
type Source struct {
	Header
	Home   config.Home
	DB     *store.DB
	Blocks *quorum.Archive
}

// Write writes a backup. The store is read first, so that the blocks reach at
// least as far as its state, and the files last, so that they hold every key it needs.
func Write(w io.Writer, from Source, to ...age.Recipient) error {
	sealed, err := age.Encrypt(w, to...)
	if err != nil {
		return err
	}
	packed, err := zstd.NewWriter(sealed, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	out := &writer{enc: cbor.NewEncoder(packed)}
	if err := from.DB.View(func(r state.Reader) error {
		head, _ := state.HeadOf(r)
		from.Format, from.Height, from.Time = format, head.Height, time.Now().UTC()
		err := out.enc.Encode(from.Header)
		for key, value := range r.Scan(state.Range{}) {
			if err == nil {
				err = out.add(storePart, []byte(key), value)
			}
			if err != nil {
				break
			}
		}
		return err
	}); err != nil {
		return err
	}
	if err := from.Blocks.Export(func(key, value []byte) error { return out.add(blocksPart, bytes.Clone(key), bytes.Clone(value)) }); err != nil {
		return err
	}
	files, err := homeFiles(from.Home)
	if err := errors.Join(err, out.flush()); err != nil {
		return err
	}
	if err := out.enc.Encode(item{Part: filesPart, Rows: files}); err != nil {
		return err
	}
	return errors.Join(packed.Close(), sealed.Close())
}

type writer struct {
	enc  *cbor.Encoder
	next item
	size int
}

func (w *writer) add(p part, key, value []byte) (err error) {
	if p != w.next.Part || w.size >= itemBytes || len(w.next.Rows) == itemRows {
		err = w.flush()
	}
	w.next.Part, w.next.Rows, w.size = p, append(w.next.Rows, [2][]byte{key, value}), w.size+len(key)+len(value)
	return err
}

func (w *writer) flush() (err error) {
	if len(w.next.Rows) > 0 {
		err = w.enc.Encode(w.next)
	}
	w.next, w.size = item{}, 0
	return err
}

// homeFiles returns the keys and settings. What is large is either in the stores or can be made again.
func homeFiles(home config.Home) (files [][2][]byte, err error) {
	err = fs.WalkDir(os.DirFS(string(home)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() && name != config.KeyringDir {
			return fs.SkipDir
		}
		skip := name == config.URLFile || name == config.RecoveryFile || strings.HasSuffix(name, ".log") || strings.HasSuffix(name, ".age") || strings.HasPrefix(entry.Name(), ".")
		if info, err := os.Stat(home.Path(name)); skip || err != nil || !info.Mode().IsRegular() || info.Size() > maxFile {
			return nil //nolint:nilerr // a file that has just gone is not part of the node
		}
		data, err := os.ReadFile(home.Path(name))
		files = append(files, [2][]byte{[]byte(name), data})
		return err
	})
	return files, err
}
