package server

import (
	"bufio"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
)

// Each caller would keep its connection for ever.
func TestTenTimesTooManyConnectionsAllGetTheirTurn(t *testing.T) {
	const most = 6
	s := New(func(string) Caller { return Caller{} }, slog.New(slog.DiscardHandler))
	s.open = make(connections, most)
	listening, bound := &http.Server{Handler: s}, s.ConnState(t.Context())
	var open atomic.Int64
	listening.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			open.Add(-1)
		}
		if bound(conn, state); state == http.StateNew && open.Add(1) > most {
			t.Errorf("over %d connections are open", most)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = listening.Serve(listener) }()
	t.Cleanup(func() { _ = listening.Close() })
	var callers sync.WaitGroup
	for range 10 * most {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		callers.Go(func() {
			fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
			if res, err := http.ReadResponse(bufio.NewReader(conn), nil); err != nil || res.Body.Close() != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
}
