package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// plain keeps users' text from acting on a terminal: control and direction characters are shown as escapes.
func plain(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// page is output for people. Every value that is printed through it is made plain.
type page struct{ w *tabwriter.Writer }

func plainAll(values []any) []any {
	out := make([]any, len(values))
	for i, v := range values {
		if t, ok := v.(time.Time); ok && t.IsZero() {
			v = "-"
		} else if ok {
			v = t.Local().Format(time.DateTime)
		}
		out[i] = plain(fmt.Sprint(v))
	}
	return out
}

// line prints a line. The format's verbs are all %s.
func (p *page) line(format string, values ...any) { fmt.Fprintf(p.w, format+"\n", plainAll(values)...) }

// row prints cells that line up with those of the rows next to it.
func (p *page) row(cells ...any) {
	p.line(strings.TrimSuffix(strings.Repeat("%s\t", len(cells)), "\t"), cells...)
}

// emit prints v as JSON with --json, and otherwise for people.
func emit[T any](e *env, v T, forPeople func(*page, T)) error {
	if e.JSON || forPeople == nil {
		return printJSON(e.stdout, v)
	}
	p := &page{tabwriter.NewWriter(e.stdout, 0, 0, 2, ' ', 0)}
	forPeople(p, v)
	return p.w.Flush()
}

func printJSON[T any](w io.Writer, v T) error {
	text, err := json.Marshal(v, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, inertJSON(string(text)))
	return err
}

// inertJSON escapes the controls that JSON does not, since they can act on a terminal too.
func inertJSON(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r >= 0x7f && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func yesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}
