package service

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/credit/task"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/verifier"
)

const (
	maxSandboxes = 2
	// Past this many tasks in hand for tools, or for built-in verifiers, the rest wait.
	maxToolDuties, maxQuickDuties = 16, 8
	// A juror looks for an output for at least this long, even if it wakes late in the task's window.
	leastSearch = 3 * time.Second
	// absentPause is how often a juror looks again for papers that are long in coming.
	absentPause = time.Second
	// Findings wait up to holdFindings for those that built-in verifiers are still at, so that
	// all of a block's duties are answered in the next. Past maxUnsent of them, duties wait.
	holdFindings, maxUnsent = 25 * time.Millisecond, 16 * task.MaxFindings
	maxAttesting            = 16
)

// declare tells the ledger which verifiers this governor runs, if that has changed.
func (t *tasks) declare(ctx context.Context) error {
	me, err := t.me()
	if err != nil || !me.Is(identity.Governor) {
		return err
	}
	var ours task.Offering
	for _, name := range t.verifiers().Names() {
		ours.Verifiers = append(ours.Verifiers, task.Verifier{Name: name, Version: t.verifiers().Version(name)})
	}
	declared, err := read(t.Service, func(r state.Reader) (task.Offering, error) {
		declared, _ := task.OfferingOf(r, me.DID)
		return declared, nil
	})
	if err == nil && !slices.Equal(declared.Verifiers, ours.Verifiers) {
		_, err = submitPatiently(ctx, t.Service, task.Declare, ours)
	}
	return err
}

// duty is a task on which this node has yet to speak.
type duty struct {
	task.Task
	since, lookedAt time.Time
}

// finding is what this node says of a task, if anything, with its reason if it objects.
type finding struct {
	task.Said
	reason  *chain.Draft
	chamber *chamber
}

// chamber counts the duties in hand for one sort of verifier.
type chamber struct{ busy, seats int }

// juror is this node's service on juries. One goroutine owns its fields.
type juror struct {
	*tasks
	mark         int64
	waiting      []*duty
	quick, tools chamber
	found        chan finding
	unsent       []finding
	attesting    int
	attested     chan struct{}
	working      sync.WaitGroup
}

func (t *tasks) serveOnJuries(ctx context.Context) {
	j := &juror{
		tasks: t, quick: chamber{seats: maxQuickDuties}, tools: chamber{seats: maxToolDuties},
		found: make(chan finding, maxQuickDuties+maxToolDuties), attested: make(chan struct{}, maxAttesting),
	}
	defer j.working.Wait()
	tick := time.NewTicker(absentPause)
	defer tick.Stop()
	var held <-chan time.Time
	for {
		committed, grew := t.Ledger.Committed.Next(), t.Chain.Grew.Next()
		// Old blocks show duties that were discharged long ago.
		if t.Ledger.Level() && len(j.unsent) < maxUnsent {
			if err := t.DB.View(func(r state.Reader) error { return j.dispatch(ctx, r) }); err != nil {
				t.Log.Error("cannot read this juror's duties", "err", err)
			}
		}
		if j.quick.busy == 0 {
			j.attest(ctx)
		}
		if len(j.unsent) == 0 {
			held = nil
		} else if held == nil {
			held = time.After(holdFindings)
		}
		if len(j.waiting) == 0 {
			grew = nil
		}
		select {
		case f := <-j.found:
			for j.collect(f); len(j.found) > 0; {
				j.collect(<-j.found)
			}
		case <-held:
			held = nil
			j.attest(ctx)
		case <-j.attested:
			j.attesting--
		case <-committed:
		case <-grew:
		case <-tick.C:
		case <-ctx.Done():
			return
		}
	}
}

func (j *juror) collect(f finding) {
	if f.chamber.busy--; f.Finding != "" {
		j.unsent = append(j.unsent, f)
	}
}

// due reports whether this node has yet to speak on a task as it now stands.
func (j *juror) due(t task.Task) bool {
	seat := t.Seat(j.Secrets.DID)
	return seat >= 0 && (t.State == task.Offered && t.Jury[seat].Spec == "" || t.State == task.Submitted && t.Jury[seat].Verdict == "")
}

