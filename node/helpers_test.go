package node_test

import (
	"fmt"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/proof"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/nodetest"
)

func claim(text string) api.NewMemory {
	return api.NewMemory{Visibility: chain.Public, Statement: memory.Statement{
		Type: "claim", Content: jsontext.Value(fmt.Sprintf("%q", text)), Confidence: new(0.5), Provenance: memory.Provenance{Method: "measured"},
	}}
}

func publish(t *testing.T, n *nodetest.Node, text string) api.MemoryRef {
	t.Helper()
	return api.MemoryRef{ID: nodetest.Must(t, n.Operator, api.PublishMemory, claim(text)).MemoryID}
}

func motion(title string) governance.Motion {
	return governance.Motion{Kind: governance.KindText, Title: title}
}

func toJSON[T any](t *testing.T, v T) []byte {
	t.Helper()
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// prove gets a proof from a node and verifies it.
func prove(t *testing.T, n *nodetest.Node, id string) ([]byte, proof.Report) {
	t.Helper()
	file := toJSON(t, nodetest.Await(t, n.Operator, api.GetProof, api.ProofRef{ID: id}, nil))
	report, err := proof.Verify(file, n.Federation)
	if err != nil {
		t.Fatal(err)
	}
	return file, report
}

const receiptYAML = `protocol: SACP/0.1
type: receipt
method: COMPLETE
status_code: 200
handoff_id: hf_1
attempt_id: "001"
agent_id: tester
claims:
  - {text: The draft reads well., claim_type: inference, source_id: draft_v1, support_status: supported}
verification: {status: passed, method: review}
next_owner: editor
human_decision_required: false
`

func fromJSON[T any](t *testing.T, text []byte, v *T) {
	t.Helper()
	if err := json.Unmarshal(text, v); err != nil {
		t.Fatal(err)
	}
}
