// Package proof makes and checks the files with which an auditor, holding only
// a federation's id, can check one line of its record offline.
package proof

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/merkle"
	"github.com/hansa-node/hansa/ledger/quorum"
	"github.com/hansa-node/hansa/ledger/state"
)

// The formats of the two files, and the size limit of either.
const (
	Format           = "hansa/proof/1"
	CheckpointFormat = "hansa/checkpoint/1"
	MaxFile          = 16 << 20
)

// Attestation shows that a quorum of the governors of the time signed a log.
type Attestation struct {
	Log   merkle.Head `json:"log"`
	State identity.ID `json:"state"`
	// Governors says whose each consensus key is.
	Governors []state.Validator `json:"governors"`
	Seal      quorum.Seal       `json:"seal"`
	// Changes are the headers that handed over from one set of governors to the next.
	Changes []quorum.Seal  `json:"changes"`
	Genesis jsontext.Value `json:"genesis"`
}

// Proof shows that an entry is in a federation's log.
type Proof struct {
	Format string `json:"format"`
	// Record is set in the proof of a chain record. The entry is then an anchor of its author's chain.
	Record *Inclusion `json:"record,omitzero"`
	Entry  Inclusion  `json:"entry"`
	Attestation
}

// Inclusion is a leaf of a Merkle tree and its path to the root.
type Inclusion struct {
	Value jsontext.Value `json:"value"`
	Index int64          `json:"index"`
	Path  []merkle.Hash  `json:"path"`
}

// Checkpoint shows that a recent log extends the log of an earlier size.
type Checkpoint struct {
	Format string        `json:"format"`
	Since  int64         `json:"since"`
	Growth []merkle.Hash `json:"growth"`
	Attestation
}

// Signed says who signed a log, and when.
type Signed struct {
	Height    int64          `json:"height"`
	Time      time.Time      `json:"time"`
	Signers   []identity.DID `json:"signers"`
	Governors int            `json:"governors"`
}

// Report is what a good proof establishes.
type Report struct {
	Federation identity.ID `json:"federation"`
	// Kind, Actor and Value describe the record if there is one, and otherwise the entry.
	Kind     string         `json:"kind"`
	Actor    identity.Actor `json:"actor,omitzero"`
	RecordID identity.ID    `json:"record_id,omitzero"`
	Value    jsontext.Value `json:"value,omitzero"`
	// Refused is set if the entry records that an operation was refused.
	Refused string `json:"refused,omitzero"`
	// Time is when the entry was committed; a record is no newer.
	Time       time.Time   `json:"time"`
	Log        merkle.Head `json:"log"`
	Signed     Signed      `json:"signed"`
	Checkpoint *Signed     `json:"checkpoint,omitzero"`
}

// parse reads a file so that no value in it can be changed, added or spelled
// another way unnoticed. White space and the order of keys are free.
func parse[T any](file []byte, format string) (v T, err error) {
	if len(file) > MaxFile {
		return v, fmt.Errorf("the file is over the limit of %d bytes", MaxFile)
	}
	var stated struct {
		Format string `json:"format"`
	}
	canonical := jsontext.Value(bytes.Clone(file))
	if err := cmp.Or(json.Unmarshal(file, &stated), canonical.Canonicalize()); err != nil {
		return v, fmt.Errorf("the file is not a JSON object: %w", err)
	}
	if stated.Format != format {
		return v, fmt.Errorf("the file's format is %.40q, not %q", stated.Format, format)
	}
	if err := identity.CheckJSON(file, 2*identity.MaxDepth); err != nil {
		return v, err
	}
	if v, err = identity.Unmarshal[T](canonical); err != nil {
		return v, fmt.Errorf("the file is malformed: %w", err)
	}
	again, err := json.Marshal(&v)
	if err != nil || (*jsontext.Value)(&again).Canonicalize() != nil || !bytes.Equal(again, canonical) {
		return v, errors.New("the file is malformed: a value is missing or not in its one spelling")
	}
	return v, nil
}

