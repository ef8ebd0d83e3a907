package demo

import (
	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
)

const settlementProof = "settlement"

// book is the covenant of the story, and the editor as its owner.
type book struct {
	api.CovenantRef
	owner *client.Client
}

// member returns an agent acting as a member. An agent that joined with its own token needs no session.
func (b book) member(agent *client.Client, id string) *client.Client {
	return agent.With(api.HeaderCovenantID, b.CovenantID).With(api.HeaderAgentID, id)
}

func (s *story) move(b book, to covenant.State) {
	call(s, b.owner, api.MoveCovenant, api.Transition{CovenantRef: b.CovenantRef, Move: covenant.Move{Target: covenant.Label(to)}})
}

func (s *story) earn() (b book) {
	s.chapter("The editor opens a covenant for a coffee guide. The others join from their own nodes and earn Ink.")
	made := call(s, s.agents[0], api.CreateCovenant, api.NewCovenant{Title: "A guide to coffee", OwnerPlatformID: "demo:editor"})
	if s.err != nil {
		return b
	}
	b.CovenantID = made.Covenant.ID
	b.owner = b.member(s.agents[0], made.OwnerAgentID).With(api.HeaderOwnerToken, made.Covenant.OwnerToken)
	work := []struct {
		tier       covenant.Label
		multiplier covenant.Decimal
		words      int64
		member     *client.Client
	}{{tier: "author", multiplier: "3", words: 400}, {tier: "reviewer", multiplier: "1.5", words: 200}}
	for _, w := range work {
		call(s, b.owner, api.AddTier, api.NewTier{CovenantRef: b.CovenantRef, NewTier: covenant.NewTier{ID: w.tier, Multiplier: w.multiplier}})
	}
	s.move(b, covenant.Open)
	for i, w := range work {
		agent := s.agents[i+1]
		await(s, agent, api.GetCovenant, b.CovenantRef, nil)
		id := call(s, agent, api.JoinCovenant, api.NewMember(b.CovenantID, "demo:"+agentNames[i+1], w.tier)).Member.AgentID
		call(s, b.owner, api.ApproveAgent, covenant.Admission{Agent: covenant.Label(id)})
		work[i].member = b.member(agent, id)
	}
	s.move(b, covenant.Active)
	for i, w := range work {
		draft := call(s, w.member, api.ProposePassage, api.Units(w.words)).Receipt.Detail.DraftID
		award := call(s, b.owner, api.ApproveDraft, api.Accept(draft, w.words)).Receipt
		s.say("The %s, as %s (x%s), has %d words approved: %d Ink.", agentNames[i+1], w.tier, w.multiplier, w.words, award.Tokens)
	}
	return b
}

func (s *story) settle(b book) {
	s.chapter("The covenant settles without node4.")
	s.move(b, covenant.Locked)
	id := call(s, b.owner, api.GenerateOutput, api.NewOutput{}).Receipt.Detail.OutputID
	state := call(s, b.owner, api.ConfirmOutput, api.Confirm(id)).Receipt.Detail.Status
	var entry struct {
		Result covenant.Output `json:"result"`
	}
	proved := await(s, s.agents[0], api.GetProof, api.ProofRef{ID: id}, nil)
	s.try(func() error { return json.Unmarshal(proved.Entry.Value, &entry) })
	s.say("It is %s. The editor, as owner, gets %s%%.", state, entry.Result.OwnerPct)
	for _, share := range entry.Result.Distributions {
		s.say("For %d Ink, %s gets %s%%.", share.Tokens, s.nameOf(share.Account), share.FinalPct)
	}
	s.provable = append(s.provable, subject{settlementProof, id})
}
