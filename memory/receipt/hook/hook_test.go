package hook_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/hansa-node/hansa/memory/receipt/doctor"
	"github.com/hansa-node/hansa/memory/receipt/hook"
)

func TestEditKeepsOtherSettings(t *testing.T) {
	const theirs = `{"z":1.50,"version":1,"hooks":{"Stop":[{"hooks":[{"command":"a && b"}]}],"stop":[{"command":"c"}]},"a":12345678901234567890}`
	for _, tool := range []hook.Tool{hook.Claude, hook.Cursor} {
		command := tool.Command("/my bin/hansa")
		once, err := tool.Edit([]byte(theirs), command)
		twice, _ := tool.Edit(once, command)
		removed, _ := tool.Edit(twice, "")
		squeeze := strings.NewReplacer(" ", "", "\n", "").Replace
		if err != nil || !strings.Contains(string(once), command) || string(once) != string(twice) || squeeze(string(removed)) != squeeze(theirs) {
			t.Errorf("%s: %v\n%s\n%s", tool, err, twice, removed)
		}
		if _, err := tool.Edit([]byte("{ // a comment\n}"), command); err == nil {
			t.Error("broken settings were replaced")
		}
	}
}

func TestARepairIsAskedForOnce(t *testing.T) {
	h := hook.Handler{Dir: t.TempDir(), Diagnose: func(message string) (doctor.Diagnosis, error) {
		return doctor.Diagnose([]byte(message), doctor.Options{})
	}}
	transcript := filepath.Join(t.TempDir(), "t.jsonl")
	if err := os.WriteFile(transcript, []byte(`{"type":"assistant","message":{"content":[{"type":"text","text":"Done."}]}}`+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const response = `{"hook_event_name":"afterAgentResponse","conversation_id":"../c","text":"All tests pass."}`
	for _, step := range []struct {
		tool  hook.Tool
		input string
		asks  bool
	}{
		{hook.Claude, `{"last_assistant_message":"All tests pass."}`, true},
		{hook.Claude, `{"last_assistant_message":"All tests pass.","stop_hook_active":true}`, false},
		{hook.Claude, `{"last_assistant_message":"Which file do you mean?"}`, false},
		{hook.Claude, `{"last_assistant_message":"I couldn't fix it."}`, false},
		{hook.Claude, `{"transcript_path":` + strconv.Quote(transcript) + `}`, true},
		{hook.Cursor, response, false},
		{hook.Cursor, `{"hook_event_name":"stop","conversation_id":"../c","status":"completed","loop_count":0}`, true},
		{hook.Cursor, response, false},
		{hook.Cursor, `{"hook_event_name":"stop","conversation_id":"../c","status":"completed","loop_count":1}`, false},
	} {
		if reply, err := h.Handle(step.tool, []byte(step.input)); err != nil || strings.Contains(reply.Reason+reply.Followup, "Required fix") != step.asks {
			t.Errorf("%s: %+v, %v", step.input, reply, err)
		}
	}
}
