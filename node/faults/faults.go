// Package faults runs seeded schedules of faults against real node processes
// under a mixed load, and checks that nothing acknowledged is lost and that the
// nodes agree.
//
// A seed fixes a schedule's faults, their victims and times, and the calls of its
// load. It cannot fix how the processes interleave, so a failure may need several
// runs of its seed to show again.
//
// [Run] changes the network and the mounts of its process, so it must have its
// own: see [devnet.Isolate].
package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/hansa-node/hansa/ledger/notify"
)

const (
	nodes = 4
	// A federation is checked by fsck and replaced after so many schedules, which bounds what each check reads.
	schedulesInARow = 20
)

// Options say what to run.
type Options struct {
	// Binary is the hansa under test, and Dir an empty folder. The logs of a failed run are left there.
	Binary, Dir string
	// Seed is the first schedule's. Each next schedule has the next seed.
	Seed      uint64
	Schedules int
	// Faults are the names to draw from. None means all.
	Faults []string
	// Pace is the mean time between two calls to one node.
	Pace time.Duration
	// Patience bounds every wait for the nodes once the faults have healed.
	Patience time.Duration
}

// Outcome is a schedule that passed.
type Outcome struct {
	Seed   uint64   `json:"seed"`
	Faults []string `json:"faults"`
	// Acknowledged counts the writes that were checked for the first time.
	Acknowledged int `json:"acknowledged"`
	// ResumedMillis is the time from the last fault healing to the next commit.
	ResumedMillis int64 `json:"resumed_ms"`
}

// Run runs schedules until one fails, and reports each that passes.
func Run(ctx context.Context, o Options, report func(Outcome)) error {
	pool, err := named(o.Faults)
	for done := 0; err == nil && done < o.Schedules; done += schedulesInARow {
		first, count := o.Seed+uint64(done), min(schedulesInARow, o.Schedules-done)
		err = withCluster(ctx, o, func(c *cluster) error {
			for seed := first; seed < first+uint64(count); seed++ {
				s := plan(seed, pool)
				outcome, err := c.play(ctx, s)
				if err != nil {
					return fmt.Errorf("seed %d %v: %w", seed, s.names(), err)
				}
				report(outcome)
			}
			return nil
		})
		if err != nil {
			err = fmt.Errorf("on the federation that began with seed %d: %w", first, err)
		}
	}
	return err
}

// schedule is faults that begin one after another, overlap, and then all heal.
type schedule struct {
	seed  uint64
	steps []step
	// spared is a node that gets no calls, or -1.
	spared int
}

type step struct {
	fault
	// order is the nodes, victims first.
	order []int
	// after is the wait before the fault, and lasts the wait after it.
	after, lasts time.Duration
	random       *rand.Rand
}

func plan(seed uint64, pool []fault) schedule {
	random := rand.New(rand.NewPCG(seed, 0))
	within := func(least, most time.Duration) time.Duration {
		return least + time.Duration(random.Int64N(int64(most-least)))
	}
	s := schedule{seed: seed, spared: -1}
	for range 2 {
		next := step{
			pool[random.IntN(len(pool))], random.Perm(nodes), within(100*time.Millisecond, 700*time.Millisecond),
			within(200*time.Millisecond, 1200*time.Millisecond), rand.New(rand.NewPCG(seed, random.Uint64())),
		}
		if random.IntN(8) == 0 {
			next.lasts += 7 * time.Second // past the timeouts of calls and of connections
		}
		if slices.ContainsFunc(s.steps, func(earlier step) bool { return earlier.layer == next.layer }) {
			continue
		}
		if s.steps = append(s.steps, next); next.forgets {
			if next.order[0] == 0 { // the checks need the covenant owner's token, which only the first node knows
				next.order[0], next.order[1] = next.order[1], 0
			}
			s.spared = next.order[0]
		}
	}
	return s
}

func (s schedule) names() (names []string) {
	for _, step := range s.steps {
		names = append(names, fmt.Sprintf("%s:%d", step.name, step.order[0]+1))
	}
	return names
}

func (c *cluster) play(ctx context.Context, s schedule) (Outcome, error) {
	outcome, before := Outcome{Seed: s.seed, Faults: s.names()}, c.load.acknowledged()
	err := c.underLoad(ctx, s.seed, s.spared, func(ctx context.Context) error {
		var heals []heal
		for _, step := range s.steps {
			notify.Wait(ctx, nil, step.after)
			heal, err := step.inject(ctx, c, step)
			if err != nil {
				return fmt.Errorf("%s: %w", step.name, err)
			}
			heals = append(heals, heal)
			notify.Wait(ctx, nil, step.lasts)
		}
		ctx, cancel := context.WithTimeout(ctx, c.Patience)
		defer cancel()
		if s.steps[0].layer != onNetwork { // a repair needs the network
			slices.Reverse(heals)
		}
		for _, heal := range heals {
			if err := heal(ctx); err != nil {
				return err
			}
		}
		healed := time.Now()
		caller := int(s.seed % nodes)
		if caller == s.spared {
			caller = 0
		}
		err := c.load.probe(ctx, caller)
		outcome.ResumedMillis = time.Since(healed).Milliseconds()
		return err
	})
	outcome.Acknowledged = c.load.acknowledged() - before
	return outcome, err
}

// underLoad makes calls while during runs, waits for their answers, and checks the nodes against them.
func (c *cluster) underLoad(ctx context.Context, seed uint64, spared int, during func(context.Context) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	issuing, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	c.load.begin(seed, spared)
	running.Go(func() { c.load.drive(ctx, issuing, c.Pace, fail) })
	running.Go(func() {
		if err := c.watch(issuing); err != nil {
			fail(err)
		}
	})
	if err := during(ctx); err != nil {
		fail(errors.Join(err, c.describe()))
	}
	stop()
	limit := time.AfterFunc(c.Patience, func() { fail(errors.Join(errors.New("the nodes did not finish after healing"), c.describe())) })
	defer limit.Stop()
	if running.Wait(); ctx.Err() == nil {
		if err := c.check(ctx); err != nil {
			return errors.Join(err, context.Cause(ctx))
		}
	}
	return context.Cause(ctx)
}
