package state

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
)

// Access says who may send an operation.
type Access struct {
	// Mode is the least mode that the sending node must have.
	Mode identity.Mode
	// Human operations are refused from agents.
	Human bool
	// Governance operations go ahead of others, and are never paused.
	Governance bool
	// Unpaused operations keep their place in line, and are never paused either.
	Unpaused bool
}

// Op declares a ledger operation.
type Op[In, Out any] struct {
	Kind string
	Access
	// Apply carries the operation out, or returns a [refusal.Error]. Its result
	// goes into the log, where every member can read it for ever.
	Apply func(*Tx, In) (Out, error)
	// Refused, if set, runs after Apply's changes are undone, to keep a trace of
	// the attempt. Its result goes into the log beside the refusal's code.
	Refused func(*Tx, In, *refusal.Error) Out
	// Canonical says that Out encodes in RFC 8785 form as it stands, which saves a second pass. Package statetest checks it.
	Canonical bool
}

// Rule is an [Op] or a [Timer].
type Rule interface{ name() string }

// Rules is what a rule package offers to the machine.
type Rules []Rule

type operation interface {
	Rule
	access() Access
	run(tx *Tx, body []byte, request []byte, permit error) Result
}

func (o *Op[In, Out]) name() string   { return o.Kind }
func (o *Op[In, Out]) access() Access { return o.Access }

// Encode returns the body of an operation with input in.
func (o *Op[In, Out]) Encode(in In) ([]byte, error) { return json.Marshal(&in, encoding) }

// Decode returns the outcome of a committed operation of this kind.
func (o *Op[In, Out]) Decode(r Result) (Out, error) {
	var entry struct {
		Result Out `json:"result"`
	}
	if err := json.Unmarshal(r.Entry, &entry); err != nil || r.Refusal == nil {
		return entry.Result, err
	}
	return entry.Result, r.Refusal
}

func (o *Op[In, Out]) run(tx *Tx, body, request []byte, permit error) Result {
	in, err := identity.Unmarshal[In](body)
	if err != nil {
		permit = refusal.Invalid.New("malformed_operation", "the operation's body is malformed: %v", err)
	}
	entry := Entry[Out]{Kind: o.Kind, Request: request}
	var result Result
	refused := tx.attempt(func() (err error) {
		if permit != nil {
			return permit
		}
		if entry.Result, err = o.Apply(tx, in); err == nil {
			result.Entry = tx.meter(encodeEntry(tx, entry, o.Canonical))
		}
		return err
	})
	if refused == nil {
		return result
	}
	entry = Entry[Out]{Kind: o.Kind, Request: request, Refused: refused.Code}
	if permit == nil && o.Refused != nil && tx.attempt(func() error {
		entry.Result = o.Refused(tx, in, refused)
		result.Entry = tx.meter(encodeEntry(tx, entry, o.Canonical))
		return nil
	}) == nil {
		return Result{result.Entry, refused}
	}
	return tx.refuse(o.Kind, request, refused)
}

func (tx *Tx) refuse(kind string, request []byte, why *refusal.Error) Result {
	return Result{tx.meter(encodeEntry(tx, Entry[struct{}]{Kind: kind, Request: request, Refused: why.Code}, true)), why}
}

func (tx *Tx) meter(entry []byte) []byte {
	tx.spent += len(entry) + writeOverhead
	return entry
}

// attempt runs a rule wholly or not at all. A rule that panics does so on every
// node alike, so the panic becomes a refusal and the chain goes on.
func (tx *Tx) attempt(rule func() error) (refused *refusal.Error) {
	start := tx.begin()
	defer func() {
		switch p := recover().(type) {
		case nil:
		case Fault:
			panic(p)
		default:
			refused = asRefusal(fmt.Errorf("%v", p))
		}
		if refused != nil {
			tx.rollback(start)
		}
	}()
	if err := rule(); err != nil {
		return asRefusal(err)
	}
	if tx.spent-start.spent > MaxOpWrite {
		return refusal.TooLarge.New("write_limit", "the operation would write more than the limit of %d bytes", MaxOpWrite)
	}
	return nil
}

const maxMessage = 512

func asRefusal(err error) *refusal.Error {
	refused := refusal.Internal.New("rule_failed", "a ledger rule failed, and nothing was changed: %v", err)
	if e, ok := errors.AsType[*refusal.Error](err); ok {
		*refused = *e
	}
	refused.Message = fmt.Sprintf("%.*s", maxMessage, string([]rune(refused.Message)))
	return refused
}
