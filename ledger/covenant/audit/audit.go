// Package audit reads a covenant's rows out of the ledger's log, and checks them.
package audit

import (
	"bytes"
	"iter"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/state"
)

// Line is an audit row, with what the log entry around it says.
type Line struct {
	Row  covenant.Row[jsontext.Value] `json:"result"`
	Kind string                       `json:"kind"`
	// Code is that of the refusal, if the call was refused.
	Code string `json:"refused"`
	// Op is the operation, whose proof is that of the row if the row is the operation's own.
	Op    string         `json:"op"`
	Actor identity.Actor `json:"actor"`
	// Why is the wording of the refusal.
	Why string `json:"-"`
}

// Tool returns the name of what was called.
func (l *Line) Tool() string { return strings.TrimPrefix(l.Kind, covenant.KindPrefix) }

// Result says whether the call was carried out.
func (l *Line) Result() string {
	if l.Code != "" {
		return covenant.Refused
	}
	return covenant.Success
}

// span is a stretch of the log that holds a covenant's rows first to last. It starts at index.
type span struct{ index, first, last int64 }

// spanRows is about how many rows make a span, which is the unit of parallel work.
const spanRows = 4096

// spans covers the rows first to last, and leaves out the parts of the log that have none of them.
func spans(r state.Reader, id string, first, last int64) (all []span) {
	var previous int64
	for mark := range covenant.Marks(r, id, first) {
		if mark.Sequence > last {
			break
		}
		if n := len(all) - 1; n < 0 || mark.Index-previous > 2*covenant.GroupSize || mark.Sequence-all[n].first >= spanRows {
			if n >= 0 {
				all[n].last = mark.Sequence - 1
			}
			all = append(all, span{mark.Index, max(mark.Sequence, first), last})
		}
		previous = mark.Index
	}
	return all
}

// Lines yields a covenant's rows first to last.
func Lines(r state.Reader, id string, first, last int64) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		mention := []byte(id)
		for _, s := range spans(r, id, first, last) {
			for _, result := range state.Log(r, s.index) {
				var l Line
				if !bytes.Contains(result.Entry, mention) || json.Unmarshal(result.Entry, &l) != nil || !l.of(id) || l.Row.Sequence < s.first {
					continue
				}
				if result.Refusal != nil {
					l.Why = result.Refusal.Message
				}
				if l.Row.Sequence <= s.last && !yield(l) {
					return
				}
				if l.Row.Sequence >= s.last {
					break
				}
			}
		}
	}
}

func (l *Line) of(id string) bool {
	return l.Row.Covenant == id && strings.HasPrefix(l.Kind, covenant.KindPrefix)
}

// Totals are what a covenant's rows add up to.
type Totals struct {
	Balances map[string]int64
	Spent    int64
}

func (t *Totals) add(agent string, tokens int64) {
	if _, known := t.Balances[agent]; !known {
		agent = strings.Clone(agent) // it may be part of a whole entry
	}
	t.Balances[agent] += tokens
}

// Replay rebuilds a covenant's balances as they were after a row, from the log alone.
func Replay(r state.Reader, id string, last int64) Totals {
	return check(r, id, last, nil).Totals
}
