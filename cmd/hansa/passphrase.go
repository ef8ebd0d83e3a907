package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

const maxPassphraseFile = 4096

// passphrase is how a command is given one: in a file, or at the terminal. It is
// never an argument or a variable, which other processes of the same user can read.
type passphrase struct {
	PassphraseFile string `placeholder:"FILE" help:"Read the passphrase from this file, or - for standard input, and not from the terminal."`
}

// read returns the passphrase. One that is being chosen at the terminal is asked for twice.
func (p passphrase) read(prompt string, choosing bool) (string, error) {
	if p.PassphraseFile != "" {
		text, err := readText(p.PassphraseFile, maxPassphraseFile)
		return strings.TrimRight(string(text), "\r\n"), err
	}
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return "", errors.New("this needs a passphrase, and there is no terminal to ask at; give --passphrase-file")
	}
	defer tty.Close()
	ask := func(prompt string) (string, error) {
		fmt.Fprintf(tty, "%s: ", prompt)
		defer fmt.Fprintln(tty)
		typed, err := term.ReadPassword(int(tty.Fd()))
		return string(typed), err
	}
	first, err := ask(prompt)
	if err != nil || !choosing {
		return first, err
	}
	if again, err := ask("Again"); err != nil || again != first {
		return "", errors.Join(err, errors.New("the two passphrases differ"))
	}
	return first, nil
}
