package api

import (
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/memory"
)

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

// Actions on shared memory.
var (
	PublishMemory = Declare[NewMemory, memory.Envelope](Spec{Name: "publish_memory", Method: "POST", Path: "/v1/memory", Created: true, MaxBody: 2 * chain.MaxRecord, Help: "Publish a claim, observation or other statement to shared memory"})
	GetMemory     = Declare[MemoryRef, memory.Envelope](Spec{Name: "get_memory", Method: "GET", Path: "/v1/memory/{memory_id}", Help: "Read one statement"})
	ListMemory    = Declare[Paging, Page[memory.Envelope]](Spec{Name: "list_memory", Method: "GET", Path: "/v1/memory", Help: "List statements in the order in which they reached this node"})
)
