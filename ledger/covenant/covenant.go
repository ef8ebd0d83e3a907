// Package covenant holds the ledger's rules for the Agent Covenant Protocol:
// people and agents share a project, each contribution earns tokens, and a
// settlement splits the reward. It is pure: see package state.
//
// Every change is a [Call] of a [Tool], and leaves a [Row] in the ledger's log.
// The ledger has a covenant's numbers only. Its free text and personal data are
// kept elsewhere, and calls cite them by id.
package covenant

import (
	"cmp"
	"encoding/hex"
	"iter"
	"strings"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Rules are this package's operations and deadlines.
var Rules = state.Rules{
	Create, AddTier, SetBudget, SetShares, SetTokenRules, SetAntiGaming, Transition,
	Join, ApproveAgent, RejectAgent, Apply, ApproveAccess, RejectAccess, Admit, Leave,
	IssueSession, RotateSession, RevokeSessions,
	Propose, ApproveDraft, RejectDraft, draftExpiry,
	Generate, Confirm, RaiseDispute, ResolveDispute, disputeWindow, payeeLogging,
	BindTwin, CreditMerge, RecordTwinEvent, ImportGenesis, GrantGenesis,
}

// State is a covenant's stage. It advances one step at a time.
type State string

// The stages, in order.
const (
	Draft   State = "DRAFT"
	Open    State = "OPEN"
	Active  State = "ACTIVE"
	Locked  State = "LOCKED"
	Settled State = "SETTLED"
)

// unfrozen are the stages in which balances and admissions can change.
var unfrozen = []State{Draft, Open, Active}

// Covenant is a shared project's terms.
type Covenant struct {
	ID        string `json:"id"`
	SpaceType string `json:"space_type"`
	// Note is the record that holds the title.
	Note  string `json:"note"`
	State State  `json:"state"`
	Owner string `json:"owner"`
	// Home is the owner's node.
	Home       identity.DID `json:"home"`
	Shares     Shares       `json:"shares"`
	Budget     Budget       `json:"budget"`
	Rule       TokenRule    `json:"rule"`
	AntiGaming AntiGaming   `json:"anti_gaming"`
	Tiers      int64        `json:"tiers"`
	// RequireReceipt makes each contribution cite a SACP receipt.
	RequireReceipt bool    `json:"require_receipt"`
	Twin           Twin    `json:"twin,omitzero"`
	Genesis        Genesis `json:"genesis,omitzero"`
	// Snapshot is the roll-up of the balances, from LOCKED on.
	Snapshot string `json:"snapshot"`
	// Output is the settlement that was confirmed.
	Output    string    `json:"output"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// CostCurrency returns the currency that costs are counted in.
func (c Covenant) CostCurrency() string { return cmp.Or(string(c.Budget.Currency), "USD") }

// Books are the counters that calls move, kept apart from the terms so that the row is small.
type Books struct {
	Rows int64 `json:"rows"`
	// Group is the group of the ledger's log that was last marked as holding a row.
	Group int64 `json:"group"`
	Spent int64 `json:"spent"`
	// OwnerCost stands in for the owner's Member.Cost, which saves a write for each approval.
	OwnerCost int64 `json:"owner_cost"`
	// Minted bounds every balance and their sum.
	Minted int64 `json:"minted"`
	// Moved is the row that last changed a balance.
	Moved   int64 `json:"moved"`
	Members int64 `json:"members"`
	// Drafts counts those that wait. None of them is from a row before Oldest.
	Drafts int64 `json:"drafts"`
	Oldest int64 `json:"oldest"`
	// Expiring is set while the deadline for drafts is open.
	Expiring bool  `json:"expiring"`
	Disputes int64 `json:"disputes"`
	// Granted is the genesis tokens that members hold.
	Granted int64 `json:"granted"`
}

var (
	covenants = state.NewTable[Covenant]("covenant")
	books     = state.NewTable[Books]("covenant-books")
	homes     = state.NewIndex[bool]("covenant-home") // by node/covenant
)

// Get returns a covenant.
func Get(r state.Reader, id string) (Covenant, error) {
	c, ok := covenants.Get(r, id[:min(len(id), maxLabel)])
	if !ok {
		return c, refusal.NotFound.New("covenant_not_found", "there is no covenant %.60q", id)
	}
	return c, nil
}

// BooksOf returns a covenant's counters.
func BooksOf(r state.Reader, id string) Books {
	b, _ := books.Get(r, id)
	return b
}

// AudiencePrefix and a covenant's id are the audience of records for its members' nodes.
const AudiencePrefix = "covenant:"

// IsHome reports whether a node is home to a member that the covenant has admitted.
func IsHome(r state.Reader, covenant string, node identity.DID) bool {
	return homes.Has(r, string(node)+"/"+covenant)
}

// At yields the covenants that have admitted a member of a node, in order of id.
func At(r state.Reader, node identity.DID) iter.Seq[Covenant] {
	return func(yield func(Covenant) bool) {
		for id := range homes.All(r, string(node)+"/") {
			if c, _ := covenants.Get(r, id); !yield(c) {
				return
			}
		}
	}
}

// The prefixes of ids.
const (
	Prefix        = "cvnt_"
	AgentPrefix   = "agent_"
	RequestPrefix = "areq_"
	DraftPrefix   = "draft_"
	OutputPrefix  = "sout_"
	DisputePrefix = "disp_"
)

// NewID returns the id, with that prefix, of the thing that an operation makes.
func NewID(prefix string, op identity.ID) string {
	id := identity.Derive(prefix, op.Raw())
	return prefix + hex.EncodeToString(id[:16])
}

// IDOf returns the id of the covenant that an operation creates.
func IDOf(op identity.ID) string {
	id := identity.Derive(Prefix, op.Raw())
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	s := hex.EncodeToString(id[:16])
	return Prefix + strings.Join([]string{s[:8], s[8:12], s[12:16], s[16:20], s[20:]}, "-")
}

// The ids of rows and drafts are the start of the covenant's own id and then the
// row's number. So they cannot collide, and need no index.
const sequenceDigits = 12

func stem(covenant string) string { return covenant[len(Prefix) : len(covenant)-sequenceDigits] }

func digits(sequence int64) string { return state.Seq(sequence)[16-sequenceDigits:] }

// LogID returns the id of a covenant's audit row.
func LogID(covenant string, sequence int64) string {
	if sequence == 0 {
		return "GENESIS"
	}
	return stem(covenant) + digits(sequence)
}

// DraftID returns the id of the draft that an audit row proposed.
func DraftID(covenant string, sequence int64) string {
	return DraftPrefix + strings.ReplaceAll(stem(covenant), "-", "") + digits(sequence)
}

// SequenceOf returns the row that a [LogID] or a [DraftID] stands for, or 0.
func SequenceOf(covenant, id string) int64 {
	n, ok := state.ParseSeq("0000" + id[max(len(id)-sequenceDigits, 0):])
	if !ok || id != DraftID(covenant, n) && id != LogID(covenant, n) {
		return 0
	}
	return n
}
