package nodetest

import (
	"net"
	"slices"
	"sync"

	"github.com/hansa-node/hansa/node"
)

// Traffic records every byte that a node's peers send it, as the node decrypts it.
type Traffic struct {
	mu    sync.Mutex
	conns []*recorded
}

type recorded struct {
	net.Conn
	all   *Traffic
	heard []byte
}

// Record is the [Option] that attaches t to a node.
func (t *Traffic) Record(o *node.Options) {
	o.Tap = func(c net.Conn) net.Conn {
		t.mu.Lock()
		defer t.mu.Unlock()
		r := &recorded{Conn: c, all: t}
		t.conns = append(t.conns, r)
		return r
	}
}

func (r *recorded) Read(p []byte) (int, error) {
	n, err := r.Conn.Read(p)
	r.all.mu.Lock()
	defer r.all.mu.Unlock()
	r.heard = append(r.heard, p[:n]...)
	return n, err
}

// Bytes returns what has come so far, one connection after another.
func (t *Traffic) Bytes() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	var heard [][]byte
	for _, c := range t.conns {
		heard = append(heard, c.heard)
	}
	return slices.Concat(heard...)
}
