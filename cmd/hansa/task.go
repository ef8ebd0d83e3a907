package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/credit/task"
	"github.com/hansa-node/hansa/ledger/verifier"
	"github.com/hansa-node/hansa/node/api"
)

func init() { addCommand(groupWorking, "task", &taskCmd{}, "Offer, accept and settle bonded tasks.") }

type taskCmd struct {
	List   taskListCmd   `cmd:"" default:"withargs" help:"List tasks, newest first."`
	Show   taskShowCmd   `cmd:"" help:"Show a task."`
	Offer  taskOfferCmd  `cmd:"" help:"Offer a task to an executor. The reward is locked."`
	Accept taskAcceptCmd `cmd:"" help:"Accept an offer. The bond is locked."`
	Cancel taskCancelCmd `cmd:"" help:"Withdraw or decline an offer."`
	Check  taskCheckCmd  `cmd:"" help:"Run a verifier offline. It exits 0 only for a valid output."`
	Submit taskSubmitCmd `cmd:"" help:"Submit the one output, and wait for the verdict."`
}

// quotedText reads a text file as a JSON string.
func quotedText(name string, limit int64) (jsontext.Value, error) {
	text, err := readText(name, limit)
	if err != nil {
		return nil, err
	}
	quoted, err := jsontext.AppendQuote(nil, text)
	if err != nil {
		return nil, fmt.Errorf("%s is not UTF-8 text", name)
	}
	return quoted, nil
}

