// Package anchor keeps confirmed settlements in a git repository's notes, each
// with the quorum's proof of it, and checks them offline.
package anchor

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/merkle"
	"github.com/hansa-node/hansa/ledger/proof"
)

// Type names the form of a note.
const Type = "acp.anchor.settlement.v1"

// Note is one anchor: a line of JSON. All but its signature follows from its proof.
type Note struct {
	Type           string      `json:"type"`
	Covenant       string      `json:"covenant_id"`
	Output         string      `json:"settlement_output_id"`
	SettlementHash string      `json:"settlement_hash"`
	SnapshotHash   string      `json:"snapshot_hash"`
	TotalTokens    int64       `json:"total_tokens"`
	GeneratedAt    time.Time   `json:"generated_at"`
	Federation     identity.ID `json:"federation"`
	// Payees is the root of the settlement's lines, and Log that of the ledger's log.
	Payees    merkle.Head    `json:"payees"`
	Log       merkle.Head    `json:"log"`
	Proof     jsontext.Value `json:"proof"`
	Signature *Signature     `json:"signature,omitzero"`
}

// Signature is the protocol's own, by one key, over the note without it.
type Signature struct {
	Alg       string `json:"alg"`
	PublicKey []byte `json:"public_key"`
	Value     []byte `json:"value"`
}

// Checked is what a good anchor establishes.
type Checked struct {
	Settlement covenant.Output `json:"settlement"`
	Signed     proof.Signed    `json:"signed"`
	// Key is the one that also signed the note, if any did.
	Key []byte `json:"public_key,omitempty"`
}

// noteOf returns the unsigned note that a proof supports.
func noteOf(file []byte, federation identity.ID) (Note, Checked, error) {
	report, err := proof.Verify(file, federation)
	if err != nil {
		return Note{}, Checked{}, err
	}
	var out covenant.Output
	if report.Kind != covenant.OutputKind || !report.RecordID.IsZero() || json.Unmarshal(report.Value, &out) != nil || out.Status != covenant.Confirmed {
		return Note{}, Checked{}, errors.New("its proof is not that of a confirmed settlement")
	}
	canonical, err := identity.Canonical(file)
	note := Note{Type, out.CovenantID, out.ID, out.TriggerLogHash, out.SnapshotHash, out.TotalTokens, out.GeneratedAt, federation, out.Payees, report.Log, canonical, nil}
	return note, Checked{Settlement: out, Signed: report.Signed}, err
}

// Make returns the line for the proof of a confirmed settlement. It also signs it, if there is a key.
func Make(p proof.Proof, federation identity.ID, key ed25519.PrivateKey) (string, error) {
	file, err := json.Marshal(p)
	if err != nil {
		return "", err
	}
	note, _, unproved := noteOf(file, federation)
	line, err := json.Marshal(note)
	if err = cmp.Or(unproved, err); err == nil && key != nil {
		note.Signature = &Signature{"ed25519", key.Public().(ed25519.PublicKey), ed25519.Sign(key, line)}
		line, err = json.Marshal(note)
	}
	return string(line), err
}

// Check verifies a line against a federation's id.
func Check(line string, federation identity.ID) (Checked, error) {
	var given Note
	if err := json.Unmarshal([]byte(line), &given); err != nil {
		return Checked{}, fmt.Errorf("it is not an anchor: %w", err)
	}
	want, checked, err := noteOf(given.Proof, federation)
	if err != nil {
		return Checked{}, err
	}
	if s := given.Signature; s != nil {
		unsigned, _ := json.Marshal(want) // it is encoded again below
		if s.Alg != "ed25519" || !identity.VerifyForeign(s.PublicKey, unsigned, s.Value) {
			return Checked{}, errors.New("its signature is wrong")
		}
		want.Signature, checked.Key = s, s.PublicKey
	}
	if exact, err := json.Marshal(want); err != nil || string(exact) != line {
		return Checked{}, errors.New("it does not say what its proof does")
	}
	return checked, nil
}
