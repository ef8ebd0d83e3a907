package server

import (
	"context"
	"net/http"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/node/api"
)

const (
	turnWait = 10 * time.Second
	// Answers over largeAnswer count against maxUnsent until their callers have taken them, which they must within sendWait.
	largeAnswer, maxUnsent = 16 << 10, 64 << 20
	sendWait               = time.Minute
)

// heavy bounds the calls that take many times the memory of their requests: pages and imports.
// More of them at once than there are processors would finish none sooner, so they take turns.
type heavy struct {
	pages, imports chan struct{}
	unsent         atomic.Int64
}

func newHeavy() *heavy {
	return &heavy{pages: make(chan struct{}, min(2*runtime.GOMAXPROCS(0), 8)), imports: make(chan struct{}, 2)}
}

func errHeavy() error {
	return refusal.Unavailable.New("overloaded", "the node has too many large calls in progress; try again").After(1)
}

// await returns when it is a call's turn, which lasts until done is called.
func (h *heavy) await(c *Call) (done func(), _ error) {
	turns := h.pages
	if c.Spec == api.ImportMemory.Spec {
		turns = h.imports
	} else if c.Spec.Who == api.Operator || !slices.ContainsFunc(c.Spec.Params, func(p api.Param) bool { return p.Name == "limit" }) {
		return func() {}, nil
	}
	ctx, cancel := context.WithTimeout(c, turnWait)
	defer cancel()
	select {
	case turns <- struct{}{}:
		return func() { <-turns }, nil
	case <-ctx.Done():
		return func() {}, errHeavy()
	}
}

// send answers a call, unless it only read and too much is still on its way to slow callers.
func (h *heavy) send(w http.ResponseWriter, spec *api.Spec, status int, body []byte) error {
	if size := int64(len(body)); size > largeAnswer {
		defer h.unsent.Add(-size)
		if others := h.unsent.Add(size) - size; others > maxUnsent && spec.Method == "GET" && spec.Who != api.Operator {
			return errHeavy()
		}
		conn := http.NewResponseController(w)
		if conn.SetWriteDeadline(time.Now().Add(sendWait)) == nil { // a call from within the process has no connection
			defer conn.SetWriteDeadline(time.Time{}) //nolint:errcheck // the connection has then failed
		}
	}
	respond(w, status, body)
	return nil
}
