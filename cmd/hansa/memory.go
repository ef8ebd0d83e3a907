package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/governance/review"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node/api"
)

func init() {
	addCommand(groupWorking, "memory", &memoryCmd{}, "Publish, search, review, import and export shared memory.")
	addCommand(groupWorking, "evidence", &evidenceCmd{}, "Store and fetch files that claims and reviews cite.")
	addCommand(groupWorking, "events", &eventsCmd{}, "Follow new statements and ledger entries, as JSON Lines.")
}

type memoryCmd struct {
	Add    memoryAddCmd    `cmd:"" help:"Publish a statement."`
	Search memorySearchCmd `cmd:"" aliases:"list" help:"Search statements, or list them."`
	Show   memoryShowCmd   `cmd:"" help:"Show a statement, with its dissent."`
	Review memoryReviewCmd `cmd:"" help:"Endorse, challenge, concede or retract a claim."`
	Thread memoryThreadCmd `cmd:"" help:"Show a claim's reviews."`
	Erase  memoryEraseCmd  `cmd:"" help:"Erase a statement's body: everywhere if it is this node's, and otherwise here."`
	Import memoryImportCmd `cmd:"" help:"Publish the statements in a JSON Lines file."`
	Export memoryExportCmd `cmd:"" help:"Print every statement as JSON Lines."`
}

// readers is the flags that say who may read something.
type readers struct {
	Visibility memory.Visibility `default:"consortium" enum:"public,consortium,sealed,private" help:"public, consortium, sealed or private."`
	To         []string          `placeholder:"DID" help:"For sealed: the nodes or agents that can read it."`
}

func (r readers) recipients() api.Actors { return api.Actors(strings.Join(r.To, ",")) }

type memoryAddCmd struct {
	Content    string   `arg:"" help:"What is stated."`
	Type       string   `default:"claim" help:"observation, claim, task, decision, warning, refutation or amendment."`
	Confidence float64  `required:"" placeholder:"NUMBER" help:"From 0 to 1."`
	Method     string   `default:"generated" help:"generated, measured, imported or voted."`
	Source     []string `sep:"none" placeholder:"URI" help:"Where it comes from. Repeat it for more."`
	Amends     string   `placeholder:"ID" help:"For an amendment: the statement of yours that it replaces."`
	readers
}

func (c *memoryAddCmd) Run(e *env) error {
	content, err := json.Marshal(c.Content)
	if err != nil {
		return err
	}
	return show(e, api.PublishMemory, api.NewMemory{Visibility: c.Visibility, Recipients: c.recipients().List(), Statement: memory.Statement{
		Type: c.Type, Content: content, Confidence: &c.Confidence, Amends: c.Amends, Provenance: memory.Provenance{Method: c.Method, Sources: c.Source},
	}}, func(p *page, m memory.Envelope) { p.line("%s", m.MemoryID) })
}

type memorySearchCmd struct {
	Words         []string     `arg:"" optional:"" help:"What to look for."`
	Type          string       `help:"Only this type."`
	Author        string       `placeholder:"DID" help:"Only this agent's, or this node's."`
	ReviewState   review.State `placeholder:"STATE" help:"Only unreviewed, contested, verified, deprecated or retracted ones."`
	MinConfidence *float64     `placeholder:"NUMBER" help:"Only those at least this sure."`
	MaxConfidence *float64     `placeholder:"NUMBER" help:"Only those at most this sure."`
	Since         time.Time    `placeholder:"TIME" help:"From this time on, in RFC 3339."`
	Until         time.Time    `placeholder:"TIME" help:"Before this time."`
	paging
}

func contentOf(m memory.Envelope) string {
	text := string(m.Content)
	_ = json.Unmarshal(m.Content, &text) // what is not a string is shown as JSON
	return cmp.Or(text, string(m.Content))
}

