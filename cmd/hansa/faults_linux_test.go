package main

import (
	"cmp"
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
// It goes above the one line, in any file of its package, that has its anchor.
var plants = []struct{ name, pkg, anchor, added string }{
	// Bugs, which the checker must find.
	{"mint", "ledger/credit", `post(tx, to.Owner, in)`, `if planted.On("mint") && reason == "transfer" && amount < 16 { in.Change.Free++ }`},
	{"two-leases", "memory/receipt/handoff", `same := h.Fingerprint`, `if planted.On("two-leases") && obstacle.Status == leaseActive { obstacle = Outcome{} }`},
	{"stale-refusal", "ledger/credit", `Free}, "transfer")`, `if planted.On("stale-refusal") && p.Amount < 4 { p.Amount = 1000 }`},
	{"forget-pending", "ledger", `Prefix: outboxSpace`, `if planted.On("forget-pending") { return nil }`},
	{"diverge", "ledger/credit", `Staked}, "stake")`, `if planted.OnLast("diverge") && a.Amount == 1 { a.Amount++ }`},
	{"lose-bodies", "gossip", `var next string`, `if planted.OnLast("lose-bodies") && look(r, chain.Arrivals) > 30 { return "" }`},

	// A faulty governor, which must do no harm.
	{"censor and invalid-blocks", "ledger", `> staleAfter`, `
		if planted.OnLast("censor") && height > 40 { return nil }
		if planted.OnLast("invalid-blocks") && height > 40 {
			if old, err := a.Archive().Block(height - 1 - height%7); err == nil && height%3 > 0 { return append(batches, old.Batches...) }
			return append(batches, []byte("not a batch"))
		}`},
	{"withhold", "ledger/chain", "\tdata, _, ok := Raw(",
		`if h, _ := Header(r, leaf.ID); planted.OnLast("withhold") && h.Author.Node() != rights.chain.cfg.Self { return nil }`},
	{"vote-twice", "ledger/quorum", `validators := v.`, `
		if planted.OnLast("vote-twice") && vote.Height > 40 && vote.Height%4 == 0 && !vote.BlockID.IsZero() {
			other := vote.Copy()
			other.BlockID = types.BlockID{}
			other.Signature, _ = v.engine.view.Load().key.Sign(types.VoteSignBytes(v.engine.view.Load().ChainID, other.ToProto()))
			for _, l := range v.links.all() {
				l.TrySend(p2p.Envelope{ChannelID: consensus.VoteChannel, Message: &cmtcons.Vote{Vote: other.ToProto()}})
			}
		}`},
	{"pester", "ledger", `Handle(batchProtocol`, `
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
	{"skew", "ledger/quorum", `Step: stepOf(v)`, `v.Timestamp = v.Timestamp.Add(planted.Skew)`},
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

// productFiles returns the text of a package's files, less its tests.
func productFiles(root, pkg string) map[string]string {
	files := map[string]string{}
	for _, path := range statetest.Must(filepath.Glob(filepath.Join(root, pkg, "*.go"))) {
		if !strings.HasSuffix(path, "_test.go") {
			files[path] = string(statetest.Must(os.ReadFile(path)))
		}
	}
	return files
}

// plantedSources returns the files that change, with the plants and with a clock that can be set off.
func plantedSources(t *testing.T, root string) map[string]string {
	sources := map[string]string{}
	for _, p := range plants {
		found := 0
		for path, text := range productFiles(root, p.pkg) {
			found += strings.Count(text, p.anchor)
			text = cmp.Or(sources[path], text)
			if before, _, has := strings.Cut(text, p.anchor); has {
				line := strings.LastIndexByte(before, '\n') + 1
				sources[path] = text[:line] + p.added + "\n" + text[line:]
			}
		}
		if found != 1 {
			t.Errorf("the plant %s needs %q once in %s, and it is there %d times; give it another anchor", p.name, p.anchor, p.pkg, found)
		}
	}
	for _, pkg := range []string{"gossip", "ledger", "ledger/chain", "ledger/quorum", "node/service"} {
		for path, text := range productFiles(root, pkg) {
			if text = cmp.Or(sources[path], text); clockRead.MatchString(text) {
				sources[path] = clockRead.ReplaceAllStringFunc(text, func(call string) string {
					if name, reads := strings.CutPrefix(call, "time."); reads {
						return "planted." + name
					}
					return call
				}) + "\nvar _ time.Time\n"
			}
		}
	}
	return sources
}

func TestEveryPlantHasItsAnchor(t *testing.T) { plantedSources(t, "../..") }

func plantedBinary(t *testing.T) string {
	if os.Getenv("HANSA_TEST_PLANTED") == "" {
		t.Skip("this builds hansa again and takes minutes; set HANSA_TEST_PLANTED=1")
	}
	root, dir := statetest.Must(filepath.Abs("../..")), t.TempDir()
	sources := plantedSources(t, root)
	if t.Failed() {
		t.FailNow()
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
	// Only what never comes is found by waiting. Elsewhere, patience that a busy machine can use up would hide the finding.
	for _, c := range []struct{ bug, seed, only, patience, finding string }{
		{"mint", "1", "kill", "5m", "credits do not add up"},
		{"two-leases", "1", "pause", "5m", "leases are not linearizable"},
		{"stale-refusal", "1", "pause", "5m", "transfers are not linearizable"},
		{"forget-pending", "41", "kill-all,halves", "5m", "which was answered as pending"}, // a long partition, and then the kill
		{"diverge", "1", "loss", "40s", "disagreement|stopped by itself|node4: Get .* refused"},
		{"lose-bodies", "1", "pause", "1m", "node4: lost: .* which was acknowledged"},
	} {
		t.Run("the checker finds "+c.bug, func(t *testing.T) {
			t.Parallel()
			out, err := runFaults(t, "PLANTED="+c.bug, built, "--seed="+c.seed, "--schedules=20", "--patience="+c.patience, "--only="+c.only)
			if err == nil || !regexp.MustCompile(`seed \d+ \[.*(`+c.finding+`)`).MatchString(out) {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	for _, conduct := range []string{"censor,withhold", "invalid-blocks", "vote-twice", "pester", "skew"} {
		t.Run("no harm from "+conduct, func(t *testing.T) {
			t.Parallel()
			if out, err := runFaults(t, "PLANTED="+conduct, built, "--seed=2", "--schedules=3", "--patience=5m", "--only=kill,pause,ring"); err != nil {
				t.Errorf("%v: %s", err, out)
			} else {
				t.Log(out)
			}
		})
	}
}
