package main

import (
	"fmt"
	"strings"

	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/memory/receipt/doctor"
	"github.com/hansa-node/hansa/node/api"
)

func init() {
	addCommand(groupWorking, "receipt", &receiptCmd{}, "Check, diagnose, send and read SACP receipts.")
}

type receiptCmd struct {
	Diagnose receiptDiagnoseCmd `cmd:"" help:"Judge a packet or an agent's free text, offline. Exits 0 only for a 2xx status."`
	Validate receiptValidateCmd `cmd:"" help:"List everything that is wrong with packets, offline."`
	Submit   receiptSubmitCmd   `cmd:"" help:"Send a file's packets to the node."`
	Show     receiptShowCmd     `cmd:"" help:"Show a stored receipt and its verdict."`
	List     receiptListCmd     `cmd:"" help:"List stored receipts."`
	Evidence receiptEvidenceCmd `cmd:"" help:"Show a stored run."`
	Share    receiptShareCmd    `cmd:"" help:"Let other nodes read a private run."`
	DirtyRun dirtyRunCmd        `cmd:"" help:"Put the Dirty Run cases to live nodes, and write the conformance report."`
}

// readerFlags say who may read what is stored.
type readerFlags struct {
	Visibility memory.Visibility `placeholder:"WHO" help:"public, consortium, sealed or private."`
	Recipients api.Actors        `placeholder:"DID,..." help:"Who can read it, if it is sealed."`
}

// sacpExit fails a command whose SACP status is not a 2xx.
func sacpExit(status int, err error) error {
	if err == nil && status >= receipt.Superseded {
		return exitStatus(1)
	}
	return err
}

func printFinding(p *page, file string, f receipt.Finding) {
	where := file
	if f.Line > 0 {
		where = fmt.Sprintf("%s:%d", file, f.Line)
	}
	subject := f.Field
	if f.Quote != "" {
		subject = strings.TrimSpace(subject + ` "` + f.Quote + `"`)
	}
	p.line("%s: %s: %s", where, f.Severity, strings.TrimSpace(subject+" "+f.Problem))
}

func printSACPVerdict(p *page, file string, v receipt.Verdict) {
	p.line("%s %s (%s)", v.StatusCode, v.StatusText, v.Verdict)
	for _, f := range v.Findings {
		printFinding(p, file, f)
	}
	p.row("Required fix", v.RequiredFix)
	p.row("Next owner", v.NextOwner)
	p.row("Needs a person", yesNo(v.HumanDecisionRequired))
}

func printJudged(p *page, j api.Judged) {
	printSACPVerdict(p, "packet", j.Verdict)
	for _, row := range [][2]string{{"Handoff", j.HandoffID}, {"Attempt", j.AttemptID}, {"Lease owner", string(j.LeaseOwner)}, {"Receipt", j.ReceiptID}} {
		if row[1] != "" {
			p.row(row[0], row[1])
		}
	}
}

// showJudged performs an action that answers with a SACP status.
func showJudged[In any](e *env, action api.Action[In, api.Judged], in In) error {
	out, err := call(e, action, in)
	if err != nil {
		return err
	}
	return sacpExit(out.StatusCode, emit(e, out, printJudged))
}

