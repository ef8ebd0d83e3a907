package covenant

import (
	"errors"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
)

// Decimal is a JSON number that is kept as written, so that arithmetic on it is
// exact. It is empty if it was not given.
type Decimal string

var decimalForm = regexp.MustCompile(`^-?[0-9]{1,16}(\.[0-9]{1,24})?([eE][-+]?[0-9]{1,2})?$`)

// Int returns n as a Decimal.
func Int(n int64) Decimal { return Decimal(strconv.FormatInt(n, 10)) }

// MarshalJSON implements json.Marshaler.
func (d Decimal) MarshalJSON() ([]byte, error) { return []byte(d.Or("0")), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (d *Decimal) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	if _, plain := Decimal(text).small(); !plain && !decimalForm.Match(text) {
		return errors.New("want a number, without quotes, of at most 16 digits and 24 decimals")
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

// small returns d if it is a plain run of digits, as most numbers are.
func (d Decimal) small() (n int64, ok bool) {
	for _, c := range []byte(d) {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, len(d) < 16
}

// Rat returns d's exact value.
func (d Decimal) Rat() *big.Rat {
	if n, ok := d.small(); ok {
		return new(big.Rat).SetInt64(n)
	}
	r, _ := new(big.Rat).SetString(string(d))
	return r
}

// whole returns d without its fraction, and refuses it outside a range.
func (d Decimal) whole(field string, least, most int64) (int64, error) {
	n, ok := d.small()
	if !ok {
		x := d.Rat()
		q := new(big.Int).Quo(x.Num(), x.Denom())
		n, ok = q.Int64(), q.IsInt64() && (x.Sign() >= 0 || least < 0)
	}
	if !ok || n < least || n > most {
		return 0, refusal.Field(field, "must be a number from %d to %d", least, most)
	}
	return n, nil
}

// within refuses d unless it is from 0 to most.
func (d Decimal) within(field string, most int64) error {
	if n, ok := d.small(); ok && n <= most {
		return nil
	}
	if x := d.Rat(); x.Sign() < 0 || x.Cmp(big.NewRat(most, 1)) > 0 {
		return refusal.Field(field, "must be from 0 to %d", most)
	}
	return nil
}

// Positive reports whether d is above zero.
func (d Decimal) Positive() bool { return d != "" && d.Rat().Sign() > 0 }

// decimalOf returns x to twelve places, for display.
func decimalOf(x *big.Rat) Decimal {
	return Decimal(strings.TrimSuffix(strings.TrimRight(x.FloatString(12), "0"), "."))
}

func floor(x *big.Rat) *big.Int { return new(big.Int).Div(x.Num(), x.Denom()) }

// nearest rounds halves away from zero.
func nearest(x *big.Rat) *big.Int {
	if x.IsInt() {
		return x.Num()
	}
	size := new(big.Rat).Abs(x)
	n := floor(size.Add(size, big.NewRat(1, 2)))
	return n.Mul(n, big.NewInt(int64(x.Sign())))
}

func errOverflow() error {
	return refusal.Invalid.New("amount_too_large", "the amount would pass the limit of %d", int64(identity.MaxAmount))
}

// Label is an id, a name or a hash that a caller gives. Its form keeps free text out of the ledger.
type Label string

const maxLabel = 136

// labelRunes are fixed ranges of scripts. Unicode's own classes grow with each release
// of Go, so nodes built with two releases would disagree about an operation.
var labelRunes = &unicode.RangeTable{R16: []unicode.Range16{
	{Lo: '-', Hi: '.', Stride: 1},
	{Lo: '0', Hi: ':', Stride: 1},
	{Lo: 'A', Hi: 'Z', Stride: 1},
	{Lo: '_', Hi: '_', Stride: 1},
	{Lo: 'a', Hi: 'z', Stride: 1},
	{Lo: 0xc0, Hi: 0x5ff, Stride: 1},    // Latin to Hebrew
	{Lo: 0x620, Hi: 0x10ff, Stride: 1},  // Arabic to Georgian
	{Lo: 0x1e00, Hi: 0x1fff, Stride: 1}, // more Latin and Greek
	{Lo: 0x3041, Hi: 0x312f, Stride: 1}, // kana and bopomofo
	{Lo: 0x3400, Hi: 0xd7a3, Stride: 1}, // Han and Hangul
}}

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *Label) UnmarshalText(text []byte) error {
	s := string(text)
	if len(s) > maxLabel || strings.ContainsFunc(s, func(r rune) bool { return !unicode.Is(labelRunes, r) }) {
		return errors.New("want at most 136 letters, digits, '_', '-', '.' or ':'")
	}
	*l = Label(s)
	return nil
}
