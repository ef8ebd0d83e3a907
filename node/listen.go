package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/node/config"
)

const reloadCertEvery = time.Minute

func listenAPI(settings *config.Settings) (net.Listener, error) {
	listener, err := net.Listen("tcp", cmp.Or(settings.API, config.DefaultAPI))
	if err != nil && settings.API == "" {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot serve the API: %w; choose another address with --api", err)
	}
	settings.API = bound(cmp.Or(settings.API, config.DefaultAPI), listener)
	return listener, nil
}

// bound returns the address that was asked for, with the port that was given.
func bound(asked string, listener net.Listener) string {
	host, _, _ := net.SplitHostPort(asked)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return net.JoinHostPort(host, port)
}

// listenTLS returns nil if no TLS address is set. A renewed certificate is taken up without a restart.
func (n *Node) listenTLS(settings *config.Settings, log *slog.Logger) (net.Listener, error) {
	if settings.TLSAPI == "" {
		return nil, nil
	}
	var current atomic.Pointer[tls.Certificate]
	files := *settings
	load := func() error {
		cert, err := files.Certificate()
		if err == nil {
			current.Store(&cert)
		}
		return err
	}
	if err := load(); err != nil {
		return nil, err
	}
	listener, err := tls.Listen("tcp", settings.TLSAPI, &tls.Config{
		MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load(), nil },
	})
	if err != nil {
		return nil, fmt.Errorf("cannot serve the API over TLS: %w; choose another address with --tls-api", err)
	}
	settings.TLSAPI = bound(settings.TLSAPI, listener)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		for notify.Wait(ctx, nil, reloadCertEvery) {
			if err := load(); err != nil {
				log.Warn("keeping the certificate in use", "err", err)
			}
		}
	}()
	n.onClose(func() error {
		cancel()
		_ = listener.Close() // the server closes it, if it got that far
		return nil
	})
	return listener, nil
}

func (n *Node) serve(plain, secure net.Listener) error {
	// Ending the requests' context answers those that wait for a commit as pending, and ends streams.
	ctx, cancel := context.WithCancel(context.Background())
	n.Server.Names = n.Settings.APINames
	server := &http.Server{
		Handler: n.Server, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
		ErrorLog: slog.NewLogLogger(n.Log.Handler(), slog.LevelWarn), BaseContext: func(net.Listener) context.Context { return ctx }, ConnState: n.Server.ConnState(ctx),
	}
	for _, listener := range []net.Listener{plain, secure} {
		if listener == nil {
			continue
		}
		go func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				n.fail(err)
			}
		}()
	}
	n.onClose(func() error {
		_ = os.Remove(n.Home.Path(config.URLFile)) // a stale one only makes a less clear error
		cancel()
		grace, done := context.WithTimeout(context.Background(), time.Second)
		defer done()
		if server.Shutdown(grace) != nil {
			return server.Close()
		}
		return nil
	})
	addr, _ := plain.Addr().(*net.TCPAddr)
	local := *addr
	if !local.IP.IsLoopback() {
		n.Log.Warn("the API is served off loopback without TLS, so tokens travel in the clear; see --tls-api", "api", n.Settings.API)
	}
	if local.IP.IsUnspecified() {
		local.IP = net.IPv4(127, 0, 0, 1)
	}
	n.URL = "http://" + local.String()
	return n.Home.Write(config.URLFile, []byte(n.URL+"\n"))
}