// Verify checks a proof file against a federation's id.
func Verify(file []byte, federation identity.ID) (Report, error) {
	p, err := parse[Proof](file, Format)
	if err != nil {
		return Report{}, err
	}
	report := Report{Federation: federation, Log: p.Log}
	if report.Signed, err = p.verify(federation); err != nil {
		return Report{}, err
	}
	if !p.Log.Holds(p.Entry.Index, p.Entry.Value, p.Entry.Path) {
		return Report{}, errors.New("the entry is not in the log that the governors signed")
	}
	var entry state.Entry[jsontext.Value]
	if err := json.Unmarshal(p.Entry.Value, &entry); err != nil {
		return Report{}, fmt.Errorf("the entry is malformed: %w", err)
	}
	report.Kind, report.Actor, report.Value, report.Refused, report.Time = entry.Kind, entry.Actor, entry.Result, entry.Refused, entry.Time
	if p.Record == nil {
		return report, nil
	}
	var anchor heads.Anchored
	var record struct {
		Author identity.Actor `json:"author"`
		Kind   string         `json:"kind"`
		Body   jsontext.Value `json:"body"`
	}
	id := identity.Sum(p.Record.Value)
	if entry.Kind != heads.Anchor.Kind || entry.Refused != "" || json.Unmarshal(entry.Result, &anchor) != nil ||
		!anchor.Tree.Holds(p.Record.Index, id[:], p.Record.Path) {
		return Report{}, errors.New("the record is not in the chain that the entry anchors")
	}
	if json.Unmarshal(p.Record.Value, &record) != nil || record.Author.Node() != entry.Actor.Node() {
		return Report{}, errors.New("the record's author is not of the node that anchored it")
	}
	report.Kind, report.Actor, report.Value, report.RecordID = record.Kind, record.Author, record.Body, id
	return report, nil
}

// Against checks that a verified proof's log is part of a checkpoint that the
// auditor trusts. Without that, any past quorum could have signed another history.
func (r *Report) Against(file []byte) error {
	c, err := parse[Checkpoint](file, CheckpointFormat)
	if err != nil {
		return fmt.Errorf("checkpoint: %w", err)
	}
	signed, err := c.verify(r.Federation)
	switch {
	case err != nil:
		return fmt.Errorf("checkpoint: %w", err)
	case c.Since != r.Log.Size:
		return errors.New("the checkpoint was made for another proof; get one with `hansa checkpoint --for FILE`")
	case !c.Log.Extends(r.Log, c.Growth):
		return errors.New("the proof is from another history than the checkpoint")
	}
	r.Checkpoint = &signed
	return nil
}

func (a Attestation) verify(federation identity.ID) (Signed, error) {
	genesis, err := governance.ParseGenesis(a.Genesis, federation)
	if err != nil {
		return Signed{}, err
	}
	verifier := quorum.NewVerifier(federation, genesis.Founder.Keys.Consensus)
	for _, change := range a.Changes {
		if _, err := verifier.Verify(change); err != nil {
			return Signed{}, fmt.Errorf("a change of governors: %w", err)
		}
		if !verifier.Changed {
			return Signed{}, errors.New("a change of governors changes nobody")
		}
	}
	sealed, err := verifier.Verify(a.Seal)
	if err != nil {
		return Signed{}, err
	}
	if (state.Commitment{Log: a.Log, State: a.State, Governors: state.GovernorsHash(a.Governors)}).AppHash() != sealed.AppHash {
		return Signed{}, errors.New("the log, state or governors are not those in the signed header")
	}
	signed := Signed{Height: sealed.Height, Time: sealed.Time, Governors: sealed.Validators}
	for _, key := range sealed.Signers {
		i := slices.IndexFunc(a.Governors, func(v state.Validator) bool { return v.Key == key })
		if i < 0 {
			return Signed{}, errors.New("a signer is not among the governors")
		}
		signed.Signers = append(signed.Signers, a.Governors[i].DID)
	}
	return signed, nil
}
