// Package sandbox runs a program under bubblewrap, with no network, none of the
// host's files but those it is given, and caps on time, memory and processes.
package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	prlimit = "/usr/bin/prlimit"
	// Dir holds a job's files, and is where it starts.
	Dir       = "/task"
	maxOutput = 64 << 10
	scratch   = 16 << 20
	nobody    = 65534
)

// Job is a program to run.
type Job struct {
	Args []string
	Env  []string
	// Files are put in Dir, read-only. Each can be executed.
	Files map[string]io.Reader
	// Mounts are host paths that the program may read, besides the shared libraries.
	Mounts []string

	CPU    time.Duration
	Memory int64
	// Reserves is set for a program that reserves far more address space than it
	// uses, as Go's do. Its memory is then capped by what it makes writable.
	Reserves bool
	// Threads caps its threads and processes together.
	Threads int

	// Stdin and Stdout replace the defaults: nothing, and Exit.Stdout. Extra are descriptors 3 and up.
	Stdin, Stdout *os.File
	Extra         []*os.File
}

// Exit is how a program ended.
type Exit struct {
	Code           int
	Stdout, Stderr string
	// OverCPU is set if it was killed for using its CPU time.
	OverCPU bool
	// Stalled is set if it was killed for waiting, although the machine gave it its turns.
	Stalled bool
}

// Process is a running job.
type Process struct {
	job            Job
	cmd            *exec.Cmd
	stdout, stderr capped
	pid            int // of the program itself, as the host sees it
	partner        int
	partnerBusy    time.Duration
	started        time.Time
	done           chan struct{}
}

// Probe returns why the sandbox does not work on this machine, or nil.
func Probe(ctx context.Context) error {
	exit, err := Run(ctx, Job{Args: []string{prlimit, "--version"}, CPU: time.Second, Memory: 64 << 20, Threads: 1})
	if err == nil && exit.Code != 0 {
		err = errors.New(strings.TrimSpace(exit.Stderr))
	}
	if err != nil {
		return fmt.Errorf("there is no working sandbox (it needs Linux, bubblewrap and user namespaces): %w", err)
	}
	return nil
}

// Run runs a job to its end. An error is this machine's failure, never the program's.
func Run(ctx context.Context, job Job) (Exit, error) {
	p, err := Start(job)
	if err != nil {
		return Exit{}, err
	}
	return p.Wait(ctx)
}

// Start starts a job. The caller must call Wait.
func Start(job Job) (*Process, error) {
	p := &Process{job: job, cmd: exec.Command("bwrap"), done: make(chan struct{})}
	p.cmd.Env, p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = []string{}, "/", &p.stdout, &p.stderr
	p.cmd.ExtraFiles = slices.Clone(job.Extra)
	if job.Stdin != nil {
		p.cmd.Stdin, p.cmd.Stdout = job.Stdin, job.Stdout
	}
	if os.Getuid() == 0 { // root is exempt from the cap on processes
		p.cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	info, infoEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer info.Close()
	args := append(isolation(job), "--info-fd", p.pass(infoEnd))
	for _, name := range slices.Sorted(maps.Keys(job.Files)) {
		read, write, pipeErr := os.Pipe()
		if err = errors.Join(err, pipeErr); pipeErr == nil {
			args = append(args, "--perms", "0555", "--file", p.pass(read), Dir+"/"+name)
			go func() {
				_, _ = io.Copy(write, job.Files[name]) // it fails only if bubblewrap has, which is reported
				_ = write.Close()
			}()
		}
	}
	p.cmd.Args = slices.Concat(p.cmd.Args, args, []string{"--remount-ro", "/", "--chdir", Dir, "--"}, limits(job), job.Args)
	if p.started = time.Now(); err == nil {
		err = p.cmd.Start()
	}
	for _, f := range p.cmd.ExtraFiles[len(job.Extra):] {
		_ = f.Close()
	}
	if err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // Wait reads the status
		close(p.done)
	}()
	var child struct {
		PID int `json:"child-pid"`
	}
	_ = json.UnmarshalRead(info, &child) // with no child, the exit says why
	p.pid = child.PID
	return p, nil
}

