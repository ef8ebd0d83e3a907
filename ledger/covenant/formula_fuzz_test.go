package covenant

import (
	"math/big"
	"slices"
	"testing"
)

func FuzzFormula(f *testing.F) {
	f.Add("floor(unit_count / 100) * max(1, -tier_multiplier + 2.5)")
	f.Fuzz(func(t *testing.T, formula string) {
		seven := big.NewRat(7, 2)
		inputs := slices.Repeat([]*big.Rat{new(big.Rat).Set(seven)}, len(variables))
		value, err := evaluate(formula, inputs)
		if inputs[0].Cmp(seven) != 0 || err == nil && value.Num().BitLen() > maxFormulaBits {
			t.Errorf("it gave %v, and left its input as %v", value, inputs[0])
		}
	})
}
