package verifier

import (
	"context"
	"embed"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/ledger/verifier/sandbox"
)

//go:embed python/*.py
var pythonHarness embed.FS

// python runs the spec, a unittest module, against the output, which it imports
// as "solution". The two run in separate sandboxes and exchange only data, so
// nothing that the output does can reach the tests, their library or the verdict.
type python struct{ path, version string }

func newPython(ctx context.Context) (Verifier, error) {
	path, err := filepath.EvalSymlinks("/usr/bin/python3")
	if err != nil {
		return nil, errors.New("there is no /usr/bin/python3")
	}
	p := python{path, "1/" + filepath.Base(path)}
	if err := sandbox.Probe(ctx); err != nil {
		return nil, err
	}
	_, err = p.Prepare(ctx, []byte("import unittest\nclass T(unittest.TestCase):\n def test(self): pass\n"))
	return p, err
}

func (p python) Version() string { return p.version }

func (p python) job(spec toolSpec, script string, args ...string) sandbox.Job {
	job := spec.job(append([]string{p.path, "-S", "-B", "-X", "utf8", script}, args...)...)
	job.Env, job.Threads = []string{"PYTHONHASHSEED=0", "TZ=UTC"}, 1
	job.Mounts = []string{p.path, "/usr/lib/" + filepath.Base(p.path)}
	for _, name := range []string{script, "hansa_wire.py"} {
		source, _ := pythonHarness.ReadFile("python/" + name) // they are embedded
		job.Files[name] = blob(source)
	}
	return job
}

func (p python) testsJob(spec toolSpec, args ...string) sandbox.Job {
	// The tests wait while the solution works, and must outlast it to say what became of it.
	spec.CPUSeconds, spec.MemoryMB = 4*spec.CPUSeconds+30, max(spec.MemoryMB, defaultMemory)
	job := p.job(spec, "hansa_tests.py", args...)
	job.Files["spec.py"] = text(spec.Source)
	return job
}

// report is what the tests' harness prints.
type report struct {
	Passed bool   `json:"passed"`
	Reason string `json:"reason"`
	// Started is set once the solution's sandbox was seen to work.
	Started bool `json:"started"`
}

func readReport(exit sandbox.Exit) (r report, err error) {
	if exit.Code != 0 || json.Unmarshal([]byte(exit.Stdout), &r) != nil {
		err = crashed("the test harness", exit)
	}
	return r, err
}

func (p python) Prepare(ctx context.Context, source []byte) (Judge, error) {
	spec, err := readToolSpec(source)
	if err != nil {
		return nil, err
	}
	exit, err := sandbox.Run(ctx, p.testsJob(spec, "--read"))
	if err != nil {
		return nil, err
	}
	if r, err := readReport(exit); err != nil {
		return nil, err
	} else if !r.Passed {
		return nil, BadSpec("%s", r.Reason)
	}
	return func(ctx context.Context, output []byte) Result {
		r, err := p.judge(ctx, spec, output)
		if err != nil {
			return inconclusive(err)
		}
		return r
	}, nil
}

func (p python) judge(ctx context.Context, spec toolSpec, output []byte) (Result, error) {
	solution, tests, err := p.start(spec, output)
	if err != nil {
		return Result{}, err
	}
	sandbox.Pair(solution, tests)
	var solved sandbox.Exit
	ended := make(chan error, 1)
	go func() {
		var err error
		solved, err = solution.Wait(ctx)
		ended <- err
	}()
	tested, err := tests.Wait(ctx)
	// The solution ends by itself, or at its limits, once the tests have hung up.
	if err := errors.Join(err, <-ended); err != nil {
		return Result{}, err
	}
	r, err := readReport(tested)
	switch limit, over := spec.overLimit(solved); {
	case over:
		return limit, nil
	case tested.OverCPU || tested.Stalled:
		return invalid("The tests did not finish against it within the spec's limits"), nil
	case err != nil:
		return Result{}, err
	case !r.Started:
		return Result{}, crashed("the solution's sandbox", solved)
	case solved.Code == forbiddenExit:
		lines := strings.Split(strings.TrimSpace(solved.Stderr), "\n")
		return invalid("It is not allowed to do this: %.300s", lines[0]), nil
	case !r.Passed:
		return invalid("%s", r.Reason), nil
	}
	return Result{Verdict: Valid}, nil
}

// forbiddenExit is the status with which the solution's harness reports a forbidden act.
const forbiddenExit = 77

// start runs the two sandboxes, joined by a pair of pipes.
func (p python) start(spec toolSpec, output []byte) (solution, tests *sandbox.Process, err error) {
	questions, ask, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer questions.Close()
	defer ask.Close()
	answers, answer, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer answers.Close()
	defer answer.Close()
	solutionJob, testsJob := p.job(spec, "hansa_solution.py"), p.testsJob(spec)
	solutionJob.Files["solution.py"], solutionJob.Stdin, solutionJob.Stdout = blob(output), questions, answer
	testsJob.Extra = []*os.File{answers, ask}
	if solution, err = sandbox.Start(solutionJob); err != nil {
		return nil, nil, err
	}
	if tests, err = sandbox.Start(testsJob); err != nil {
		solution.Kill()
		_, _ = solution.Wait(context.Background())
	}
	return solution, tests, err
}
