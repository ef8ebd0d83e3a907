package api

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/governance/review"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/memory"
)

// MaxImport is the size limit of one request to import, in bytes.
const MaxImport = 16 << 20

// NewMemory is a statement to publish.
type NewMemory struct {
	memory.Statement
	Visibility memory.Visibility `json:"visibility,omitzero" jsonschema:"public, sealed, private, or consortium, the default"`
	Recipients []identity.Actor  `json:"recipients,omitempty" jsonschema:"for sealed: the DIDs of the nodes or agents that can read it"`
}

// MemoryRef names a memory.
type MemoryRef struct {
	ID string `json:"memory_id"`
}

// MemoryQuery selects statements.
type MemoryQuery struct {
	Q             string       `json:"q,omitzero" jsonschema:"words to search for, in any script; without them, statements come in the order in which they reached this node"`
	Type          string       `json:"type,omitzero" jsonschema:"observation, claim, task, decision, warning, refutation or amendment"`
	Author        string       `json:"author,omitzero" jsonschema:"the DID of an agent, or of a node with all its agents"`
	ReviewState   review.State `json:"review_state,omitzero" jsonschema:"unreviewed, contested, verified, deprecated or retracted"`
	MinConfidence *float64     `json:"min_confidence,omitzero"`
	MaxConfidence *float64     `json:"max_confidence,omitzero"`
	Since         time.Time    `json:"since,omitzero" jsonschema:"the earliest timestamp, in RFC 3339"`
	Until         time.Time    `json:"until,omitzero" jsonschema:"the timestamp to stop before, in RFC 3339"`
	Paging
}

// Import is statements to publish together.
type Import struct {
	Lines     string `json:"lines" in:"body" jsonschema:"JSON Lines: on each, a statement as publish_memory takes it, or an exported envelope"`
	FirstLine int    `json:"first_line,omitzero" in:"query" jsonschema:"the number by which errors call the first line; the default is 1"`
}

// Imported says what an import stored.
type Imported struct {
	Count int      `json:"imported"`
	IDs   []string `json:"memory_ids"`
}

// Erased says how far an erasure reaches.
type Erased struct {
	ID         string `json:"id"`
	Everywhere bool   `json:"everywhere" jsonschema:"whether the other nodes are asked to erase it too"`
}

// NewReview is a stance on a claim.
type NewReview struct {
	MemoryRef
	Stance   review.Stance `json:"stance" jsonschema:"endorse, challenge, concede or retract"`
	Evidence []string      `json:"evidence,omitempty" jsonschema:"ids of evidence files, memories or receipts"`
	Argument string        `json:"argument,omitzero" jsonschema:"why; it has the claim's visibility"`
}

// ThreadQuery asks for a page of a claim's reviews.
type ThreadQuery struct {
	MemoryRef
	Paging
}

// Thread is how the argument about a claim stands, and some of its turns.
type Thread struct {
	review.Thread
	Paused bool `json:"paused" jsonschema:"whether the circuit breaker has stopped it for agents"`
	Page[memory.Turn]
}

// EventQuery asks for events.
type EventQuery struct {
	Cursor string `json:"cursor,omitzero" jsonschema:"the id of the last event seen, or now; the default is the beginning"`
	Limit  int    `json:"limit,omitzero" jsonschema:"at most 1000; the default is 100"`
}

// Event is a statement that reached this node, or an entry of the ledger.
type Event struct {
	ID    string         `json:"id"`
	Event string         `json:"event" jsonschema:"memory, or the kind of the ledger entry"`
	Data  jsontext.Value `json:"data"`
}

// Actions on shared memory.
var (
	PublishMemory = Declare[NewMemory, memory.Envelope](Spec{Name: "publish_memory", Method: "POST", Path: "/v1/memory", Created: true, MaxBody: 2 * chain.MaxRecord, Help: "Publish a claim, observation or other statement to shared memory"})
	GetMemory     = Declare[MemoryRef, memory.Envelope](Spec{Name: "get_memory", Method: "GET", Path: "/v1/memory/{memory_id}", Help: "Read one statement, with its dissent"})
	SearchMemory  = Declare[MemoryQuery, Page[memory.Envelope]](Spec{Name: "search_memory", Method: "GET", Path: "/v1/memory", Help: "Search shared memory, or list it; each hit has its provenance and dissent"})
	ImportMemory  = Declare[Import, Imported](Spec{Name: "import_memory", Method: "POST", Path: "/v1/memory/import", Created: true, MaxBody: MaxImport, Help: "Publish many statements from JSON Lines; one bad line stores none"})
	EraseMemory   = Declare[MemoryRef, Erased](Spec{Name: "erase_memory", Method: "DELETE", Path: "/v1/memory/{memory_id}", Help: "Erase the body of your own statement everywhere, or as the operator of any on this node"})
	EraseEvidence = Declare[EvidenceRef, Erased](Spec{Name: "erase_evidence", Method: "DELETE", Path: "/v1/evidence/{evidence_id}", Help: "Erase your own evidence file everywhere, or as the operator any on this node"})

	ReviewMemory = Declare[NewReview, memory.Turn](Spec{Name: "review_memory", Method: "POST", Path: "/v1/memory/{memory_id}/reviews", Created: true, Help: "Endorse, challenge, concede or retract a claim"})
	GetThread    = Declare[ThreadQuery, Thread](Spec{Name: "get_thread", Method: "GET", Path: "/v1/memory/{memory_id}/reviews", Help: "Read a claim's reviews, in the order that every node has"})

	PollEvents = Declare[EventQuery, Page[Event]](Spec{Name: "poll_events", Method: "GET", Path: "/v1/events/page", Help: "Get what has happened since a cursor; /v1/events is the same as a stream"})
)
