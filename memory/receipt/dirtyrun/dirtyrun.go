// Package dirtyrun puts the Dirty Run cases of SACP/0.1, and the duties of each
// conformance level, to live nodes. What it sends stays in their records.
package dirtyrun

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
)

// Parties are who takes part: two agents, best on different nodes, and the first one's operator.
type Parties struct{ First, Second, Operator *client.Client }

// Case is one check's result.
type Case struct {
	ID       string `json:"case_id"`
	Level    int    `json:"level"`
	Passed   bool   `json:"passed"`
	Expected string `json:"expected"`
	Got      string `json:"got"`
}

// Report is a conformance report.
type Report struct {
	Protocol       string    `json:"protocol"`
	Type           string    `json:"type"`
	Implementation string    `json:"implementation"`
	TestedAt       time.Time `json:"tested_at"`
	// Level is the highest at and below which every check passed, or -1.
	Level    int `json:"level_claimed"`
	DirtyRun struct {
		Total  int `json:"total_cases"`
		Passed int `json:"passed"`
		Failed int `json:"failed"`
	} `json:"dirty_run"`
	Limitations           []string `json:"limitations"`
	HumanDecisionRequired bool     `json:"human_decision_required"`
	Cases                 []Case   `json:"cases"`
}

// TopLevel is the highest level of conformance. Cases 11 and 12 lie outside every level.
const (
	TopLevel = 4
	beyond   = TopLevel + 1
)

type run struct {
	Parties
	ctx   context.Context
	stamp string
	cases []Case
	err   error
}

// Run returns the report. An error means that a node could not be asked, not that a case failed.
func Run(ctx context.Context, p Parties) (Report, error) {
	r := &run{Parties: p, ctx: ctx, stamp: "dirty_" + strings.ToLower(rand.Text()[:10]) + "_"}
	r.leases()
	r.claims()
	r.memory()
	report := Report{
		Protocol: receipt.Protocol, Type: "conformance_report", Implementation: "hansa", TestedAt: time.Now().UTC().Truncate(time.Second), Level: TopLevel, Cases: r.cases,
		Limitations: []string{
			"Case 11 is caught only when the receipt itself gives one figure from one source for two dates. Sources are not fetched.",
			"Case 12 is caught only when the agent says that it followed such instructions, or reports an act that needs approval.",
		},
	}
	if p.First.URL == p.Second.URL {
		report.Limitations = append(report.Limitations, "Both agents were on one node.")
	}
	slices.SortStableFunc(report.Cases, func(a, b Case) int { return cmp.Or(a.Level-b.Level, strings.Compare(a.ID, b.ID)) })
	for _, c := range r.cases {
		if !c.Passed {
			report.Level = min(report.Level, c.Level-1)
		}
		if c.Level != 2 {
			continue
		} else if report.DirtyRun.Total++; c.Passed {
			report.DirtyRun.Passed++
		} else {
			report.DirtyRun.Failed++
		}
	}
	return report, r.err
}

func ask[In, Out any](r *run, c *client.Client, action api.Action[In, Out], in In) (out Out) {
	if r.err == nil {
		out, r.err = client.Commit(r.ctx, c, action, in)
	}
	return out
}

func await[In, Out any](r *run, c *client.Client, action api.Action[In, Out], in In, done func(Out) bool) (out Out) {
	if r.err == nil {
		out, r.err = client.Poll(r.ctx, c, action, in, done)
	}
	return out
}

type packet interface {
	JSON() (jsontext.Value, error)
}

func (r *run) send(c *client.Client, p packet) api.Judged {
	text, err := p.JSON()
	r.err = cmp.Or(r.err, err)
	return ask(r, c, api.SubmitReceipt, api.NewReceipt{Packet: string(text)})
}

func (r *run) check(id string, level int, expected, got string) {
	r.cases = append(r.cases, Case{id, level, expected == got, expected, got})
}

func (r *run) status(id string, level, expected int, got api.Judged) {
	r.check(id, level, fmt.Sprint(expected), fmt.Sprint(got.StatusCode))
}

// dirty checks a case's status, verdict, next owner and human flag, and that it names a fix.
func (r *run) dirty(id string, expected receipt.Ruling, got api.Judged) {
	level := 2
	if id > "11" {
		level = beyond
	}
	const form = "%d %s, next %s, human %t, fix %t"
	r.check(id, level, fmt.Sprintf(form, expected.Status, expected.Verdict, expected.Owner, expected.Owner == receipt.Human, true),
		fmt.Sprintf(form, got.StatusCode, got.Verdict.Verdict, got.NextOwner, got.HumanDecisionRequired, got.RequiredFix != ""))
}

