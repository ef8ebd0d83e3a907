// Package devnet runs a federation of governors as child processes on loopback.
package devnet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/config"
)

// File describes a running devnet, in its folder. It holds the operators' tokens.
const File = "devnet.json"

// MaxNodes is the most nodes that a devnet runs.
const MaxNodes = 32

// Net is a running devnet.
type Net struct {
	Federation identity.ID `json:"federation"`
	Nodes      []*Process  `json:"nodes"`

	dir config.Home
}

// Start runs n governors from a hansa binary, with homes in dir, and returns once
// all are ready. Homes that are there already are started again.
func Start(ctx context.Context, binary, dir string, n int, flags ...string) (*Net, error) {
	if n < 1 || n > MaxNodes {
		return nil, fmt.Errorf("a devnet has 1 to %d nodes", MaxNodes)
	}
	return StartOn(ctx, binary, dir, make([]*Machine, n), flags...)
}

// StartOn is Start with one governor on each machine.
func StartOn(ctx context.Context, binary, dir string, machines []*Machine, flags ...string) (_ *Net, err error) {
	n := len(machines)
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	net := &Net{dir: config.Home(dir)}
	defer func() {
		if err != nil {
			err = errors.Join(err, net.Stop())
		}
	}()
	var fresh []*Process
	for i := 1; i <= n || net.dir.Has(fmt.Sprintf("node%d/%s", i, config.GenesisFile)); i++ {
		p := &Process{Home: net.dir.Path(fmt.Sprintf("node%d", i)), binary: binary, flags: flags}
		if i <= n {
			p.machine = machines[i-1]
		}
		if net.Nodes = append(net.Nodes, p); !config.Home(p.Home).Has(config.GenesisFile) {
			fresh = append(fresh, p)
		} else if err := p.Start(ctx); err != nil {
			return nil, err
		}
	}
	for _, p := range fresh {
		if err := net.enter(ctx, p); err != nil {
			return nil, err
		}
	}
	if err := Seat(ctx, net.Clients()...); err != nil {
		return nil, err
	}
	status, err := client.Call(ctx, net.Nodes[0].Client(), api.GetStatus, api.None{})
	if net.Federation = status.Federation; err != nil {
		return nil, err
	}
	return net, config.WriteJSON(net.dir, File, net)
}

// enter starts a new node, which founds the federation if it is the first.
func (n *Net) enter(ctx context.Context, p *Process) error {
	if p != n.Nodes[0] {
		invite, err := client.Call(ctx, n.Nodes[0].Client(), api.CreateInvite, api.InviteTerms{})
		if err != nil {
			return err
		}
		p.invite = invite.Invite
	}
	return p.Start(ctx, append(p.addresses(), "--operator", filepath.Base(p.Home))...)
}

// Add starts one more member, which is not a governor.
func (n *Net) Add(ctx context.Context) (*Process, error) {
	p := &Process{Home: n.dir.Path(fmt.Sprintf("node%d", len(n.Nodes)+1)), binary: n.Nodes[0].binary, flags: n.Nodes[0].flags}
	n.Nodes = append(n.Nodes, p)
	return p, n.enter(ctx, p)
}

// Clients returns each node's operator.
func (n *Net) Clients() (operators []*client.Client) {
	for _, p := range n.Nodes {
		operators = append(operators, p.Client())
	}
	return operators
}

// Stop ends every node that still runs, and waits for it.
func (n *Net) Stop() error {
	var all sync.WaitGroup
	errs := make([]error, len(n.Nodes))
	started := false
	for i, p := range n.Nodes {
		started = started || p.DID != ""
		all.Go(func() { errs[i] = p.Stop() })
	}
	all.Wait()
	if started { // otherwise the file may be that of another devnet, which holds these homes
		_ = os.Remove(n.dir.Path(File))
	}
	return errors.Join(errs...)
}

// Seat makes each of some operators' nodes a governor, by the votes of those
// among them that already are, and returns once all are ready and connected.
func Seat(ctx context.Context, operators ...*client.Client) error {
	var governors []*client.Client
	var candidates []api.Status
	for _, c := range operators {
		if _, err := client.Poll(ctx, c, api.Ready, api.None{}, nil); err != nil {
			return err
		}
		status, err := client.Call(ctx, c, api.GetStatus, api.None{})
		if err != nil {
			return err
		}
		if candidates = append(candidates, status); status.Mode == identity.Governor {
			governors = append(governors, c)
		}
	}
	for i, candidate := range candidates {
		if slices.Contains(governors, operators[i]) {
			continue
		}
		change, err := identity.Marshal(governance.ModeChange{Node: candidate.DID, Mode: identity.Governor})
		if err != nil {
			return err
		}
		if _, err := Pass(ctx, governance.Motion{Kind: governance.KindMode, Title: "Seat a governor", Change: change}, governors...); err != nil {
			return err
		}
		governors = append(governors, operators[i])
		for _, c := range governors {
			if _, err := client.Poll(ctx, c, api.GetStatus, api.None{}, func(s api.Status) bool {
				return s.Ledger.Governors >= len(governors) && s.Ledger.Quorum && s.Peers >= len(governors)-1
			}); err != nil {
				return err
			}
		}
	}
	return nil
}

// Pass has the first governor propose a motion, and all vote yes until it closes.
func Pass(ctx context.Context, motion governance.Motion, governors ...*client.Client) (governance.Proposal, error) {
	p, err := client.Commit(ctx, governors[0], api.Propose, motion)
	for _, c := range governors {
		if err == nil && p.State == governance.Open {
			p, err = client.Commit(ctx, c, api.Vote, governance.Casting{ProposalID: p.ID, Choice: governance.Yes})
		}
	}
	if err == nil && p.State != governance.Passed {
		err = fmt.Errorf("the proposal %q is %s %s", p.Title, p.State, p.Reason)
	}
	return p, err
}
