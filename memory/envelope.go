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

	"github.com/hansa-node/hansa/governance/review"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/refusal"
)

// IDPrefix starts a memory's id; the rest is its record's id.
const IDPrefix = review.ClaimPrefix

// URIScheme makes the id of a memory, file or receipt a URI that can be a source.
const URIScheme = "hansa:"

const maxSources = 256

var (
	types   = []string{"observation", "claim", "task", "decision", "warning", "refutation", "amendment"}
	methods = []string{"generated", "measured", "imported", "voted"}
	// derived are the envelope's fields that the node sets, and those that it takes out before storing.
	derived = []string{
		"memoryid", "reviewstate", "author", "visibility", "recipients", "timestamp", "type", "content", "confidence", "provenance",
		"amends", "reviewthread", "dissent", "withdrawn", "promoted", "searchscore",
	}
)

// Provenance is where a statement comes from.
type Provenance struct {
	Author  identity.Actor `json:"author,omitzero" jsonschema:"set by the node"`
	Method  string         `json:"method" jsonschema:"generated, measured, imported or voted"`
	Sources []string       `json:"sources" jsonschema:"URIs of the evidence"`
}

// Statement is what an author says. Unknown fields are kept.
type Statement struct {
	Amends     string         `json:"amends,omitzero" jsonschema:"for an amendment: the id of your earlier statement, which it deprecates"`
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

// CheckType refuses what is not a type of statement.
func CheckType(name string) error {
	if !slices.Contains(types, name) {
		return refusal.Field("type", "must be one of %s", strings.Join(types, ", "))
	}
	return nil
}

func (s Statement) check() error {
	switch p := s.Provenance; {
	case CheckType(s.Type) != nil:
		return CheckType(s.Type)
	case s.Amends != "" && s.Type != "amendment":
		return refusal.Field("amends", "is only for the type amendment")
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
