package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/credit/task"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/verifier"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

const (
	maxDescription = 16 << 10
	// juryPatience is how long a call waits for the jury to hold a spec or to judge.
	juryPatience = 2 * time.Second
)

func init() { register(feature{bind: bindTasks, rules: task.Rules, kinds: []chain.AnyKind{taskPaper}}) }

// tasks is bonded tasks, for their parties and for this node as a juror.
type tasks struct {
	*Service
	verifiers func() verifier.Set
	// sandboxes bounds how many tools run at once.
	sandboxes chan struct{}
	papers    *lru.Cache[string, openedPaper]
}

func bindTasks(s *Service) error {
	external, err := s.Home.Verifiers()
	if err != nil {
		return err
	}
	t := &tasks{Service: s, sandboxes: make(chan struct{}, maxSandboxes), verifiers: sync.OnceValue(func() verifier.Set {
		if s.Settings.Executes() {
			return verifier.WithTools(context.Background(), external)
		}
		return verifier.Builtin()
	})}
	if t.papers, err = lru.New[string, openedPaper](keptPapers); err != nil {
		return err
	}
	server.Bind(s.Server, api.ListVerifiers, t.listVerifiers)
	server.Bind(s.Server, api.OfferTask, t.offer)
	server.Bind(s.Server, api.AcceptTask, t.accept)
	server.Bind(s.Server, api.CancelTask, func(c *server.Call, ref task.Ref) (api.Task, error) {
		return t.answer(submit(s, c, task.Cancel, ref))
	})
	server.Bind(s.Server, api.CheckOutput, t.check)
	server.Bind(s.Server, api.SubmitOutput, t.submit)
	server.Bind(s.Server, api.GetTask, t.get)
	server.Bind(s.Server, api.ListTasks, t.list)
	s.background = append(s.background, s.onMembers(t.declare), t.serveOnJuries)
	return nil
}

// textOf returns what a JSON string says, or any other value as it was written.
func textOf(value jsontext.Value) []byte {
	var text string
	if value.Kind() == '"' && json.Unmarshal(value, &text) == nil {
		return []byte(text)
	}
	return value
}

