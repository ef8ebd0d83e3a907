package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/backup"
	"github.com/hansa-node/hansa/node/config"
)

func init() {
	addCommand(groupRunning, "token", &tokenCmd{}, "Keep the operator's token under a passphrase.")
}

type tokenCmd struct {
	Lock tokenLockCmd `cmd:"" help:"Replace the token with a new one under a passphrase, which commands then ask for."`
	Show tokenShowCmd `cmd:"" help:"Print the token, for HANSA_TOKEN."`
}

type tokenLockCmd struct{ passphrase }

func (c *tokenLockCmd) Run(e *env) error {
	if _, err := e.client(); err != nil {
		return err
	}
	words, err := c.read("New passphrase for the operator's token", true)
	if err != nil {
		return err
	}
	to, err := backup.Recipients(words, nil)
	if err != nil {
		return err
	}
	var sealed bytes.Buffer
	w, err := age.Encrypt(&sealed, to...)
	if err != nil {
		return err
	}
	token := identity.NewToken()
	_, err = io.WriteString(w, token)
	if err := errors.Join(err, w.Close()); err != nil {
		return err
	}
	return show(e, api.LockToken, api.TokenLock{Hash: identity.TokenHash(token), Sealed: sealed.Bytes()}, func(p *page, _ api.Health) {
		p.line("Locked. The old token no longer works, and commands will ask for the passphrase.")
	})
}

type tokenShowCmd struct{ passphrase }

type shownToken struct {
	Token string `json:"token"`
}

func (c *tokenShowCmd) Run(e *env) error {
	token, err := e.operatorToken(c.passphrase)
	if err != nil {
		return err
	}
	return emit(e, shownToken{token}, func(p *page, t shownToken) { p.line("%s", t.Token) })
}

// operatorToken returns the token in the home, and asks once for its passphrase if it has one.
func (e *env) operatorToken(p passphrase) (string, error) {
	if !e.home().Has(config.LockedTokenFile) {
		return e.home().ReadLine(config.TokenFile)
	}
	locked, err := e.home().LockedToken()
	if err != nil || e.unlocked != "" {
		return e.unlocked, err
	}
	words, err := p.read("The operator's passphrase", false)
	if err != nil {
		return "", fmt.Errorf("the operator's token is locked; set HANSA_TOKEN to what `hansa token show` prints: %w", err)
	}
	key, err := age.NewScryptIdentity(words)
	if err != nil {
		return "", err
	}
	opened, err := age.Decrypt(bytes.NewReader(locked.Sealed), key)
	if err != nil {
		return "", errors.New("that passphrase does not open the operator's token")
	}
	token, err := io.ReadAll(opened)
	e.unlocked = string(token)
	return e.unlocked, err
}
