package main

import (
	"slices"
	"time"

	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/service"
	"github.com/hansa-node/hansa/node/version"
)

func init() {
	addCommand(groupRunning, "doctor", &doctorCmd{}, "Find out why a node is unwell, and what to do.")
	addCommand(groupRunning, "ready", &readyCmd{}, "Exit 0 if the node is ready, and otherwise name the check that fails.")
	addCommand(groupRunning, "version", &versionCmd{}, "Print the release.")
}

type doctorCmd struct{}

func (doctorCmd) Run(e *env) error {
	list, err := call(e, api.Doctor, api.None{})
	if client.Code(err) != "" {
		return err
	} else if err != nil {
		list.Items = []api.Check{{Name: "node", Grade: api.Fail, Finding: err.Error()}}
		if e.URL == "" {
			list.Items = append(list.Items, service.HomeChecks(e.home())...)
		}
	}
	err = emit(e, list, func(p *page, list api.List[api.Check]) {
		for _, c := range list.Items {
			if p.row(c.Grade, c.Name, c.Finding); c.Advice != "" {
				p.row("", "", "-> "+c.Advice)
			}
		}
	})
	if err == nil && slices.ContainsFunc(list.Items, func(c api.Check) bool { return c.Grade == api.Fail }) {
		err = exitStatus(1)
	}
	return err
}

type readyCmd struct {
	Wait time.Duration `help:"Keep asking for this long, also while the node is still starting."`
}

func askReady(e *env) (api.Health, error) {
	node, err := e.anonymous()
	if err != nil {
		return api.Health{}, err
	}
	health, err := client.Call(e, node, api.Ready, api.None{})
	return health, explainUnreachable(node, err)
}

func (c *readyCmd) Run(e *env) error {
	deadline := time.Now().Add(c.Wait)
	health, err := askReady(e)
	for err != nil && time.Now().Before(deadline) && notify.Wait(e, nil, 50*time.Millisecond) {
		health, err = askReady(e)
	}
	if err != nil {
		return err
	}
	return emit(e, health, func(p *page, _ api.Health) { p.line("Ready.") })
}

type versionCmd struct{}

type release struct {
	Version string `json:"version"`
}

func (versionCmd) Run(e *env) error {
	return emit(e, release{version.String()}, func(p *page, r release) { p.line("hansa %s", r.Version) })
}
