// Package nodetest runs federations of real nodes inside a test's process, on loopback.
package nodetest

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/demo"
	"github.com/hansa-node/hansa/node/devnet"
)

// Patience bounds each wait. It is far more than any should take, on any machine.
const Patience = time.Minute

// Context returns a context that ends after Patience.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Node is a node under test. It is stopped when the test ends.
type Node struct {
	*node.Node
	// Operator speaks with Token, the operator's.
	Operator *client.Client
	Token    string
	Options  node.Options
	t        testing.TB
	stopped  bool
}

// Option changes how a node is started.
type Option func(*node.Options)

// WithVoteWindow sets how long votes stay open.
func WithVoteWindow(d time.Duration) Option {
	return func(o *node.Options) { o.Params.VoteSeconds = int64(d / time.Second) }
}

// Options returns those of a new node with its own home and free ports.
func Options(t testing.TB, options ...Option) node.Options {
	level := slog.LevelWarn
	_ = level.UnmarshalText([]byte(os.Getenv("HANSA_LOG_LEVEL"))) // unset leaves it
	opts := node.Options{
		Home: config.Home(t.TempDir()), Params: governance.DefaultParams(),
		Log: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: level})),
	}
	freePorts(&opts)
	for _, option := range options {
		option(&opts)
	}
	return opts
}

func freePorts(o *node.Options) {
	o.Settings.API, o.Settings.Listen = "127.0.0.1:0", "/ip4/127.0.0.1/tcp/0"
}

// Start runs a node, and returns once it is ready.
func Start(t testing.TB, options ...Option) *Node {
	t.Helper()
	n := &Node{Options: Options(t, options...), t: t}
	n.start()
	t.Cleanup(n.Stop)
	Await(t, n.Operator, api.Ready, api.None{}, nil)
	return n
}

func (n *Node) start() {
	n.t.Helper()
	started, err := node.Start(Context(n.t), n.Options)
	if err != nil { // another test may have taken a port while the node was down
		freePorts(&n.Options)
		started, err = node.Start(Context(n.t), n.Options)
	}
	if err != nil {
		n.t.Fatal(err)
	}
	n.Token, _ = started.Home.ReadLine(config.TokenFile) // a locked one is not there
	n.Node, n.stopped, n.Operator = started, false, client.New(started.URL, n.Token)
	n.Options.Settings.API, n.Options.Settings.Listen = started.Settings.API, started.Settings.Listen
}

// Stop stops the node, and fails the test if it had failed.
func (n *Node) Stop() {
	if n.stopped {
		return
	}
	n.stopped = true
	select {
	case err := <-n.Failed():
		n.t.Errorf("the node failed: %v", err)
	default:
	}
	n.Operator.HTTP.CloseIdleConnections()
	if err := n.Close(); err != nil {
		n.t.Error(err)
	}
}

// Restart stops the node if it runs, and starts it again. Get its clients anew afterwards.
func (n *Node) Restart() {
	n.t.Helper()
	n.Stop()
	n.start()
}

// DID returns the node's DID.
func (n *Node) DID() identity.DID { return n.Secrets.DID }

// Agent adds an agent, and returns a client that speaks as it.
func (n *Node) Agent(name string) *client.Client {
	n.t.Helper()
	return n.Operator.As(Must(n.t, n.Operator, api.AddAgent, api.AgentRef{Name: name}).Token)
}

// Invite starts a new node on an invite from n.
func (n *Node) Invite(mode identity.Mode, options ...Option) *Node {
	n.t.Helper()
	invite := Must(n.t, n.Operator, api.CreateInvite, api.InviteTerms{Mode: mode}).Invite
	return Start(n.t, append(options, func(o *node.Options) { o.Invite = invite })...)
}

// Governors starts a federation of so many governors.
func Governors(t testing.TB, count int, options ...Option) []*Node {
	t.Helper()
	nodes := []*Node{Start(t, options...)}
	for range count - 1 {
		nodes = append(nodes, nodes[0].Invite(identity.Contributor, options...))
	}
	Seat(t, nodes...)
	return nodes
}

