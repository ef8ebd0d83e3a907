package prose

import (
	"iter"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

const firstHan = 0x2e80

// lexicon is built on first use, which keeps it out of the start of every command.
var lexicon = sync.OnceValue(buildLexicon)

type token struct {
	entry
	value int32 // of a number
	han   bool
	// negated and unreal are set by what stands before the token.
	negated, unreal bool
}

func (t token) is(c class) bool { return t.class&c != 0 }

// Sentences splits one paragraph.
func Sentences(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start := 0
		for i, r := range text {
			end := i + 1
			switch r {
			case '。', '！', '？':
				end = i + len("。")
			case '.', '!', '?':
				for end < len(text) && end < i+4 && strings.IndexByte(`*_")`, text[end]) >= 0 {
					end++
				}
				if end < len(text) && text[end] != ' ' {
					continue
				}
			default:
				continue
			}
			if sentence := strings.TrimSpace(text[start:end]); sentence != "" && !yield(sentence) {
				return
			}
			start = end
		}
		if rest := strings.TrimSpace(text[start:]); rest != "" {
			yield(rest)
		}
	}
}

func isWordByte(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= '9' }

// word appends the lower-case word at the start of text, and returns its length
// there. Paths and identifiers stay whole, so their parts are never read as words.
func word(key []byte, text string) ([]byte, int) {
	i := 0
	for i < len(text) {
		switch c := text[i]; {
		case isWordByte(c):
			key = append(key, c|0x20)
		case i > 0 && i+1 < len(text) && isWordByte(text[i+1]) && (c == '\'' || c == '_' || c == '.' || c == '/'):
			key = append(key, c)
		case i > 0 && strings.HasPrefix(text[i:], "’"):
			key, i = append(key, '\''), i+len("’")-1
		case c >= 0xc3 && c <= 0xc5 && i+1 < len(text): // an accented Latin letter
			key, i = append(key, c, text[i+1]), i+1
		default:
			return key, i
		}
		i++
	}
	return key, i
}

// latin reads the longest phrase of the lexicon at the start of text, or else one word.
func (r *Reader) latin(text string) (t token, size int) {
	r.key, size = word(r.key[:0], text)
	t.entry = r.words[string(r.key)]
	switch first := text[0]; {
	case size > 3 && string(r.key[len(r.key)-3:]) == "n't":
		t.class |= neg | known
	case first >= '0' && first <= '9':
		t.class |= number
		for _, c := range r.key[:min(len(r.key), 9)] {
			if c < '0' || c > '9' {
				break
			}
			t.value = t.value*10 + int32(c-'0')
		}
	case first >= 'A' && first <= 'Z' && !t.is(known):
		t.class |= name
	}
	for more, end := t.is(extends), size; more && end+1 < len(text) && (text[end] == ' ' || text[end] == '-'); {
		var n int
		r.key, n = word(append(r.key, '_'), text[end+1:])
		longer := r.words[string(r.key)]
		if end, more = end+1+n, longer.class&extends != 0; longer.class&known != 0 {
			t, size = token{entry: longer}, end
		}
	}
	return t, size
}

// symbol reads the longest entry at the start of text that is not in Latin letters, or else one character.
func (r *Reader) symbol(text string, first int) (t token, size int) {
	size = first
	for end := first; ; {
		e := r.words[text[:end]]
		if e.class&known != 0 {
			t.entry, size = e, end
		}
		if e.class&extends == 0 || end == len(text) {
			return t, size
		}
		_, n := utf8.DecodeRuneInString(text[end:])
		end += n
	}
}

// tokenize fills r.tokens, and counts the letters of scripts that it cannot read.
func (r *Reader) tokenize(text string) (unread int) {
	r.tokens = r.tokens[:0]
	for len(text) > 0 {
		var t token
		c, size := utf8.DecodeRuneInString(text)
		switch {
		case c == ' ':
			text = text[1:]
			continue
		case c < utf8.RuneSelf && isWordByte(byte(c)) || c >= 0xc0 && c < 0x180:
			t, size = r.latin(text)
		case c == '`':
			t, size = r.code(text)
		case c == ',' || c == '，' || c == '、':
			t.class = pause | comma
		case c == '-' && strings.HasPrefix(text, "- ") || strings.ContainsRune(":|()—–：（）", c):
			t.class = pause
		case c == ';' || c == '；':
			t.class = turn
		case c >= utf8.RuneSelf || c == '$':
			t, size = r.symbol(text, size)
			if t.han = c >= 0x4e00 && c <= 0x9fff; !t.han && unicode.IsLetter(c) {
				unread++
			}
			if !t.han && !t.is(known) {
				text = text[size:]
				continue
			}
		default:
			text = text[size:]
			continue
		}
		r.tokens, text = append(r.tokens, t), text[size:]
	}
	return unread
}

// code reads a span in backticks as one noun: a check if it names one.
func (r *Reader) code(text string) (t token, size int) {
	const longest = 200
	span, _, closed := strings.Cut(text[1:min(len(text), longest)], "`")
	if !closed {
		return token{entry: entry{class: filler}}, 1
	}
	for part := range strings.FieldsSeq(span) {
		t.class |= r.words[part].class & check
	}
	if e := r.words[span]; e.object|e.also|e.unless != 0 {
		t.object, t.also, t.unless = e.object, e.also, e.unless
	}
	return t, len(span) + 2
}
