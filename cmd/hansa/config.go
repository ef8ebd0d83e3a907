package main

import (
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/node/config"
)

func init() { addCommand(groupRunning, "config", &configCmd{}, "Check a node's settings.") }

type configCmd struct {
	Check configCheckCmd `cmd:"" default:"withargs" help:"Check the settings that hansa start would use, and print them."`
}

type configCheckCmd struct {
	config.Settings `embed:""`
}

func (c *configCheckCmd) Run(e *env) error {
	settings, err := e.home().Settings(c.Settings)
	if err != nil {
		return err
	}
	anyone, _ := identity.NewSecrets()
	if err := settings.Check(anyone); err != nil {
		return err
	}
	return printJSON(e.stdout, settings)
}
