package covenant

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// SpecVersion names the form of an audit row's hash.
const SpecVersion = "ACR-300@2.2"

// Call is an operation by one member of one covenant.
type Call[P any] struct {
	Covenant string `json:"covenant"`
	Agent    string `json:"agent"`
	Params   P      `json:"params"`
}

// Row is a line of a covenant's audit log, and the result of every call. The
// ledger's log holds it, so the Merkle tree covers each field and the order.
type Row[X any] struct {
	AgentID     string         `json:"agent_id"`
	Cost        int64          `json:"cost_delta"`
	Currency    string         `json:"cost_currency"`
	CovenantID  string         `json:"covenant_id"`
	Detail      X              `json:"detail"`
	Hash        string         `json:"hash"`
	LogID       string         `json:"log_id"`
	Preview     jsontext.Value `json:"params_preview"`
	PrevLogID   string         `json:"prev_log_id"`
	Result      string         `json:"result"`
	Sequence    int64          `json:"sequence"`
	StateAfter  State          `json:"state_after"`
	StateBefore State          `json:"state_before"`
	Timestamp   time.Time      `json:"timestamp"`
	Tokens      int64          `json:"tokens_delta"`
	Tool        string         `json:"tool_name"`
}

// Sum returns the hash that the row should have.
func (r Row[X]) Sum() string {
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	return hexSum([]byte(strings.Join([]string{
		r.PrevLogID, r.LogID, r.CovenantID, number(r.Sequence), r.AgentID, r.Tool, r.Result, number(r.Tokens), number(r.Cost),
		r.Currency, number(r.Tokens-r.Cost) + ".00000000", string(r.StateAfter), r.Timestamp.Format(time.RFC3339Nano),
		hexSum(r.Preview), SpecVersion,
	}, "|")))
}

func hexSum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// FirstPrev stands in for the id before a covenant's first row.
const FirstPrev = "GENESIS"

var rowIndex = state.NewIndex[int64]("covenant-row") // by covenant/sequence

// RowIndex returns where in the ledger's log a covenant's audit row is.
func RowIndex(r state.Reader, covenant string, sequence int64) (int64, bool) {
	return rowIndex.Get(r, covenant+"/"+state.Seq(sequence))
}

// session is one call in progress.
type session struct {
	*state.Tx
	Covenant
	books  Books
	caller Member
	before State
	// tokens and cost are what the call awards and costs.
	tokens, cost int64
}

func (s *session) key(id string) string { return s.ID + "/" + id }

func (s *session) save() {
	s.UpdatedAt = s.Time
	covenants.Put(s.Tx, s.ID, s.Covenant)
}

func (s *session) putMember(m Member) { members.Put(s.Tx, s.key(m.ID), m) }

// tool declares a call.
type tool[P, X any] struct {
	name string
	// open tools are called by someone who is not yet a member.
	open, ownerOnly bool
	// states are those in which the tool may be called; none means any.
	states []State
	cost   int64
	run    func(*session, P) (X, error)
}

func (t tool[P, X]) op() *state.Op[Call[P], Row[X]] {
	return &state.Op[Call[P], Row[X]]{
		Kind:   "covenant." + t.name,
		Access: state.Access{Mode: identity.Contributor},
		Apply: func(tx *state.Tx, call Call[P]) (row Row[X], err error) {
			s, err := t.enter(tx, call)
			switch {
			case err != nil:
				return row, err
			case t.ownerOnly && s.caller.ID != s.Owner:
				return row, refusal.Invalid.New("owner_only", "step2: only the owner can call %s", t.name)
			case len(t.states) > 0 && !slices.Contains(t.states, s.State):
				return row, refusal.Invalid.New("wrong_state", "step2: %s needs state %v, and the covenant is %s", t.name, t.states, s.State)
			case s.Budget > 0 && t.cost > s.Budget-s.books.Spent && s.State != Locked:
				return row, refusal.Invalid.New("budget_exhausted", "step2.5: budget exhausted: the call costs %d and %d is left", t.cost, s.Budget-s.books.Spent)
			}
			s.cost = t.cost
			detail, err := t.run(s, call.Params)
			if err != nil {
				return row, err
			}
			return audit(s, t.name, "success", call.Params, detail), nil
		},
		Refused: func(tx *state.Tx, call Call[P], _ *refusal.Error) (row Row[X]) {
			if s, err := t.enter(tx, call); err == nil && !t.open {
				row = audit(s, t.name, "rejected", call.Params, row.Detail)
			}
			return row
		},
	}
}

func (t tool[P, X]) enter(tx *state.Tx, call Call[P]) (*session, error) {
	c, err := Get(tx, call.Covenant)
	s := &session{Tx: tx, Covenant: c, books: BooksOf(tx, c.ID), before: c.State}
	if err != nil || t.open {
		return s, err
	}
	switch s.caller, err = MemberOf(tx, c.ID, call.Agent); {
	case err != nil:
		return s, fmt.Errorf("step1: %w", err)
	case s.caller.Account.Node() != tx.Node():
		return s, refusal.Forbidden.New("not_home", "step1.forbidden: only the member's home node can act for it")
	case s.caller.Status != Admitted:
		return s, refusal.Forbidden.New("member_not_active", "step1.forbidden: the member is %s, not active", s.caller.Status)
	}
	return s, nil
}

// audit appends the call's row and moves the books.
func audit[P, X any](s *session, tool, result string, params P, detail X) Row[X] {
	preview, err := identity.Marshal(params)
	if err != nil {
		panic(err)
	}
	s.books.Rows++
	row := Row[X]{
		LogID: uuid("log", s.Op), PrevLogID: s.books.LastLog, CovenantID: s.ID, Sequence: s.books.Rows, AgentID: s.caller.ID,
		Tool: tool, Result: result, Tokens: s.tokens, Cost: s.cost, Currency: s.CostCurrency(),
		StateBefore: s.before, StateAfter: s.State, Timestamp: s.Time, Preview: preview, Detail: detail,
	}
	row.Hash, s.books.LastLog = row.Sum(), row.LogID
	if s.Currency != "" {
		s.books.Spent += s.cost
	}
	books.Put(s.Tx, s.ID, s.books)
	rowIndex.Put(s.Tx, s.key(state.Seq(row.Sequence)), s.LogIndex())
	return row
}
