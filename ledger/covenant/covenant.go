// Package covenant holds the ledger's rules for the Agent Covenant Protocol:
// people and agents share a project, each contribution earns tokens, and a
// settlement splits the reward. It is pure: see package state.
//
// The ledger has a covenant's numbers only. Its free text and personal data are
// chain records, which the operations cite by id.
package covenant

import (
	"encoding/hex"
	"iter"
	"strings"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Rules are this package's operations.
var Rules = state.Rules{Create, AddTier, SetBudget, Transition, Join, ApproveAgent, Propose, ApproveDraft, Generate, Confirm}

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

// Covenant is a shared project's terms.
type Covenant struct {
	ID        string `json:"id"`
	SpaceType string `json:"space_type"`
	// Text is the record that holds the title.
	Text        identity.ID `json:"text"`
	State       State       `json:"state"`
	Owner       string      `json:"owner"`
	OwnerPct    int64       `json:"owner_pct"`
	PlatformPct int64       `json:"platform_pct"`
	PoolPct     int64       `json:"pool_pct"`
	Tiers       int64       `json:"tiers"`
	Budget      int64       `json:"budget"`
	// Currency is empty until a budget is set.
	Currency  string    `json:"currency"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// CostCurrency returns the currency that costs are counted in.
func (c Covenant) CostCurrency() string {
	if c.Currency == "" {
		return "USD"
	}
	return c.Currency
}

// Books are the counters that every call moves, kept apart from the terms so that the row is small.
type Books struct {
	Rows    int64  `json:"rows"`
	LastLog string `json:"last_log"`
	Spent   int64  `json:"spent"`
	Tokens  int64  `json:"tokens"`
}

// Status is how a member stands.
type Status string

// The statuses.
const (
	Pending  Status = "pending"
	Admitted Status = "active"
)

// Member is a party to a covenant.
type Member struct {
	ID string `json:"id"`
	// Account is the agent or node that the member is bound to. Only its node can act for the member.
	Account  identity.Actor `json:"account"`
	Tier     string         `json:"tier"`
	Status   Status         `json:"status"`
	Tokens   int64          `json:"tokens"`
	JoinedAt time.Time      `json:"joined_at"`
	// Identity is the record that holds the platform id, sealed to the owner's node.
	Identity identity.ID `json:"identity"`
}

var (
	covenants = state.NewTable[Covenant]("covenant")
	books     = state.NewTable[Books]("covenant-books")
	members   = state.NewTable[Member]("covenant-member") // by covenant/agent
	homes     = state.NewIndex[bool]("covenant-home")     // by covenant/node
)

// Get returns a covenant.
func Get(r state.Reader, id string) (Covenant, error) {
	c, ok := covenants.Get(r, id)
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

// MemberOf returns a member of a covenant.
func MemberOf(r state.Reader, covenant, agent string) (Member, error) {
	m, ok := members.Get(r, covenant+"/"+agent)
	if !ok {
		return m, refusal.Invalid.New("not_a_member", "%.60q is not a member of the covenant", agent)
	}
	return m, nil
}

// Members yields a covenant's members, in order of id.
func Members(r state.Reader, covenant string) iter.Seq2[string, Member] {
	return members.All(r, covenant+"/")
}

// AudiencePrefix and a covenant's id are the audience of records for its members' nodes.
const AudiencePrefix = "covenant:"

// IsHome reports whether a node is home to any member of the covenant.
func IsHome(r state.Reader, covenant string, node identity.DID) bool {
	return homes.Has(r, covenant+"/"+string(node))
}

// NewID returns the id, with that prefix, of the thing that an operation makes.
func NewID(prefix string, op identity.ID) string {
	id := identity.Derive(prefix, op.Raw())
	return prefix + hex.EncodeToString(id[:16])
}

// IDOf returns the id of the covenant that an operation creates.
func IDOf(op identity.ID) string { return "cvnt_" + uuid("cvnt_", op) }

func uuid(use string, op identity.ID) string {
	id := identity.Derive(use, op.Raw())
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	s := hex.EncodeToString(id[:16])
	return strings.Join([]string{s[:8], s[8:12], s[12:16], s[16:20], s[20:]}, "-")
}
