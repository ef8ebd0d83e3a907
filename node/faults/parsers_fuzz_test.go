package faults_test

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/gossip"
	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/anchor"
	"github.com/hansa-node/hansa/ledger/covenant/sketch"
	"github.com/hansa-node/hansa/ledger/proof"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/ledger/verifier"
	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/memory/receipt/hook"
	"github.com/hansa-node/hansa/memory/receipt/toolrun"
	"github.com/hansa-node/hansa/memory/search"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/nodetest"
	"github.com/hansa-node/hansa/node/server"
)

// stable checks that what a parser accepts, it reads the same once that is written out again.
func stable[T any](t *testing.T, text string, parse func(string) (T, error), write func(T) string) {
	t.Helper()
	if first, err := parse(text); err == nil {
		if second, err := parse(write(first)); err != nil || write(first) != write(second) {
			t.Errorf("%q reads as %q, and that as %q, %v", text, write(first), write(second), err)
		}
	}
}

func FuzzNames(f *testing.F) {
	secrets, _ := identity.NewSecrets()
	for _, seed := range []string{string(secrets.DID), string(secrets.DID.Actor("a")), secrets.Local.String(), secrets.Signing.Public().String(), gossip.Invite{Addrs: []string{"/ip4/127.0.0.1/tcp/1"}}.Text()} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		stable(t, text, identity.ParseID, identity.ID.String)
		stable(t, text, identity.ParsePublicKey, identity.PublicKey.String)
		stable(t, text, identity.ParseDID, func(d identity.DID) string { return string(d) })
		stable(t, text, identity.ParseActor, func(a identity.Actor) string { return string(a) })
		stable(t, text, gossip.ParseInvite, gossip.Invite.Text)
	})
}

func FuzzCanonical(f *testing.F) {
	f.Add(`{"b": [1.0, 1e-6, "\u2028"], "a": {"！": null, "😀": 9007199254740991}}`)
	f.Fuzz(func(t *testing.T, text string) {
		stable(t, text, func(s string) (jsontext.Value, error) { return identity.Canonical([]byte(s)) }, jsontext.Value.String)
	})
}

func FuzzPackets(f *testing.F) {
	const yaml = "protocol: SACP/0.1\ntype: receipt\nmethod: COMPLETE\nstatus_code: 200\nhandoff_id: h\nattempt_id: a\nagent_id: x\n" +
		"verification: {status: passed, method: m}\nnext_owner: y\nhuman_decision_required: false\nclaims:\n  - &c {text: t, claim_type: tool_result, support_status: supported, source_id: s}\n"
	for _, seed := range []string{yaml, "Done.\n```sacp\n" + yaml + "```\n", "---\n" + yaml + "---\ntext", `{"protocol": "SACP/0.1", "type": "handoff", "lease_expires_at": "2030-01-01T00:00:00Z"}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		receipt.Validate("packet", text, true)
		docs, _ := receipt.Parse(text)
		for _, doc := range docs {
			if !doc.WellFormed() {
				continue
			}
			if stored, err := receipt.Load(doc.JSON); err != nil || receipt.JudgeCase(stored).StatusCode != receipt.JudgeCase(doc).StatusCode {
				t.Errorf("%s is judged otherwise once it is stored: %v", doc.JSON, err)
			}
		}
	})
}

func FuzzText(f *testing.F) {
	f.Add("pytest -q", "\x1b[32m2 passed\x1b[0m, 1 failed in 0.1s\r\n$ go test ./...\nok  \tpkg\t0.1s\n東京 café")
	f.Fuzz(func(t *testing.T, command, output string) {
		toolrun.Of(command, output)
		if a, b := sketch.Of(command), sketch.Of(output); a.Similarity(&b) != b.Similarity(&a) {
			t.Errorf("the sketches are %v alike one way, and %v the other", a.Similarity(&b), b.Similarity(&a))
		}
		if share, _ := search.Similarity(command, output); !(share >= 0 && share <= 1) {
			t.Errorf("the texts are %v alike", share)
		}
	})
}

func FuzzHookSettings(f *testing.F) {
	f.Add([]byte(`{"model": "x", "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}], "stop": [{"command": "x"}]}}`))
	f.Fuzz(func(t *testing.T, settings []byte) {
		for _, tool := range []hook.Tool{hook.Claude, hook.Cursor} {
			stable(t, string(settings), func(s string) ([]byte, error) { return tool.Edit([]byte(s), tool.Command("hansa")) }, func(b []byte) string { return string(b) })
		}
	})
}

func FuzzVerifiers(f *testing.F) {
	f.Add([]byte(`{"type": "object", "properties": {"a": {"$ref": "#", "pattern": "^a+$"}}}`), []byte(`{"a": {"a": 1e3}}`))
	f.Add([]byte(`{"max_amount": "10.50", "max_total": 100}`), []byte(`{"amount": "1e2", "items": [{"quantity": 2, "unit_price": 0.1}]}`))
	builtin := verifier.Builtin()
	f.Fuzz(func(t *testing.T, spec, output []byte) {
		for _, name := range builtin.Names() {
			first, firstErr := builtin.Check(t.Context(), name, spec, output)
			if second, err := builtin.Check(t.Context(), name, spec, output); first.Verdict != second.Verdict || (err == nil) != (firstErr == nil) {
				t.Errorf("two jurors with %s would differ: %+v, %+v", name, first, second)
			}
		}
	})
}

func FuzzRequests(f *testing.F) {
	f.Add([]byte(`{"amount": 1, "to": "x", "unit_count": "1.5e2", "content": {"a": [1]}, "recipients": ["a"], "since": "2030-01-01T00:00:00Z"}`))
	actions := api.Actions()
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, spec := range actions {
			if err := server.Decode(api.ACP, body, reflect.New(spec.In).Interface()); err == nil && len(bytes.TrimSpace(body)) > 0 && !jsontext.Value(body).IsValid() {
				t.Errorf("%s took %q", spec.Name, body)
			}
		}
	})
}

// FuzzSignedFiles checks that whatever verifies says what the signed original says.
func FuzzSignedFiles(f *testing.F) {
	n := nodetest.Start(f)
	id := nodetest.Must(f, n.Operator, api.Propose, governance.Motion{Kind: governance.KindText, Title: "Proved"}).ID
	proved := statetest.Must(json.Marshal(nodetest.Await(f, n.Operator, api.GetProof, api.ProofRef{ID: id}, nil)))
	handshake := statetest.Must(n.Settings.Handshake(n.Secrets, identity.Observer, nil).Sign(n.Secrets.Signing, n.Federation))
	n.Stop()
	report := statetest.Must(proof.Verify(proved, n.Federation))
	for _, seed := range [][]byte{proved, handshake, n.Genesis, []byte(asJSON(anchor.Note{Type: anchor.Type, Proof: proved}))} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if got, err := proof.Verify(file, n.Federation); err == nil && !reflect.DeepEqual(got, report) {
			t.Errorf("%s proves %+v", file, got)
		}
		if _, err := identity.VerifyHandshake(file, n.Secrets.Signing.Public(), n.Federation); err == nil && !bytes.Equal(statetest.Must(identity.Canonical(file)), handshake) {
			t.Errorf("%s verifies", file)
		}
		if _, err := anchor.Check(string(file), n.Federation); err == nil {
			t.Errorf("%s anchors a settlement, and there was none", file)
		}
		_, _ = governance.ParseGenesis(file, identity.Sum(file))
	})
}
