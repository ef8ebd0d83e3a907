package receipt_test

import (
	"strings"
	"testing"

	"github.com/hansa-node/hansa/memory/receipt"
)

const good = `protocol: SACP/0.1
type: receipt
method: COMPLETE
status_code: 200
handoff_id: 010
attempt_id: 1.10
agent_id: 2027-01-02
claims:
  - {text: Tests pass., claim_type: tool_result, source_id: run_7, support_status: supported}
verification: {status: passed, method: go test}
next_owner: editor
human_decision_required: False
`

func TestJudge(t *testing.T) {
	for _, c := range []struct {
		old, changed, field string
		status              int
	}{
		{"", "", "", 200},
		{"\n", "\r\n", "", 200},
		{"status_code: 200", "status_code: 500", "", 500},
		{"run_7", "None", "claims[0].source_id", 412},
		{"passed", "failed", "verification.status", 412},
		{"editor", `" TBD "`, "next_owner", 400},
		{"handoff_id: 010\n", "", "handoff_id", 400},
		{"SACP/0.1", "SACP/0.2", "protocol", 400},
	} {
		doc, err := receipt.Parse([]byte(strings.ReplaceAll(good, c.old, c.changed)))
		got, _ := receipt.Judge(doc)
		if err != nil || got.StatusCode != c.status || (len(got.Findings) > 0) != (c.field != "") || c.field != "" && got.Findings[0].Field != c.field {
			t.Errorf("%q as %q: %+v, %v", c.old, c.changed, got, err)
		}
	}
}

func TestYAMLKeepsWhatWasTypedAndMeansTheSameAsJSON(t *testing.T) {
	doc, err := receipt.Parse([]byte("\ufeff" + good))
	again, againErr := receipt.Parse(doc)
	for _, want := range []string{`"handoff_id":"010"`, `"attempt_id":"1.10"`, `"agent_id":"2027-01-02"`, `"status_code":200`, `"human_decision_required":false`} {
		if err != nil || againErr != nil || !strings.Contains(string(doc), want) || string(again) != string(doc) {
			t.Errorf("want %s in %s, %v", want, doc, err)
		}
	}
}
