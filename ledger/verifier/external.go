package verifier

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/verifier/sandbox"
)

// External is a command that an operator has pinned as a verifier.
//
// It runs in the sandbox, in a folder with the files "spec" and "output", and
// prints a [Result] as JSON. To check a spec it is run with no "output" file, and
// then says "invalid" of a spec that it cannot use.
type External struct {
	Name    string   `json:"name"`
	Command string   `json:"command"`
	SHA256  string   `json:"sha256"`
	Args    []string `json:"args,omitempty"`
	// Mounts are host paths that it may read, such as its interpreter. They are not pinned.
	Mounts     []string `json:"mounts,omitempty"`
	CPUSeconds int      `json:"cpu_seconds"`
	MemoryMB   int64    `json:"memory_mb"`
}

var externalName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,63}$`)

// Pin returns e with the hash of its command as that is now, once it has checked the rest.
func (e External) Pin() (External, error) {
	_, sum, err := e.read()
	if e.SHA256 = sum; err != nil {
		return e, err
	}
	return e, e.check()
}

func (e External) check() error {
	switch {
	case !externalName.MatchString(e.Name) || !RunsTools(e.Name) || e.Name == Python || e.Name == TypeScript:
		return fmt.Errorf("the name %.70q must be lower-case letters, digits and '_', and not a built-in verifier's", e.Name)
	case slices.ContainsFunc(append([]string{e.Command}, e.Mounts...), func(p string) bool { return !filepath.IsAbs(p) }):
		return errors.New("the command and mounts must be absolute paths")
	case e.CPUSeconds < 1 || e.CPUSeconds > maxCPU || e.MemoryMB < minMemory || e.MemoryMB > maxMemory:
		return fmt.Errorf("the CPU limit must be from 1 to %d s, and memory from %d to %d MB", maxCPU, minMemory, maxMemory)
	}
	return nil
}

func (e External) read() (command []byte, sum string, err error) {
	command, err = os.ReadFile(e.Command)
	digest := sha256.Sum256(command)
	return command, hex.EncodeToString(digest[:]), err
}

// pinned is an external verifier. It keeps the bytes that it checked, and runs only those.
type pinned struct {
	External
	command []byte
}

func (e External) open(ctx context.Context) (Verifier, error) {
	command, sum, err := e.read()
	if err == nil && sum != e.SHA256 {
		err = fmt.Errorf("%s has changed since it was pinned", e.Command)
	}
	return pinned{e, command}, cmp.Or(e.check(), err, sandbox.Probe(ctx))
}

func (p pinned) Version() string {
	id := identity.Derive(append([]string{p.SHA256, fmt.Sprint(p.CPUSeconds, " ", p.MemoryMB)}, p.Args...)...)
	return "pin/" + hex.EncodeToString(id[:16])
}

func (p pinned) Prepare(ctx context.Context, spec []byte) (Judge, error) {
	switch r := p.run(ctx, spec, nil); r.Verdict {
	case Invalid:
		return nil, BadSpec("%s", r.Reason)
	case Inconclusive:
		return nil, errors.New(r.Reason)
	}
	return func(ctx context.Context, output []byte) Result { return p.run(ctx, spec, blob(output)) }, nil
}

func (p pinned) run(ctx context.Context, spec []byte, output io.Reader) Result {
	limits := toolSpec{CPUSeconds: p.CPUSeconds, MemoryMB: p.MemoryMB}
	job := limits.job(append([]string{"./verifier"}, p.Args...)...)
	job.Mounts, job.Reserves, job.Threads = p.Mounts, true, 32
	if job.Files["verifier"], job.Files["spec"] = blob(p.command), blob(spec); output != nil {
		job.Files["output"] = output
	}
	exit, err := sandbox.Run(ctx, job)
	if exit.OverCPU {
		r, _ := limits.overLimit(exit)
		return r
	} else if err != nil {
		return inconclusive(err)
	}
	r, err := decode[Result]([]byte(exit.Stdout))
	if err != nil || exit.Code != 0 || r.Verdict != Valid && r.Verdict != Invalid && r.Verdict != Inconclusive {
		return inconclusive(crashed(p.Name, exit))
	}
	return result(r.Verdict, r.Reason)
}
