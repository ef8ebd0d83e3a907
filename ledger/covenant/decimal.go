package covenant

import (
	"errors"
	"math/big"
	"regexp"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
)

// Decimal is a JSON number that is kept as written, so that arithmetic on it is exact.
type Decimal string

var decimalForm = regexp.MustCompile(`^-?[0-9]{1,15}(\.[0-9]{1,24})?([eE][-+]?0?[0-9])?$`)

// MarshalJSON implements json.Marshaler.
func (d Decimal) MarshalJSON() ([]byte, error) { return []byte(d.Or("0")), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (d *Decimal) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	if !decimalForm.Match(text) {
		return errors.New("want a number of at most 15 digits and 24 decimals")
	}
	*d = Decimal(text)
	return nil
}

// Or returns d, or other if d was not given.
func (d Decimal) Or(other Decimal) Decimal {
	if d == "" {
		return other
	}
	return d
}

// Rat returns d's exact value.
func (d Decimal) Rat() *big.Rat {
	r, _ := new(big.Rat).SetString(string(d.Or("0")))
	return r
}

// round rounds a non-negative amount, halves away from zero.
func round(x *big.Rat) (int64, error) {
	twice := new(big.Int).Lsh(x.Num(), 1)
	n := twice.Quo(twice.Add(twice, x.Denom()), new(big.Int).Lsh(x.Denom(), 1))
	if !n.IsInt64() || n.Int64() > identity.MaxAmount {
		return 0, errOverflow()
	}
	return n.Int64(), nil
}

func errOverflow() error {
	return refusal.Invalid.New("amount_too_large", "the amount would pass the limit of %d", int64(identity.MaxAmount))
}