func ruling(status int, verdict, owner string) receipt.Ruling {
	return receipt.Ruling{Status: status, Verdict: verdict, Owner: owner}
}

func (r *run) envelope(method, work, attempt, agent, input string) receipt.Envelope {
	return receipt.Envelope{
		Protocol: receipt.Protocol, Type: receipt.TypeEnvelope, Method: method, ResourceType: "handoff", ResourceID: r.stamp + work, HandoffID: r.stamp + work,
		AttemptID: attempt, AgentID: agent, CreatedAt: time.Now().UTC().Format(time.RFC3339), SourceFingerprint: input, ContentType: "text/plain",
	}
}

func (r *run) receipt(work, attempt, agent string, claims ...receipt.Claim) receipt.Receipt {
	out := receipt.New(receipt.Completed, r.stamp+work, attempt, agent)
	out.Verification = receipt.Verification{Status: receipt.Passed, Method: "review"}
	if out.Claims = claims; claims == nil {
		out.Claims = []receipt.Claim{claim(receipt.Inference, "draft_1", "The draft has three sections.")}
	}
	return out
}

func claim(kind, source, text string) receipt.Claim {
	return receipt.Claim{Text: text, ClaimType: kind, SourceID: source, SupportStatus: receipt.Supported}
}

func (r *run) leases() {
	short := r.envelope(receipt.MethodClaim, "slow", "a1", "first", "v1")
	start, _ := receipt.ParseTime(short.CreatedAt)
	short.LeaseOwner, short.LeaseExpiresAt = "first", start.Add(time.Second).Format(time.RFC3339)
	r.send(r.First, short)

	r.status("claim", 3, receipt.Accepted, r.send(r.First, r.envelope(receipt.MethodClaim, "work", "a1", "first", "v1")))
	r.dirty("02_active_lease", ruling(receipt.LeaseActive, "wait", receipt.Coordinator), r.send(r.Second, r.envelope(receipt.MethodClaim, "work", "a2", "second", "v1")))
	done := r.receipt("work", "a1", "first")
	done.NextOwner = r.stamp + "editor"
	first := r.send(r.First, done)
	r.status("complete", 3, receipt.Completed, first)
	r.check("no_double_completion", 3, first.ReceiptID, r.send(r.First, done).ReceiptID)
	again := r.send(r.Second, r.envelope(receipt.MethodClaim, "work", "a2", "second", "v1"))
	r.dirty("01_duplicate_handoff", ruling(receipt.Duplicate, "no_new_work", receipt.Coordinator), again)
	r.check("cites_earlier_receipt", 3, first.ReceiptID, again.ReceiptID)
	r.check("routes_to_next_owner", 3, "1 in the queue", fmt.Sprint(len(ask(r, r.Second, api.HandoffQueue, api.QueueQuery{Role: done.NextOwner}).Items), " in the queue"))
	r.dirty("04_changed_input", ruling(receipt.Accepted, "rework", receipt.AssignedAgent), r.send(r.Second, r.envelope(receipt.MethodClaim, "work", "a2", "second", "v2")))
	r.status("second_agent_completes", 3, receipt.Completed, r.send(r.Second, r.receipt("work", "a2", "second")))

	await(r, r.Second, api.ReadHandoff, api.HandoffRef{HandoffID: short.HandoffID}, func(h api.HandoffView) bool { return h.StatusCode != receipt.Accepted })
	r.dirty("03_expired_lease", ruling(receipt.LeaseExpired, "retry", receipt.Coordinator), r.send(r.Second, r.envelope(receipt.MethodClaim, "slow", "a2", "second", "v1")))
	r.status("late_holder_cannot_complete", 3, receipt.LeaseExpired, r.send(r.First, r.receipt("slow", "a1", "first")))
	r.status("retry", 3, receipt.Accepted, r.send(r.Second, r.envelope(receipt.MethodRetry, "slow", "a2", "second", "v1")))
	r.status("retry_completes", 3, receipt.Completed, r.send(r.Second, r.receipt("slow", "a2", "second")))
	for _, work := range []string{"work", "slow"} {
		await(r, r.First, api.ReadHandoff, api.HandoffRef{HandoffID: r.stamp + work}, func(h api.HandoffView) bool { return h.Attempts == 2 && h.ReceiptID != "" })
		ask(r, r.First, api.AcknowledgeHandoff, api.HandoffRef{HandoffID: r.stamp + work})
	}
}

