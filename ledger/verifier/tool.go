package verifier

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/ledger/verifier/sandbox"
)

// Bounds on the limits that a spec may set.
const (
	defaultCPU, maxCPU                  = 10, 60
	minMemory, defaultMemory, maxMemory = 64, 512, 2048
)

// toolSpec is the spec of a verifier that runs a tool: source code, or JSON that holds it with limits.
type toolSpec struct {
	Source     string `json:"source"`
	CPUSeconds int    `json:"cpu_seconds"`
	MemoryMB   int64  `json:"memory_mb"`
}

func readToolSpec(text []byte) (spec toolSpec, err error) {
	if spec.Source = string(text); jsontext.Value(text).Kind() == '{' {
		if spec, err = decode[toolSpec](text); err != nil {
			return spec, BadSpec("%v", err)
		}
	}
	spec.CPUSeconds, spec.MemoryMB = cmp.Or(spec.CPUSeconds, defaultCPU), cmp.Or(spec.MemoryMB, defaultMemory)
	if spec.CPUSeconds < 1 || spec.CPUSeconds > maxCPU || spec.MemoryMB < minMemory || spec.MemoryMB > maxMemory {
		return spec, BadSpec("cpu_seconds must be from 1 to %d, and memory_mb from %d to %d", maxCPU, minMemory, maxMemory)
	}
	return spec, nil
}

func (s toolSpec) job(args ...string) sandbox.Job {
	return sandbox.Job{Args: args, CPU: time.Duration(s.CPUSeconds) * time.Second, Memory: s.MemoryMB << 20, Files: map[string]io.Reader{}}
}

// overLimit returns the verdict on an output that made a program pass the spec's own limits.
func (s toolSpec) overLimit(exit sandbox.Exit) (Result, bool) {
	switch {
	case exit.OverCPU:
		return invalid("It used over the spec's limit of %d s of CPU time", s.CPUSeconds), true
	case exit.Stalled:
		return invalid("It waited, without working, for longer than the spec's limit of %d s", s.CPUSeconds), true
	}
	return Result{}, false
}

func crashed(tool string, exit sandbox.Exit) error {
	return fmt.Errorf("%s failed with status %d: %.500s", tool, exit.Code, strings.TrimSpace(exit.Stderr+exit.Stdout))
}

func text(source string) io.Reader { return strings.NewReader(source) }
func blob(data []byte) io.Reader   { return bytes.NewReader(data) }