func stateOf(m memory.Envelope) string {
	if m.Promoted && !m.Withdrawn {
		return string(m.ReviewState) + ", promoted"
	}
	if m.Withdrawn {
		return string(m.ReviewState) + ", withdrawn"
	}
	return string(m.ReviewState)
}

func (c *memorySearchCmd) Run(e *env) error {
	return show(e, api.SearchMemory, api.MemoryQuery{
		Q: strings.Join(c.Words, " "), Type: c.Type, Author: c.Author, ReviewState: c.ReviewState,
		MinConfidence: c.MinConfidence, MaxConfidence: c.MaxConfidence, Since: c.Since, Until: c.Until, Paging: api.Paging(c.paging),
	}, func(p *page, list api.Page[memory.Envelope]) {
		p.row("ID", "TYPE", "STATE", "CONFIDENCE", "CONTENT")
		for _, m := range list.Items {
			p.row(m.MemoryID, m.Type, stateOf(m), *m.Confidence, fmt.Sprintf("%.80s", contentOf(m)))
		}
		c.more(p, len(list.Items), list.NextCursor)
	})
}

type memoryArg struct {
	ID string `arg:"" id:"" help:"The statement's id."`
}

type memoryShowCmd struct{ memoryArg }

func (c *memoryShowCmd) Run(e *env) error {
	return show(e, api.GetMemory, api.MemoryRef(c.memoryArg), func(p *page, m memory.Envelope) {
		p.row("Content", contentOf(m))
		p.row("Type", m.Type)
		p.row("State", stateOf(m))
		p.row("Author", m.Provenance.Author)
		p.row("Method", m.Provenance.Method)
		p.row("Confidence", *m.Confidence)
		p.row("Visibility", m.Visibility)
		p.row("Time", m.Timestamp)
		for _, source := range m.Provenance.Sources {
			p.row("Source", source)
		}
		for _, d := range m.Dissent {
			p.row("Dissent", fmt.Sprintf("%s (stands: %s): %s", d.By, yesNo(d.Stands), d.Text))
		}
	})
}

type memoryReviewCmd struct {
	memoryArg
	Stance   review.Stance `arg:"" enum:"endorse,challenge,concede,retract" help:"endorse, challenge, concede or retract."`
	Argument string        `arg:"" optional:"" help:"Why."`
	Evidence []string      `placeholder:"ID" help:"Ids of evidence files, memories or receipts."`
}

func (c *memoryReviewCmd) Run(e *env) error {
	in := api.NewReview{MemoryRef: api.MemoryRef(c.memoryArg), Stance: c.Stance, Argument: c.Argument, Evidence: c.Evidence}
	return show(e, api.ReviewMemory, in, func(p *page, t memory.Turn) { p.line("That is turn %s. The claim is %s.", t.Number, t.State) })
}

type memoryThreadCmd struct {
	memoryArg
	paging
}

func (c *memoryThreadCmd) Run(e *env) error {
	return show(e, api.GetThread, api.ThreadQuery{MemoryRef: api.MemoryRef(c.memoryArg), Paging: api.Paging(c.paging)}, func(p *page, t api.Thread) {
		p.line("The claim is %s. Turns: %s. Paused: %s.\n", t.State, t.Turns, yesNo(t.Paused))
		p.row("TURN", "BY", "STANCE", "EVIDENCE", "ARGUMENT")
		for _, turn := range t.Items {
			p.row(turn.Number, turn.By, turn.Stance, strings.Join(turn.Evidence, ","), turn.Text)
		}
	})
}

type memoryEraseCmd struct{ memoryArg }

func (c *memoryEraseCmd) Run(e *env) error {
	return show(e, api.EraseMemory, api.MemoryRef(c.memoryArg), printErased)
}

func printErased(p *page, erased api.Erased) {
	if erased.Everywhere {
		p.line("Erased here, and the other nodes are asked to erase it too.")
	} else {
		p.line("Erased on this node.")
	}
}
