package server

import (
	"context"
	"net"
	"net/http"
	"syscall"
)

// Each open connection takes memory and a file, whether or not its call is taken on. Past maxConnections,
// more wait in the system's queue. That moves, since only a third of them may stay open between calls.
const maxConnections = 6144

// connections has an element for each that is open.
type connections chan struct{}

// newConnections leaves half of the process's files to the stores and the peers.
func newConnections() connections {
	files := syscall.Rlimit{Cur: 2 * maxConnections}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // failing that, it assumes enough
	return make(connections, min(files.Cur/2, maxConnections))
}

func (c connections) crowded() bool { return 3*len(c) > cap(c) }

// ConnState returns the [http.Server] hook that bounds connections until ctx ends.
// The server calls it for a new one before it accepts the next.
func (s *Server) ConnState(ctx context.Context) func(net.Conn, http.ConnState) {
	return func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			select {
			case s.open <- struct{}{}:
			case <-ctx.Done():
			}
		case http.StateClosed, http.StateHijacked:
			select {
			case <-s.open:
			default:
			}
		}
	}
}
