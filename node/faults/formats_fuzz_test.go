package faults_test

import (
	"bytes"
	"errors"
	"io"
	"math/big"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/fxamacker/cbor/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/zstd"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/identity/keyring"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/ledger/twin"
	"github.com/hansa-node/hansa/ledger/twin/forge"
	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/memory/receipt/capture"
	"github.com/hansa-node/hansa/node/backup"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/mcp"
)

// stableJSON is stable for a type that reads itself from JSON.
func stableJSON[T any](t *testing.T, text string) {
	t.Helper()
	stable(t, text, func(s string) (v T, err error) { return v, json.Unmarshal([]byte(s), &v) }, asJSON[T])
}

func asJSON[T any](v T) string { return string(statetest.Must(json.Marshal(v))) }

func FuzzValues(f *testing.F) {
	for _, seed := range []string{"-12.50e+2", "999999999999999", `"tier:α"`, `[{"tool_name": "t", "formula": "1", "base_rate": 2}]`, "2030-01-01 10:00+02:00", state.Seq(7), asJSON(identity.Signature{1})} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		stableJSON[covenant.Label](t, text)
		stableJSON[covenant.RuleList](t, text)
		stableJSON[identity.Signature](t, text)
		stableJSON[identity.PrivateKey](t, text)
		var d covenant.Decimal
		if json.Unmarshal([]byte(text), &d) == nil && d != "" {
			if want, ok := new(big.Rat).SetString(strings.TrimSpace(text)); !ok || d.Rat().Cmp(want) != 0 {
				t.Errorf("%q is read as %v", text, d.Rat())
			}
		}
		if n, ok := state.ParseSeq(text); ok {
			if again, _ := state.ParseSeq(state.Seq(n)); again != n {
				t.Errorf("%q is read as %d, and then as %d", text, n, again)
			}
		}
		if at, ok := receipt.ParseTime(text); ok {
			if again, _ := receipt.ParseTime(at.Format(time.RFC3339Nano)); !again.Equal(at) {
				t.Errorf("%q is read as %v, and then as %v", text, at, again)
			}
		}
	})
}

func FuzzForges(f *testing.F) {
	f.Add("push", `{"ref": "refs/heads/main", "after": "1", "commits": [{"author": {"username": "a", "email": "A@example.org"}}]}`)
	f.Add("pull_request", `{"action": "closed", "pull_request": {"merged": true}, "object_kind": "merge_request", "object_attributes": {"action": "merge"}}`)
	f.Add("git@example.org:a/b.git", `{"branch": "main", "paths": [{"glob": "docs/**", "tier_id": "t"}], "exclude": ["*.{a,b}"]}`)
	f.Add("1+a@users.noreply.github.com", "")
	f.Fuzz(func(t *testing.T, word, body string) {
		h := http.Header{}
		for _, name := range []string{"X-GitHub-Event", "X-Gitea-Event", "X-Hub-Signature-256", "X-Gitea-Signature", "X-Gitlab-Token", "Webhook-Signature"} {
			h.Set(name, word)
		}
		for _, from := range []forge.Forge{forge.GitHub, forge.GitLab, forge.Gitea} {
			if e, _ := from.Read(h, []byte(body)); from.Signed(h, []byte(body), identity.NewToken()) || e.Actor != "" && !strings.HasPrefix(e.Actor, string(from)+":") {
				t.Errorf("%s took it as signed, or as by %q", from, e.Actor)
			}
		}
		stable(t, body, func(s string) (twin.Rules, error) { return twin.ParseRules(s, "code") }, asJSON)
		if !twin.SameRepository(word, word) || twin.PlatformID(word) == "" {
			t.Errorf("%q is the address %q, and the person %q", word, twin.WebURL(word), twin.PlatformID(word))
		}
	})
}

