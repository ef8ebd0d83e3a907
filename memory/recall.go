package memory

import (
	"bytes"
	"iter"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/governance/conduct"
	"github.com/hansa-node/hansa/governance/review"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/memory/receipt/handoff"
	"github.com/hansa-node/hansa/memory/search"
)

// maxDissent is how many challenges come with a claim. Its thread has them all.
const maxDissent = 10

// Envelope is a statement as readers get it.
type Envelope struct {
	MemoryID    string           `json:"memory_id"`
	Visibility  Visibility       `json:"visibility"`
	Recipients  []identity.Actor `json:"recipients,omitempty"`
	ReviewState review.State     `json:"review_state" jsonschema:"unreviewed, contested, verified, deprecated or retracted"`
	Statement
	Thread    *review.Thread `json:"review_thread,omitzero" jsonschema:"how its reviews stand, if it has any"`
	Dissent   []Dissent      `json:"dissent,omitempty" jsonschema:"the newest challenges that it has had"`
	Withdrawn bool           `json:"withdrawn,omitzero" jsonschema:"its author was rolled back to a snapshot from before it"`
	Promoted  bool           `json:"promoted,omitzero" jsonschema:"its author's own operator approved a SACP PROMOTE of it; that is not a review"`
	Score     float32        `json:"search_score,omitzero"`
}

// Turn is a review with its words.
type Turn struct {
	review.Turn
	Text string `json:"argument,omitzero"`
}

// Dissent is a challenge to a claim.
type Dissent struct {
	Turn
	Stands bool `json:"stands"`
}

// ClaimOf returns how reviews name a stored statement.
func ClaimOf(r chain.Record[Statement]) review.Claim {
	return review.Claim{ID: IDPrefix + r.ID.String(), Author: r.Author}
}

// EnvelopeOf returns the envelope of a statement that is new.
func EnvelopeOf(r chain.Record[Statement]) Envelope {
	r.Body.Provenance.Author = r.Author
	return Envelope{MemoryID: IDPrefix + r.ID.String(), Visibility: r.Audience, Recipients: r.Recipients, ReviewState: review.Unreviewed, Statement: r.Body}
}

// Recall returns the envelope of a stored statement, with all that the ledger says of it.
func Recall(r state.Reader, record chain.Record[Statement], reader identity.Actor) Envelope {
	e := EnvelopeOf(record)
	t := review.ThreadOf(r, review.Claim{ID: e.MemoryID, Author: record.Author})
	if e.ReviewState = t.State; t.Turns > 0 || t.State != review.Unreviewed {
		e.Thread = &t
	}
	if t.Dissent > 0 {
		for turn, stands := range review.Dissent(r, t.Claim) {
			if e.Dissent = append(e.Dissent, Dissent{TurnOf(r, turn, reader), stands}); len(e.Dissent) == maxDissent {
				break
			}
		}
	}
	_, e.Promoted = handoff.PromotedBy(r, e.MemoryID, record.Author.Node())
	if !conduct.RecordOf(r, record.Author).Snapshot.Hash.IsZero() {
		_, index, _ := chain.Locate(r, record.ID)
		e.Withdrawn = conduct.Withdrawn(r, record.Author, index)
	}
	return e
}

// TurnOf adds a review's words to it.
func TurnOf(r state.Reader, turn review.Turn, reader identity.Actor) Turn {
	return Turn{turn, ArgumentOf(r, turn.Argument, turn.By, reader)}
}

// Size is about how large the envelope is as JSON.
func (e Envelope) Size() int {
	size := len(e.Content) + len(e.Extra)
	for _, d := range e.Dissent {
		size += len(d.Text)
	}
	return size
}

// Weight is what an author's karma does to the rank of its statements: from half to one and a half times.
func Weight(karma int64) float32 {
	const halfway = 20
	return 1 + float32(karma)/float32(max(karma, -karma)+halfway)/2
}

// Documents is the [search.Source] of a node's statements.
func Documents(r state.Reader, after int64) iter.Seq[search.Doc] {
	reach := map[Visibility]search.Reach{chain.Sealed: search.Sealed, chain.Private: search.Private}
	return func(yield func(search.Doc) bool) {
		for n, record := range Kind.After(r, after) {
			s := record.Body
			if !yield(search.Doc{
				Arrival: n, Author: record.Author, Type: s.Type, Confidence: *s.Confidence, Time: s.Timestamp, Reach: reach[record.Audience], Text: textOf(s.Content),
			}) {
				return
			}
		}
	}
}

// textOf returns the names, strings and numbers in some JSON.
func textOf(content jsontext.Value) string {
	if content.Kind() == '"' {
		text, _ := jsontext.AppendUnquote(nil, content) // it was checked when it was stored
		return string(text)
	}
	var text strings.Builder
	for dec := jsontext.NewDecoder(bytes.NewBuffer(content)); ; {
		token, err := dec.ReadToken()
		if err != nil {
			return text.String()
		}
		text.WriteString(token.String() + " ")
	}
}
