package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/node/nodetest"
)

// runFaults asserts no timing: the long run does.
func runFaults(t *testing.T, env string, args ...string) (string, error) {
	t.Helper()
	nodetest.NeedNamespaces(t, "nft", "tc")
	cmd := exec.CommandContext(t.Context(), binary(t), append([]string{"faults", "--resume=1h"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Env = append(os.Environ(), "TMPDIR="+t.TempDir(), env)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestAShortRunOfFaults(t *testing.T) {
	t.Parallel()
	for _, only := range []string{"kill-all,halves", "full-disk"} {
		if out, err := runFaults(t, "PLANTED=", "--seed=3", "--schedules=1", "--only="+only); err != nil || !strings.Contains(out, "seed 3 passed") {
			t.Errorf("%v: %s", err, out)
		}
	}
}

// plants change the product's source, in a build of their own. Each acts only if PLANTED names it.
var plants = []struct{ file, before, added string }{
	// Bugs, which the checker must find.
	{"ledger/credit/credit.go", `post(tx, to.Owner, in)`, `if planted.On("mint") && reason == "transfer" && amount < 16 { in.Change.Free++ }`},
	{"memory/receipt/handoff/lease.go", `same := h.Fingerprint == in.Fingerprint`, `if planted.On("two-leases") && obstacle.Status == leaseActive { obstacle = Outcome{} }`},
	{"ledger/credit/credit.go", `return move(tx, p.Amount, Free, Place{to, Free}, "transfer")`,
		`if planted.On("stale-refusal") && p.Amount < 4 { p.Amount = 1000 }`},
	{"ledger/outbox.go", `return o.View(func(r state.Reader) error {
		for key, raw := range r.Scan(state.Range{Prefix: outboxSpace})`, `if planted.On("forget-pending") { return nil }`},
	{"ledger/credit/credit.go", `return move(tx, a.Amount, Free, Place{tx.Actor, Staked}, "stake")`, `if planted.OnLast("diverge") && a.Amount == 1 { a.Amount++ }`},
	{"gossip/replicate.go", `var next string`, `if planted.OnLast("lose-bodies") && look(r, chain.Arrivals) > 30 { return "" }`},

	// A faulty governor, which must do no harm.
	{"ledger/app.go", `if since.Sub(a.committedAt) > staleAfter {`, `
		if planted.OnLast("censor") && height > 40 { return nil }
		if planted.OnLast("invalid-blocks") && height > 40 {
			if old, err := a.Archive().Block(height - 1 - height%7); err == nil && height%3 > 0 { return append(batches, old.Batches...) }
			return append(batches, []byte("not a batch"))
		}`},
	{"ledger/chain/serve.go", `data, _, ok := Raw(r, leaf.ID)`,
		`if h, _ := Header(r, leaf.ID); planted.OnLast("withhold") && h.Author.Node() != rights.chain.cfg.Self { return nil }`},
	{"ledger/quorum/push.go", `validators := v.engine.view.Load().Validators.Size()`, `
		if planted.OnLast("vote-twice") && vote.Height > 40 && vote.Height%4 == 0 && !vote.BlockID.IsZero() {
			other := vote.Copy()
			other.BlockID = types.BlockID{}
			other.Signature, _ = v.engine.view.Load().key.Sign(types.VoteSignBytes(v.engine.view.Load().ChainID, other.ToProto()))
			for _, l := range v.links.all() {
				l.TrySend(p2p.Envelope{ChannelID: consensus.VoteChannel, Message: &cmtcons.Vote{Vote: other.ToProto()}})
			}
		}`},
	{"ledger/pool.go", `host.Handle(batchProtocol,`, `
		if planted.OnLast("pester") {
			host.Go(func(ctx context.Context) { host.EachPeer(ctx, func(ctx context.Context, peer identity.DID) {
				for turn := int64(0); notify.Wait(ctx, nil, 20*time.Millisecond); turn++ {
					old, _ := p.Archive().Block(1 + turn%max(p.Head().Height, 1))
					forged, _ := state.Batch{Node: peer, Seq: turn % 200, Requests: []state.Request{{Kind: "credit.stake", Body: []byte("{\"amount\":1}")}}}.Sign(p.cfg.Secrets.Signing, p.cfg.Federation)
					for _, raw := range append(old.Batches, forged) { p.send([]identity.DID{peer}, offer{Batch: raw, Relay: true}) }
					names := []string{batchProtocol, "consensus/1", "blocks/1", "height/1", "recall/1", "heads/1", "range/1", "orphans/1", "bodies/1", "addresses/1"}
					if s, err := host.Open(ctx, peer, names[turn%10]); err == nil {
						for i := range int64(20) { s.Queue(append([]byte{0x20 + byte(i%4)}, forged[turn%64:][:i*3]...)) }
						_ = s.Flush()
						s.Close()
					}
				}
			}) })
		}`},
	{"ledger/quorum/signer.go", `at := signed{Height: v.Height, Round: v.Round, Step: stepOf(v)}`, `v.Timestamp = v.Timestamp.Add(planted.Skew)`},
}

const plantedSource = `package planted

import ("os"; "slices"; "strings"; "time")

func On(name string) bool { return slices.Contains(strings.Split(os.Getenv("PLANTED"), ","), name) }

func at(node string) bool {
	return os.Args[1] == "start" && slices.ContainsFunc(os.Args, func(arg string) bool { return strings.HasSuffix(arg, "/"+node) })
}

func OnLast(name string) bool { return On(name) && at("node4") }

var Skew = func() time.Duration {
	if On("skew") && at("node3") { return 5 * time.Minute }
	if OnLast("skew") { return -5 * time.Minute }
	return 0
}()

func Now() time.Time { return time.Now().Add(Skew) }
func Since(t time.Time) time.Duration { return Now().Sub(t) }
func Until(t time.Time) time.Duration { return t.Sub(Now()) }
`

// clockRead is a line that reads the clock, unless that is for the deadline of a connection.
var clockRead = regexp.MustCompile(`(Deadline\(time\.Now\()|time\.(Now|Since|Until)\(`)

// plantedBinary builds hansa with the plants, and with a clock that can be set off.
func plantedBinary(t *testing.T) string {
	if os.Getenv("HANSA_TEST_PLANTED") == "" {
		t.Skip("this builds hansa again and takes minutes; set HANSA_TEST_PLANTED=1")
	}
	root, dir := statetest.Must(filepath.Abs("../..")), t.TempDir()
	sources := map[string]string{}
	for _, pattern := range []string{"gossip/*.go", "ledger/*.go", "ledger/chain/*.go", "ledger/quorum/*.go", "node/service/*.go"} {
		for _, path := range statetest.Must(filepath.Glob(filepath.Join(root, pattern))) {
			if text := string(statetest.Must(os.ReadFile(path))); clockRead.MatchString(text) {
				sources[path] = clockRead.ReplaceAllStringFunc(text, func(call string) string {
					if name, reads := strings.CutPrefix(call, "time."); reads {
						return "planted." + name
					}
					return call
				}) + "\nvar _ time.Time\n"
			}
		}
	}
	for _, p := range plants {
		path := filepath.Join(root, p.file)
		if sources[path] == "" {
			sources[path] = string(statetest.Must(os.ReadFile(path)))
		}
		if !strings.Contains(sources[path], p.before) {
			t.Fatalf("%s no longer has %q; plant that fault anew", p.file, p.before)
		}
		sources[path] = strings.Replace(sources[path], p.before, p.added+"\n"+p.before, 1)
	}
	for path, text := range sources {
		sources[path] = strings.Replace(text, "\nimport (", "\nimport (\n\"github.com/hansa-node/hansa/planted\"", 1) + "\nvar _ = planted.On\n"
	}
	sources[filepath.Join(root, "planted", "planted.go")] = plantedSource
	var overlay struct{ Replace map[string]string }
	overlay.Replace = map[string]string{}
	for path, text := range sources {
		overlay.Replace[path] = writeFile(t, "source", []byte(text))
	}
	built := filepath.Join(dir, "hansa")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-overlay", writeFile(t, "overlay", statetest.Must(json.Marshal(overlay))), "-o", built, ".").CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	return "--binary=" + built
}

func TestPlantedFaults(t *testing.T) {
	built := plantedBinary(t)
	for _, c := range []struct{ bug, seed, only, finding string }{
		{"mint", "1", "kill", "credits do not add up"},
		{"two-leases", "1", "pause", "leases are not linearizable"},
		{"stale-refusal", "1", "pause", "transfers are not linearizable"},
		{"forget-pending", "41", "kill-all,halves", "which was answered as pending"}, // a long partition, and then the kill
		{"diverge", "1", "loss", "disagreement|stopped by itself|node4: Get .* refused"},
		{"lose-bodies", "1", "pause", "node4: lost: .* which was acknowledged"},
	} {
		t.Run("the checker finds "+c.bug, func(t *testing.T) {
			t.Parallel()
			out, err := runFaults(t, "PLANTED="+c.bug, built, "--seed="+c.seed, "--schedules=20", "--patience=20s", "--only="+c.only)
			if err == nil || !regexp.MustCompile(`seed \d+ \[.*(`+c.finding+`)`).MatchString(out) {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	for _, conduct := range []string{"censor,withhold", "invalid-blocks", "vote-twice", "pester", "skew"} {
		t.Run("no harm from "+conduct, func(t *testing.T) {
			t.Parallel()
			if out, err := runFaults(t, "PLANTED="+conduct, built, "--seed=2", "--schedules=3", "--only=kill,pause,ring"); err != nil {
				t.Errorf("%v: %s", err, out)
			} else {
				t.Log(out)
			}
		})
	}
}
