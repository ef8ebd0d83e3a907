// Command peers serves the two libraries that `hansa bench` measures Hansa
// against, on loopback, until it is interrupted. It is a module of its own so
// that neither is a dependency of Hansa's.
package main

import (
	"context"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	node := flag.String("kvstore-node", "", "run one validator, whose home this is")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	switch {
	case *node != "":
		err = runValidator(ctx, *node)
	default:
		err = serve(ctx)
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "peers:", err)
		os.Exit(1)
	}
}

func serve(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "hansa-peers-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	tessera, err := startTessera(ctx, dir)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	kvstores := &http.Server{Handler: serveKVStore(dir), ReadHeaderTimeout: time.Minute, BaseContext: func(net.Listener) context.Context { return ctx }}
	go kvstores.Serve(listener) //nolint:errcheck // it ends with the shutdown below
	fmt.Printf("--tessera %s --kvstore http://%s\n", tessera, listener.Addr())
	<-ctx.Done()
	return kvstores.Shutdown(context.Background())
}
