package demo

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/ledger/credit"
	"github.com/hansa-node/hansa/ledger/credit/task"
	"github.com/hansa-node/hansa/ledger/verifier"
	"github.com/hansa-node/hansa/node/api"
)

const summarySchema = `{"type": "object", "required": ["summary", "risk"],
	"properties": {"summary": {"type": "string"}, "risk": {"enum": ["low", "medium", "high"]}}}`

func (s *story) bond() {
	s.chapter("The editor offers the researcher two bonded tasks. The four governors are the jury.")
	editor, researcher := s.agents[0], s.agents[1]
	executor := s.dids[1].Actor(agentNames[1])
	call(s, s.Operators[0], api.TransferCredits, credit.Payment{To: s.dids[0].Actor(agentNames[0]), Amount: 10})
	call(s, s.Operators[0], api.TransferCredits, credit.Payment{To: executor, Amount: 100})
	call(s, researcher, api.StakeCredits, credit.Amount{Amount: 100})
	s.say("The researcher stakes 100 credits. Each task has a bond of 25 and a reward of 5, and wants JSON that fits a schema.")
	for _, try := range []struct{ name, output string }{{"slash", `"not json"`}, {"reward", `{"summary": "Ship it", "risk": "low"}`}} {
		offered := call(s, editor, api.OfferTask, api.NewTask{
			Spec: jsontext.Value(summarySchema), Terms: task.Terms{Executor: executor, Bond: 25, Reward: 5, Verifier: verifier.JSONSchema},
		})
		ref := task.Ref{ID: offered.ID}
		call(s, researcher, api.AcceptTask, ref)
		call(s, researcher, api.SubmitOutput, api.TaskOutput{Ref: ref, Output: jsontext.Value(try.output)})
		done := await(s, researcher, api.GetTask, api.TaskQuery{Ref: ref, Wait: true}, func(t api.Task) bool { return t.State.Final() })
		s.say("For %s it is %s. %s.", try.output, done.State, done.Reason)
		s.provable = append(s.provable, subject{try.name, ref.ID})
	}
	theirs := call(s, researcher, api.GetCredits, api.AccountRef{})
	ours := call(s, researcher, api.GetCredits, api.AccountRef{Account: s.dids[0].Actor(agentNames[0])})
	s.say("The researcher is left with %d staked and %d free. The editor, who had 10, has %d.", theirs.Staked, theirs.Free, ours.Free)
}
