package sketch

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestCopiesAndEditsAreAlikeAndOtherTextsAreNot(t *testing.T) {
	text := func(from, to int) (words string) {
		for i := from; i < to; i++ {
			words += fmt.Sprintf("café%d ", i)
		}
		return words
	}
	original := Of(text(0, 200))
	for name, c := range map[string]struct {
		text        string
		least, most float64
	}{
		"respelt":   {strings.NewReplacer("É", "E\u0301\u200b", " ", ",\r\n").Replace(strings.ToUpper(text(0, 200))), 1, 1},
		"edited":    {text(10, 210), 0.85, 1},
		"unrelated": {text(200, 400), 0, 0.05},
	} {
		other := Of(c.text)
		shares := slices.ContainsFunc(other.Bands(), func(band string) bool { return slices.Contains(original.Bands(), band) })
		if got := original.Similarity(&other); got < c.least || got > c.most || shares != (c.least > 0) {
			t.Errorf("%s: similarity %v, shares a band: %v", name, got, shares)
		}
	}
}