// pass hands bubblewrap a descriptor, and returns its number there.
func (p *Process) pass(f *os.File) string {
	p.cmd.ExtraFiles = append(p.cmd.ExtraFiles, f)
	return strconv.Itoa(2 + len(p.cmd.ExtraFiles))
}

func isolation(job Job) []string {
	args := strings.Fields("--unshare-all --unshare-user --disable-userns --cap-drop ALL --die-with-parent --new-session --as-pid-1 --clearenv " +
		"--hostname sandbox --proc /proc --dev /dev --remount-ro /dev --dir " + Dir + " --size " + strconv.Itoa(scratch) + " --tmpfs /tmp")
	libraries, _ := filepath.Glob("/usr/lib/*-linux-gnu*")
	loaders, _ := filepath.Glob("/lib/ld-*")
	for _, dir := range libraries {
		args = append(args, "--symlink", dir, strings.TrimPrefix(dir, "/usr"))
	}
	for _, path := range slices.Concat(libraries, loaders, []string{"/lib64", "/usr/lib64", prlimit}, job.Mounts) {
		args = append(args, "--ro-bind-try", path, path)
	}
	for _, variable := range job.Env {
		name, value, _ := strings.Cut(variable, "=")
		args = append(args, "--setenv", name, value)
	}
	return args
}

func limits(job Job) []string {
	memory := "--as="
	if job.Reserves {
		memory = "--data="
	}
	return []string{
		prlimit, fmt.Sprint("--cpu=", int(job.CPU.Seconds())), fmt.Sprint(memory, job.Memory), fmt.Sprint("--nproc=", job.Threads),
		fmt.Sprint("--fsize=", scratch), "--nofile=64", "--core=0", "--",
	}
}

// Kill ends the program.
func (p *Process) Kill() { _ = p.cmd.Process.Kill() }

// Wait returns once the program has ended. It is killed if ctx ends, or once it
// has spent longer than its CPU time, and a few seconds, in waiting for nothing.
func (p *Process) Wait(ctx context.Context) (exit Exit, err error) {
	const patience, crawl = 3 * time.Second, 20
	tick := time.NewTicker(200 * time.Millisecond)
	defer tick.Stop()
	for ended := false; !ended; {
		select {
		case <-p.done:
			ended = true
		case <-ctx.Done():
			err = ctx.Err()
		case <-tick.C:
			if exit.Stalled = exit.Stalled || p.idle() > p.job.CPU+patience; exit.Stalled {
				p.Kill()
			} else if time.Since(p.started) > crawl*(p.job.CPU+patience) {
				err = errors.New("this machine is too busy to run the verifier")
			}
		}
		if err != nil {
			p.Kill()
			<-p.done
			return exit, err
		}
	}
	state := p.cmd.ProcessState
	exit.Code, exit.Stdout, exit.Stderr = state.ExitCode(), p.stdout.kept.String(), p.stderr.kept.String()
	exit.OverCPU = exit.Code == 128+int(syscall.SIGKILL) && state.UserTime()+state.SystemTime() >= p.job.CPU*9/10
	if exit.Code != 0 && p.pid == 0 {
		err = fmt.Errorf("the sandbox did not start: %s", strings.TrimSpace(exit.Stderr))
	}
	return exit, err
}

// Pair says that two programs take turns, so that neither is idle while the other works. Call it before Wait.
func Pair(a, b *Process) { a.partner, b.partner = b.pid, a.pid }

// idle returns how long the program, and any partner, has been neither running nor waiting for a processor.
func (p *Process) idle() time.Duration {
	own := busy(p.pid)
	p.partnerBusy = max(p.partnerBusy, busy(p.partner)) // it may have ended since
	idle := time.Since(p.started) - own - p.partnerBusy
	if own == 0 { // a kernel that does not count: allow for a busy machine
		idle /= 4
	}
	return idle
}

func busy(pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, path := range threads {
		var running, queued int64
		if stat, err := os.ReadFile(path); err == nil {
			_, _ = fmt.Sscan(string(stat), &running, &queued)
		}
		total += time.Duration(running + queued)
	}
	return total
}

// capped keeps the start of what is written to it.
type capped struct{ kept bytes.Buffer }

func (c *capped) Write(data []byte) (int, error) {
	c.kept.Write(data[:min(len(data), maxOutput-c.kept.Len())])
	return len(data), nil
}
