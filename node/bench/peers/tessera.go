package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/storage/posix"
	"golang.org/x/mod/sumdb/note"
)

// startTessera serves a POSIX log. A POST adds its body, and is answered once that is durable.
func startTessera(ctx context.Context, dir string) (url string, err error) {
	key, _, err := note.GenerateKey(rand.Reader, "bench")
	if err != nil {
		return "", err
	}
	signer, err := note.NewSigner(key)
	if err != nil {
		return "", err
	}
	driver, err := posix.New(ctx, posix.Config{Path: filepath.Join(dir, "tessera")})
	if err != nil {
		return "", err
	}
	// Its default wait of 250 ms for a batch would make it an easy peer.
	options := tessera.NewAppendOptions().WithCheckpointSigner(signer).WithBatching(256, time.Millisecond)
	log, _, _, err := tessera.NewAppender(ctx, driver, options)
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { //nolint:errcheck // it ends with the process
		body, err := io.ReadAll(r.Body)
		var index tessera.Index
		if err == nil {
			index, err = log.Add(r.Context(), tessera.NewEntry(body))()
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, index.Index)
	}))
	return "http://" + listener.Addr().String(), nil
}
