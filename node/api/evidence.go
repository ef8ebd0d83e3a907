package api

import (
	"strings"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/memory"
)

// Actors is a list of DIDs that travels in a query, with commas between them.
type Actors string

// List returns the DIDs.
func (a Actors) List() (actors []identity.Actor) {
	for _, text := range strings.FieldsFunc(string(a), func(r rune) bool { return r == ',' || r == ' ' }) {
		actors = append(actors, identity.Actor(text))
	}
	return actors
}

// NewEvidence is a file to store.
type NewEvidence struct {
	Content    string            `json:"content" in:"body" jsonschema:"the file itself"`
	Name       string            `json:"name,omitzero" in:"query" jsonschema:"the file's name"`
	MediaType  string            `json:"media_type,omitzero" in:"query" jsonschema:"such as text/csv; the default is application/octet-stream"`
	Visibility memory.Visibility `json:"visibility,omitzero" in:"query" jsonschema:"public, sealed, private, or consortium, the default"`
	Recipients Actors            `json:"recipients,omitzero" in:"query" jsonschema:"for sealed: the DIDs of nodes or agents, with commas between"`
}

// EvidenceRef names an evidence file.
type EvidenceRef struct {
	ID string `json:"evidence_id"`
}

// Evidence is a stored file.
type Evidence struct {
	EvidenceRef
	URI        string            `json:"uri" jsonschema:"how to cite it in provenance.sources"`
	Author     identity.Actor    `json:"author"`
	Visibility memory.Visibility `json:"visibility"`
	Recipients []identity.Actor  `json:"recipients,omitempty"`
	memory.File
	Text string `json:"text,omitzero" jsonschema:"the file itself, if it is UTF-8 and at most 256 KiB; /v1/evidence/{evidence_id}/content has any file"`
}

// Actions on evidence files.
var (
	AddEvidence = Declare[NewEvidence, Evidence](Spec{Name: "add_evidence", Method: "POST", Path: "/v1/evidence", Created: true, MaxBody: memory.MaxEvidence, Help: "Store a file, such as a paper, a data set or a log, that claims and reviews can cite"})
	GetEvidence = Declare[EvidenceRef, Evidence](Spec{Name: "get_evidence", Method: "GET", Path: "/v1/evidence/{evidence_id}", Help: "Describe an evidence file, and read it if it is short text"})
)
