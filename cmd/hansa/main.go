// Command hansa runs a node of a Hansa federation, and talks to one.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

// The groups of the help page, in order.
const (
	groupRunning   = "Running"
	groupWorking   = "Working"
	groupGoverning = "Governing"
	groupAuditing  = "Auditing"
)

var (
	groups   = []string{groupRunning, groupWorking, groupGoverning, groupAuditing}
	commands = map[string][]kong.Option{}
)

// addCommand adds a command: a pointer to a struct of its flags, with a Run method or
// subcommands. Each is added by the init function of its own file.
func addCommand[T any](group, name string, cmd *T, help string, tags ...string) {
	commands[group] = append(commands[group], kong.DynamicCommand(name, help, group, cmd, tags...))
}

// exitStatus is an error that has been reported already, and only sets the exit status.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() { os.Exit(run(os.Args[1:])) }

func newParser(flags *globals) *kong.Kong {
	options := []kong.Option{
		kong.Name("hansa"),
		kong.Description("One record, shared by organisations whose agents work together and controlled by none of them."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.Vars{"user_home": cmp.Or(os.Getenv("HOME"), "~")}, // kong's own ~ ignores HOME
		kong.PostBuild(arrangeHelp),
	}
	for _, group := range groups {
		options = append(options, commands[group]...)
	}
	return kong.Must(flags, options...)
}

// respell takes the other common ways to ask for help or the version.
func respell(args []string) []string {
	switch {
	case len(args) == 0:
		return []string{"--help"}
	case args[0] == "help":
		return append(args[1:], "--help")
	case args[0] == "--version":
		return append([]string{"version"}, args[1:]...)
	}
	return args
}

func run(args []string) int {
	var flags globals
	parser := newParser(&flags)
	answerCompletion(parser)
	parsed, err := parser.Parse(respell(args))
	if err != nil {
		fmt.Fprintf(os.Stderr, "hansa: %s\nTry `%s --help`.\n", plain(err.Error()), commandOf(err))
		return 2
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	e := &env{Context: ctx, globals: flags, stdout: os.Stdout, stderr: os.Stderr}
	if err = expandIDs(e, parsed); err == nil {
		err = parsed.Run(e)
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	} else if err != nil {
		e.report(err)
		return 1
	}
	return 0
}