func printLines(p *page, label, text string) {
	for line := range strings.Lines(text) {
		p.row(label, strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
		label = ""
	}
}

func printTask(p *page, t api.Task) {
	p.row("Task", t.ID)
	p.row("State", t.State)
	printLines(p, "Reason", t.Reason)
	if t.SecondsLeft > 0 {
		p.row("Deadline", fmt.Sprint("in ", time.Duration(t.SecondsLeft)*time.Second))
	}
	p.row("Client", t.Client)
	p.row("Executor", t.Executor)
	p.row("Terms", fmt.Sprintf("bond %d, reward %d, judged by %s %s", t.Bond, t.Reward, t.Verifier, t.Version))
	if t.Covenant != "" {
		p.row("Covenant", strings.TrimSpace(fmt.Sprintf("%d units in %s; %d tokens earned %s", t.Units, t.Covenant, t.Tokens, t.NoTokens)))
	}
	printLines(p, "Work", t.Description)
	for _, j := range t.Jury {
		if j.Verdict != "" {
			p.row("Verdict", fmt.Sprintf("%s says %s", j.DID, j.Verdict))
		}
	}
}

type taskListCmd struct {
	Party identity.Actor `placeholder:"DID" help:"Only tasks with this client or executor, or \"me\"."`
	State task.State     `help:"Only tasks in this state."`
	paging
}

func (c *taskListCmd) Run(e *env) error {
	return show(e, api.ListTasks, api.TasksQuery{Party: c.Party, State: c.State, Paging: api.Paging(c.paging)}, func(p *page, list api.Page[task.Task]) {
		p.row("ID", "STATE", "BOND", "REWARD", "VERIFIER", "OFFERED")
		for _, t := range list.Items {
			p.row(t.ID, t.State, t.Bond, t.Reward, t.Verifier, t.OfferedAt)
		}
		c.more(p, len(list.Items), list.NextCursor)
	})
}

type taskArg struct {
	ID string `arg:"" id:"" help:"The task's id."`
}

type taskShowCmd struct {
	taskArg
	Spec bool `help:"Print only the spec, as for \"hansa task check\"."`
}

func (c *taskShowCmd) Run(e *env) error {
	return show(e, api.GetTask, api.TaskQuery{Ref: task.Ref(c.taskArg)}, func(p *page, t api.Task) {
		if !c.Spec {
			printTask(p, t)
			return
		}
		for line := range strings.Lines(t.SpecText) { // tabs can matter, so they are kept
			cells := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
			for i := range cells {
				cells[i] = plain(cells[i])
			}
			fmt.Fprintln(e.stdout, strings.Join(cells, "\t"))
		}
	})
}

type taskOfferCmd struct {
	Executor    identity.Actor `required:"" placeholder:"DID" help:"Who is asked: a DID, or the name of one of this node's agents."`
	Verifier    string         `required:"" placeholder:"NAME" help:"What judges the output; see \"hansa verifier list\"."`
	Spec        string         `required:"" placeholder:"FILE" help:"The verifier's spec. For json_schema it is the schema."`
	Bond        credits        `required:"" help:"What the executor loses to you for an invalid output."`
	Reward      credits        `help:"What you pay for a valid one."`
	Description string         `help:"What the work is."`
	Covenant    string         `placeholder:"ID" help:"A covenant in which a valid output earns tokens."`
	Units       int64          `help:"With --covenant: the size of the work."`
	AcceptIn    time.Duration  `default:"24h" help:"How long the offer stands."`
	WorkIn      time.Duration  `default:"24h" help:"How long the executor has."`
	VerifyIn    time.Duration  `default:"1h" help:"How long the jury has."`
}

func (c *taskOfferCmd) Run(e *env) error {
	spec, err := quotedText(c.Spec, verifier.MaxSpec)
	if err != nil {
		return err
	}
	if min(c.AcceptIn, c.WorkIn, c.VerifyIn) < time.Second {
		return errors.New("each window must be at least a second")
	}
	return show(e, api.OfferTask, api.NewTask{Description: c.Description, Spec: spec, Terms: task.Terms{
		Executor: c.Executor, Bond: int64(c.Bond), Reward: int64(c.Reward), Verifier: c.Verifier, Covenant: c.Covenant, Units: c.Units,
		AcceptSeconds: int64(c.AcceptIn / time.Second), WorkSeconds: int64(c.WorkIn / time.Second), VerifySeconds: int64(c.VerifyIn / time.Second),
	}}, printTask)
}

type (
	taskAcceptCmd struct{ taskArg }
	taskCancelCmd struct{ taskArg }
)

func (c *taskAcceptCmd) Run(e *env) error {
	return show(e, api.AcceptTask, task.Ref(c.taskArg), printTask)
}
func (c *taskCancelCmd) Run(e *env) error {
	return show(e, api.CancelTask, task.Ref(c.taskArg), printTask)
}

type taskSubmitCmd struct {
	taskArg
	Output string `required:"" placeholder:"FILE" help:"The output, or - for standard input."`
}

func (c *taskSubmitCmd) Run(e *env) error {
	output, err := quotedText(c.Output, verifier.MaxOutput)
	if err != nil {
		return err
	}
	ref := task.Ref(c.taskArg)
	t, err := call(e, api.SubmitOutput, api.TaskOutput{Ref: ref, Output: output})
	for began := time.Now(); err == nil && t.State == task.Submitted && time.Since(began) < time.Minute; {
		t, err = call(e, api.GetTask, api.TaskQuery{Ref: ref, Wait: true})
	}
	if err == nil {
		err = emit(e, t, printTask)
	}
	if err == nil && t.State.Final() && t.State != task.Rewarded {
		err = exitStatus(1)
	}
	return err
}

type taskCheckCmd struct {
	Verifier string `required:"" placeholder:"NAME" help:"The verifier."`
	Spec     string `required:"" placeholder:"FILE" help:"Its spec. For json_schema it is the schema."`
	Output   string `required:"" placeholder:"FILE" help:"The output, or - for standard input."`
}

func (c *taskCheckCmd) Run(e *env) error {
	spec, specErr := readText(c.Spec, verifier.MaxSpec)
	output, err := readText(c.Output, verifier.MaxOutput)
	if err := errors.Join(specErr, err); err != nil {
		return err
	}
	set := verifier.Builtin()
	if verifier.RunsTools(c.Verifier) {
		external, err := e.home().Verifiers()
		if err != nil {
			return err
		}
		set = verifier.WithTools(e, external, c.Verifier)
	}
	result, err := set.Check(e, c.Verifier, spec, output)
	if err == nil {
		err = emit(e, result, func(p *page, r verifier.Result) {
			p.row("Verdict", r.Verdict)
			printLines(p, "Reason", r.Reason)
		})
	}
	if err == nil && result.Verdict != verifier.Valid {
		err = exitStatus(1)
	}
	return err
}
