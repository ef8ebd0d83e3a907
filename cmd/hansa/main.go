// Command hansa runs a node of a Hansa federation, and talks to one.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

type cli struct {
	globals

	Demo   demoCmd   `cmd:"" group:"Running" help:"Tell the main story on four real nodes."`
	Start  startCmd  `cmd:"" group:"Running" help:"Run a node. The first run founds a federation, or joins an invite's."`
	Devnet devnetCmd `cmd:"" group:"Running" help:"Run several governors on this machine until interrupted."`
	Status statusCmd `cmd:"" group:"Running" help:"Show how the node stands."`
	Agent  agentCmd  `cmd:"" group:"Running" help:"Add, list and revoke this node's agents."`
	Inbox  inboxCmd  `cmd:"" group:"Running" help:"See and answer what waits for a person."`
	Fsck   fsckCmd   `cmd:"" group:"Running" help:"Check a stopped node's stores, and replay its ledger."`

	Invite    inviteCmd    `cmd:"" group:"Governing" help:"Print an invite for one new node."`
	Members   membersCmd   `cmd:"" group:"Governing" help:"List the federation's nodes."`
	Propose   proposeCmd   `cmd:"" group:"Governing" help:"Put a proposal to the governors."`
	Vote      voteCmd      `cmd:"" group:"Governing" help:"Cast this governor's vote."`
	Proposals proposalsCmd `cmd:"" group:"Governing" help:"List proposals, newest first."`

	Proof      proofCmd      `cmd:"" group:"Auditing" help:"Print the proof of a memory, receipt, proposal, settlement or operation."`
	Verify     verifyCmd     `cmd:"" group:"Auditing" help:"Check a proof offline."`
	Checkpoint checkpointCmd `cmd:"" group:"Auditing" help:"Print this node's newest signed log, to check a proof against."`
	Operation  operationCmd  `cmd:"" group:"Auditing" help:"Show what became of an operation that was answered as pending."`
}

// exitStatus is an error that has been reported already, and only sets the exit status.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	var commands cli
	parser := kong.Must(&commands,
		kong.Name("hansa"),
		kong.Description("One record, shared by organisations whose agents work together and controlled by none of them."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}))
	if len(args) == 0 {
		args = []string{"--help"}
	}
	parsed, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "hansa: %s\nTry `hansa --help`.\n", plain(err.Error()))
		return 2
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	e := &env{Context: ctx, globals: commands.globals, stdout: os.Stdout, stderr: os.Stderr}
	err = parsed.Run(e)
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	} else if err != nil {
		e.report(err)
		return 1
	}
	return 0
}
