package service

import (
	"cmp"
	"io"
	"net/http"

	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/backup"
	"github.com/hansa-node/hansa/node/server"
)

func init() { register(feature{bind: (*Service).bindBackup}) }

func (s *Service) bindBackup() error {
	s.Server.HandleFor(api.Operator, "POST "+api.BackupPath, http.HandlerFunc(s.serveBackup))
	return nil
}

func (s *Service) serveBackup(w http.ResponseWriter, r *http.Request) {
	var req api.BackupRequest
	body, err := io.ReadAll(io.LimitReader(r.Body, api.DefaultMaxBody))
	err = cmp.Or(err, server.Decode(api.V1, body, &req))
	recipients, badRecipients := backup.Recipients(req.Passphrase, req.Recipients)
	if err := cmp.Or(err, badRecipients); err != nil {
		s.Server.Refuse(w, api.V1, err)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	from := backup.Source{Header: backup.Header{Node: s.Secrets.DID, Federation: s.Federation}, Home: s.Home, DB: s.DB, Blocks: s.Ledger.Archive()}
	if err := backup.Write(w, from, recipients...); err != nil {
		s.Log.Warn("a backup failed", "err", err)
		panic(http.ErrAbortHandler) // so that the caller cannot take what it got for a whole backup
	}
}
