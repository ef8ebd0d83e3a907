// Package refusal is the one way to say no to a caller.
//
// A refusal means that the request changed nothing. Its code is stable and, for
// a ledger operation, part of the signed log; its message is free to change and
// should say what to try next.
package refusal

import (
	"errors"
	"fmt"
)

// Class sorts refusals by what the caller should do. The values are HTTP statuses.
type Class int

// The classes.
const (
	Invalid      Class = 400
	Unauthorized Class = 401
	Forbidden    Class = 403
	NotFound     Class = 404
	Conflict     Class = 409
	Gone         Class = 410
	TooLarge     Class = 413
	Mismatch     Class = 422
	Throttled    Class = 429
	Internal     Class = 500
	Unavailable  Class = 503
	NoSpace      Class = 507
)

// Error is a refusal.
type Error struct {
	Class   Class  `json:"-" cbor:"1,keyasint"`
	Code    string `json:"code" cbor:"2,keyasint"`
	Message string `json:"error" cbor:"3,keyasint"`
	// RetryAfter is how many seconds to wait, when waiting helps.
	RetryAfter int64 `json:"retry_after,omitzero" cbor:"4,keyasint,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// New returns a refusal of class c.
func (c Class) New(code, format string, args ...any) *Error {
	return &Error{Class: c, Code: code, Message: fmt.Sprintf(format, args...)}
}

// After returns e with advice to try again in so many seconds.
func (e *Error) After(seconds int64) *Error {
	e.RetryAfter = max(seconds, 1)
	return e
}

// Field refuses a request for the value of one field.
func Field(name, format string, args ...any) *Error {
	return Invalid.New("invalid_field", "%s %s", name, fmt.Sprintf(format, args...))
}

// Code returns the code of the refusal in err's chain, or "" if there is none.
func Code(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}

// KeyReused refuses a second, different request under one idempotency key.
func KeyReused() *Error {
	return Mismatch.New("idempotency_key_reused", "this Idempotency-Key was used for another request; use a new key")
}
