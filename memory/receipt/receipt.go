// Package receipt reads and judges SACP/0.1 packets: what an agent claims to
// have done, on what evidence, and who acts next.
//
// [Parse] reads YAML, JSON or Markdown, [Judge] gives a packet's status, and
// [New] starts a receipt of one's own. Leases are in package handoff, and free
// text is for package doctor.
package receipt

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/memory"
)

// What starts an id; the rest is its record's id.
const (
	IDPrefix       = "rcpt_"
	EvidencePrefix = "evd_"
	DecisionPrefix = "apr_"
)

// ParseID returns the record that an id with that prefix names.
func ParseID(id, prefix string) (identity.ID, bool) {
	text, ok := strings.CutPrefix(id, prefix)
	parsed, err := identity.ParseID(text)
	return parsed, ok && err == nil
}

// Stored is the body of a packet's record. A verdict is not stored: each reader reaches its own.
type Stored struct {
	Packet jsontext.Value `json:"packet"`
}

// The chain records of a receipt and of an envelope.
var (
	Kind = &chain.Kind[Stored]{Name: "receipt", Mode: identity.Contributor, Expires: true, Check: checkStored}
	// Envelopes never expire: they hold the tasks and stop rules of handoffs, which the ledger keeps.
	EnvelopeKind = &chain.Kind[Stored]{Name: "envelope", Mode: identity.Contributor, Check: checkStored}
)

func checkStored(r chain.Record[Stored], _ chain.Origin) error {
	if r.Body.Packet.Kind() != '{' {
		return errors.New("a packet must be a JSON object")
	}
	_, err := memory.CheckVisibility(r.Audience)
	return err
}

// Header is the fields of a packet that say what it is about. Absent ones are zero.
type Header struct {
	Type, Method, HandoffID, AttemptID, AgentID, Fingerprint string
	// Of an envelope.
	ResourceType, LeaseOwner string
	// Lease is the time from created_at to lease_expires_at, so the sender's clock need not be right.
	Lease time.Duration
	// Of a receipt.
	Status      int
	RetryUnsafe bool
	// Of the chain profile.
	Parent, StopRule string
}

// Header returns what the packet is about.
func (d Document) Header() Header {
	text, extras := func(key string) string { return d.root.get(key).str() }, d.root.get("extensions")
	h := Header{
		Type: text("type"), Method: text("method"), HandoffID: text("handoff_id"), AttemptID: text("attempt_id"), AgentID: text("agent_id"),
		Fingerprint: text("source_fingerprint"), ResourceType: text("resource_type"), LeaseOwner: text("lease_owner"),
		RetryUnsafe: extras.get(RetrySafe).is('f'), Parent: extras.get(ChainParent).str(), StopRule: extras.get(ChainStopRule).str(),
	}
	h.Status, _ = strconv.Atoi(text("status_code"))
	if expiry := text("lease_expires_at"); expiry != "" {
		from, _ := ParseTime(text("created_at"))
		until, _ := ParseTime(expiry)
		h.Lease = until.Sub(from)
	}
	return h
}

// IsProposal reports whether the packet is about a memory, skill or claim, and not about work.
func (d Document) IsProposal() bool {
	method := d.root.get("method").str()
	return d.Type() == TypeEnvelope && (method == MethodPromote || method == MethodPropose && !isOneOf(d.root.get("resource_type").str(), "task", "handoff", "attempt"))
}

// Subject returns what a person would decide on: the proposed item, or else the handoff.
func (d Document) Subject() string {
	if d.IsProposal() {
		return cmp.Or(d.root.get("body").get("memory_id").str(), d.root.get("resource_id").str())
	}
	return d.root.get("handoff_id").str()
}

// Summary returns the packet's first claim, or its task.
func (d Document) Summary() string {
	if claims := d.root.get("claims").list(); len(claims) > 0 {
		return Excerpt(claims[0].get("text").str())
	}
	return Excerpt(d.root.get("body").str())
}

// Cites returns the ids with a prefix that the packet gives as its sources and decisions.
func (d Document) Cites(prefix string) (ids []string) {
	j := judge{root: d.root}
	for _, p := range append(append(j.sources(), j.each(ChainDecisions)...), field(d.root.get("body"), "", "human_approval_id"), j.top("human_approval_id")) {
		if p.value != nil && strings.HasPrefix(p.text, prefix) {
			ids = append(ids, p.text)
		}
	}
	return ids
}

// IsEvidence reports whether a source is the id of a run or of an evidence file. Any other is only a name.
func IsEvidence(source string) bool {
	const shortestFileID = 32
	return strings.HasPrefix(source, EvidencePrefix) || strings.HasPrefix(source, memory.EvidencePrefix) && len(source) >= shortestFileID && strings.Count(source, "_") == 1
}

// Evidence returns the ids of the runs and files that the packet cites.
func (d Document) Evidence() []string {
	ids := slices.DeleteFunc(d.Cites(""), func(id string) bool { return !IsEvidence(id) })
	slices.Sort(ids)
	return slices.Compact(ids)
}

// WellFormed reports whether every core field is there with the right shape.
func (d Document) WellFormed() bool {
	j := judge{root: d.root}
	j.structure()
	return j.StatusCode == 0
}