// Seat makes governors of members, by the votes of those among them that already are.
func Seat(t testing.TB, nodes ...*Node) {
	t.Helper()
	err := devnet.Seat(Context(t), Operators(nodes...)...)
	// The old governors alone sign the block after the vote, and a test that stops a new one must not get into it.
	first := nodes[0].Ledger
	voted := first.Head().Height
	if err := errors.Join(err, first.Await(Context(t), func(state.Reader) bool {
		head := first.Head()
		return head.Height > voted || head.Now == head.Signed
	})); err != nil {
		t.Fatal(err)
	}
}

// Operators returns the nodes' operators.
func Operators(nodes ...*Node) (operators []*client.Client) {
	for _, n := range nodes {
		operators = append(operators, n.Operator)
	}
	return operators
}

// Demo tells the demo's story on four governors, and leaves its proofs in a folder.
func Demo(t testing.TB, nodes []*Node, proofDir string) {
	t.Helper()
	if _, err := demo.Tell(Context(t), demo.Stage{
		Operators: [4]*client.Client(Operators(nodes...)), ProofDir: proofDir,
		Kill:   func() error { nodes[3].Stop(); return nil },
		Revive: func(context.Context) error { nodes[3].Restart(); return nil },
	}, io.Discard); err != nil {
		t.Fatal(err)
	}
}

// Carry passes a proposal by the votes of some governors.
func Carry[T any](t testing.TB, kind string, change T, governors ...*Node) governance.Proposal {
	t.Helper()
	doc, err := identity.Marshal(change)
	p, passErr := devnet.Pass(Context(t), governance.Motion{Kind: kind, Title: kind, Change: doc}, Operators(governors...)...)
	if err := errors.Join(err, passErr); err != nil {
		t.Fatal(err)
	}
	return p
}

// Converge waits until the nodes have nothing pending and the same app hash.
func Converge(t testing.TB, operators ...*client.Client) {
	t.Helper()
	Await(t, operators[0], api.GetStatus, api.None{}, func(first api.Status) bool {
		return !slices.ContainsFunc(operators, func(c *client.Client) bool {
			s, err := client.Call(t.Context(), c, api.GetStatus, api.None{})
			return err != nil || s.Ledger.AppHash != first.Ledger.AppHash || s.Ledger.Pending > 0
		})
	})
}

// Must performs an action that must succeed.
func Must[In, Out any](t testing.TB, c *client.Client, action api.Action[In, Out], in In) Out {
	t.Helper()
	out, err := client.Commit(Context(t), c, action, in)
	if err != nil {
		t.Fatalf("%s: %v", action.Name, err)
	}
	return out
}

// Refused performs an action that must be refused with that code.
func Refused[In, Out any](t testing.TB, code string, c *client.Client, action api.Action[In, Out], in In) *client.Error {
	t.Helper()
	call := client.Commit[In, Out]
	if code == api.CodePending {
		call = client.Call[In, Out]
	}
	_, err := call(Context(t), c, action, in)
	refused, _ := errors.AsType[*client.Error](err)
	if client.Code(err) != code {
		t.Fatalf("%s: got %q (%v), want the refusal %q", action.Name, client.Code(err), err, code)
	}
	return refused
}

// Await repeats an action until it succeeds with an output that done accepts. A nil done accepts any.
func Await[In, Out any](t testing.TB, c *client.Client, action api.Action[In, Out], in In, done func(Out) bool) Out {
	t.Helper()
	out, err := client.Poll(Context(t), c, action, in, done)
	if err != nil {
		t.Fatalf("%v; the last answer was %+v", err, out)
	}
	return out
}

// Need skips a test that lacks something, or fails it under CI=true.
func Need(t testing.TB, what string, err error) {
	t.Helper()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("this test needs %s: %v", what, err)
	} else if err != nil {
		t.Skipf("this test needs %s: %v", what, err)
	}
}

// CopyHome copies a stopped node's home, for its owner's eyes only as the original is.
func CopyHome(t testing.TB, to, from config.Home) {
	t.Helper()
	if err := errors.Join(os.CopyFS(string(to), os.DirFS(string(from))), filepath.WalkDir(string(to), func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if d.IsDir() {
			return os.Chmod(path, 0o700)
		}
		return os.Chmod(path, 0o600)
	})); err != nil {
		t.Fatal(err)
	}
}