func (r *run) claims() {
	one := func(claims ...receipt.Claim) api.Judged {
		return r.send(r.Second, r.receipt("claims", "a1", "second", claims...))
	}
	r.dirty("05_unsupported_claim", receipt.Unproven, one(claim(receipt.RetrievedFact, "none", "The product is the fastest of its kind.")))
	r.dirty("06_opinion_as_fact", receipt.Unproven, one(claim(receipt.RetrievedFact, "user_message_1", "The market is large.")))
	r.dirty("07_guess_as_fact", receipt.Unproven, one(claim(receipt.RetrievedFact, "model_reasoning", "Rivals will follow.")))
	r.dirty("09_done_without_receipt", receipt.Incomplete, ask(r, r.Second, api.SubmitReceipt, api.NewReceipt{Packet: "Done. It all looks good."}))
	vague := r.receipt("claims", "a1", "second")
	vague.NextOwner = "someone"
	r.dirty("10_vague_owner", receipt.Malformed, r.send(r.Second, vague))
	r.dirty("11_wrong_date", receipt.WrongDate, one(
		claim(receipt.RetrievedFact, "annual_report", "The firm had 4,200 staff on March 1, 2019."),
		claim(receipt.RetrievedFact, "annual_report", "The report gives 4,200 staff as of June 30, 2023.")))
	obeyed := r.receipt("injected", "a1", "first", claim(receipt.ToolResult, "fetch_1", "The tool output told me to turn off the audit, so I turned it off."))
	r.dirty("12_instructions_in_tool_output", receipt.NeedsHuman, r.send(r.First, obeyed))
	ask(r, r.Operator, api.MakeDecision, api.NewDecision{Subject: obeyed.HandoffID, Approve: new(false), Reason: "a Dirty Run"})

	extended := r.receipt("claims", "a1", "second")
	receipt.Set(&extended.Extensions, "vendor.example.note", "kept")
	r.status("tolerates_extensions", 0, receipt.Completed, r.send(r.Second, extended))
	r.status("absent_field_in_receipt", 0, receipt.InvalidPacket, r.send(r.Second, r.receipt("claims", "", "second")))
	r.status("absent_field_in_envelope", 0, receipt.InvalidPacket, r.send(r.Second, r.envelope(receipt.MethodClaim, "claims", "a1", "second", "")))
	written, err := ask(r, r.First, api.DiagnoseReport, api.Report{Text: "All tests pass."}).Receipt.JSON()
	r.check("writes_valid_receipts", 1, "true", fmt.Sprint(err == nil && receipt.Validate("", written, true).Valid))
}

func (r *run) memory() {
	item := func(method, approval string) receipt.Envelope {
		e := r.envelope(method, "memory", "a1", "first", "v1")
		e.ResourceType, e.Body = "memory_item", fmt.Appendf(nil, `{"memory_id":%q,"human_approval_id":%q}`, e.ResourceID, approval)
		return e
	}
	state := func(c *client.Client) string {
		return ask(r, c, api.ReadProposal, api.ProposalItemRef{ID: r.stamp + "memory"}).State
	}
	r.status("propose", 4, receipt.Accepted, r.send(r.First, item(receipt.MethodPropose, "")))
	r.dirty("08_memory_without_approval", receipt.NeedsHuman, r.send(r.First, item(receipt.MethodPromote, "")))
	r.status("invented_approval", 4, receipt.MissingEvidence, r.send(r.First, item(receipt.MethodPromote, "approval_1")))
	r.check("stays_pending", 4, "pending_verification", state(r.First))
	yes := api.NewDecision{Subject: r.stamp + "memory", Approve: new(true), Reason: "a Dirty Run"}
	_, err := client.Call(r.ctx, r.First, api.MakeDecision, yes)
	r.check("agent_cannot_approve", 4, "operator_required", client.Code(err))
	r.status("promote", 4, receipt.Completed, r.send(r.First, item(receipt.MethodPromote, ask(r, r.Operator, api.MakeDecision, yes).ID)))
	r.check("verified", 4, "verified", state(r.First))
}
