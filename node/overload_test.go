package node_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/devnet"
	"github.com/hansa-node/hansa/node/nodetest"
)

// Each caller announces a body and is slow to send it, so the node holds as many as it ever will.
func TestAtTenTimesCapacityCallersAreToldToWaitAndVotesGetThrough(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	token := nodetest.Must(t, n.Operator, api.AddAgent, api.AgentRef{Name: "busy"}).Token
	const capacity, body = 11, 8 << 20 // in 96 MiB
	var held []net.Conn
	for range 10 * capacity {
		conn, err := net.Dial("tcp", n.Settings.API)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", api.ImportMemory.Path, token, body)
		res, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		if res.StatusCode == http.StatusContinue {
			held = append(held, conn)
		} else if res.StatusCode != http.StatusServiceUnavailable || res.Header.Get("Retry-After") == "" {
			t.Fatalf("got %s with %v", res.Status, res.Header)
		}
		_ = res.Body.Close()
	}
	if len(held) != capacity {
		t.Errorf("the node took on %d bodies of %d bytes", len(held), body)
	}
	nodetest.Must(t, n.Operator, api.Ready, api.None{})
	if _, err := devnet.Pass(nodetest.Context(t), governance.Motion{Kind: governance.KindText, Title: "Under load"}, n.Operator); err != nil {
		t.Error(err)
	}
	for _, conn := range held {
		_ = conn.Close()
	}
	nodetest.Await(t, n.Operator.As(token), api.GetStatus, api.None{}, nil)
}

func TestCallersWhoDoNotReadTheirPagesAreNotHeldWithoutBound(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	for range 8 {
		publish(t, n, strings.Repeat("x", 1_000_000))
	}
	// The system's buffers take some of each page of 8 MB, and the node holds the whole until the rest has gone.
	for held := 0; ; held++ {
		conn, err := net.Dial("tcp", n.Settings.API)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n", api.SearchMemory.Path, n.Token)
		res, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // that would read it
		if err != nil || held > 20 {
			t.Fatalf("with %d pages held: %v", held, err)
		}
		if res.StatusCode != http.StatusOK {
			if res.StatusCode != http.StatusServiceUnavailable || res.Header.Get("Retry-After") == "" || held < 8 {
				t.Errorf("with %d pages held, got %s with %v", held, res.Status, res.Header)
			}
			break
		}
	}
	nodetest.Must(t, n.Operator, api.GetStatus, api.None{})
}

func TestTheOperatorsMotionGoesAheadOfItsAgents(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Governors(t, 2)
	l := nodes[0].Ledger
	nodes[1].Stop()
	send := func(agent string) identity.ID {
		ticket := l.Ticket(agent)
		if err := ledger.Send(l, ticket, governance.Propose, governance.Motion{Kind: governance.KindText, Title: "Waiting"}); err != nil {
			t.Fatal(err)
		}
		return ticket.ID
	}
	send("") // holds up the rest while there is no quorum
	agents := send("busy")
	operators := send("")
	nodes[1].Restart()
	var earlier, later int64
	if err := l.Await(nodetest.Context(t), func(r state.Reader) (committed bool) {
		earlier, _ = state.OpIndex(r, operators)
		later, committed = state.OpIndex(r, agents)
		return committed
	}); err != nil || earlier == 0 || earlier > later {
		t.Errorf("the operator's is entry %d and the agent's %d: %v", earlier, later, err)
	}
}
