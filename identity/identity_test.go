package identity_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/multiformats/go-multibase"
	"github.com/multiformats/go-multihash"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/node/testfiles"
)

func TestRFC8785Vectors(t *testing.T) {
	for _, name := range []string{"arrays", "french", "structures", "unicode", "values", "weird"} {
		got, err := identity.Canonical(testfiles.Read(t, "data/jcs/input/"+name+".json"))
		if want := testfiles.Read(t, "data/jcs/output/"+name+".json"); err != nil || string(got) != string(want) {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, want)
		}
	}
}

func TestDIDKeyVectors(t *testing.T) {
	var vectors map[string]struct {
		Seed string `json:"seed"`
	}
	if err := json.Unmarshal(testfiles.Read(t, "data/did-key/ed25519-x25519.json"), &vectors); err != nil || len(vectors) != 5 {
		t.Fatal(len(vectors), err)
	}
	for text, v := range vectors {
		seed, _ := hex.DecodeString(v.Seed)
		if got, err := identity.ParseDID(text); err != nil || got != identity.NewDID(identity.KeyFromSeed([32]byte(seed)).Public()) {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}

// Ed25519 is deterministic, so equal signatures show that each side verifies the other's.
func TestSignaturesAgreeWithAnotherLanguage(t *testing.T) {
	var vectors struct {
		Domain     identity.Domain `json:"domain"`
		Federation identity.ID     `json:"federation"`
		Cases      []struct {
			Input     string             `json:"input"`
			Canonical string             `json:"canonical"`
			Signature identity.Signature `json:"signature"`
		} `json:"cases"`
	}
	text, err := os.ReadFile("testdata/signatures.json")
	if err := errors.Join(err, json.Unmarshal(text, &vectors)); err != nil || len(vectors.Cases) == 0 {
		t.Fatal(err)
	}
	key := identity.KeyFromSeed([32]byte{})
	for _, c := range vectors.Cases {
		ours, err := identity.Sign(key, vectors.Domain, vectors.Federation, jsontext.Value(c.Input))
		if err != nil || string(ours.Payload) != c.Canonical || ours.Signature != c.Signature || !ours.SignedBy(key.Public(), vectors.Domain, vectors.Federation) {
			t.Errorf("%s: signed %s, %v; want %s", c.Input, ours.Payload, err, c.Canonical)
		}
		if ours.SignedBy(key.Public(), "hansa/other/1", vectors.Federation) || ours.SignedBy(key.Public(), vectors.Domain, identity.ID{}) {
			t.Error("a signature holds in another domain or federation")
		}
	}
}

func TestAmbiguousJSONIsRefused(t *testing.T) {
	for _, text := range []string{`{"a":1,"a":2}`, `9007199254740993`, `[1e400]`, `"\ud800"`, "\"\xff\"", `{} {}`, ``, strings.Repeat("[", 65) + strings.Repeat("]", 65)} {
		if got, err := identity.Canonical([]byte(text)); err == nil {
			t.Errorf("%.30s became %.30s", text, got)
		}
	}
	if _, err := identity.Unmarshal[struct {
		Amount int `json:"amount"`
	}]([]byte(`{"amount":1,"AMOUNT":9}`)); err == nil {
		t.Error("a case variant of a key was accepted")
	}
}

func TestOneKeyHasOneDID(t *testing.T) {
	const multikey = "z6MkiTBz1ymuepAQ4HEHYSF1H8quG5GLVVQR3djdX3mDooWp"
	key := identity.KeyFromSeed([32]byte{}).Public()
	for _, text := range []string{"did:key:" + multikey, "did:acip:" + multikey} {
		if did, err := identity.ParseDID(text); err != nil || did != "did:acip:"+multikey || did != identity.NewDID(key) {
			t.Errorf("%s: got %s, %v", text, did, err)
		}
	}
	spell := func(base multibase.Encoding, parts ...byte) string {
		return "did:key:" + multibase.MustNewEncoder(base).Encode(parts)
	}
	identityPoint := [32]byte{1}
	for _, text := range []string{
		spell(multibase.Base58BTC, append([]byte{0xed}, key[:]...)...),
		spell(multibase.Base32, append([]byte{0xed, 1}, key[:]...)...),
		spell(multibase.Base58BTC, append([]byte{0xed, 1}, identityPoint[:]...)...),
		"did:key:" + multikey + "#" + multikey, "did:key:" + multikey + " ", "DID:KEY:" + multikey, multikey,
	} {
		if did, err := identity.ParseDID(text); err == nil {
			t.Errorf("%q was read as %s", text, did)
		}
	}
	if identity.PublicKey(identityPoint).Verify("any", identity.ID{}, []byte("any"), identity.Signature{1}) {
		t.Error("a small-order key verified a signature that nobody made")
	}
}

func TestBoxOpensOnlyForItsRecipients(t *testing.T) {
	reader, _ := identity.NewSecrets()
	other, _ := identity.NewSecrets()
	box, err := identity.NewBox("here", []byte("secret"), reader.Sealing.Public())
	if got, openErr := reader.OpenBox("here", box); err != nil || openErr != nil || string(got) != "secret" {
		t.Fatal(got, err, openErr)
	}
	if _, err := other.OpenBox("here", box); !errors.Is(err, identity.ErrNotRecipient) {
		t.Errorf("another node: %v", err)
	}
	if _, err := reader.OpenBox("elsewhere", box); err == nil {
		t.Error("the box opened in another context")
	}
}

func TestAnIDIsWrittenAsTheMultihashPackageWouldWriteIt(t *testing.T) {
	ids := []identity.ID{{}, identity.ID(bytes.Repeat([]byte{0xff}, 32))}
	for i := range 1000 {
		ids = append(ids, identity.Sum(ids[i][:]))
	}
	for _, id := range ids {
		want := multihash.Multihash(append([]byte{multihash.SHA2_256, 32}, id[:]...)).B58String()
		if got, _ := id.AppendText([]byte("id ")); string(got) != "id "+want || id.String() != want {
			t.Fatalf("%s, not %s", got, want)
		}
		if back, err := identity.ParseID(want); err != nil || back != id {
			t.Fatalf("%s reads as %s: %v", want, back, err)
		}
		for _, bad := range []string{"0", "l", "_", "-", "+", "\x00"} {
			if _, err := identity.ParseID(want[:45] + bad); err == nil {
				t.Fatalf("an id that ends in %q was read", bad)
			}
		}
	}
}

func TestABoxOpensOnlyForItsRecipientsAndContext(t *testing.T) {
	reader, _ := identity.NewSecrets()
	outsider, _ := identity.NewSecrets()
	contexts := map[[32]byte]bool{}
	var last identity.Box
	for i := range 600 {
		text := []byte{byte(i)}
		box, err := identity.NewBox("here", text, reader.Sealing.Public())
		if got, openErr := reader.OpenBox("here", box); errors.Join(err, openErr) != nil || !bytes.Equal(got, text) {
			t.Fatalf("box %d: %v, %v", i, err, openErr)
		}
		contexts[[32]byte(box.Keys[0].Key)] = true
		opens := func(by identity.Secrets, context string, b identity.Box) bool {
			_, err := by.OpenBox(context, b)
			return err == nil
		}
		rekeyed := func(to identity.SealingKey, key []byte) identity.Box {
			return identity.Box{Keys: []identity.BoxKey{{To: to, Key: key}}, Data: box.Data}
		}
		if opens(reader, "elsewhere", box) || opens(reader, "here", identity.Box{Keys: last.Keys, Data: box.Data}) ||
			opens(outsider, "here", rekeyed(outsider.Sealing.Public(), box.Keys[0].Key)) || opens(reader, "here", rekeyed(box.Keys[0].To, box.Keys[0].Key[:i%60])) {
			t.Fatalf("box %d opened when it should not", i)
		}
		last = box
	}
	if len(contexts) != 3 {
		t.Errorf("600 boxes used %d contexts", len(contexts))
	}
}
