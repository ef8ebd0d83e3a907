package covenant

import (
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/ledger/state"
)

const (
	// SpecVersion names the form of an audit row's hash.
	SpecVersion = "ACR-300@2.2"
	// KindPrefix and a tool's name are the kind of the log entry that holds its row.
	KindPrefix = "covenant."
)

// The results of a call.
const (
	Success = "success"
	Refused = "rejected"
)

// Row is a line of a covenant's audit log, and the result of every call. The
// ledger's log holds it, so the Merkle tree covers each field and the order. The
// entry around it gives the tool and the result, and its ids follow from Sequence.
// The fields stand in the order in which they are hashed.
type Row[X any] struct {
	Agent string `json:"agent"`
	// Before is the covenant's state before the call, if that differs.
	Before   State  `json:"before,omitzero"`
	Cost     int64  `json:"cost"`
	Covenant string `json:"covenant"`
	Currency string `json:"currency"`
	Detail   X      `json:"detail"`
	Hash     string `json:"hash"`
	// Note is the record with the call's [Words]. ParamsHash is then set, since Preview is not whole.
	Note       string         `json:"note,omitzero"`
	ParamsHash string         `json:"params_hash,omitzero"`
	Preview    jsontext.Value `json:"preview"`
	Sequence   int64          `json:"seq"`
	// Spent is what the call added to the budget's counter.
	Spent int64 `json:"spent"`
	State State `json:"state"`
	// Time is in the form that is hashed.
	Time string `json:"time"`
	// To is the member whose balance moved by Tokens.
	To     string `json:"to,omitzero"`
	Tokens int64  `json:"tokens"`
}

// LogID returns the row's id.
func (r Row[X]) LogID() string { return LogID(r.Covenant, r.Sequence) }

// Timestamp returns the time of the call.
func (r Row[X]) Timestamp() time.Time {
	t, _ := time.Parse(time.RFC3339Nano, r.Time) // the rules wrote it
	return t
}

// Sum returns the hash that the row should have.
func (r *Row[X]) Sum(tool, result string) string {
	return r.SumLinked(LogID(r.Covenant, r.Sequence-1), r.LogID(), tool, result)
}

// SumLinked is Sum for a row with those ids.
func (r *Row[X]) SumLinked(prevLogID, logID, tool, result string) string {
	b := make([]byte, 0, 512)
	text := func(parts ...string) {
		for _, part := range parts {
			b = append(append(b, part...), '|')
		}
	}
	number := func(n int64, after string) { b = append(strconv.AppendInt(b, n, 10), after...) }
	text(prevLogID, logID, r.Covenant)
	number(r.Sequence, "|")
	text(r.Agent, tool, result)
	number(r.Tokens, "|")
	number(r.Cost, "|")
	text(r.Currency)
	number(r.Tokens-r.Cost, ".00000000|")
	text(string(r.State), r.Time)
	if b = append(b, r.ParamsHash...); r.ParamsHash == "" {
		sum := sha256.Sum256(r.Preview)
		b = hex.AppendEncode(b, sum[:])
	}
	return HexSum(append(b, "|"+SpecVersion...))
}

// GroupSize is how many entries of the ledger's log share one [Mark].
const GroupSize = 64

// Mark says that a covenant's rows from Sequence on are at Index of the ledger's
// log or after it. There is one for each group of the log in which the covenant has a row.
type Mark struct{ Sequence, Index int64 }

var marks = state.NewIndex[int64]("covenant-mark") // by covenant/sequence

// Marks yields a covenant's marks in order, from the last one that is not after a row.
func Marks(r state.Reader, covenant string, sequence int64) iter.Seq[Mark] {
	return func(yield func(Mark) bool) {
		span := state.Range{Prefix: covenant + "/", From: state.Seq(max(sequence, 1)), Reverse: true}
		for span.From = range marks.Scan(r, span) {
			break
		}
		span.Reverse = false
		for key, index := range marks.Scan(r, span) {
			if n, _ := state.ParseSeq(key); !yield(Mark{n, index}) {
				return
			}
		}
	}
}

// next returns the number of the row that is being made.
func (s *session) next() int64 { return s.books.Rows + 1 }

// audit makes the row for what the session has done since its last, and stores the books.
func audit[P, X any](s *session, tool, result string, params P, detail X) Row[X] {
	preview, err := Preview(params)
	if err != nil {
		panic(err)
	}
	row := Row[X]{
		Agent: s.caller.ID, Cost: s.cost, Covenant: s.ID, Currency: s.CostCurrency(), Detail: detail,
		Note: string(s.Cited.Note), Preview: preview, Sequence: s.next(), Spent: s.spent,
		State: s.State, Time: s.Time.Format(time.RFC3339Nano), To: s.to, Tokens: s.tokens,
	}
	if row.Note != "" {
		row.ParamsHash = string(s.ParamsHash)
	}
	if s.before != s.State {
		row.Before = s.before
	}
	row.Hash = row.Sum(tool, result)
	if group := s.LogIndex() / GroupSize; group != s.books.Group || row.Sequence == 1 {
		s.books.Group = group
		marks.Put(s.Tx, s.at(row.Sequence), s.LogIndex())
	}
	s.books.Rows++
	books.Put(s.Tx, s.ID, s.books)
	s.effects, s.Cited, s.before = effects{}, Cited{}, s.State
	return row
}

// emitRow logs a row that is not an operation's own: a deadline's, or one that follows the call's.
func emitRow[P, X any](s *session, tool string, params P, detail X) {
	state.Emit(s.Tx, KindPrefix+tool, "", audit(s, tool, Success, params, detail))
}