func FuzzMask(f *testing.F) {
	f.Add("abcabcabc", "xabcabc", "abc\n")
	f.Fuzz(func(t *testing.T, secret, before, after string) {
		masked := capture.SecretsOf([]string{"API_TOKEN=" + secret, "PROXY=" + before}).Mask(before + secret + after)
		if len(secret) >= 6 && !strings.HasPrefix(masked[len(before):], strings.Repeat("*", len(secret))) {
			t.Errorf("some of %q shows in %q", secret, masked)
		}
	})
}

// FuzzSealed checks that nothing opens but what was sealed.
func FuzzSealed(f *testing.F) {
	const plain = "personal"
	secrets, _ := identity.NewSecrets()
	keys := statetest.Must(keyring.OpenLocal(filepath.Join(f.TempDir(), "key"), true))
	f.Add(statetest.Must(keyring.Seal(keys, nil, []byte(plain))))
	f.Add([]byte(asJSON(statetest.Must(identity.NewBox("", []byte(plain), secrets.Sealing.Public())))))
	f.Fuzz(func(t *testing.T, sealed []byte) {
		if got, err := keyring.Open(keys, nil, sealed); err == nil && string(got) != plain {
			t.Errorf("it opens as %q", got)
		}
		if box, err := identity.Unmarshal[identity.Box](sealed); err == nil {
			if got, err := secrets.OpenBox("", box); err == nil && string(got) != plain {
				t.Errorf("the box opens as %q", got)
			}
		}
	})
}

// FuzzBackups restores what a backup holds under its encryption.
func FuzzBackups(f *testing.F) {
	key, packer := statetest.Must(age.GenerateX25519Identity()), statetest.Must(zstd.NewWriter(nil))
	type item struct {
		_    struct{} `cbor:",toarray"`
		Part int
		Rows [][2][]byte
	}
	seed := statetest.Must(cbor.Marshal(backup.Header{Format: "hansa/backup/1"}))
	for i, name := range []string{"n/row", "b/row", config.GenesisFile} {
		seed = append(seed, statetest.Must(cbor.Marshal(item{Part: i + 1, Rows: [][2][]byte{{[]byte(name), []byte("{}")}}}))...)
	}
	f.Add(seed)
	f.Add(bytes.Replace(seed, []byte(config.GenesisFile), []byte("../"+config.GenesisFile[3:]), 1))
	f.Fuzz(func(t *testing.T, inside []byte) {
		var file bytes.Buffer
		sealed := statetest.Must(age.Encrypt(&file, key.Recipient()))
		if statetest.Must(sealed.Write(packer.EncodeAll(inside, nil))); sealed.Close() != nil {
			t.Fatal("cannot encrypt")
		}
		dir := t.TempDir()
		home := config.Home(filepath.Join(dir, "home"))
		_, err := backup.Restore(&file, home, key)
		within, _ := os.ReadDir(string(home))
		if beside, _ := os.ReadDir(dir); len(beside) > 1 || err != nil && len(within) > 0 || err == nil && !home.Has(config.GenesisFile) {
			t.Errorf("with the error %v, it made %v, and in the home %v", err, beside, within)
		}
	})
}

// FuzzMCPLines checks that whatever comes in on standard input, only lines of JSON go out.
func FuzzMCPLines(f *testing.F) {
	f.Add("\ufeff" + `{"jsonrpc":"2.0","id":1,"method":"ping"}` + "\r\n{not json\n[]\n")
	f.Fuzz(func(t *testing.T, in string) {
		var out bytes.Buffer
		conn := statetest.Must(mcp.Stdio(strings.NewReader(in), &out).Connect(t.Context()))
		defer conn.Close()
		for {
			message, err := conn.Read(t.Context())
			if call, ok := message.(*jsonrpc.Request); ok && call.IsCall() {
				err = conn.Write(t.Context(), &jsonrpc.Response{ID: call.ID, Result: []byte("{}")})
			}
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				t.Fatal(err)
			}
		}
		for line := range bytes.Lines(out.Bytes()) {
			if !jsontext.Value(line).IsValid() {
				t.Errorf("it printed %q", line)
			}
		}
	})
}
