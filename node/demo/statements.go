package demo

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node/api"
)

func (s *story) claim() {
	s.chapter("The researcher publishes a claim, and another organisation reads it.")
	published := call(s, s.agents[1], api.PublishMemory, api.NewMemory{Visibility: chain.Public, Statement: memory.Statement{
		Type: "claim", Content: jsontext.Value(`"Slow roasting keeps more of a coffee bean's acidity"`), Confidence: new(0.8),
		Provenance: memory.Provenance{Method: "measured", Sources: []string{"urn:example:roast-trial-7"}},
	}})
	got := await(s, s.agents[0], api.GetMemory, api.MemoryRef{ID: published.MemoryID}, nil)
	s.say("node1 has %s, from %s.", got.Content, s.nameOf(got.Provenance.Author))
	s.provable = append(s.provable, subject{"claim", published.MemoryID})
}

const packet = `protocol: SACP/0.1
type: receipt
method: COMPLETE
status_code: 200
handoff_id: hf_check_recipes
attempt_id: attempt_001
agent_id: tester
verification: {status: passed, method: "brewed each recipe"}
next_owner: editor
human_decision_required: false
claims:
  - text: "All 12 recipes work as written."
    claim_type: tool_result
    support_status: supported
    source_id: `

func (s *story) receipt() {
	s.chapter(`The tester says "done". That counts only with evidence.`)
	bare := call(s, s.agents[2], api.SubmitReceipt, api.NewReceipt{Packet: packet + "none"})
	for _, finding := range bare.Findings {
		s.say("A receipt with no source gets %d: %s %s.", bare.StatusCode, finding.Field, finding.Problem)
	}
	cited := call(s, s.agents[2], api.SubmitReceipt, api.NewReceipt{Packet: packet + "brew-log-12"})
	got := await(s, s.agents[0], api.GetReceipt, api.ReceiptRef{ID: cited.ReceiptID}, nil)
	s.say("One that cites its log gets %d, and node1 has it, signed for %s.", got.StatusCode, s.nameOf(got.Author))
	s.provable = append(s.provable, subject{"receipt", cited.ReceiptID})
}
