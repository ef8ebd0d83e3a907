package devnet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/config"
)

// LogFile is where a child's output goes, in its home.
const LogFile = "node.log"

const stopWait = 10 * time.Second

// Process is a node that runs as a child. If it dies it stays dead until Start is called again.
type Process struct {
	DID   identity.DID `json:"did"`
	API   string       `json:"api"`
	Token string       `json:"token"`
	Home  string       `json:"home"`
	PID   int          `json:"pid"`

	binary, invite string
	flags          []string
	machine        *Machine
	cmd            *exec.Cmd
	exited         chan struct{}
}

// Client returns the node's operator.
func (p *Process) Client() *client.Client { return client.New(p.API, p.Token) }

// Start runs the node, and returns once its API answers.
func (p *Process) Start(ctx context.Context, args ...string) error {
	home := config.Home(p.Home)
	if err := os.MkdirAll(p.Home, 0o700); err != nil {
		return err
	}
	log, err := os.OpenFile(home.Path(LogFile), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	// The node says that it is up with one line of JSON.
	cmd := p.Command(slices.Concat([]string{"start", "--json", "--home", p.Home}, p.flags, args)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "HANSA_") })
	cmd.Env = append(cmd.Env, "HANSA_INVITE="+p.invite) // not an argument, which other users could read
	cmd.Stderr = log
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	up, exited := make(chan error, 1), make(chan struct{})
	p.cmd, p.exited, p.PID = cmd, exited, cmd.Process.Pid
	go func() {
		_, err := stdout.Read(make([]byte, 4096))
		up <- err
		_ = cmd.Wait()
		close(exited)
	}()
	select {
	case err = <-up:
	case <-ctx.Done():
		return ctx.Err()
	}
	if err != nil {
		text, _ := home.ReadLine(LogFile)
		return fmt.Errorf("the node in %s did not start: %s", p.Home, text[strings.LastIndexByte(text, '\n')+1:])
	}
	var tokenErr error
	p.API, err = home.ReadLine(config.URLFile)
	if p.Token, tokenErr = home.ReadLine(config.TokenFile); err != nil || tokenErr != nil {
		return errors.Join(err, tokenErr)
	}
	status, err := client.Call(ctx, p.Client(), api.GetStatus, api.None{})
	p.DID = status.DID
	return err
}

// Command returns a hansa command that runs on the node's machine.
func (p *Process) Command(args ...string) *exec.Cmd { return p.machine.Command(p.binary, args...) }

// addresses returns the flags that say where a new node listens.
func (p *Process) addresses() []string {
	if p.machine == nil {
		return []string{"--api", "127.0.0.1:0", "--listen", "/ip4/127.0.0.1/tcp/0"}
	}
	return []string{"--api", p.machine.Addr + ":7420", "--listen", "/ip4/" + p.machine.Addr + "/tcp/7421"}
}

// Twin starts a second process from a copy of the node's home, on another machine.
func (p *Process) Twin(ctx context.Context, home string, on *Machine) (*Process, error) {
	twin := &Process{Home: home, binary: p.binary, flags: p.flags, machine: on}
	return twin, twin.Start(ctx, twin.addresses()...)
}

// Running reports whether the node's process is there.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.cmd != nil
	}
}

// Signal sends the node a signal.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Kill ends the node as kill -9 does, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.Signal(os.Kill) // fails only if it is gone already
	<-p.exited
}

// Stop asks the node to stop, and waits until it has.
func (p *Process) Stop() error {
	if p.cmd == nil {
		return nil
	}
	_ = p.Signal(syscall.SIGTERM)
	_ = p.Signal(syscall.SIGCONT)
	select {
	case <-p.exited:
		return nil
	case <-time.After(stopWait):
		p.Kill()
		return fmt.Errorf("the node in %s did not stop in %s, and was killed", p.Home, stopWait)
	}
}
