package toolrun

import (
	"strconv"
	"strings"
)

// AnyRunner is the tool of a line that several test runners print.
const AnyRunner = "the test runner"

const (
	goTest = "go test"
	cargo  = "cargo"
	maven  = "Maven"
	git    = "git push"

	// No tool's verdict is on a longer line.
	maxLine = 400
)

type opening struct {
	prefix string
	verdict
}

// openings are the lines whose start says everything, by their first byte.
var openings = func() (byFirst [256][]opening) {
	for _, o := range []opening{
		{"--- FAIL:", verdict{goTest, Tests, Failed, 0}},
		{"--- PASS:", verdict{goTest, Tests, Passed, 0}},
		{"=== RUN", verdict{goTest, Tests, Unknown, 0}},
		{"FAILED (", verdict{"unittest", Tests, Failed, 0}},
		{"NO TESTS RAN", verdict{"unittest", Tests, Empty, 0}},
		{"No tests found", verdict{"jest", Tests, Empty, 0}},
		{"No test files found", verdict{"vitest", Tests, Empty, 0}},
		{"not ok ", verdict{"node --test", Tests, Failed, 0}},
		{"error: test failed", verdict{cargo, Tests, Failed, 0}},
		{"error: could not compile", verdict{cargo, Build, Failed, 0}},
		{"Finished `", verdict{cargo, Build, Unknown, 0}},
		{"BUILD SUCCESS", verdict{maven, Build, Passed, 0}},
		{"BUILD FAIL", verdict{maven, Build, Failed, 0}},
		{"Tests are skipped", verdict{maven, Tests, Empty, 0}},
		{"No tests to run", verdict{maven, Tests, Empty, 0}},
		{"! [rejected]", verdict{git, Push, Failed, 0}},
		{"! [remote rejected]", verdict{git, Push, Failed, 0}},
		{"error: failed to push", verdict{git, Push, Failed, 0}},
		{"* [new branch]", verdict{git, Push, Passed, 0}},
		{"* [new tag]", verdict{git, Push, Passed, 0}},
		{"Everything up-to-date", verdict{git, Push, Passed, 0}},
		{"All checks passed!", verdict{"ruff", Lint, Passed, 0}},
		{"Success: no issues found", verdict{"mypy", Lint, Passed, 0}},
		{"0 issues.", verdict{"golangci-lint", Lint, Passed, 0}},
		{"✓ built in", verdict{"vite", Build, Passed, 0}},
		{"Compiled successfully", verdict{"webpack", Build, Passed, 0}},
	} {
		byFirst[o.prefix[0]] = append(byFirst[o.prefix[0]], o)
	}
	return byFirst
}()

func (r *Run) parse(line string) (verdict, bool) {
	if len(line) > maxLine {
		return verdict{}, false
	}
	for _, level := range [...]string{"[INFO] ", "[ERROR] ", "[WARNING] "} {
		line = strings.TrimPrefix(line, level)
	}
	for _, o := range openings[line[0]] {
		if strings.HasPrefix(line, o.prefix) {
			if o.prefix == "Finished `" && subjectOf(r.Command) != Tests && !strings.Contains(line, "`test`") {
				o.result = Passed
			}
			return o.verdict, true
		}
	}
	head, rest := line, ""
	if i := strings.IndexAny(line, " \t"); i > 0 {
		head, rest = line[:i], strings.TrimSpace(line[i:])
	}
	if v, ok := r.byFirstWord(head, rest); ok {
		return v, true
	}
	if v, ok := exitStatus(line); ok {
		return v, true
	}
	return summary(line, head, rest)
}

func (r *Run) byFirstWord(head, rest string) (verdict, bool) {
	switch head {
	case "ok":
		if strings.Contains(rest, "[no tests to run]") {
			return verdict{goTest, Tests, Empty, 0}, true
		}
		fields := strings.Fields(rest)
		return verdict{goTest, Tests, Passed, 0}, len(fields) > 1 && (fields[1] == "(cached)" || isDuration(fields[1]))
	case "?":
		return verdict{goTest, Tests, Empty, 0}, strings.HasSuffix(rest, "[no test files]")
	case "FAIL", "FAIL:", "FAILED":
		return verdict{AnyRunner, Tests, Failed, 0}, rest == "" || strings.ContainsAny(rest, "/.(\t")
	case "PASS":
		return verdict{}, rest == "" || strings.Contains(rest, ".")
	case "Ran":
		count, unit, _ := strings.Cut(rest, " ")
		n, err := strconv.Atoi(count)
		if ok := err == nil && (strings.HasPrefix(unit, "tests in ") || strings.HasPrefix(unit, "test in ")); ok {
			r.unittest = n + 1
			return verdict{"unittest", Tests, Unknown, 0}, true
		}
	case "OK":
		if r.unittest > 0 {
			skipped, _ := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(rest, "(skipped="), ")"))
			return counted("unittest", r.unittest-1-skipped, 0), true
		}
	case "test":
		if counts, ok := strings.CutPrefix(rest, "result: "); ok {
			passed, failed, _ := tally(counts)
			return counted(cargo, passed, failed), true
		}
	case "Tests:", "Tests", "Test", "Errors":
		return runnerCounts(head, rest)
	case "#", "ℹ":
		what, count, _ := strings.Cut(rest, " ")
		if n, err := strconv.Atoi(count); err == nil && what == "pass" {
			return counted("node --test", n, 0), true
		} else if err == nil && what == "fail" && n > 0 {
			return counted("node --test", 0, n), true
		} else if err == nil {
			return verdict{}, true
		}
	}
	return verdict{}, false
}

