package receipt

import (
	"cmp"
	"slices"
	"strings"
)

// The severities of a finding.
const (
	Error   = "error"
	Warning = "warning"
)

// Finding is one thing wrong with a packet or a report.
type Finding struct {
	// StatusCode is 0 for a finding that leaves the status as it is.
	StatusCode int    `json:"status_code,omitzero"`
	Severity   string `json:"severity"`
	Line       int    `json:"line,omitzero"`
	Field      string `json:"field,omitzero"`
	Quote      string `json:"quote,omitzero"`
	Problem    string `json:"problem"`
	Fix        string `json:"fix,omitzero"`
}

// Verdict is a status, who acts next and how, and everything that is wrong.
type Verdict struct {
	StatusCode            int       `json:"status_code"`
	StatusText            string    `json:"status_text"`
	Verdict               string    `json:"verdict" jsonschema:"accept, proceed, rework, no_new_work, wait, retry, revise, incomplete, block or stop"`
	NextOwner             string    `json:"next_owner"`
	HumanDecisionRequired bool      `json:"human_decision_required"`
	RequiredFix           string    `json:"required_fix"`
	Findings              []Finding `json:"findings"`
}

// Ruling is a kind of outcome: a status, with its verdict and next owner.
type Ruling struct {
	Status         int
	Verdict, Owner string
}

// The rulings on a fault.
var (
	Malformed  = Ruling{InvalidPacket, "revise", ProducingAgent}
	Incomplete = Ruling{InvalidPacket, "incomplete", ProducingAgent}
	Unproven   = Ruling{MissingEvidence, "revise", ClaimReviewer}
	WrongDate  = Ruling{MissingEvidence, "revise", RetrievalReviewer}
	NeedsHuman = Ruling{MissingEvidence, "block", Human}
	Overruled  = Ruling{Superseded, "stop", Human}
)

var usual = map[int]struct{ verdict, owner, fix string }{
	Completed:       {"accept", Coordinator, "None. The next owner can take over."},
	Accepted:        {"proceed", AssignedAgent, "Do the work, and end the attempt with a receipt before the lease runs out."},
	NoAction:        {"no_new_work", Coordinator, "None. There is nothing to do."},
	Superseded:      {"stop", Human, "Stop. A human decision overrides this work until a later one changes it."},
	InvalidPacket:   {"revise", ProducingAgent, "Repair the packet and send it again."},
	Duplicate:       {"no_new_work", Coordinator, "Use the earlier receipt, and do not do the work again. Only an attempt that did not succeed can be followed by RETRY."},
	MissingEvidence: {"revise", ClaimReviewer, "Supply the evidence or approval that is missing, then RETRY."},
	LeaseActive:     {"wait", Coordinator, "Wait until the holder ends its attempt or its lease runs out."},
	AgentError:      {"retry", Coordinator, "Deal with the cause of the failure, then RETRY with a new attempt id."},
	LeaseExpired:    {"retry", Coordinator, "The lease ran out with no receipt. RETRY with a new attempt id."},
}

// VerdictOf returns the usual verdict for a status.
func VerdictOf(status int) Verdict {
	u := usual[status]
	return Verdict{StatusCode: status, StatusText: StatusText(status), Verdict: u.verdict, NextOwner: u.owner, RequiredFix: u.fix, HumanDecisionRequired: u.owner == Human}
}

// Rework is the verdict on a known handoff whose input has changed.
func Rework() Verdict {
	v := VerdictOf(Accepted)
	v.Verdict, v.RequiredFix = "rework", "The input has changed. Do the work again on the new input, and keep the earlier receipts."
	return v
}

// AwaitingHuman is the verdict on work that cannot go on until a person decides.
func AwaitingHuman() Verdict {
	v := VerdictOf(MissingEvidence)
	v.Verdict, v.NextOwner, v.HumanDecisionRequired, v.RequiredFix = NeedsHuman.Verdict, Human, true, "Wait for a person's decision, then RETRY."
	return v
}

// MaxFindings is how many findings a verdict lists.
const MaxFindings = 200

// Add lists a fault. The first decides the status; one that needs a person also decides who is next.
func (v *Verdict) Add(r Ruling, f Finding) {
	if v.StatusCode == 0 || r == NeedsHuman && v.StatusCode == MissingEvidence && v.NextOwner != Human {
		v.StatusCode, v.StatusText, v.Verdict, v.NextOwner = r.Status, StatusText(r.Status), r.Verdict, r.Owner
		v.RequiredFix = cmp.Or(f.Fix, usual[r.Status].fix)
	}
	v.HumanDecisionRequired = v.HumanDecisionRequired || r.Owner == Human
	f.StatusCode, f.Severity = r.Status, Error
	v.note(f)
}

func (v *Verdict) note(f Finding) {
	if len(v.Findings) < MaxFindings {
		f.Quote = Excerpt(f.Quote)
		v.Findings = append(v.Findings, f)
	}
}

// Settle gives a verdict with no fault the outcome o, and keeps its findings.
func (v *Verdict) Settle(o Verdict) {
	if v.StatusCode == 0 {
		v.Override(o)
	}
}

// Override gives a verdict the outcome o, and keeps its findings.
func (v *Verdict) Override(o Verdict) {
	o.Findings = v.Findings
	*v = o
}

// Faulty reports whether a finding decided the status, and not the packet's own word.
func (v Verdict) Faulty() bool {
	return slices.ContainsFunc(v.Findings, func(f Finding) bool { return f.StatusCode != 0 })
}

// Excerpt returns text as valid UTF-8 that is short enough to quote.
func Excerpt(text string) string {
	const longest = 400
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return strings.ToValidUTF8(text, "\ufffd")
}

func isOneOf(text string, words ...string) bool {
	text = strings.TrimSpace(text)
	return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(text, word) })
}
