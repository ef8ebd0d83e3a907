package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"time"

	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/bench"
)

func init() {
	addCommand(groupAuditing, "bench", &benchCmd{}, "Measure this machine on federations of its own, beside any peers.")
}

type benchCmd struct {
	Only       *regexp.Regexp `placeholder:"REGEXP" help:"Measure only the rows whose names match."`
	Time       time.Duration  `default:"8s" help:"How long each load runs."`
	Operations int64          `default:"100000" help:"How many operations or records an aged node has, and a new node catches up on."`
	Dir        string         `type:"path" help:"Where the nodes keep their data meanwhile. The default is the temporary folder."`
	ACP        string         `name:"acp" placeholder:"URL" help:"A reference server of the Agent Covenant Protocol to compare with."`
	Tessera    string         `placeholder:"URL" help:"A Tessera log to compare with."`
	KVStore    string         `name:"kvstore" placeholder:"URL" help:"Where the peers' program runs CometBFT's kvstore, to compare with."`
}

func (c *benchCmd) Run(e *env) error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	if c.Time <= 0 || c.Operations < 2 {
		return errors.New("--time must be above 0, and --operations at least 2")
	}
	debug.SetGCPercent(300) // the clients share the cores with what they measure
	var rows api.List[bench.Row]
	options := bench.Options{Binary: binary, Dir: c.Dir, ACP: c.ACP, Tessera: c.Tessera, KVStore: c.KVStore, Time: c.Time, Operations: c.Operations, Only: c.Only}
	if err := bench.Run(e, options, func(row bench.Row) {
		rows.Items = append(rows.Items, row)
		fmt.Fprintln(e.stderr, "measured", row.Name)
	}); err != nil {
		return err
	}
	return emit(e, rows, func(p *page, rows api.List[bench.Row]) {
		p.row("WORK", "HANSA", "AGAINST", "", "RATIO")
		for _, r := range rows.Items {
			figure := func(x float64) string {
				if x < 100 {
					return fmt.Sprintf("%.2f %s", x, r.Unit)
				}
				return fmt.Sprintf("%.0f %s", x, r.Unit)
			}
			if r.Peer == 0 {
				p.row(r.Name, figure(r.Hansa), "", "", "")
			} else {
				p.row(r.Name, figure(r.Hansa), figure(r.Peer), r.Against, fmt.Sprintf("%.3gx", r.Hansa/r.Peer))
			}
		}
	})
}
