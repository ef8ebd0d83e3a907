package main

import "github.com/hansa-node/hansa/node/api"

func init() {
	addCommand(groupRunning, "keyring", &keyringCmd{}, "Rotate the keys that encrypt personal data at rest.")
}

type keyringCmd struct {
	Show      keyringShowCmd      `cmd:"" default:"1" help:"Show which key versions are in use."`
	Rotate    keyringRotateCmd    `cmd:"" aliases:"rotate-key" help:"Add a key, which encrypts new values from now on."`
	Reencrypt keyringReencryptCmd `cmd:"" help:"Encrypt older values again under the current key. It is safe to repeat."`
}

type (
	keyringShowCmd      struct{}
	keyringRotateCmd    struct{}
	keyringReencryptCmd struct{}
)

func (keyringShowCmd) Run(e *env) error { return show(e, api.GetKeyring, api.None{}, printKeyring) }
func (keyringRotateCmd) Run(e *env) error {
	return show(e, api.RotateKeyring, api.None{}, printKeyring)
}
func (keyringReencryptCmd) Run(e *env) error { return show(e, api.Reencrypt, api.None{}, printKeyring) }

func printKeyring(p *page, k api.Keyring) {
	p.row("Current version", k.Current)
	p.row("Versions in use", k.InUse)
	if k.Resealed > 0 {
		p.row("Encrypted again", k.Resealed)
	}
	if len(k.InUse) > 0 && k.InUse[0] < k.Current {
		p.line("\nMove older values to the current key with `hansa keyring reencrypt`.")
	}
}
