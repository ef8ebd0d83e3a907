// Package sketch compares texts without keeping them.
//
// A [Sketch] is a MinHash of a text's runs of three words. Case, punctuation,
// spacing and Unicode's variant spellings make no difference. It finds copies and
// light edits, and knows nothing of meaning.
package sketch

import (
	"encoding/binary"
	"hash/fnv"
	"math"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const size, shingle, bandWidth = 128, 3, 3

// Sketch stands for a text.
type Sketch struct {
	// Runs counts the text's different runs of words.
	Runs int          `json:"runs"`
	Min  [size]uint32 `json:"min"`
}

// Of returns the sketch of a text.
func Of(text string) (s Sketch) {
	for i := range s.Min {
		s.Min[i] = math.MaxUint32
	}
	all, seen := words(text), map[uint64]bool{}
	for i := range max(len(all)-shingle+1, 1) {
		h := fnv.New64a()
		h.Write([]byte(strings.Join(all[i:min(i+shingle, len(all))], " ")))
		run := h.Sum64()
		if seen[run] {
			continue
		}
		seen[run] = true
		for j := range s.Min {
			s.Min[j] = min(s.Min[j], mix(run, j))
		}
	}
	s.Runs = len(seen)
	return s
}

// words splits a text. Scripts that are written without spaces give a word for each letter.
func words(text string) []string {
	var spaced strings.Builder
	for _, r := range strings.ToLower(norm.NFKC.String(text)) {
		switch {
		case unicode.Is(unicode.Cf, r):
		case unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai):
			spaced.WriteString(" " + string(r) + " ")
		case unicode.In(r, unicode.L, unicode.N, unicode.M):
			spaced.WriteRune(r)
		default:
			spaced.WriteByte(' ')
		}
	}
	if found := strings.Fields(spaced.String()); len(found) > 0 {
		return found
	}
	return strings.Fields(text)
}

// mix is the n-th of a family of hash functions: the output of SplitMix64.
func mix(x uint64, n int) uint32 {
	x += uint64(n+1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return uint32(x ^ x>>31)
}

// Similarity estimates the cosine between two texts' sets of runs, from 0 to 1.
func (s *Sketch) Similarity(other *Sketch) float64 {
	var same float64
	for i, h := range s.Min {
		if h == other.Min[i] {
			same++
		}
	}
	// A sketch can come from another node, so a false count must not hide a match.
	a, b := float64(max(s.Runs, 1)), float64(max(other.Runs, 1))
	return min(same/(size+same)*(a+b)/math.Sqrt(a*b), 1)
}

// Bands returns keys of which two similar texts very likely share one, so that a
// text need not be compared with every other.
func (s *Sketch) Bands() (bands []string) {
	for i := 0; i+bandWidth <= size; i += bandWidth {
		band := []byte{byte(i)}
		for _, h := range s.Min[i : i+bandWidth] {
			band = binary.BigEndian.AppendUint32(band, h)
		}
		bands = append(bands, string(band))
	}
	return bands
}