// prepare reads a spec, waiting for a turn if that runs a tool.
func (t *tasks) prepare(ctx context.Context, name string, spec []byte, then func(verifier.Judge)) error {
	if verifier.RunsTools(name) {
		select {
		case t.sandboxes <- struct{}{}:
			defer func() { <-t.sandboxes }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	judge, err := t.verifiers().Prepare(ctx, name, spec)
	if err == nil && then != nil {
		then(judge)
	}
	return err
}

// briefly waits a little for something to be true of the ledger. What follows says if it is not.
func (t *tasks) briefly(ctx context.Context, done func(state.Reader) bool) {
	ctx, cancel := context.WithTimeout(ctx, juryPatience)
	defer cancel()
	_ = t.Ledger.Await(ctx, done)
}

// until returns a task once done is true of it, or as it is after a short wait.
func (t *tasks) until(ctx context.Context, id string, done func(task.Task) bool) (found task.Task, err error) {
	t.briefly(ctx, func(r state.Reader) bool {
		found, err = task.Get(r, id)
		return err == nil && done(found) // one that is absent may have been committed on another node first
	})
	return found, err
}

func specJudged(t task.Task) bool { return t.State != task.Offered || t.Held() }

func (t *tasks) offer(c *server.Call, in api.NewTask) (_ api.Task, err error) {
	if (in.Spec == nil) == (in.Schema == nil) {
		return api.Task{}, refusal.Field("spec", "is required, once")
	}
	spec := paper{Text: textOf(slices.Concat(in.Spec, in.Schema)), Description: in.Description}
	if in.Executor, err = t.payee("executor_id", in.Executor); err != nil {
		return api.Task{}, err
	}
	switch {
	case len(in.Description) > maxDescription:
		return api.Task{}, refusal.Field("description", "is over the limit of %d bytes", maxDescription)
	case len(spec.Text) > verifier.MaxSpec:
		return api.Task{}, refusal.TooLarge.New("spec_too_large", "a spec is limited to %d bytes", verifier.MaxSpec)
	case in.Executor.Node() != t.Secrets.DID && !t.Settings.Delegates():
		return api.Task{}, refusal.Forbidden.New("cannot_delegate", "this node's operator does not let it hand work to other nodes")
	}
	ticket, p := t.ticket(c), task.Proposal{Terms: in.Terms}
	id := task.Prefix + ticket.ID.String()
	var version string
	t.briefly(c, func(r state.Reader) bool { // a new governor may not have declared its verifiers yet
		p.Jury = governance.Governors(r)
		version, err = task.Pin(r, p.Verifier)
		return err == nil || !slices.ContainsFunc(p.Jury, func(did identity.DID) bool {
			_, declared := task.OfferingOf(r, did)
			return !declared
		})
	})
	checkedHere := err == nil && t.verifiers().Version(p.Verifier) == version
	if checkedHere {
		err = t.prepare(c, p.Verifier, spec.Text, nil)
	}
	if err != nil {
		return api.Task{}, err
	}
	draft, err := read(t.Service, func(r state.Reader) (draft *chain.Draft, err error) {
		if _, err := p.Normal(r); err != nil {
			return nil, err
		}
		draft, p.Spec, err = t.sealPaper(r, c.Agent, id+specPaper, spec, slices.Concat(p.Jury, []identity.DID{t.Secrets.DID, p.Executor.Node()})...)
		return draft, err
	})
	if err == nil {
		err = t.Chain.Append(c, draft)
	}
	if err != nil {
		return api.Task{}, err
	}
	offered, err := ledger.Submit(c, t.Ledger, ticket, task.Offer, p)
	if err == nil && !checkedHere {
		if offered, err = t.until(c, id, specJudged); offered.Cause == task.SpecRefused {
			return read(t.Service, func(r state.Reader) (api.Task, error) {
				return api.Task{}, refusal.Invalid.New("bad_spec", "the jury refused the task: %s", t.reasonFor(r, offered))
			})
		}
	}
	return t.answer(offered, server.Early(err, task.Ref{ID: id}))
}

func (t *tasks) accept(c *server.Call, ref task.Ref) (api.Task, error) {
	offered, err := t.until(c, ref.ID, specJudged)
	if err == nil && offered.Expect(t.actor(c), task.Offered) == nil {
		_, err = t.specOf(c, offered) // nobody should bond a spec that they cannot read
	}
	if err != nil {
		return api.Task{}, err
	}
	return t.answer(submit(t.Service, c, task.Accept, ref))
}

// specOf returns a task's spec, and waits a little for it to arrive.
func (t *tasks) specOf(ctx context.Context, found task.Task) (spec paper, err error) {
	ctx, cancel := context.WithTimeout(ctx, juryPatience)
	defer cancel()
	_ = t.Chain.Grew.Until(ctx, func() (bool, error) {
		spec, err = read(t.Service, func(r state.Reader) (paper, error) { return t.openPaper(r, found.ID+specPaper, found.Spec) })
		return !errors.Is(err, errPaperAbsent), nil
	})
	if errors.Is(err, errPaperAbsent) || errors.Is(err, errPaperBad) {
		err = refusal.Conflict.New("spec_unreadable", "the task's spec cannot be read: %v", err)
	}
	return spec, err
}

func outputOf(in api.TaskOutput) ([]byte, error) {
	switch output := textOf(in.Output); {
	case in.Output == nil:
		return nil, refusal.Field("output", "is required")
	case len(output) > verifier.MaxOutput:
		return nil, refusal.TooLarge.New("output_too_large", "an output is limited to %d bytes", verifier.MaxOutput)
	default:
		return output, nil
	}
}

func (t *tasks) check(c *server.Call, in api.TaskOutput) (result verifier.Result, err error) {
	output, badOutput := outputOf(in)
	found, err := read(t.Service, func(r state.Reader) (task.Task, error) { return task.Get(r, in.ID) })
	if err := cmp.Or(badOutput, err); err != nil {
		return result, err
	}
	if !t.mayOpen(c, found) {
		return result, refusal.Forbidden.New("not_a_party", "only the task's parties can use its spec")
	}
	spec, err := t.specOf(c, found)
	if err != nil {
		return result, err
	}
	if err := t.judge(c, found, spec.Text, func(judge verifier.Judge) { result = judge(c, output) }); err != nil {
		result = verifier.Result{Verdict: verifier.Inconclusive, Reason: err.Error()}
	}
	return result, nil
}

// judge is prepare with the version of the verifier that a task pins.
func (t *tasks) judge(ctx context.Context, found task.Task, spec []byte, then func(verifier.Judge)) error {
	if t.verifiers().Version(found.Verifier) != found.Version {
		return fmt.Errorf("this node does not run version %s of %s", found.Version, found.Verifier)
	}
	return t.prepare(ctx, found.Verifier, spec, then)
}

func (t *tasks) submit(c *server.Call, in api.TaskOutput) (api.Task, error) {
	output, err := outputOf(in)
	if err != nil {
		return api.Task{}, err
	}
	s := task.Submission{Ref: in.Ref}
	draft, err := read(t.Service, func(r state.Reader) (draft *chain.Draft, err error) {
		found, err := task.Get(r, in.ID)
		// The state is for the ledger to judge: this may be a repeat, or the acceptance may be pending.
		if err := cmp.Or(err, found.Expect(t.actor(c), found.State)); err != nil {
			return nil, err
		}
		draft, s.Output, err = t.sealPaper(r, c.Agent, in.ID+outputPaper, paper{Text: output}, readersOf(found)...)
		return draft, err
	})
	if err == nil {
		err = t.Chain.Append(c, draft)
	}
	if err != nil {
		return api.Task{}, err
	}
	return t.answer(submit(t.Service, c, task.Submit, s))
}
