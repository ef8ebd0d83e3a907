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
	"zsh": `(( $+functions[compdef] )) || { autoload -U compinit; compinit }
_hansa() {
  local -a found=(${(f)"$(COMP_LINE="${words[1,CURRENT]}" hansa)"})
  compset -P '--*='
  compadd -a found || _files
}
compdef _hansa hansa`,
	"fish": `function __hansa_complete
    set -l found (env COMP_LINE=(commandline -cp | string trim -l) hansa)
    set -l flag (commandline -ct | string match -r -- '^--[^=]+=')
    if set -q found[1]
        printf '%s\n' "$flag"$found
    else
        __fish_complete_path (commandline -ct | string replace -r -- '^--[^=]+=' '') | string replace -r -- '^' "$flag"
    end
end
complete -c hansa -f -a '(__hansa_complete)'`,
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
