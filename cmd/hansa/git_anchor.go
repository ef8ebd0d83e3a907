package main

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/anchor"
	"github.com/hansa-node/hansa/ledger/twin/git"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
)

type gitAnchorCmd struct {
	Remote string `placeholder:"ADDRESS" help:"Where to push. The default is the clone's origin."`
}

func (c *gitAnchorCmd) Run(e *env, g *gitCmd) error {
	repo, status, err := g.open(e)
	if err != nil {
		return err
	}
	if status.Anchor == nil {
		return errors.New("there is no anchor until a settlement is confirmed")
	}
	ack := api.AnchorAck{ID: status.Anchor.ID}
	if ack.Written, err = anchor.Push(e, repo, cmp.Or(c.Remote, origin(e, repo)), status.Rules.Branch, status.Anchor.Note); err != nil {
		return err
	}
	if _, err := call(e, api.AckAnchor, ack); err != nil && client.Code(err) != "anchor_written" {
		return err
	}
	return emit(e, ack, func(p *page, ack api.AnchorAck) { p.line("The anchor is in %s, at %s.", anchor.Ref, ack.Written) })
}

type gitVerifyCmd struct {
	Federation identity.ID `required:"" placeholder:"ID" help:"The id of the federation that you trust."`
	Key        string      `placeholder:"BASE64" help:"Also require each anchor to be signed with this key."`
}

type anchorsVerified struct {
	Valid   bool           `json:"valid"`
	Anchors []anchor.Found `json:"anchors"`
}

func (c *gitVerifyCmd) Run(e *env, g *gitCmd) error {
	repo, err := git.Open(e, g.Repo)
	if err != nil {
		return err
	}
	found, err := anchor.Verify(e, repo, c.Federation)
	if err != nil {
		return err
	}
	out := anchorsVerified{len(found) > 0, found}
	for i := range found {
		a := &found[i]
		if a.Problem == "" && c.Key != "" && c.Key != base64.StdEncoding.EncodeToString(a.Checked.Key) {
			a.Problem = "it is not signed with that key"
		}
		out.Valid = out.Valid && a.Problem == ""
	}
	if err := emit(e, out, printAnchors); err != nil || out.Valid {
		return err
	}
	return exitStatus(1)
}

func printAnchors(p *page, v anchorsVerified) {
	for _, a := range v.Anchors {
		if a.Commit != "" {
			p.row("On commit", a.Commit)
		}
		if s := a.Checked.Settlement; a.Problem != "" {
			p.row("INVALID", a.Problem)
		} else {
			p.row("Covenant", s.CovenantID)
			p.row("Settlement", fmt.Sprintf("%s: %d tokens, %d payees", s.ID, s.TotalTokens, s.Payees.Size))
			p.row("Confirmed", s.ConfirmedAt)
			printSigners(p, "Signed", a.Checked.Signed)
		}
		p.row()
	}
	if v.Valid {
		p.line("Every anchor is valid.")
	} else {
		p.line("The anchors do not verify.")
	}
}
