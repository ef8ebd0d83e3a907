package service

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/credit/task"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

var causes = map[task.Cause]string{
	task.OutputValid:    "The jury found the output valid",
	task.OutputInvalid:  "The jury found the output invalid",
	task.OutputWithheld: "The jury could not obtain the output",
	task.NoOutput:       "No output was submitted by the deadline",
	task.NoVerdict:      "No quorum of the jury agreed on a verdict",
	task.JuryBroken:     "Too many jurors have left the federation",
	task.SpecRefused:    "The jury could not use the spec",
	task.NotAccepted:    "The offer was not accepted in time",
	task.Withdrawn:      "The client withdrew the offer",
	task.Declined:       "The executor declined the offer",
}

// answer returns a task that a call has just changed, without its texts.
func (t *tasks) answer(found task.Task, err error) (api.Task, error) {
	view := api.Task{Task: found, Reason: causes[found.Cause]}
	if found.State == task.Rewarded || found.State == task.Slashed {
		view.Valid = new(found.State == task.Rewarded)
	}
	if err == nil && found.State.Final() {
		view.Receipt, err = identity.Marshal(receiptOf(found))
	}
	return view, err
}

// receiptOf is made from the ledger alone, so every node gives the same one, and the task's proof backs it.
func receiptOf(t task.Task) receipt.Receipt {
	status, verification := receipt.NoAction, receipt.NotRun
	switch {
	case t.State == task.Rewarded:
		status, verification = receipt.Completed, receipt.Passed
	case t.Cause == task.NoOutput:
		status = receipt.LeaseExpired
	case t.State == task.Slashed:
		status, verification = receipt.AgentError, receipt.Failed
	case t.State == task.Refunded:
		status, verification = receipt.MissingEvidence, receipt.Blocked
	}
	r := receipt.New(status, t.ID, "attempt_001", string(t.Executor))
	r.ProcessedAt, r.SourceFingerprint, r.NextOwner = t.SettledAt.Format(time.RFC3339Nano), t.Spec.Digest.String(), string(t.Client)
	r.Verification = receipt.Verification{Status: verification, Method: t.Verifier + " " + t.Version, EvidenceID: t.ID, Reason: causes[t.Cause]}
	r.Claims = []receipt.Claim{{
		Text:      fmt.Sprintf("%s, and the task is %s.", causes[t.Cause], t.State),
		ClaimType: receipt.ToolResult, SourceID: t.ID, SupportStatus: receipt.Supported,
	}}
	return r
}

// mayOpen keeps a task's texts from the node's other agents.
func (t *tasks) mayOpen(c *server.Call, found task.Task) bool {
	return c.Operator || t.actor(c) == found.Client || t.actor(c) == found.Executor
}

// reasonFor returns the reason that most jurors gave, since any one of them may lie.
func (t *tasks) reasonFor(r state.Reader, found task.Task) string {
	best, given := causes[found.Cause], map[string]int{}
	for _, j := range found.Jury {
		if p, _, err := t.unseal(r, found.ID+reasonPaper, j.Reason); err == nil {
			reason := strings.ToValidUTF8(string(p.Text), "?")
			if given[reason]++; given[reason] > given[best] && 3*given[reason] > len(found.Jury) {
				best = reason
			}
		}
	}
	return best
}

func (t *tasks) get(c *server.Call, q api.TaskQuery) (api.Task, error) {
	if q.Wait {
		if _, err := t.until(c, q.ID, func(found task.Task) bool { return found.State != task.Submitted }); err != nil {
			return api.Task{}, err
		}
	}
	return read(t.Service, func(r state.Reader) (api.Task, error) {
		view, err := t.answer(task.Get(r, q.ID))
		if view.SecondsLeft = int64(task.TimeLeft(r, q.ID) / time.Second); err != nil || !t.mayOpen(c, view.Task) {
			return view, err
		}
		// A text that is not here, or not for this node, is left out.
		spec, _ := t.openPaper(r, q.ID+specPaper, view.Spec)
		output, _ := t.openPaper(r, q.ID+outputPaper, view.Output)
		view.Description, view.SpecText, view.OutputText = spec.Description, string(spec.Text), string(output.Text)
		if view.State.Final() && view.State != task.Rewarded {
			view.Reason = t.reasonFor(r, view.Task)
		}
		return view, nil
	})
}

func (t *tasks) list(c *server.Call, q api.TasksQuery) (page api.Page[task.Task], err error) {
	limit, _, err := pageOf(q.Paging)
	if err == nil && q.Party != "" {
		q.Party, err = t.whose(c, "party", q.Party)
	}
	if states := []task.State{"", task.Offered, task.Open, task.Submitted, task.Rewarded, task.Slashed, task.Refunded, task.Cancelled}; !slices.Contains(states, q.State) {
		err = refusal.Field("state", "must be one of %v", states[1:])
	}
	if err != nil {
		return page, err
	}
	return read(t.Service, func(r state.Reader) (api.Page[task.Task], error) {
		page.NextCursor = q.Cursor
		for position, id := range task.Newest(r, q.Party, q.Cursor) {
			if position == q.Cursor || q.State != "" && q.State.Final() == task.IsLive(r, id) {
				continue
			}
			if found, _ := task.Get(r, id); q.State == "" || found.State == q.State {
				page.Items = append(page.Items, found)
			}
			if page.NextCursor = position; len(page.Items) == limit {
				break
			}
		}
		return page, nil
	})
}

func (t *tasks) listVerifiers(*server.Call, api.None) (api.Verifiers, error) {
	return read(t.Service, func(r state.Reader) (api.Verifiers, error) {
		list, missing := api.Verifiers{Items: task.Supported(r)}, t.verifiers().Missing
		for _, name := range slices.Sorted(maps.Keys(missing)) {
			list.Missing = append(list.Missing, api.MissingVerifier{Name: name, Reason: missing[name].Error()})
		}
		return list, nil
	})
}