// runnerCounts reads the totals of Maven, jest and vitest.
func runnerCounts(head, rest string) (verdict, bool) {
	if counts, ok := strings.CutPrefix(rest, "run: "); ok {
		var n [4]int // run, failures, errors, skipped
		for i, part := range strings.SplitN(counts, ",", len(n)+1) {
			if i < len(n) {
				n[i], _ = strconv.Atoi(part[strings.LastIndexByte(part, ' ')+1:])
			}
		}
		return counted(maven, n[0]-n[1]-n[2]-n[3], n[1]+n[2]), true
	}
	passed, failed, _ := tally(rest)
	tool := "jest"
	switch {
	case strings.HasSuffix(rest, " total"):
	case strings.HasSuffix(rest, ")") && strings.Contains(rest, "ed ("), head == "Errors" && failed > 0:
		tool = "vitest"
	default:
		return verdict{}, false
	}
	if head == "Test" && failed == 0 { // a count of files, not of tests
		return verdict{tool, Tests, Unknown, 0}, true
	}
	return counted(tool, passed, failed), true
}

// summary reads the last line of pytest, mocha, rspec and git.
func summary(line, head, rest string) (verdict, bool) {
	switch bare := strings.Trim(line, "= "); {
	case strings.HasPrefix(bare, "no tests ran"):
		return verdict{"pytest", Tests, Empty, 0}, true
	case strings.Contains(rest, " -> ") && (strings.Contains(head, "..") || head == "+" && strings.Contains(rest, "...")):
		return verdict{git, Push, Passed, 0}, !strings.Contains(rest, "-> origin/")
	case bare == "" || bare[0] < '0' || bare[0] > '9':
		return verdict{}, false
	case strings.Contains(bare, " changed, ") && (strings.HasSuffix(bare, "(+)") || strings.HasSuffix(bare, "(-)")):
		return verdict{"git", Commit, Passed, 0}, true
	default:
		passed, failed, found := tally(bare)
		if _, took, ok := strings.Cut(bare, " in "); ok && found {
			took, _, _ = strings.Cut(took, " ")
			return counted("pytest", passed, failed), isDuration(took) || strings.HasSuffix(bare, " seconds")
		}
		if strings.HasPrefix(rest, "passing (") || rest == "failing" {
			return counted("mocha", passed, failed), true
		}
		return counted("rspec", passed, failed), strings.HasPrefix(rest, "examples, ")
	}
}

func counted(tool string, passed, failed int) verdict {
	v := verdict{tool, Tests, Passed, passed}
	if failed > 0 {
		v.result = Failed
	} else if passed <= 0 {
		v.result, v.tests = Empty, 0
	}
	return v
}

// tally adds up counts such as "3 passed, 1 failed".
func tally(text string) (passed, failed int, found bool) {
	n := -1
	for word := range strings.FieldsSeq(text) {
		switch word = strings.TrimRight(word, ",;."); {
		case n < 0:
		case word == "passed", word == "passing", word == "examples":
			passed, found = passed+n, true
		case strings.HasPrefix(word, "fail"), word == "error", word == "errors":
			failed, found = failed+n, true
		case word == "skipped", word == "deselected":
			found = true
		}
		if n = -1; word != "" && word[0] <= '9' {
			if count, err := strconv.Atoi(word); err == nil {
				n = count
			}
		}
	}
	return passed, failed, found
}

func isDuration(text string) bool {
	number, ok := strings.CutSuffix(text, "s")
	return ok && number != "" && strings.Trim(number, "0123456789.m") == ""
}

var exitPhrases = []string{
	"exit code", "exit status", "exit_code", "exitcode", "exited with code", "exited with status", "exited with exit code", "process exited with code",
	"process finished with exit code", "process completed with exit code", "command exited with code", "command failed with exit code", "return code", "exit", "退出码", "退出代码",
}

// exitStatus reads a line that gives nothing but an exit status.
func exitStatus(line string) (verdict, bool) {
	const longest = 48
	if len(line) > longest {
		return verdict{}, false
	}
	line = strings.Trim(line, "[]().")
	phrase := strings.TrimRight(line, "0123456789")
	code, err := strconv.Atoi(line[len(phrase):])
	phrase = strings.TrimRight(phrase, ":=： -")
	for i := 0; i < len(exitPhrases) && err == nil; i++ {
		if strings.EqualFold(phrase, exitPhrases[i]) {
			if code == 0 {
				return verdict{"", Command, Passed, 0}, true
			}
			return verdict{"", Command, Failed, 0}, true
		}
	}
	return verdict{}, false
}

// isTrouble reports whether a line looks like an error. That counts only where no tool gave a verdict.
func isTrouble(line string) bool {
	for _, prefix := range [...]string{"Traceback (most", "panic:", "fatal:", "FATAL", "error[", "npm ERR!", "npm error", "make: ***", "Segmentation fault", "Exception in thread", "Killed", "错误：", "错误:"} {
		if strings.HasPrefix(line, prefix) {
			return true
		}
	}
	const longestName = 60
	what, rest, found := strings.Cut(line[:min(len(line), maxLine)], ":")
	named := len(what) < longestName && strings.Count(what, " ") < 2 && (strings.HasSuffix(what, "Error") || strings.HasSuffix(what, "Exception") || strings.EqualFold(what, "error"))
	located := !strings.Contains(what, " ") && (strings.Contains(rest, " error") || strings.Contains(rest, ": undefined: ")) && strings.Contains(what, ".")
	return found && (named || located || strings.HasSuffix(rest, "command not found"))
}
