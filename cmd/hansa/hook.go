package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/memory/receipt/capture"
	"github.com/hansa-node/hansa/memory/receipt/doctor"
	"github.com/hansa-node/hansa/memory/receipt/hook"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
)

func init() {
	addCommand(groupWorking, "hook", &hookCmd{}, "Diagnose each turn of Claude Code or Cursor, and record its receipt.")
}

type hookCmd struct {
	Install   hookInstallCmd   `cmd:"" help:"Add the hook, and keep every other setting."`
	Uninstall hookUninstallCmd `cmd:"" help:"Remove the hook."`
	Run       hookRunCmd       `cmd:"" help:"Answer one event from standard input. The tool runs this."`
}

type hookRunCmd struct {
	Tool hook.Tool `arg:"" enum:"claude,cursor" help:"claude or cursor."`
}

type hookPlace struct {
	Tool hook.Tool `arg:"" enum:"claude,cursor" help:"claude or cursor."`
	Dir  string    `default:"." type:"path" help:"The project's folder."`
	User bool      `help:"For all of this user's projects."`
}

type (
	hookInstallCmd   struct{ hookPlace }
	hookUninstallCmd struct{ hookPlace }
	hookChange       struct {
		File      string `json:"file"`
		Installed bool   `json:"installed"`
	}
)

func (c hookPlace) set(e *env, command string) (err error) {
	if c.User {
		if c.Dir, err = os.UserHomeDir(); err != nil {
			return err
		}
	}
	file := c.Tool.SettingsFile(c.Dir, c.User)
	if err := c.Tool.Install(file, command); err != nil {
		return err
	}
	return emit(e, hookChange{file, command != ""}, func(p *page, change hookChange) {
		if change.Installed {
			p.line("The hook is in %s. Start the tool with an agent's token in HANSA_TOKEN, or receipts are not recorded.", file)
		} else {
			p.line("The hook is not in %s.", file)
		}
	})
}

func (c *hookInstallCmd) Run(e *env) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	args := []string{self, "--home", e.Home}
	if e.URL != "" {
		args = append(args, "--url", e.URL)
	}
	return c.set(e, c.Tool.Command(args...))
}

func (c *hookUninstallCmd) Run(e *env) error { return c.set(e, "") }

// Run never fails: a broken hook must not stop the agent's user from working.
func (c *hookRunCmd) Run(e *env) error {
	var reply hook.Reply
	input, err := readText("-", 2*receipt.MaxFile)
	if err == nil {
		cache, cacheErr := os.UserCacheDir()
		if cacheErr != nil {
			cache = e.Home
		}
		handler := hook.Handler{Dir: filepath.Join(cache, "hansa", "hook"), Diagnose: func(message string) (doctor.Diagnosis, error) { return diagnoseTurn(e, message) }}
		reply, err = handler.Handle(c.Tool, input)
	}
	if err != nil {
		fmt.Fprintln(e.stderr, "hansa:", plain(err.Error()))
	}
	return printJSON(e.stdout, reply)
}

// diagnoseTurn still gives a diagnosis when the node cannot be asked.
func diagnoseTurn(e *env, message string) (doctor.Diagnosis, error) {
	message = capture.SecretsOf(os.Environ()).Mask(message)
	node, err := asAgent(e)
	if err == nil {
		ctx, cancel := context.WithTimeout(e, 10*time.Second)
		defer cancel()
		var out api.Diagnosed
		if out, err = client.Call(ctx, node, api.DiagnoseReport, api.Report{Text: message, Store: true}); err == nil {
			return out.Diagnosis, nil
		}
	}
	d, unread := doctor.Diagnose([]byte(message), doctor.Options{})
	return d, errors.Join(fmt.Errorf("the receipt was not recorded: %w", err), unread)
}
