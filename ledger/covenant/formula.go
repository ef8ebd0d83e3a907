package covenant

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
)

// Limits that bound the work of one award.
const maxFormula, maxFormulaBits = 512, 2048

// variables are what a formula may name, in the order of its inputs.
var variables = []string{"unit_count", "word_count", "acceptance_ratio", "tier_multiplier", "base_rate", "call_count"}

var (
	errDivision    = errors.New("division by zero")
	formulaToken   = regexp.MustCompile(`[0-9.]+|[A-Za-z_]\w*|\S`)
	formulaDecimal = regexp.MustCompile(`^([0-9]+\.?[0-9]*|\.[0-9]+)$`)
)

// evaluation works a formula out while it reads it. With no inputs, whatever
// depends on a variable is nil, so the same pass checks syntax and constant divisors.
type evaluation struct {
	tokens []string
	inputs []*big.Rat
	err    error
}

func evaluate(formula string, inputs []*big.Rat) (*big.Rat, error) {
	if len(formula) > maxFormula {
		return nil, fmt.Errorf("it is over the limit of %d bytes", maxFormula)
	}
	e := &evaluation{tokens: formulaToken.FindAllString(formula, -1), inputs: inputs}
	value := e.sum()
	if len(e.tokens) > 0 {
		e.fail(fmt.Errorf("unexpected %.20q; the operators are + - * /", e.tokens[0]))
	}
	return value, e.err
}

func (e *evaluation) fail(err error) *big.Rat {
	if e.err == nil {
		e.err, e.tokens = err, nil
	}
	return nil
}

// take consumes the next token if it is one of those wanted.
func (e *evaluation) take(wanted ...string) (token string) {
	if len(e.tokens) > 0 && slices.Contains(wanted, e.tokens[0]) {
		token, e.tokens = e.tokens[0], e.tokens[1:]
	}
	return token
}

func (e *evaluation) sum() *big.Rat     { return e.chain(e.product, "+", "-") }
func (e *evaluation) product() *big.Rat { return e.chain(e.unary, "*", "/") }

func (e *evaluation) chain(operand func() *big.Rat, operators ...string) *big.Rat {
	x := operand()
	for op := e.take(operators...); op != ""; op = e.take(operators...) {
		x = e.operate(op, x, operand())
	}
	return x
}

var operators = map[string]func(z, x, y *big.Rat) *big.Rat{
	"+": (*big.Rat).Add, "-": (*big.Rat).Sub, "*": (*big.Rat).Mul, "/": (*big.Rat).Quo,
}

func (e *evaluation) operate(op string, x, y *big.Rat) *big.Rat {
	if op == "/" && y != nil && y.Sign() == 0 {
		return e.fail(errDivision)
	}
	if x == nil || y == nil {
		return nil
	}
	z := operators[op](new(big.Rat), x, y)
	if z.Num().BitLen()+z.Denom().BitLen() > maxFormulaBits {
		return e.fail(errors.New("a number in it grows too large"))
	}
	return z
}

func (e *evaluation) unary() *big.Rat {
	if sign := e.take("+", "-"); sign != "" {
		return e.operate(sign, new(big.Rat), e.unary())
	}
	if name := e.take("floor", "ceil", "round", "min", "max"); name != "" {
		return e.function(name)
	}
	if name := e.take(variables...); name != "" {
		if e.inputs == nil {
			return nil
		}
		return e.inputs[slices.Index(variables, name)]
	}
	switch {
	case len(e.tokens) == 0:
		return e.fail(errors.New("it ends where a number is expected"))
	case e.take("(") != "":
		defer e.expect(")")
		return e.sum()
	case !formulaDecimal.MatchString(e.tokens[0]):
		return e.fail(fmt.Errorf("%.20q is not a number, one of %s, or floor, ceil, round, min or max", e.tokens[0], strings.Join(variables, ", ")))
	}
	x, _ := new(big.Rat).SetString(e.take(e.tokens[0]))
	return x
}

func (e *evaluation) expect(token string) {
	if e.take(token) == "" {
		e.fail(fmt.Errorf("a %q is missing", token))
	}
}

func (e *evaluation) function(name string) *big.Rat {
	e.expect("(")
	args := []*big.Rat{e.sum()}
	for (name == "min" || name == "max") && e.take(",") != "" {
		args = append(args, e.sum())
	}
	e.expect(")")
	if slices.Contains(args, nil) {
		return nil
	}
	switch x := new(big.Rat); name {
	case "min":
		return slices.MinFunc(args, (*big.Rat).Cmp)
	case "max":
		return slices.MaxFunc(args, (*big.Rat).Cmp)
	case "floor":
		return x.SetInt(floor(args[0]))
	case "ceil":
		return x.Neg(x.SetInt(floor(x.Neg(args[0]))))
	default:
		return x.SetInt(nearest(args[0]))
	}
}
