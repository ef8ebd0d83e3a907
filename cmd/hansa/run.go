package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/memory/receipt/capture"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
)

func init() {
	addCommand(groupWorking, "run", &runCmd{}, "Run a command, and store its output as signed evidence with a receipt.")
}

// notRecorded is the exit status if the command succeeded and its evidence could not be stored.
const notRecorded = 125

type runCmd struct {
	readerFlags
	Command []string `arg:"" passthrough:"partial" help:"The command, after --."`
}

// asAgent returns a client for what agents run, which never speaks with the operator's token from the home.
func asAgent(e *env) (*client.Client, error) {
	if os.Getenv("HANSA_TOKEN") == "" {
		return nil, errors.New("set HANSA_TOKEN to an agent's token; `hansa agent add NAME` makes one")
	}
	return e.client()
}

func (c *runCmd) Run(e *env) error {
	if c.Command[0] == "--" {
		c.Command = c.Command[1:]
	}
	if len(c.Command) == 0 {
		return errors.New("name a command after --")
	}
	// Whatever would keep the run from being stored is better found before it.
	node, err := asAgent(e)
	if err != nil {
		return err
	}
	if _, err := memory.CheckVisibility(c.Visibility); err != nil {
		return err
	}
	if _, err := call(e, api.GetStatus, api.None{}); err != nil {
		return err
	}
	run := capture.Run(e, c.Command, e.stdout, e.stderr)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(e), 30*time.Second) // an interrupted run is evidence too
	defer cancel()
	stored, err := client.Call(ctx, node, api.RecordRun, api.NewRun{Run: run, Readers: api.Readers(c.readerFlags)})
	switch {
	case err != nil:
		if fmt.Fprintln(e.stderr, "hansa: the run was not recorded:", plain(err.Error())); run.ExitStatus == 0 {
			return exitStatus(notRecorded)
		}
	case e.JSON:
		_ = printJSON(e.stderr, stored) // standard output is the command's
	default:
		fmt.Fprintf(e.stderr, "hansa: evidence %s, receipt %s, status %d\n", stored.ID, stored.ReceiptID, stored.StatusCode)
	}
	return exitStatus(run.ExitStatus)
}
