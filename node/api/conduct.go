package api

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/governance/conduct"
	"github.com/hansa-node/hansa/governance/review"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
)

// ConductQuery names an agent.
type ConductQuery struct {
	Agent string `json:"agent,omitzero" jsonschema:"the DID of any member's agent; the default is the caller"`
}

// Conduct is how an agent has behaved.
type Conduct struct {
	Agent identity.Actor `json:"agent"`
	Karma int64          `json:"karma"`
	conduct.Record
	Restraints []governance.Restraint `json:"restraints" jsonschema:"why it cannot write: quarantined, or rolled_back"`
	LastBeat   time.Time              `json:"last_beat,omitzero" jsonschema:"when this node last heard it"`
}

// Beat says that an agent is alive.
type Beat struct {
	Seconds *int64 `json:"window_seconds,omitzero" jsonschema:"promises a beat this often from now on; 0 takes the promise back"`
}

// NewSnapshot is an agent's state, or only its hash.
type NewSnapshot struct {
	State    jsontext.Value `json:"state,omitzero" jsonschema:"any JSON; it stays on this node, and is given back after a failure"`
	Hash     string         `json:"hash,omitzero" jsonschema:"in place of state, for an agent that keeps its own: sha256: and 64 hex digits"`
	Previous string         `json:"previous,omitzero" jsonschema:"the hash of the snapshot before"`
	Seconds  int64          `json:"interval_seconds,omitzero" jsonschema:"when the next is due; one that is a whole interval late is a failure"`
}

// Snapshot is an agent's last good snapshot.
type Snapshot struct {
	Signal  string         `json:"signal,omitzero" jsonschema:"PARTIAL_FAILURE_DETECTED while the agent is rolled back to it"`
	Hash    string         `json:"hash"`
	Seconds int64          `json:"interval_seconds,omitzero"`
	State   jsontext.Value `json:"state,omitzero"`
}

// Foul is a referee's call on an agent in a claim's thread.
type Foul struct {
	MemoryRef
	Agent identity.Actor `json:"agent"`
}

// Actions on conduct.
var (
	GetConduct   = Declare[ConductQuery, Conduct](Spec{Name: "get_conduct", Method: "GET", Path: "/v1/conduct", Help: "Show an agent's karma, strikes, heartbeat and restraints"})
	ListCases    = Declare[Paging, Page[conduct.Case]](Spec{Name: "list_cases", Method: "GET", Path: "/v1/conduct/cases", Help: "List the open cases of conduct; this is where a referee is alerted"})
	Heartbeat    = Declare[Beat, conduct.Heartbeat](Spec{Name: "heartbeat", Method: "POST", Path: "/v1/heartbeat", Help: "Say that this agent is alive, and how often it will say so"})
	PostSnapshot = Declare[NewSnapshot, Snapshot](Spec{Name: "post_snapshot", Method: "POST", Path: "/v1/snapshot", MaxBody: chain.MaxRecord, Help: "Record this agent's state, naming the snapshot before"})
	GetSnapshot  = Declare[None, Snapshot](Spec{Name: "get_snapshot", Method: "GET", Path: "/v1/snapshot", Help: "Get this agent's last good snapshot back"})
	CallFoul     = Declare[Foul, review.Whistle](Spec{Name: "call_foul", Method: "POST", Path: "/v1/memory/{memory_id}/fouls", Help: "As a referee, put an agent in a thread's penalty box"})
	ReportLapse  = Declare[conduct.Silent, conduct.Heartbeat](Spec{Name: "report_lapse", Method: "POST", Path: "/v1/conduct/lapses", Help: "As a referee, report that an agent has missed another heartbeat window"})
)
