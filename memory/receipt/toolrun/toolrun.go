// Package toolrun reads the verdict in the output of common tools: go test,
// pytest, unittest, jest, vitest, mocha, node --test, cargo, Maven, Gradle, git,
// compilers and linters, and exit codes.
package toolrun

import (
	"cmp"
	"strings"
)

// Subject is what a run can vouch for.
type Subject uint8

// The subjects, from the weakest.
const (
	None Subject = iota
	Command
	Commit
	Lint
	Build
	Push
	Tests
)

// Result is how a run ended.
type Result uint8

// The results. Of two lines in one run, the later in this list decides.
const (
	Unknown Result = iota
	// Empty is a test run that ran no test.
	Empty
	Passed
	Failed
)

// Run is one command's output. Give it lines with [Run.Read].
type Run struct {
	Command string
	Tool    string
	Subject Subject
	Result  Result
	// Line is the line that decided the result.
	Line string
	// Tests is how many tests passed, if the tool says.
	Tests int
	// Lines is how many lines it has, besides an exit status.
	Lines int

	trouble  string // the first line that looks like an error
	unittest int    // tests that unittest says it ran, plus one
}

// verdict is what one line says.
type verdict struct {
	tool    string
	subject Subject
	result  Result
	tests   int
}

// Read takes the next line of output, and reports whether it is one that a known tool prints.
func (r *Run) Read(line string) bool {
	if line = strings.TrimSpace(StripColour(line)); line == "" {
		return false
	}
	v, ok := r.parse(line)
	if v.subject != Command {
		r.Lines++
	}
	if !ok {
		if !isTrouble(line) {
			return false
		}
		r.trouble = cmp.Or(r.trouble, line)
		return true
	}
	if r.Tests += v.tests; v.subject > r.Subject || v.subject == Tests && r.Tool == AnyRunner {
		r.Tool, r.Subject = v.tool, v.subject
	}
	// An exit status of 0, or a build that succeeds, does not make up for running no tests.
	if v.result > r.Result && (r.Result != Empty || v.result == Failed || v.subject == Tests) || v.result == Empty && r.Tests == 0 && r.Result == Passed && v.tool != goTest && v.tool != cargo {
		r.Result, r.Line = v.result, line
	}
	return true
}

// End settles the result once every line has been read.
func (r *Run) End() {
	named := subjectOf(r.Command)
	switch program, _, _ := strings.Cut(r.Command, " "); {
	case r.Result == Passed && (program == "echo" || program == "printf") && !strings.ContainsAny(r.Command, "&;|"):
		*r = Run{Command: r.Command} // it printed what it was told to
	case r.Result == Unknown && r.trouble != "":
		r.Result, r.Line = Failed, r.trouble
	case r.Result == Unknown && r.Lines == 0 && (named == Build || named == Lint):
		r.Result, r.Line = Passed, r.Command // these tools print nothing when they are content
	}
	if r.Subject <= Command && r.Result != Unknown {
		r.Subject = max(named, Command)
	}
	if r.Tool == "" {
		r.Tool, _, _ = strings.Cut(cmp.Or(r.Command, "a command"), "\n")
	}
}

// Of reads the whole output of a command.
func Of(command, output string) Run {
	r := Run{Command: command}
	for line := range strings.Lines(output) {
		r.Read(line)
	}
	r.End()
	return r
}

var commandWords = map[string]Subject{
	"test": Tests, "tests": Tests, "pytest": Tests, "unittest": Tests, "jest": Tests, "vitest": Tests, "mocha": Tests, "rspec": Tests,
	"tox": Tests, "ctest": Tests, "phpunit": Tests, "verify": Tests, "check": Tests, "ci": Tests, "e2e": Tests,
	"build": Build, "compile": Build, "tsc": Build, "gcc": Build, "javac": Build,
	"lint": Lint, "vet": Lint, "clippy": Lint, "eslint": Lint, "ruff": Lint, "mypy": Lint, "gofmt": Lint, "flake8": Lint,
	"push": Push,
}

// subjectOf returns what a command's name says that it checks.
func subjectOf(command string) Subject {
	first, _, _ := strings.Cut(command, " ")
	switch first {
	case "echo", "printf", "true", "cat", "ls", "grep", "cd", "touch", "mkdir", "rm":
		if !strings.Contains(command, "&&") {
			return None
		}
	}
	for word := range strings.FieldsFuncSeq(command, func(r rune) bool { return r < '0' || r > 'z' || r == ':' || r == '_' }) {
		if s, ok := commandWords[word]; ok {
			return s
		}
	}
	return None
}

// Prompt returns the command on a line that shows one being typed.
func Prompt(line string) (string, bool) {
	line = strings.TrimSpace(line)
	for _, mark := range [...]string{"$ ", "% ", "❯ ", "PS> "} {
		if command, ok := strings.CutPrefix(line, mark); ok {
			return command, true
		}
	}
	who, command, ok := strings.Cut(line, "$ ")
	return command, ok && strings.Contains(who, "@") && !strings.Contains(who, " ")
}

// StripColour removes a terminal's colour codes.
func StripColour(line string) string {
	if !strings.Contains(line, "\x1b[") {
		return line
	}
	var b strings.Builder
	for {
		text, rest, found := strings.Cut(line, "\x1b[")
		b.WriteString(text)
		if rest = strings.TrimLeft(rest, "0123456789;?"); !found || rest == "" {
			return b.String()
		}
		line = rest[1:]
	}
}
