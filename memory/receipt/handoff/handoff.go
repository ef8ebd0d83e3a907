// Package handoff is the ledger's rules for SACP handoffs: who holds the lease
// on a piece of work, how each attempt ended, and who acts next.
//
// The ledger holds identifiers, hashes and record ids. Packets are chain records,
// which the sender's node judges before it asks for an operation. A SACP status
// such as 409 or 423 is an operation's result, so it can be proved like any other.
package handoff

import (
	"iter"
	"regexp"
	"strings"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Rules are the operations and deadlines of handoffs.
var Rules = state.Rules{Offer, Claim, Renew, End, Acknowledge, Decide, Propose, Approve, Promote, lease}

// The lengths of a lease, in seconds.
const (
	DefaultLease = 15 * 60
	MaxLease     = 7 * 24 * 60 * 60
)

// The SACP statuses that the rules give.
const (
	completed   = 200
	accepted    = 202
	noAction    = 204
	superseded  = 301
	invalid     = 400
	duplicate   = 409
	unapproved  = 412
	leaseActive = 423
	expired     = 504
)

// State is where a handoff stands.
type State string

// The states.
const (
	Open      State = "open"
	Leased    State = "leased"
	Completed State = "completed"
	Failed    State = "failed"
	Blocked   State = "blocked"
	Expired   State = "expired"
)

// Owner is who acts next: an actor's DID, or the hash of a role's name.
type Owner string

const rolePrefix = "role:"

// Role returns the owner that a name stands for, in any case.
func Role(name string) Owner {
	return Owner(rolePrefix + identity.Derive("hansa/role/1", strings.ToLower(strings.TrimSpace(name))).String())
}

// Anyone owns work that was offered to nobody in particular.
var Anyone = Role("anyone")

func (o Owner) check() error {
	hash, isRole := strings.CutPrefix(string(o), rolePrefix)
	if _, err := identity.ParseID(hash); isRole && err == nil {
		return nil
	}
	if actor, err := identity.ParseActor(string(o)); err != nil || Owner(actor) != o {
		return refusal.Field("next_owner", "must be a DID or a role")
	}
	return nil
}

// Digest returns what the ledger holds in place of a caller's text. That of "" is zero.
func Digest(text string) (id identity.ID) {
	if text != "" {
		id = identity.Derive("hansa/handoff-text/1", text)
	}
	return id
}

// Attempt is one agent's try at a handoff.
type Attempt struct {
	ID     string         `json:"attempt_id"`
	Holder identity.Actor `json:"holder"`
	// Alias is the digest of the packet's agent_id, which tells apart agents that share a token.
	Alias       identity.ID `json:"alias,omitzero"`
	Fingerprint identity.ID `json:"fingerprint,omitzero"`
	State       State       `json:"state"`
	Status      int         `json:"status_code"`
	Receipt     identity.ID `json:"receipt_record,omitzero"`
}

// Handoff is a piece of work.
type Handoff struct {
	ID          string         `json:"handoff_id"`
	Creator     identity.Actor `json:"creator"`
	Parent      string         `json:"parent_handoff,omitzero"`
	State       State          `json:"state"`
	Fingerprint identity.ID    `json:"fingerprint,omitzero"`
	Envelope    identity.ID    `json:"envelope_record,omitzero"`
	Attempts    int64          `json:"attempts"`
	// Attempt is the newest one.
	Attempt      Attempt `json:"attempt,omitzero"`
	LeaseSeconds int64   `json:"lease_seconds,omitzero"`
	Owner        Owner   `json:"owner,omitzero"`
	// Local work can be claimed only on its creator's node.
	Local bool `json:"local,omitzero"`
	// Waiting is set until the creator's operator decides, and Superseded while their last word is no.
	Waiting    bool        `json:"waiting_for_human,omitzero"`
	Superseded bool        `json:"superseded,omitzero"`
	Decision   identity.ID `json:"decision_record,omitzero"`
	Since      time.Time   `json:"since"`
}

// Outcome is the result of an operation on a handoff.
type Outcome struct {
	Status int  `json:"status_code"`
	Rework bool `json:"rework,omitzero"`
	// Fault names the field that earned a 400.
	Fault   string         `json:"fault,omitzero"`
	Attempt string         `json:"attempt_id,omitzero"`
	Holder  identity.Actor `json:"holder,omitzero"`
	// Receipt is the record that ended the attempt, or that makes this one a duplicate.
	Receipt identity.ID `json:"receipt,omitzero"`
	Handoff string      `json:"handoff_id,omitzero"`
}

func (h Handoff) outcome(status int, a Attempt) Outcome {
	return Outcome{Status: status, Handoff: h.ID, Attempt: a.ID, Holder: a.Holder, Receipt: a.Receipt}
}

var (
	handoffs  = state.NewTable[Handoff]("handoff")
	attempts  = state.NewTable[Attempt]("handoff-attempt")  // by handoff/attempt
	processed = state.NewTable[string]("handoff-processed") // the attempt that completed handoff/fingerprint
	queues    = state.NewIndex[bool]("handoff-queue")       // by owner/handoff
	waiting   = state.NewIndex[bool]("handoff-waiting")     // by node/handoff
)

var identifier = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:-]{0,127}$`)

// CheckID refuses an id that is not fit for the ledger, which every member reads.
func CheckID(field, id string) error {
	if !identifier.MatchString(id) {
		return refusal.Field(field, "must be 1 to 128 letters, digits, '.', '_', ':' and '-', and start with a letter or digit")
	}
	return nil
}

// Get returns a handoff.
func Get(r state.Reader, id string) (Handoff, bool) {
	if len(id) > 128 {
		return Handoff{}, false
	}
	return handoffs.Get(r, id)
}

func find(r state.Reader, id string) (Handoff, error) {
	h, ok := Get(r, id)
	if !ok {
		return h, refusal.NotFound.New("not_found", "there is no handoff %.80q", id)
	}
	return h, nil
}

// AttemptOf returns one attempt at a handoff.
func AttemptOf(r state.Reader, id, attempt string) (Attempt, bool) {
	if len(id) > 128 || len(attempt) > 128 {
		return Attempt{}, false
	}
	return attempts.Get(r, id+"/"+attempt)
}

// Attempts yields a handoff's attempts, in order of id.
func Attempts(r state.Reader, id string) iter.Seq2[string, Attempt] { return attempts.All(r, id+"/") }

// Queue yields the ids of the handoffs that an owner acts on next, in order, starting at from.
func Queue(r state.Reader, o Owner, from string) iter.Seq2[string, bool] {
	return queues.Scan(r, state.Range{Prefix: string(o) + "/", From: from})
}

// WaitingOn yields the ids of the handoffs that wait for a node's operator.
func WaitingOn(r state.Reader, node identity.DID) iter.Seq2[string, bool] {
	return waiting.All(r, string(node)+"/")
}

// put stores a handoff and its newest attempt, and moves it to the right queue.
func put(tx *state.Tx, h Handoff) {
	old, _ := handoffs.Get(tx, h.ID)
	if old.Owner != "" {
		queues.Delete(tx, string(old.Owner)+"/"+h.ID)
	}
	if h.Owner != "" && !h.Waiting && !h.Superseded {
		queues.Put(tx, string(h.Owner)+"/"+h.ID, true)
	}
	if key := string(h.Creator.Node()) + "/" + h.ID; h.Waiting {
		waiting.Put(tx, key, true)
	} else if old.Waiting {
		waiting.Delete(tx, key)
	}
	if h.Attempt != old.Attempt {
		attempts.Put(tx, h.ID+"/"+h.Attempt.ID, h.Attempt)
	}
	h.Since = tx.Time
	handoffs.Put(tx, h.ID, h)
}

// Subject returns the id under which the newest change to a handoff can be proved.
func Subject(id string) string { return "handoff:" + id }

var worker = state.Access{Mode: identity.Contributor}
