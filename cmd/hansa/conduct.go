package main

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/governance/conduct"
	"github.com/hansa-node/hansa/governance/review"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/node/api"
)

func init() {
	addCommand(groupGoverning, "conduct", &conductCmd{}, "Show how agents behave, and act as one: heartbeats, snapshots and a referee's calls.")
}

type conductCmd struct {
	Cases    conductCasesCmd    `cmd:"" default:"1" help:"List the open cases. Those for you are in the inbox."`
	Show     conductShowCmd     `cmd:"" help:"Show an agent's karma, strikes, heartbeat and restraints."`
	Beat     conductBeatCmd     `cmd:"" help:"As the agent in HANSA_TOKEN, send a heartbeat."`
	Snapshot conductSnapshotCmd `cmd:"" help:"As the agent in HANSA_TOKEN, post a snapshot, or get the last good one."`
	Foul     conductFoulCmd     `cmd:"" help:"As a referee, put an agent in a thread's penalty box."`
}

type conductCasesCmd struct{ paging }

func (c *conductCasesCmd) Run(e *env) error {
	return show(e, api.ListCases, api.Paging(c.paging), func(p *page, list api.Page[conduct.Case]) {
		p.row("ID", "TROUBLE", "SINCE", "AGENT", "CLAIM")
		for _, item := range list.Items {
			p.row(item.ID, item.Trouble, item.OpenedAt, item.Agent, item.Claim)
		}
		c.more(p, len(list.Items), list.NextCursor)
	})
}

type conductShowCmd struct {
	Agent string `arg:"" optional:"" id:"" help:"The agent's DID. The default is the caller."`
}

func (c *conductShowCmd) Run(e *env) error {
	return show(e, api.GetConduct, api.ConductQuery{Agent: c.Agent}, func(p *page, r api.Conduct) {
		p.row("Agent", r.Agent)
		p.row("Karma", r.Karma)
		p.row("Strikes", r.Strikes)
		p.row("Referee", yesNo(r.Referee))
		p.row("Last beat", r.LastBeat)
		p.row("Breaches", r.Pulse.Breaches)
		for _, why := range r.Restraints {
			p.row("Restraint", why)
		}
	})
}

type conductBeatCmd struct {
	Window *int64 `placeholder:"SECONDS" help:"Promise a beat this often. 0 takes the promise back."`
}

func (c *conductBeatCmd) Run(e *env) error {
	return show(e, api.Heartbeat, api.Beat{Seconds: c.Window}, func(p *page, h conduct.Heartbeat) { p.line("Heard. The window is %s seconds.", h.Seconds) })
}

type conductSnapshotCmd struct {
	File     string `arg:"" optional:"" help:"The agent's state as JSON, or - for standard input."`
	Previous string `placeholder:"HASH" help:"The hash of the snapshot before."`
	Interval int64  `placeholder:"SECONDS" help:"When the next is due."`
}

func (c *conductSnapshotCmd) Run(e *env) error {
	if c.File == "" {
		return show(e, api.GetSnapshot, api.None{}, nil)
	}
	text, err := readText(c.File, chain.MaxRecord)
	if err != nil {
		return err
	}
	if !jsontext.Value(text).IsValid() {
		return fmt.Errorf("%s is not JSON", c.File)
	}
	return show(e, api.PostSnapshot, api.NewSnapshot{State: text, Previous: c.Previous, Seconds: c.Interval}, nil)
}

type conductFoulCmd struct {
	memoryArg
	Agent identity.Actor `arg:"" help:"The agent's DID."`
}

func (c *conductFoulCmd) Run(e *env) error {
	return show(e, api.CallFoul, api.Foul{MemoryRef: api.MemoryRef(c.memoryArg), Agent: c.Agent}, func(p *page, w review.Whistle) {
		p.line("%s is in the thread's penalty box.", w.Agent)
	})
}
