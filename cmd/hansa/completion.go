package main

import (
	"fmt"
	"os"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"

	"github.com/hansa-node/hansa/node/api"
)

func init() {
	addCommand(groupRunning, "completion", &completionCmd{}, "Print what makes a shell complete these commands.")
}

// Each shell runs hansa with the line so far in COMP_LINE, and falls back on file names.
var completionHooks = map[string]string{
	"bash": "complete -o default -C hansa hansa",
	"zsh":  "autoload -U +X compinit bashcompinit\n(( $+functions[compdef] )) || compinit\nbashcompinit\ncomplete -o default -C hansa hansa",
	"fish": "complete -c hansa -a '(env COMP_LINE=(commandline -cp) hansa)'",
}

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (c *completionCmd) Run(e *env) error {
	_, err := fmt.Fprintln(e.stdout, completionHooks[c.Shell])
	return err
}

// answerCompletion prints the candidates and exits, if a shell is asking for them.
func answerCompletion(parser *kong.Kong) {
	if os.Getenv("COMP_LINE") == "" {
		return
	}
	var actions []string
	for _, spec := range api.Actions() {
		actions = append(actions, spec.Name)
	}
	kongplete.Complete(parser, kongplete.WithPredictor("action", complete.PredictSet(actions...)))
}
