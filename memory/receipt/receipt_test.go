package receipt_test

import (
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"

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

func parse(t *testing.T, text string) []receipt.Document {
	t.Helper()
	docs, err := receipt.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return docs
}

func TestJudge(t *testing.T) {
	for _, c := range []struct {
		old, changed, field string
		status, line        int
	}{
		{"status_code: 200", "status_code: 500", "", 500, 0},
		{"run_7", "user_manual", "", 200, 0},
		{"run_7", "None", "claims[0].source_id", 412, 9},
		{"run_7", "user_message_3", "claims[0].source_id", 412, 9},
		{"run_7", "model_reasoning", "claims[0].source_id", 412, 9},
		{"passed", "failed", "verification.status", 412, 10},
		{"passed", "not_run, reason: no time", "claims[0].text", 412, 9},
		{"Tests pass.", "I published the package.", "claims[0].text", 412, 9},
		{"Tests pass.", "Nothing was published.", "", 200, 0},
		{"editor", `" TBD "`, "next_owner", 400, 11},
		{"handoff_id: 010\n", "", "handoff_id", 400, 1},
		{"COMPLETE", "FAIL", "status_code", 400, 4},
		{"False", "no", "human_decision_required", 400, 12},
		{"False\n", "False\nextensions: {vendor.x.status_code: 500}", "extensions.vendor.x.status_code", 200, 13},
		{"False\n", "False\nextensions: {sacp.chain.decisions: [agent_self_review]}", "extensions.sacp.chain.decisions", 412, 13},
	} {
		got := receipt.Judge(parse(t, strings.ReplaceAll(good, c.old, c.changed))[0], nil)
		if first := append(got.Findings, receipt.Finding{})[0]; got.StatusCode != c.status || first.Field != c.field || first.Line != c.line {
			t.Errorf("%q as %q: %+v", c.old, c.changed, got)
		}
	}
}

func TestEveryFormMeansTheSame(t *testing.T) {
	want := parse(t, good)[0].JSON
	if !strings.Contains(string(want), `"handoff_id":"010","attempt_id":"1.10","agent_id":"2027-01-02"`) {
		t.Errorf("what was typed is lost: %s", want)
	}
	block := "Here it is.\n\n```sacp\n" + good + "```\nThanks.\n"
	for text, count := range map[string]int{
		string(want): 1, block: 1, block + block: 2, good + "---\n" + good: 2, "---\n" + good + "---\n# Log\nDone.\n": 1,
		"\ufeff" + strings.ReplaceAll(block, "\n", "\r\n"): 1, "- item\n  " + strings.ReplaceAll(block, "\n", "\n  "): 1,
	} {
		docs := parse(t, text)
		if len(docs) != count || string(docs[count-1].JSON) != string(want) {
			t.Errorf("%q gives %d packets, the last %s", text, len(docs), docs[len(docs)-1].JSON)
		}
	}
	if v := receipt.Validate("", []byte(block+strings.Replace(block, "editor", "later", 1)), false); len(v.Errors) != 1 || v.Errors[0].Line != 31 {
		t.Errorf("%+v", v)
	}
}

func TestHostileInputIsRefusedByName(t *testing.T) {
	for text, cause := range map[string]string{
		good + "status_code: 412\n":                               `line 13: duplicate key "status_code"`,
		"{\"a\": 1,\n\"a\": 2}":                                   `line 2: duplicate key "a"`,
		"a: &a [x, x]\nb: &b [*a, *a]\nc: [*b, *b]":               "aliases",
		"a: " + strings.Repeat("[", 99) + strings.Repeat("]", 99): "deeper",
		"a: " + strings.Repeat("x", receipt.MaxPacket):            "limited to",
	} {
		if _, err := receipt.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40q: got %v, want %q", text, err, cause)
		}
	}
}

func TestTheSchemasRequireWhatTheValidatorDoes(t *testing.T) {
	head, _, _ := strings.Cut(good, "claims")
	envelope := strings.Replace(head, "receipt", "handoff", 1) +
		"resource_type: task\nresource_id: a\ncreated_at: 2027-01-02\nsource_fingerprint: f\ncontent_type: text/plain\n"
	for name, packet := range map[string]string{"receipt": good, "envelope": envelope} {
		var schema jsonschema.Schema
		file, _ := os.ReadFile("../../docs/schemas/sacp-" + name + ".json")
		if err := schema.UnmarshalJSON(file); err != nil {
			t.Fatal(err)
		}
		resolved, err := schema.Resolve(nil)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(packet + "# nothing is left out\n") {
			if strings.HasPrefix(line, "claims") {
				continue
			}
			doc := parse(t, strings.Replace(packet, line, "", 1))[0]
			var instance map[string]any
			if err := json.Unmarshal(doc.JSON, &instance); err != nil || (resolved.Validate(instance) == nil) != doc.WellFormed() {
				t.Errorf("they disagree on a %s without %q", name, line)
			}
		}
	}
}
