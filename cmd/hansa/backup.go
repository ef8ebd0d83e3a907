package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"filippo.io/age"
	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/backup"
)

func init() {
	addCommand(groupRunning, "backup", &backupCmd{}, "Save a running node, keys and all, in one encrypted file.")
	addCommand(groupRunning, "restore", &restoreCmd{}, "Make a new home from a backup.")
}

// counted tells how far a long copy has got.
type counted struct {
	io.Reader
	to    io.Writer
	total int64
	told  time.Time
}

func (c *counted) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if c.total += int64(n); time.Since(c.told) > 2*time.Second {
		if c.total >= 1<<20 && !c.told.IsZero() {
			fmt.Fprintf(c.to, "%d MiB so far\n", c.total>>20)
		}
		c.told = time.Now()
	}
	return n, err
}

type backupCmd struct {
	File      string   `arg:"" type:"path" help:"The file to write. One that exists is replaced only by a whole backup."`
	Recipient []string `placeholder:"KEY" help:"Encrypt to this age public key, and not with a passphrase."`
	passphrase
}

type backedUp struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
}

func (c *backupCmd) Run(e *env) error {
	node, err := e.client()
	req := api.BackupRequest{Recipients: c.Recipient}
	if err == nil && len(c.Recipient) == 0 {
		req.Passphrase, err = c.read("Passphrase for the backup", true)
	}
	if err != nil {
		return err
	}
	body, _ := json.Marshal(req)
	stream, err := node.Open(e, "POST", api.BackupPath, bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer stream.Close()
	temp, err := os.CreateTemp(filepath.Dir(c.File), ".backup-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	size, err := io.Copy(temp, &counted{Reader: stream, to: e.stderr})
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return fmt.Errorf("the backup is not whole, and was not kept: %w", err)
	}
	if err := os.Rename(temp.Name(), c.File); err != nil {
		return err
	}
	return emit(e, backedUp{c.File, size}, func(p *page, b backedUp) {
		p.line("Saved %s (%s KiB). It holds the node's keys, but not the recovery key.", b.File, b.Bytes>>10)
	})
}

type restoreCmd struct {
	File     *os.File `arg:"" help:"The backup."`
	Identity *os.File `placeholder:"FILE" help:"An age private key, for a backup made with --recipient."`
	passphrase
}

func (c *restoreCmd) identities() ([]age.Identity, error) {
	if c.Identity != nil {
		return age.ParseIdentities(c.Identity)
	}
	words, err := c.read("The backup's passphrase", false)
	if err != nil {
		return nil, err
	}
	id, err := age.NewScryptIdentity(words)
	return []age.Identity{id}, err
}

func (c *restoreCmd) Run(e *env) error {
	identities, err := c.identities()
	if err != nil {
		return err
	}
	header, err := backup.Restore(&counted{Reader: c.File, to: e.stderr}, e.home(), identities...)
	if err != nil {
		return err
	}
	return emit(e, header, func(p *page, h backup.Header) {
		p.line("Restored %s as it was at %s, in block %s.", h.Node, h.Time, h.Height)
		p.line("Make sure that the old node is stopped, then run `hansa start --home %s`.", e.Home)
		p.line("It will sign nothing until its peers have shown it what it signed since.")
	})
}
