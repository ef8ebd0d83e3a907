package search

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// unspaced are the scripts whose words are not set apart, or run on into their
// endings. Their terms are characters and pairs of characters.
var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan}

const longVowelMark = 'ー' // of both kana, and so of neither script

// optional reports whether r is one that writers leave out at will: an accent,
// a Hebrew or Arabic vowel sign, or an invisible joiner or hyphen.
func optional(r rune) bool {
	return r >= 0x300 && r <= 0x36f || r >= 0x591 && r <= 0x6ed && unicode.Is(unicode.Mn, r) || r == 'ـ' ||
		r != '\u200b' && unicode.Is(unicode.Cf, r)
}

// fold makes the spellings of a word one: of any case, width or accent.
func fold(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(text)
	}
	return norm.NFC.String(strings.Map(func(r rune) rune {
		if optional(r) {
			return -1
		}
		return r
	}, norm.NFKD.String(cases.Fold().String(norm.NFKD.String(text)))))
}

type class int

const (
	gap class = iota
	letter
	character
)

func classOf(r rune) class {
	switch {
	case r >= 'a' && r <= 'z', r >= '0' && r <= '9':
		return letter
	case r < utf8.RuneSelf || !unicode.In(r, unicode.L, unicode.N, unicode.M, unicode.So):
		return gap
	case r == longVowelMark || unicode.Is(unicode.So, r) || unicode.In(r, unspaced...):
		return character
	}
	return letter
}

// eachTerm calls use with a text's terms. A query leaves out the characters that are in a pair.
func eachTerm(text string, query bool, use func(string)) {
	text = fold(text)
	start, last, in := 0, 0, gap
	for i, r := range text + " " {
		next := classOf(r)
		if in == character && (!query || next != character && last == start) {
			use(text[last:i])
		}
		switch {
		case next == character && in == character:
			use(text[last : i+utf8.RuneLen(r)])
		case next != in:
			if in == letter {
				use(text[start:i])
			}
			start, in = i, next
		}
		last = i
	}
}

// Similarity returns the share of two texts' terms that both have, and how many terms they have in all.
func Similarity(a, b string) (share float64, terms int) {
	const inA, inB = 1, 2
	seen, both := map[string]int{}, 0
	eachTerm(a, true, func(term string) { seen[term] |= inA })
	eachTerm(b, true, func(term string) { seen[term] |= inB })
	for _, in := range seen {
		if in == inA|inB {
			both++
		}
	}
	return float64(both) / float64(max(len(seen), 1)), len(seen)
}

// hash stands for a term in the index, which thus holds no words. It is FNV-1a from a seed of the node's.
func hash(seed uint64, term string) uint64 {
	for i := range len(term) {
		seed = (seed ^ uint64(term[i])) * 1099511628211
	}
	return seed
}
