package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/ledger/credit"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/devnet"
	"github.com/hansa-node/hansa/node/nodetest"
)

// crowd is callers with a connection each, who do not wait between calls.
type crowd struct {
	node  *devnet.Process
	token string

	mu       sync.Mutex
	statuses map[int]int
	ended    atomic.Int64
}

// call returns an error unless the answer is a result, a 202, or a refusal that says when to come back.
func (c *crowd) call(ctx context.Context, over *http.Transport, method, target string, body []byte) error {
	defer c.ended.Add(1)
	req := statetest.Must(http.NewRequestWithContext(ctx, method, c.node.API+target, bytes.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+c.token)
	if len(body) > 1<<20 { // as curl does
		req.Header.Set("Expect", "100-continue")
	}
	res, err := over.RoundTrip(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	c.mu.Lock()
	c.statuses[res.StatusCode]++
	c.mu.Unlock()
	shed := res.StatusCode == http.StatusTooManyRequests || res.StatusCode == http.StatusServiceUnavailable
	if res.StatusCode > http.StatusAccepted && (!shed || res.Header.Get("Retry-After") == "") {
		text, _ := io.ReadAll(res.Body)
		return fmt.Errorf("%s %s: %s: %s", method, target, res.Status, text)
	}
	_, err = io.Copy(io.Discard, res.Body)
	return err
}

// A node does no more for over 256 callers. HANSA_TEST_CALLERS sets another number than ten times that.
func TestACrowdOfCallersGetsAnswersInBoundedMemory(t *testing.T) {
	const mostMemory, mostCalls = 600 << 20, 6
	callers := statetest.Must(strconv.Atoi(cmp.Or(os.Getenv("HANSA_TEST_CALLERS"), "2560")))
	ctx, cancel := context.WithTimeout(t.Context(), 5*nodetest.Patience)
	defer cancel()
	node := processes(t, 1).Nodes[0]
	operator := node.Client()
	c := &crowd{node: node, token: nodetest.Must(t, operator, api.AddAgent, api.AgentRef{Name: "busy"}).Token, statuses: map[int]int{}}
	nodetest.Must(t, operator, api.TransferCredits, credit.Payment{To: node.DID.Actor("busy"), Amount: int64(callers * mostCalls)})
	claim := append(statetest.Must(json.Marshal(aClaim)), '\n')
	nodetest.Must(t, operator, api.ImportMemory, api.Import{Lines: string(bytes.Repeat(claim, 1000))})
	bulk := bytes.Repeat(claim, 8<<20/len(claim))

	var all sync.WaitGroup
	served, stop := context.WithCancel(ctx)
	errs := make([]error, callers)
	for i := range callers {
		all.Go(func() {
			own := &http.Transport{ExpectContinueTimeout: nodetest.Patience}
			defer own.CloseIdleConnections()
			for turn := 0; errs[i] == nil && turn < mostCalls && (turn < 2 || served.Err() == nil); turn++ {
				switch {
				case turn == 0 && i%1500 == 0:
					errs[i] = c.call(ctx, own, "POST", api.ImportMemory.Path, bulk)
				case turn == 0 && i%50 == 0:
					errs[i] = c.call(ctx, own, "GET", api.SearchMemory.Path+"?limit=1000", nil)
				case (i+turn)%2 == 0:
					errs[i] = c.call(ctx, own, "POST", api.PublishMemory.Path, claim)
				default:
					errs[i] = c.call(ctx, own, "POST", api.StakeCredits.Path, []byte(`{"amount": 1}`))
				}
			}
		})
	}
	for c.ended.Load() < int64(callers/2) && ctx.Err() == nil {
		notify.Wait(ctx, nil, 10*time.Millisecond)
	}
	// On a connection of its own, as the command line would make.
	operator = node.Client()
	_, statusErr := client.Call(ctx, operator, api.GetStatus, api.None{})
	_, adminErr := client.Commit(ctx, operator, api.AddAgent, api.AgentRef{Name: "late"})
	_, voteErr := devnet.Pass(ctx, aMotion, operator)
	t.Logf("the operator was through after %d of the crowd's calls", c.ended.Load())
	stop()
	all.Wait()
	peak, err := devnet.Memory(node.PID, "VmHWM")
	t.Logf("%d callers got %v, and the node took %d MiB at most", callers, c.statuses, peak>>20)
	if err := cmp.Or(append(errs, statusErr, adminErr, voteErr, err)...); err != nil || peak > mostMemory {
		t.Errorf("%v, with %d MiB", err, peak>>20)
	}
}
