package verifier

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
)

// amount is an exact non-negative number of any size. In JSON it is a number, or one in a string.
type amount struct{ value *big.Rat }

var amountForm = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)

func (a *amount) UnmarshalJSON(text []byte) error {
	literal := strings.Trim(string(text), `"`)
	if !amountForm.MatchString(literal) || !boundedNumber(literal) {
		return errors.New("an amount is digits with an optional decimal point, and no sign, unit or separator")
	}
	a.value, _ = new(big.Rat).SetString(literal)
	return nil
}

func (a amount) given() bool { return a.value != nil }

func (a amount) rat() *big.Rat {
	if a.value == nil {
		return new(big.Rat)
	}
	return a.value
}

func (a amount) plus(b amount) amount  { return amount{new(big.Rat).Add(a.rat(), b.rat())} }
func (a amount) times(b amount) amount { return amount{new(big.Rat).Mul(a.rat(), b.rat())} }
func (a amount) equals(b amount) bool  { return a.rat().Cmp(b.rat()) == 0 }
func (a amount) positive() bool        { return a.rat().Sign() > 0 }

// over reports whether a is above a limit. No limit is never passed.
func (a amount) over(limit amount) bool { return limit.given() && a.rat().Cmp(limit.value) > 0 }

func (a amount) String() string {
	decimals, _ := a.rat().FloatPrec()
	return a.rat().FloatString(decimals)
}

// decode reads a spec or output in which an unknown field is an error, so that nothing goes unchecked.
func decode[T any](text []byte) (v T, err error) {
	err = json.Unmarshal(text, &v, json.RejectUnknownMembers(true))
	if bad, ok := errors.AsType[*json.SemanticError](err); ok {
		switch {
		case errors.Is(err, json.ErrUnknownName):
			err = fmt.Errorf("%.100s is not a known field", bad.JSONPointer)
		case bad.Err != nil:
			err = fmt.Errorf("at %.100s, %w", bad.JSONPointer, bad.Err)
		default:
			err = fmt.Errorf("the value at %.100q has the wrong type", bad.JSONPointer)
		}
	}
	return v, err
}

// typedJudge returns a judge of outputs that are JSON of type T.
func typedJudge[T any](check func(T) error) Judge {
	return func(_ context.Context, output []byte) Result {
		if err := checkJSON(output, nil); err != nil {
			return notJSON(err)
		}
		v, err := decode[T](output)
		if err == nil {
			err = check(v)
		}
		if err != nil {
			return invalid("Output breaks the spec: %v", err)
		}
		return Result{Verdict: Valid}
	}
}
