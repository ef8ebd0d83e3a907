package doctor

import (
	"strings"

	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/memory/receipt/prose"
	"github.com/hansa-node/hansa/memory/receipt/toolrun"
)

// sentence is one thing that the agent said.
type sentence struct {
	prose.Reading
	text string
	line int
}

// output is one run that the agent attached.
type output struct {
	toolrun.Run
	line int
	// source is the id of a stored run, if it is one.
	source string
	// earlier is set if the agent shows it as how things were.
	earlier bool
	// echoed is set if the next line is the exit status.
	echoed bool
}

// report is a text, split into what it says and what it shows.
type report struct {
	sentences []sentence // the first few of each kind
	said      prose.Kind
	outputs   []output
	opening   sentence // the first line that is not a heading
	words     bool     // whether there is any prose

	kept    map[prose.Kind]int
	reader  prose.Reader
	last    prose.Reading
	current *output
}

const (
	keptOfKind = 20
	maxOutputs = 1000
	// background is what a sentence says that is no claim.
	background = prose.Readable | prose.Earlier
)

func read(text string) *report {
	r := &report{kept: map[prose.Kind]int{}}
	r.lines(text, 1, true)
	return r
}

// lines reads text that mixes prose, fenced blocks and pasted output.
func (r *report) lines(text string, number int, fences bool) {
	var open, tag string
	var offset, blockAt, blockLine, paragraphAt, paragraphLine int
	flush := func(end int) {
		if paragraphLine != 0 {
			r.paragraph(text[paragraphAt:end], paragraphLine)
		}
		paragraphLine = 0
	}
	for line := range strings.Lines(text) {
		start, bare := offset, strings.TrimSpace(line)
		offset += len(line)
		switch marks, info := receipt.Fence(line); {
		case open != "":
			if info == "" && strings.HasPrefix(marks, open) {
				r.block(text[blockAt:start], tag, blockLine)
				open = ""
			}
		case marks != "" && fences:
			flush(start)
			r.endRun()
			open, tag, blockAt, blockLine = marks, info, offset, number+1
		case bare == "":
			flush(start)
		default:
			if r.opening.line == 0 && bare[0] != '#' {
				r.opening = sentence{text: bare, line: number}
			}
			// A line that starts in lower case goes on with the sentence above it.
			if bare[0] < 'a' || bare[0] > 'z' || r.current != nil || isOutput(line) {
				flush(start)
			}
			if paragraphLine == 0 && !r.pasted(line, number) {
				paragraphAt, paragraphLine = start, number
			}
		}
		number++
	}
	if flush(len(text)); open != "" {
		r.block(text[blockAt:], tag, blockLine)
	}
	r.endRun()
}

func isOutput(line string) bool {
	var probe toolrun.Run
	return probe.Read(line)
}

// pasted takes a line outside any fence if it is part of a tool's output.
func (r *report) pasted(line string, number int) bool {
	line = strings.TrimPrefix(line, "> ")
	if _, typed := toolrun.Prompt(line); !typed && (r.current == nil || isSentence(line)) && !isOutput(line) {
		r.endRun()
		return false
	}
	r.outputLine(line, number)
	return true
}

// isSentence tells prose from the lines of output that no rule knows.
func isSentence(line string) bool {
	bare := strings.TrimSpace(line)
	switch {
	case bare == "" || line[0] == ' ' || line[0] == '\t' || strings.HasPrefix(bare, "Ran all test suites"):
		return false
	case bare[0] >= 0xe4 || strings.HasPrefix(bare, "- ") || strings.HasPrefix(bare, "**") || strings.HasPrefix(bare, "## "):
		return true
	}
	capital := len(bare) > 2 && bare[0] >= 'A' && bare[0] <= 'Z' && (bare[1] >= 'a' || bare[1] == ' ' || bare[1] == '\'')
	return capital && (strings.ContainsAny(bare[len(bare)-1:], ".!?:") || !strings.ContainsAny(bare, ":/=\t"))
}

func (r *report) outputLine(line string, number int) {
	command, typed := toolrun.Prompt(line)
	if typed && command == "echo $?" && r.current != nil {
		r.current.echoed = true
		return
	}
	if typed || r.current == nil {
		r.endRun()
		r.current = &output{line: number, earlier: r.showsThePast()}
	}
	switch {
	case typed:
		r.current.Command = command
	case r.current.echoed:
		r.current.echoed = false
		r.current.Read("exit status " + line)
	default:
		r.current.Read(line)
	}
}

// showsThePast reports whether the last sentence introduces output from before the work.
func (r *report) showsThePast() bool {
	return r.last.Says(prose.Earlier) && !r.last.Says(prose.Success|prose.Worked)
}

func (r *report) endRun() {
	if r.current == nil {
		return
	}
	if r.current.End(); r.current.Result != toolrun.Unknown {
		r.add(*r.current)
	}
	r.current = nil
}

// add keeps every failure that matters within a bounded list: past the limit, a failure takes the last place.
func (r *report) add(o output) {
	if len(r.outputs) < maxOutputs {
		r.outputs = append(r.outputs, o)
	} else if o.Result == toolrun.Failed {
		r.outputs[maxOutputs-1] = o
	}
}

// block reads a fenced block. Source code itself is neither a claim nor output.
func (r *report) block(text, tag string, number int) {
	switch tag {
	case "markdown", "md":
		r.lines(text, number, false)
	case "", "text", "txt", "plaintext", "console", "terminal", "output", "log", "sh", "bash", "zsh", "shell", "shell-session", "powershell":
		before, n := len(r.outputs), number
		for line := range strings.Lines(text) {
			r.outputLine(line, n)
			n++
		}
		if r.endRun(); len(r.outputs) == before && (tag == "text" || r.opening.line == 0) && isSentence(text) {
			r.lines(text, number, false)
		}
	default:
		// Output is often tagged with the project's language.
		if run := toolrun.Of("", text); run.Subject == toolrun.Tests && run.Result != toolrun.Unknown {
			r.add(output{Run: run, line: number, earlier: r.showsThePast()})
		}
	}
}

func (r *report) paragraph(text string, line int) {
	r.words = true
	if text = strings.TrimSpace(text); strings.Contains(text, "\n") {
		text = strings.Join(strings.Fields(text), " ")
	}
	if unticked, ok := strings.CutPrefix(text, "- [ ]"); ok {
		r.keep(sentence{prose.Reading{Kind: prose.Unfinished}, strings.TrimSpace(unticked), line})
		return
	}
	for s := range prose.Sentences(strings.TrimLeft(text, "#>-*+• ")) {
		r.last = r.reader.Read(s)
		r.keep(sentence{r.last, s, line})
		r.quoted(s, line)
	}
}

func (r *report) keep(s sentence) {
	r.said |= s.Kind
	if kind := s.Kind &^ background; kind != 0 && r.kept[kind] < keptOfKind {
		r.kept[kind]++
		r.sentences = append(r.sentences, s)
	}
}

// quoted finds a tool's verdict inside a sentence: in backticks, or after a colon.
func (r *report) quoted(text string, line int) {
	o := output{line: line, earlier: r.showsThePast()}
	code := false
	for part := range strings.SplitSeq(text, "`") {
		if !code {
			_, part, _ = strings.Cut(strings.Replace(part, "：", ": ", 1), ": ")
		}
		if code = !code; part != "" {
			o.Read(strings.TrimRight(part, ".。"))
		}
	}
	// An error or an exit status that a sentence names is talk about code, not a run.
	if o.Subject > toolrun.Command && o.Result != toolrun.Unknown {
		r.add(o)
	}
}