func printText(p *page, text string) {
	for line := range strings.Lines(text) {
		p.line("%s", strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
	}
}

func printPacket[T any](p *page, packet T) {
	if text, err := receipt.YAML(packet); err == nil {
		printText(p, "\n```sacp\n"+string(text)+"```")
	}
}

type receiptDiagnoseCmd struct {
	File string `arg:"" help:"The file, or - for standard input."`
}

func (c *receiptDiagnoseCmd) Run(e *env) error {
	text, err := readText(c.File, receipt.MaxFile)
	if err != nil {
		return err
	}
	d, err := doctor.Diagnose(text, doctor.Options{})
	if err != nil {
		fmt.Fprintln(e.stderr, "hansa:", plain(err.Error()))
	}
	return sacpExit(d.StatusCode, emit(e, d, func(p *page, d doctor.Diagnosis) {
		if printSACPVerdict(p, c.File, d.Verdict); d.MemoryWarning != "" {
			p.row("Memory", d.MemoryWarning)
		}
		printPacket(p, d.Receipt)
	}))
}

type receiptValidateCmd struct {
	Files  []string `arg:"" help:"YAML, JSON or Markdown files, or - for standard input."`
	Strict bool     `help:"Fail on warnings too."`
}

func (c *receiptValidateCmd) Run(e *env) (failure error) {
	for _, file := range c.Files {
		text, err := readText(file, receipt.MaxFile)
		v := receipt.Validation{File: file}
		if err != nil {
			v.Errors = []receipt.Finding{{Severity: receipt.Error, Problem: err.Error()}}
		} else {
			v = receipt.Validate(file, text, c.Strict)
		}
		if err := emit(e, v, func(p *page, v receipt.Validation) {
			for _, f := range append(v.Errors, v.Warnings...) {
				printFinding(p, file, f)
			}
			if v.Valid {
				p.line("%s: valid", file)
			}
		}); err != nil {
			return err
		}
		if !v.Valid {
			failure = exitStatus(1)
		}
	}
	return failure
}

type receiptSubmitCmd struct {
	File string `arg:"" help:"YAML, JSON or Markdown, or - for standard input."`
	readerFlags
}

func (c *receiptSubmitCmd) Run(e *env) error {
	text, err := readText(c.File, receipt.MaxFile)
	if err != nil {
		return err
	}
	docs, err := receipt.Parse(text)
	for _, doc := range docs {
		// Later packets may build on this one, so the first that fails ends the run.
		if err := showJudged(e, api.SubmitReceipt, api.NewReceipt{Packet: string(doc.JSON), Readers: api.Readers(c.readerFlags)}); err != nil {
			return err
		}
	}
	return err
}

type receiptShowCmd struct {
	ID string `arg:"" id:"" help:"The receipt's id."`
}

func (c *receiptShowCmd) Run(e *env) error {
	return show(e, api.GetReceipt, api.ReceiptRef{ID: c.ID}, func(p *page, r api.Receipt) {
		printJudged(p, r.Judged)
		p.row("Author", r.Author)
		p.row("Checked evidence", len(r.Runs))
		printPacket(p, r.Packet)
	})
}

type receiptListCmd struct{ paging }

func (c *receiptListCmd) Run(e *env) error {
	return show(e, api.ListReceipts, api.ReceiptQuery{Paging: api.Paging(c.paging)}, func(p *page, list api.Page[api.Receipt]) {
		p.row("ID", "STATUS", "NEXT", "AUTHOR")
		for _, r := range list.Items {
			p.row(r.ReceiptID, r.StatusCode, r.NextOwner, r.Author)
		}
		c.more(p, len(list.Items), list.NextCursor)
	})
}

type receiptEvidenceCmd struct {
	ID string `arg:"" id:"" help:"The id that 'hansa run' printed."`
}

func (c *receiptEvidenceCmd) Run(e *env) error {
	return show(e, api.GetRun, api.RunRef{ID: c.ID}, func(p *page, r api.RunRecord) {
		p.row("Command", strings.Join(r.Command, " "))
		p.row("Exit status", r.ExitStatus)
		p.row("Commit", r.Commit)
		p.row("Uncommitted changes", yesNo(r.Dirty))
		p.row("Started", r.StartedAt)
		p.row("Author", r.Author)
		p.row("Visibility", r.Visibility)
		printText(p, "\n"+r.Output)
	})
}

type receiptShareCmd struct {
	receiptEvidenceCmd
	readerFlags
}

func (c *receiptShareCmd) Run(e *env) error {
	return show(e, api.ShareRun, api.RunShare{RunRef: api.RunRef{ID: c.ID}, Readers: api.Readers(c.readerFlags)}, func(p *page, r api.RunRecord) {
		p.line("%s is now %s.", r.ID, r.Visibility)
	})
}
