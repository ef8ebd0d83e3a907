package main

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/merkle"
	"github.com/hansa-node/hansa/ledger/proof"
	"github.com/hansa-node/hansa/node/api"
)

func init() {
	addCommand(groupAuditing, "proof", &proofCmd{}, "Print the proof of a memory, receipt, proposal, settlement or operation.")
	addCommand(groupAuditing, "verify", &verifyCmd{}, "Check a proof offline.")
	addCommand(groupAuditing, "checkpoint", &checkpointCmd{}, "Print this node's newest signed log, to check a proof against.")
	addCommand(groupAuditing, "operation", &operationCmd{}, "Show what became of an operation that was answered as pending.")
}

type proofCmd struct {
	ID string `arg:"" id:"" help:"What to prove."`
}

func (c *proofCmd) Run(e *env) error { return show(e, api.GetProof, api.ProofRef{ID: c.ID}, nil) }

type verifyCmd struct {
	File       string      `arg:"" help:"The proof, or - for standard input."`
	Federation identity.ID `required:"" placeholder:"ID" help:"The id of the federation that you trust."`
	Checkpoint string      `placeholder:"FILE" help:"Also check that the proof is part of this later log, from a node that you trust."`
}

type verified struct {
	Valid bool `json:"valid"`
	proof.Report
}

func (c *verifyCmd) Run(e *env) error {
	file, err := readText(c.File, proof.MaxFile)
	if err != nil {
		return err
	}
	report, err := proof.Verify(file, c.Federation)
	if err == nil && c.Checkpoint != "" {
		if file, err = readText(c.Checkpoint, proof.MaxFile); err == nil {
			err = report.Against(file)
		}
	}
	if err != nil {
		return fmt.Errorf("the proof does not verify: %w", err)
	}
	return emit(e, verified{true, report}, func(p *page, v verified) {
		p.line("The proof is valid in federation %s.\n", v.Federation)
		p.row("Kind", v.Kind)
		if v.Actor != "" {
			p.row("By", v.Actor)
		}
		if v.Refused != "" {
			p.row("Refused", v.Refused)
		}
		if !v.RecordID.IsZero() {
			p.row("Record", v.RecordID)
		}
		p.row("Committed", v.Time)
		p.row("Says", v.Value)
		printSigners(p, "Signed", v.Signed)
		if v.Checkpoint != nil {
			printSigners(p, "Checkpoint", *v.Checkpoint)
		}
	})
}

func printSigners(p *page, label string, s proof.Signed) {
	p.row(label, fmt.Sprintf("in block %d, by %d of its %d governors:", s.Height, len(s.Signers), s.Governors))
	for _, signer := range s.Signers {
		p.row("", signer)
	}
}

type checkpointCmd struct {
	For string `required:"" placeholder:"FILE" help:"The proof that it is to cover."`
}

func (c *checkpointCmd) Run(e *env) error {
	var covered struct {
		Log merkle.Head `json:"log"`
	}
	file, err := readText(c.For, proof.MaxFile)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(file, &covered); err != nil {
		return fmt.Errorf("%s is not a proof: %w", c.For, err)
	}
	return show(e, api.GetCheckpoint, api.CheckpointQuery{Since: covered.Log.Size}, nil)
}

type operationCmd struct {
	seatFlags
	ID string `arg:"" id:"" help:"The operation's id."`
}

func (c *operationCmd) Run(e *env) error {
	id, err := identity.ParseID(c.ID)
	if e.seat = c.seatFlags; err != nil {
		return err
	}
	return show(e, api.GetOperation, api.OperationRef{ID: id}, func(p *page, op api.Operation) {
		switch {
		case op.State == api.OperationPending:
			p.line("It is stored, and waits for a quorum of governors.")
		case op.Kind == "":
			p.line("It was %s in block %s. %s", op.State, op.Height, op.Code)
		case op.State == api.OperationRefused:
			p.line("%s was refused in block %s: %s", op.Kind, op.Height, op.Error)
		default:
			p.line("%s was committed in block %s: %s", op.Kind, op.Height, op.Result)
		}
	})
}
