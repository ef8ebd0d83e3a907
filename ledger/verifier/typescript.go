package verifier

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hansa-node/hansa/ledger/verifier/sandbox"
)

// typeScript type-checks an output, as solution.ts, together with the spec, which can import "./solution".
type typeScript struct{ path, version string }

var (
	// These turn checks off or change what is checked against. They are refused even in a string: telling the two apart needs a parser.
	directive  = regexp.MustCompile(`(?i)@ts-(nocheck|ignore|expect-error)|///[\s\pZ\x{85}\x{feff}\x{200b}]*<reference`)
	diagnostic = regexp.MustCompile(`(?m)^.*error TS\d+: .*$`)
	strictly   = strings.Fields("--noEmit --strict --pretty false --singleThreaded --target es2022 --lib es2022 --module esnext --moduleResolution bundler")
)

func newTypeScript(ctx context.Context) (Verifier, error) {
	path, err := exec.LookPath("tsgo")
	if err != nil {
		return nil, errors.New("tsgo, the compiler of typescript-go, is not on the PATH")
	}
	if err := sandbox.Probe(ctx); err != nil {
		return nil, err
	}
	t := typeScript{path: path}
	exit, err := t.run(ctx, toolSpec{CPUSeconds: defaultCPU, MemoryMB: defaultMemory}, nil, "--version")
	version, ok := strings.CutPrefix(strings.TrimSpace(exit.Stdout), "Version ")
	if err == nil && !ok {
		err = crashed("tsgo", exit)
	}
	t.version = "1/tsgo-" + version
	return t, err
}

func (t typeScript) Version() string { return t.version }

func (t typeScript) run(ctx context.Context, spec toolSpec, output []byte, args ...string) (sandbox.Exit, error) {
	// It is copied in, since the sandbox's user may not be able to reach it.
	compiler, err := os.Open(t.path)
	if err != nil {
		return sandbox.Exit{}, err
	}
	defer compiler.Close()
	job := spec.job(append([]string{"./tsgo"}, args...)...)
	job.Files["tsgo"], job.Files["spec.ts"], job.Files["solution.ts"] = compiler, text(spec.Source), blob(output)
	job.Env, job.Reserves, job.Threads = []string{"GOMAXPROCS=1", fmt.Sprint("GOMEMLIMIT=", job.Memory*3/4)}, true, 32
	job.Memory += 128 << 20 // what the compiler takes before it reads anything
	return sandbox.Run(ctx, job)
}

func diagnostics(exit sandbox.Exit) string {
	return strings.Join(diagnostic.FindAllString(exit.Stdout, maxProblems), "\n")
}

func (t typeScript) Prepare(ctx context.Context, source []byte) (Judge, error) {
	spec, err := readToolSpec(source)
	if err != nil {
		return nil, err
	}
	exit, err := t.run(ctx, spec, nil, slices.Concat(strictly, []string{"--noCheck", "spec.ts"})...)
	_, tooCostly := spec.overLimit(exit)
	switch {
	case err != nil:
		return nil, err
	case diagnostics(exit) != "":
		return nil, BadSpec("it is not TypeScript: %s", diagnostics(exit))
	case tooCostly:
		return nil, BadSpec("it is too costly: it cannot be read within its own limits")
	case exit.Code != 0:
		return nil, crashed("tsgo", exit)
	}
	return func(ctx context.Context, output []byte) Result { return t.judge(ctx, spec, output) }, nil
}

func (t typeScript) judge(ctx context.Context, spec toolSpec, output []byte) Result {
	if found := directive.FindIndex(output); found != nil {
		line := 1 + strings.Count(string(output[:found[0]]), "\n")
		return invalid("Line %d has %s, which switches checking off or changes it; remove it", line, output[found[0]:found[1]])
	}
	// The compiler would read UTF-16, in which the search above finds nothing.
	if strings.TrimSpace(string(output)) == "" || !utf8.Valid(output) || slices.Contains(output, 0) {
		return invalid("The output must be TypeScript source in UTF-8, and not empty")
	}
	exit, err := t.run(ctx, spec, output, slices.Concat(strictly, []string{"solution.ts", "spec.ts"})...)
	if r, over := spec.overLimit(exit); over {
		return r
	}
	switch {
	case err != nil:
		return inconclusive(err)
	case diagnostics(exit) != "":
		return invalid("It does not type-check:\n%s", diagnostics(exit))
	case strings.Contains(exit.Stderr, "out of memory") || strings.Contains(exit.Stderr, "cannot allocate memory") || strings.Contains(exit.Stderr, "stack overflow"):
		return invalid("Checking it needs over the spec's limit of %d MB of memory", spec.MemoryMB)
	case exit.Code != 0:
		return inconclusive(crashed("tsgo", exit))
	}
	return Result{Verdict: Valid}
}