// dispatch starts work on each duty whose papers are here.
func (j *juror) dispatch(ctx context.Context, r state.Reader) error {
	var ids []string
	ids, j.mark = task.Duties(r, j.mark)
	now := time.Now()
	for _, id := range ids {
		if t, _ := task.Get(r, id); j.due(t) {
			j.waiting = append(j.waiting, &duty{Task: t, since: now})
		}
	}
	j.waiting = slices.DeleteFunc(j.waiting, func(d *duty) bool {
		b := &j.quick
		if verifier.RunsTools(d.Verifier) {
			b = &j.tools
		}
		if b.busy == b.seats || now.Sub(d.since) > absentPause && now.Sub(d.lookedAt) < absentPause {
			return false
		}
		if !task.IsLive(r, d.ID) {
			return true
		}
		if !j.ripe(r, d) {
			d.lookedAt = now
			return false
		}
		b.busy++
		j.working.Go(func() {
			f := j.work(ctx, d.Task)
			f.chamber = b
			j.found <- f
		})
		return true
	})
	return nil
}

// ripe reports whether a duty's papers are here, or half the jury's time has gone in waiting for an output.
func (j *juror) ripe(r state.Reader, d *duty) bool {
	here := func(s task.Sealed) bool {
		_, _, ok := chain.Locate(r, s.Record)
		return ok
	}
	if d.State == task.Offered || here(d.Output) {
		return here(d.Spec)
	}
	return time.Since(d.since) > leastSearch && task.TimeLeft(r, d.ID) < time.Duration(d.VerifySeconds)*time.Second/2
}

func (j *juror) work(ctx context.Context, t task.Task) finding {
	f := finding{Said: task.Said{Ref: task.Ref{ID: t.ID}}}
	var reason string
	if f.Finding, reason = j.find(ctx, t); f.Finding == "" || ctx.Err() != nil {
		return finding{}
	}
	if reason != "" {
		if err := j.DB.View(func(r state.Reader) (err error) {
			var sealed task.Sealed
			f.reason, sealed, err = j.sealPaper(r, "", t.ID+reasonPaper, paper{Text: []byte(reason)}, t.Client.Node(), t.Executor.Node())
			f.Reason = sealed.Record
			return err
		}); err != nil {
			f.reason, f.Reason = nil, identity.ID{} // the finding counts without it
		}
	}
	return f
}

// find returns what this node makes of a spec or an output, or nothing if it has nothing to say.
func (j *juror) find(ctx context.Context, t task.Task) (task.Finding, string) {
	open := func(part string, sealed task.Sealed) (paper, error) {
		return read(j.Service, func(r state.Reader) (paper, error) { return j.openPaper(r, t.ID+part, sealed) })
	}
	unreadable := func(err error) bool { return errors.Is(err, errPaperAbsent) || errors.Is(err, errPaperBad) }
	spec, err := open(specPaper, t.Spec)
	if t.State == task.Offered {
		if err == nil {
			err = j.judge(ctx, t, spec.Text, nil)
		}
		switch {
		case err == nil:
			return task.Holds, ""
		case unreadable(err) || verifier.IsBadSpec(err):
			return task.Broken, err.Error()
		}
		return "", ""
	}
	output, outputErr := open(outputPaper, t.Output)
	if unreadable(outputErr) {
		return task.Unavailable, "The output could not be obtained: " + outputErr.Error()
	}
	var result verifier.Result
	if err = errors.Join(err, outputErr); err == nil {
		err = j.judge(ctx, t, spec.Text, func(judge verifier.Judge) { result = judge(ctx, output.Text) })
	}
	if err != nil {
		return task.Inconclusive, err.Error()
	}
	return task.Finding(result.Verdict), result.Reason
}

// attest starts the unsent findings on their way to the ledger.
func (j *juror) attest(ctx context.Context) {
	for ; len(j.unsent) > 0 && j.attesting < maxAttesting; j.attesting++ {
		some := j.unsent[:min(len(j.unsent), task.MaxFindings)]
		j.unsent = j.unsent[len(some):]
		j.working.Go(func() {
			j.send(ctx, some)
			j.attested <- struct{}{}
		})
	}
}

func (j *juror) send(ctx context.Context, findings []finding) {
	var a task.Attestation
	var reasons []*chain.Draft
	for _, f := range findings {
		if a.Findings = append(a.Findings, f.Said); f.reason != nil {
			reasons = append(reasons, f.reason)
		}
	}
	if err := j.Chain.Append(ctx, reasons...); err != nil && ctx.Err() == nil {
		j.Log.Warn("cannot store this juror's reasons", "err", err)
	}
	// A refusal is a pause or a full quota, and both end.
	for _, err := submitPatiently(ctx, j.Service, task.Attest, a); err != nil && notify.Wait(ctx, nil, 5*time.Second); {
		_, err = submitPatiently(ctx, j.Service, task.Attest, a)
	}
}
