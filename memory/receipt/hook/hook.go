// Package hook connects the Doctor to the end-of-turn hooks of Claude Code and Cursor.
//
// A hook asks for a repair at most once in a turn, and only of a report that is at fault.
package hook

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/memory/receipt/doctor"
)

// Tool is a program that runs hooks.
type Tool string

// The tools.
const (
	Claude Tool = "claude"
	Cursor Tool = "cursor"
)

const (
	claudeStop     = "Stop"
	cursorResponse = "afterAgentResponse"
	cursorStop     = "stop"
)

// event is the fields of both tools' input that matter here.
type event struct {
	Name string `json:"hook_event_name"`
	// Of Claude Code.
	LastMessage *string `json:"last_assistant_message"`
	Transcript  string  `json:"transcript_path"`
	Continued   bool    `json:"stop_hook_active"`
	// Of Cursor.
	Conversation string `json:"conversation_id"`
	Text         string `json:"text"`
	Status       string `json:"status"`
	Loops        int    `json:"loop_count"`
}

// Reply is a hook's output. The zero value lets the turn end.
type Reply struct {
	Decision string `json:"decision,omitzero"`
	Reason   string `json:"reason,omitzero"`
	Followup string `json:"followup_message,omitzero"`
}

// Handler answers hook events.
type Handler struct {
	// Diagnose judges a message, and records its receipt.
	Diagnose func(message string) (doctor.Diagnosis, error)
	// Dir keeps Cursor's last message, since its stop event does not carry one.
	Dir string
}

// Handle answers one event.
func (h Handler) Handle(tool Tool, input []byte) (reply Reply, err error) {
	var e event
	if err := json.Unmarshal(input, &e, jsontext.AllowInvalidUTF8(true)); err != nil {
		return reply, fmt.Errorf("the hook's input is not the JSON that %s sends: %w", tool, err)
	}
	kept := filepath.Join(h.Dir, identity.Sum([]byte(e.Conversation)).String())
	switch {
	case tool == Claude && e.Name != cursorStop: // Cursor can run Claude Code's hooks too
		message, err := e.claudeMessage()
		if err != nil {
			return reply, err
		}
		fix, err := h.fixFor(message)
		if fix != "" && !e.Continued {
			reply = Reply{Decision: "block", Reason: fix}
		}
		return reply, err
	case tool == Cursor && e.Name == cursorResponse:
		return reply, errors.Join(os.MkdirAll(h.Dir, 0o700), os.WriteFile(kept, []byte(e.Text), 0o600))
	case tool == Cursor && e.Name == cursorStop:
		message, err := os.ReadFile(kept)
		if errors.Is(err, fs.ErrNotExist) {
			return reply, nil
		} else if err := errors.Join(err, os.Remove(kept)); err != nil {
			return reply, err
		}
		fix, err := h.fixFor(string(message))
		if e.Status == "completed" && e.Loops == 0 {
			reply.Followup = fix
		}
		return reply, err
	}
	return reply, nil
}

func (h Handler) fixFor(message string) (string, error) {
	if strings.TrimSpace(message) == "" {
		return "", nil
	}
	d, err := h.Diagnose(message)
	if !d.Repairable {
		return "", err
	}
	var b strings.Builder
	fmt.Fprintf(&b, "Your report got SACP status %d (%s).\n", d.StatusCode, d.StatusText)
	for _, f := range d.Findings[:min(len(d.Findings), 5)] {
		fmt.Fprintf(&b, "- %s %q %s.\n", f.Field, f.Quote, f.Problem)
	}
	return b.String() + "Required fix: " + d.RequiredFix, err
}

// claudeMessage falls back to the transcript for versions that do not send the message.
func (e event) claudeMessage() (string, error) {
	if e.LastMessage != nil {
		return *e.LastMessage, nil
	}
	file, err := os.Open(e.Transcript)
	if err != nil {
		return "", err
	}
	defer file.Close()
	_, _ = file.Seek(-receipt.MaxFile, io.SeekEnd) // a shorter file is read from its start
	tail, err := io.ReadAll(io.LimitReader(file, receipt.MaxFile))
	for _, line := range slices.Backward(bytes.Split(tail, []byte("\n"))) {
		var entry struct {
			Type    string `json:"type"`
			Message struct {
				Content jsontext.Value `json:"content"`
			} `json:"message"`
		}
		var parts []struct {
			Text string `json:"text"`
		}
		if json.Unmarshal(line, &entry) != nil {
			continue
		}
		if entry.Type == "user" {
			break // what lies before is another turn's
		}
		if entry.Type == "assistant" && json.Unmarshal(entry.Message.Content, &parts) == nil {
			var text strings.Builder
			for _, part := range parts {
				text.WriteString(part.Text + "\n")
			}
			return text.String(), err
		}
	}
	return "", err
}
