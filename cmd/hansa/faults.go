package main

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/hansa-node/hansa/node/devnet"
	"github.com/hansa-node/hansa/node/faults"
)

func init() {
	addCommand(groupAuditing, "faults", &faultsCmd{}, "Run seeded faults against federations of its own, and check every promise.")
}

type faultsCmd struct {
	Seed      uint64        `help:"The first schedule's seed. The default is a random one."`
	Schedules int           `default:"200" help:"How many schedules to run."`
	Only      []string      `placeholder:"FAULT" help:"Draw only from these faults."`
	Soak      time.Duration `placeholder:"DURATION" help:"Instead, keep up the load with no faults, and watch memory, goroutines and open files."`
	Pace      time.Duration `default:"300ms" help:"The mean time between two calls to one node."`
	Patience  time.Duration `default:"1m" help:"How long the nodes may take to settle after the faults heal."`
	Resume    time.Duration `default:"5s" help:"Fail at the end if any schedule took longer than this to commit again."`
	Binary    string        `type:"existingfile" help:"The hansa to test. The default is this one."`
	Isolated  bool          `hidden:""`
}

type faultsRun struct {
	Schedules    []faults.Outcome `json:"schedules,omitzero"`
	Trends       []faults.Trend   `json:"trends,omitzero"`
	Acknowledged int              `json:"acknowledged"`
}

func (c *faultsCmd) Run(e *env) error {
	self, err := os.Executable()
	switch {
	case err != nil:
		return err
	case c.Schedules < 1 || c.Pace <= 0 || c.Patience <= 0 || c.Soak < 0:
		return errors.New("--schedules, --pace, --patience and --soak must be above 0")
	case !c.Isolated:
		return isolated(e, self)
	}
	if links, err := net.Interfaces(); err != nil || slices.ContainsFunc(links, func(l net.Interface) bool { return l.Flags&net.FlagUp != 0 }) {
		return errors.New("--isolated is only for a new network namespace; leave it out")
	}
	dir, err := os.MkdirTemp("", "hansa-faults-")
	if err != nil {
		return err
	}
	var run faultsRun
	o := faults.Options{
		Binary: cmp.Or(c.Binary, self), Dir: dir, Seed: cmp.Or(c.Seed, 1+rand.Uint64N(1e9)),
		Schedules: c.Schedules, Faults: c.Only, Pace: c.Pace, Patience: c.Patience,
	}
	if c.Soak > 0 {
		run.Trends, run.Acknowledged, err = faults.Soak(e, o, c.Soak)
	} else {
		err = faults.Run(e, o, func(s faults.Outcome) {
			run.Schedules, run.Acknowledged = append(run.Schedules, s), run.Acknowledged+s.Acknowledged
			fmt.Fprintf(e.stderr, "seed %d passed: %s, %d writes, resumed in %d ms\n", s.Seed, strings.Join(s.Faults, " "), s.Acknowledged, s.ResumedMillis)
		})
	}
	if hasLogs := os.Remove(dir) != nil; err != nil && hasLogs {
		err = errors.Join(err, fmt.Errorf("the nodes' logs are in %s", dir))
	}
	if err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return c.report(e, run)
}

// isolated runs this same command again, with a network and mounts of its own.
func isolated(e *env, self string) error {
	cmd := devnet.Isolate(e, self, append(os.Args[1:], "--isolated")...)
	cmd.Stdout, cmd.Stderr = e.stdout, e.stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exitStatus(max(exit.ExitCode(), 1))
	} else if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("this needs Linux, with unshare, nsenter, ip, tc and nft: %w", err)
	}
	return err
}

func (c *faultsCmd) report(e *env, run faultsRun) (missed error) {
	var slowest int64
	for _, s := range run.Schedules {
		if slowest = max(slowest, s.ResumedMillis); s.ResumedMillis > c.Resume.Milliseconds() {
			missed = errors.Join(missed, fmt.Errorf("seed %d took %d ms to commit again", s.Seed, s.ResumedMillis))
		}
	}
	for _, t := range run.Trends {
		if !t.Flat() {
			missed = errors.Join(missed, fmt.Errorf("%s: it grew by %d after the warm-up, and %d is flat", t.Name, t.Growth, t.Slack))
		}
	}
	if err := emit(e, run, func(p *page, run faultsRun) {
		p.line("All %s acknowledged writes are on every node, once, and the nodes agree.", run.Acknowledged)
		if len(run.Schedules) > 0 {
			p.line("In %s schedules, the ledger committed again within %s ms of healing.", len(run.Schedules), slowest)
		}
		for _, t := range run.Trends {
			verdict := fmt.Sprintf("%+d after the warm-up", t.Growth)
			if t.Slack > 0 {
				verdict += fmt.Sprintf(", of %d allowed", t.Slack)
			}
			p.row(t.Name, fmt.Sprintf("%3d", t.Series), verdict)
		}
	}); err != nil || missed == nil {
		return err
	}
	fmt.Fprintln(e.stderr, missed)
	return exitStatus(1)
}
