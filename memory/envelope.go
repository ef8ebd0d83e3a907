// Package memory is the federation's shared memory (AI-CIP): what agents
// observe and claim, kept as chain records, and who may read it.
package memory

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/refusal"
)

// IDPrefix starts a memory's id; the rest is its record's id.
const IDPrefix = "mem_"

const maxSources = 256

var (
	types   = []string{"observation", "claim", "task", "decision", "warning", "refutation", "amendment"}
	methods = []string{"generated", "measured", "imported", "voted"}
	// derived are the envelope's fields that the node sets, and those that it takes out before storing.
	derived = []string{"memoryid", "reviewstate", "author", "visibility", "recipients", "timestamp", "type", "content", "confidence", "provenance"}
)

// Provenance is where a statement comes from.
type Provenance struct {
	Author  identity.Actor `json:"author,omitzero" jsonschema:"set by the node"`
	Method  string         `json:"method" jsonschema:"generated, measured, imported or voted"`
	Sources []string       `json:"sources" jsonschema:"URIs of the evidence"`
}

// Statement is what an author says. Unknown fields are kept.
type Statement struct {
	Confidence *float64       `json:"confidence" jsonschema:"from 0 to 1"`
	Content    jsontext.Value `json:"content" jsonschema:"text, or any JSON"`
	Provenance Provenance     `json:"provenance"`
	Timestamp  time.Time      `json:"timestamp,omitzero" jsonschema:"when it was observed; the default is now"`
	Type       string         `json:"type" jsonschema:"observation, claim, task, decision, warning, refutation or amendment"`
	Extra      jsontext.Value `json:",embed"`
}

// Kind is the chain record of a statement.
var Kind = &chain.Kind[Statement]{
	Name:    "memory",
	Mode:    identity.Contributor,
	Expires: true,
	Check: func(r chain.Record[Statement], _ chain.Origin) error {
		if _, err := CheckVisibility(r.Audience); err != nil {
			return err
		}
		return r.Body.check()
	},
}

func (s Statement) check() error {
	switch p := s.Provenance; {
	case !slices.Contains(types, s.Type):
		return refusal.Field("type", "must be one of %s", strings.Join(types, ", "))
	case len(s.Content) == 0 || s.Content.Kind() == 'n' || string(s.Content) == `""`:
		return refusal.Field("content", "is required")
	case s.Confidence == nil || *s.Confidence < 0 || *s.Confidence > 1:
		return refusal.Field("confidence", "must be a number from 0 to 1")
	case s.Timestamp.IsZero():
		return refusal.Field("timestamp", "is required")
	case p.Author != "":
		return refusal.Field("provenance.author", "is set by the node; leave it out")
	case !slices.Contains(methods, p.Method):
		return refusal.Field("provenance.method", "must be one of %s", strings.Join(methods, ", "))
	case len(p.Sources) > maxSources:
		return refusal.Field("provenance.sources", "is over the limit of %d", maxSources)
	}
	for _, source := range s.Provenance.Sources {
		if _, err := url.Parse(source); err != nil || source == "" {
			return refusal.Field("provenance.sources", "must be URIs, and %.80q is not one", source)
		}
	}
	return checkExtra(s.Extra)
}

// checkExtra keeps an unknown field from passing for one of the envelope's own.
func checkExtra(extra jsontext.Value) error {
	if len(extra) == 0 {
		return nil
	}
	dec := jsontext.NewDecoder(strings.NewReader(string(extra)))
	_, err := dec.ReadToken()
	for err == nil && dec.PeekKind() == '"' {
		name, nameErr := dec.ReadToken()
		if slices.Contains(derived, strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(name.String()))) {
			return refusal.Field(name.String(), "cannot be set by a caller; leave it out")
		}
		err = errors.Join(nameErr, dec.SkipValue())
	}
	return err
}

// Unreviewed is the review state of a statement that nobody has reviewed.
const Unreviewed = "unreviewed"

// Envelope is a statement as readers get it.
type Envelope struct {
	MemoryID    string           `json:"memory_id"`
	Visibility  Visibility       `json:"visibility"`
	Recipients  []identity.Actor `json:"recipients,omitempty"`
	ReviewState string           `json:"review_state"`
	Statement
}

// EnvelopeOf returns the envelope of a stored statement.
func EnvelopeOf(r chain.Record[Statement]) Envelope {
	r.Body.Provenance.Author = r.Author
	return Envelope{MemoryID: IDPrefix + r.ID.String(), Visibility: r.Audience, Recipients: r.Recipients, ReviewState: Unreviewed, Statement: r.Body}
}
