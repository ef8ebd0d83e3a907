package audit

import (
	"bytes"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/ledger/covenant"
)

// reader takes from log entries the fields that verifying needs. It is some times
// faster than unmarshalling, as it copies an entry once and its strings are parts
// of that copy. None of those fields has an escape: if one did, its row's hash would fail.
type reader struct {
	dec  jsontext.Decoder
	in   bytes.Buffer
	text string
	bad  bool
}

// Entries are canonical, and the Merkle root covers their bytes.
var unchecked = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

func (r *reader) read(entry []byte, l *Line) bool {
	r.in, r.text, r.bad, *l = *bytes.NewBuffer(entry), string(entry), false, Line{}
	r.dec.Reset(&r.in, unchecked...)
	for r.delimiter(); r.more(); {
		switch r.value() {
		case "kind":
			l.Kind = r.value()
		case "refused":
			l.Code = r.value()
		case "result":
			r.row(entry, &l.Row)
			return !r.bad
		default:
			r.value()
		}
	}
	return false
}

func (r *reader) row(entry []byte, row *covenant.Row[jsontext.Value]) {
	for r.delimiter(); r.more(); {
		switch name, value := r.value(), r.value(); name {
		case "agent":
			row.Agent = value
		case "cost":
			row.Cost = r.number(value)
		case "covenant":
			row.Covenant = value
		case "currency":
			row.Currency = value
		case "hash":
			row.Hash = value
		case "note":
			row.Note = value
		case "params_hash":
			row.ParamsHash = value
		case "preview":
			end := int(r.dec.InputOffset())
			row.Preview = entry[end-len(value) : end]
		case "seq":
			row.Sequence = r.number(value)
		case "spent":
			row.Spent = r.number(value)
		case "state":
			row.State = covenant.State(value)
		case "time":
			row.Time = value
		case "to":
			row.To = value
		case "tokens":
			row.Tokens = r.number(value)
		}
	}
}

func (r *reader) delimiter() {
	token, err := r.dec.ReadToken()
	r.bad = r.bad || err != nil || token.Kind() != '{'
}

func (r *reader) more() bool { return !r.bad && r.dec.PeekKind() == '"' }

// value returns the next name or value as it is written, less a string's quotes.
func (r *reader) value() string {
	raw, err := r.dec.ReadValue()
	if err != nil {
		r.bad = true
		return ""
	}
	end := int(r.dec.InputOffset())
	if raw[0] == '"' {
		return r.text[end-len(raw)+1 : end-1]
	}
	return r.text[end-len(raw) : end]
}

func (r *reader) number(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	r.bad = r.bad || err != nil
	return n
}
