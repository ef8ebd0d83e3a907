package compose_test

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/demo"
	"github.com/hansa-node/hansa/node/devnet/compose"
	"github.com/hansa-node/hansa/node/nodetest"
)

// freePorts come from below the range that the system hands out, so that other tests cannot take them meanwhile.
func freePorts(count int) (ports []int) {
	for port := 20000 + int(time.Now().UnixMicro()%10000); len(ports) < count; port++ {
		if l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}); err == nil && l.Close() == nil {
			ports = append(ports, port)
		}
	}
	return ports
}

func TestTheComposeDevnet(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	p := &compose.Project{Root: "../../..", Name: "hansa-test-" + strings.ToLower(rand.Text()[:8]), Ports: freePorts(5), Log: io.Discard}
	nodetest.Need(t, "Docker and compose", p.Find(ctx))
	must := func(out string, err error) string {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return out
	}
	must("", p.Build(ctx))
	t.Cleanup(func() {
		must(p.Compose(context.Background(), "down", "--volumes", "--timeout", "0"))
		must(p.Docker(context.Background(), "rmi", p.Name))
	})
	operators, err := p.Up(ctx)
	must("", err)
	last := must(p.Container(ctx, "node4"))
	if got := must(p.Docker(ctx, "inspect", "--format", "{{.Config.User}} {{range .NetworkSettings.Ports}}{{range .}}{{.HostIp}}{{end}}{{end}}", last)); got != "65532:65532 127.0.0.1" {
		t.Errorf("its user and published address are %q", got)
	}

	docker := func(args ...string) error {
		_, err := p.Docker(ctx, args...)
		return err
	}
	_, err = demo.Tell(ctx, demo.Stage{
		Operators: [4]*client.Client(operators), ProofDir: t.TempDir(),
		Kill:   func() error { return docker("kill", last) },
		Revive: func(context.Context) error { return docker("start", last) },
	}, t.Output())
	must("", err)

	commit := func(title string) api.ProposalRef {
		t.Helper()
		return api.ProposalRef{ID: nodetest.Must(t, operators[0], api.Propose, governance.Motion{Kind: governance.KindText, Title: title}).ID}
	}
	must("", docker("restart", must(p.Container(ctx, "node2"))))
	nodetest.Await(t, operators[1], api.GetProposal, commit("after a restart"), nil)

	must("", docker("network", "disconnect", p.Name+"_default", last))
	missed := commit("while one is cut off")
	must("", docker("network", "connect", "--alias", "node4", p.Name+"_default", last))
	nodetest.Await(t, operators[3], api.GetProposal, missed, nil)

	must(p.Compose(ctx, "down"))
	operators, err = p.Up(ctx)
	must("", err)
	observer := operators[4]
	nodetest.Await(t, observer, api.GetProposal, commit("after down and up"), nil)
	nodetest.Must(t, observer, api.GetProposal, missed)
	if s := nodetest.Must(t, observer, api.GetStatus, api.None{}); s.Mode != identity.Observer || s.Ledger.Governors != 4 {
		t.Errorf("status: %+v", s)
	}
	must(p.Docker(ctx, "exec", must(p.Container(ctx, "observer")), "/hansa", "ready"))
}
