package main

import (
	"fmt"
	"slices"

	"github.com/hansa-node/hansa/ledger/verifier"
	"github.com/hansa-node/hansa/node/api"
)

func init() {
	addCommand(groupRunning, "verifier", &verifierCmd{}, "List the verifiers of tasks, and add your own.")
}

type verifierCmd struct {
	List   verifierListCmd   `cmd:"" default:"1" help:"List what the governors offer."`
	Add    verifierAddCmd    `cmd:"" help:"Pin a command as a verifier that runs in the sandbox."`
	Remove verifierRemoveCmd `cmd:"" help:"Remove a command that you pinned."`
}

type verifierListCmd struct{}

func (verifierListCmd) Run(e *env) error {
	return show(e, api.ListVerifiers, api.None{}, func(p *page, list api.Verifiers) {
		p.row("NAME", "VERSION", "GOVERNORS", "USABLE")
		for _, v := range list.Items {
			p.row(v.Name, v.Version, len(v.Governors), yesNo(v.Usable))
		}
		for _, m := range list.Missing {
			p.line("This node lacks %s: %s.", m.Name, m.Reason)
		}
	})
}

type verifierAddCmd struct {
	Name       string   `arg:"" help:"What tasks call it."`
	Command    string   `required:"" type:"existingfile" help:"The program. It is pinned by its hash."`
	Arg        []string `sep:"none" help:"An argument for it."`
	Mount      []string `sep:"none" type:"path" help:"A path of this machine that it may read, such as its interpreter."`
	CPUSeconds int      `name:"cpu-seconds" default:"10" help:"Its CPU time."`
	MemoryMB   int64    `name:"memory-mb" default:"512" help:"Its memory."`
}

// withoutVerifier returns the operator's verifiers but for one, and whether that was among them.
func withoutVerifier(e *env, name string) (rest []verifier.External, found bool, err error) {
	all, err := e.home().Verifiers()
	before := len(all)
	rest = slices.DeleteFunc(all, func(v verifier.External) bool { return v.Name == name })
	return rest, len(rest) < before, err
}

func (c *verifierAddCmd) Run(e *env) error {
	pinned, err := verifier.External{Name: c.Name, Command: c.Command, Args: c.Arg, Mounts: c.Mount, CPUSeconds: c.CPUSeconds, MemoryMB: c.MemoryMB}.Pin()
	if err != nil {
		return err
	}
	rest, _, err := withoutVerifier(e, c.Name)
	if err == nil {
		err = e.home().SetVerifiers(append(rest, pinned))
	}
	if err != nil {
		return err
	}
	return emit(e, pinned, func(p *page, v verifier.External) {
		p.line("Pinned %s at sha256 %s.", v.Name, v.SHA256)
		p.line("Restart the node, with --can-execute, to offer it. Tasks can name it once a quorum of governors has pinned the same.")
	})
}

type verifierRemoveCmd struct {
	Name string `arg:"" help:"The verifier."`
}

func (c *verifierRemoveCmd) Run(e *env) error {
	rest, found, err := withoutVerifier(e, c.Name)
	if err == nil && !found {
		err = fmt.Errorf("no command is pinned as %q", c.Name)
	}
	if err == nil {
		err = e.home().SetVerifiers(rest)
	}
	if err != nil {
		return err
	}
	return emit(e, api.List[verifier.External]{Items: rest}, func(p *page, _ api.List[verifier.External]) {
		p.line("Removed %s. Restart the node to stop offering it.", c.Name)
	})
}
