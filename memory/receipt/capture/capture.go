// Package capture runs a command and keeps the evidence of that run.
package capture

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hansa-node/hansa/memory/receipt"
)

// Run runs a command with this process's input, passes its output through
// unchanged, and returns the run with the secrets of the environment masked.
// A command that cannot start, or is killed, gets the status that a shell would give.
func Run(ctx context.Context, command []string, stdout, stderr io.Writer) receipt.Run {
	secrets := SecretsOf(os.Environ())
	run := receipt.Run{StartedAt: time.Now().UTC()}
	run.Commit, run.Dirty = gitState(ctx)
	kept := &ends{margin: secrets.longest}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, io.MultiWriter(kept, stdout), io.MultiWriter(kept, stderr)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second // for a child that it leaves behind with its output open
	if err := cmd.Run(); cmd.ProcessState == nil {
		if run.ExitStatus = 126; errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			run.ExitStatus = 127
		}
		_, _ = io.WriteString(cmd.Stderr, err.Error()+"\n")
	} else if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		run.ExitStatus = 128 + int(status.Signal())
	} else {
		run.ExitStatus = cmd.ProcessState.ExitCode()
	}
	run.DurationMS = time.Since(run.StartedAt).Milliseconds()
	run.Output, run.Omitted = kept.text(secrets)
	room := receipt.MaxCommand
	for _, arg := range command {
		if arg = strings.ToValidUTF8(secrets.Mask(arg), "?"); len(arg) >= room-len("…") {
			run.Command = append(run.Command, strings.ToValidUTF8(arg[:max(room-2*len("…"), 0)], "")+"…")
			break
		}
		run.Command, room = append(run.Command, arg), room-len(arg)-1
	}
	return run
}

// gitState is empty outside a repository. A tree whose state cannot be read counts as dirty.
func gitState(ctx context.Context) (commit string, dirty bool) {
	head, err := exec.CommandContext(ctx, "git", "rev-parse", "--verify", "--quiet", "HEAD").Output()
	if err != nil {
		return "", false
	}
	changes, err := exec.CommandContext(ctx, "git", "--no-optional-locks", "status", "--porcelain", "--untracked-files=normal").Output()
	return strings.TrimSpace(string(head)), err != nil || len(changes) > 0
}

// A verdict comes last, so the end gets more room.
const (
	gap      = "\n[…]\n"
	headRoom = receipt.MaxOutput / 4
	tailRoom = receipt.MaxOutput - headRoom - len(gap)
)

// ends keeps the start and the end of a stream, each with a margin so that a secret across the cut is still seen whole.
type ends struct {
	mu         sync.Mutex
	margin     int
	head, tail []byte
	total      int64
}

func (e *ends) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.total += int64(len(p))
	e.head = append(e.head, p[:min(len(p), headRoom+e.margin-len(e.head))]...)
	if e.tail = append(e.tail, p...); len(e.tail) > 4*(receipt.MaxOutput+e.margin) {
		e.tail = append(e.tail[:0], e.tail[len(e.tail)-receipt.MaxOutput-e.margin:]...)
	}
	return len(p), nil
}

// text masks without changing lengths, so the cuts fall where they were planned.
func (e *ends) text(secrets Secrets) (text string, omitted int64) {
	if text = secrets.Mask(string(e.tail)); e.total > receipt.MaxOutput {
		text = secrets.Mask(string(e.head))[:headRoom] + gap + text[len(text)-tailRoom:]
		omitted = e.total - int64(headRoom+tailRoom)
	}
	return strings.ToValidUTF8(text, "?"), omitted
}
