package receipt

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hansa-node/hansa/memory/receipt/prose"
)

var (
	methods       = []string{MethodRead, MethodClaim, MethodComplete, MethodFail, MethodBlock, MethodRetry, MethodPropose, MethodPromote}
	resourceTypes = []string{"task", "handoff", "attempt", "receipt", "claim", "memory_item", "skill_candidate", "human_decision"}
	claimTypes    = []string{UserStatement, RetrievedFact, ToolResult, Inference}
	supports      = []string{Supported, Unsupported, Unverified, NotApplicable}
	results       = []string{Passed, Failed, NotRun, Blocked}
	coreFields    = []string{"protocol", "type", "method", "resource_type", "resource_id", "handoff_id", "attempt_id", "agent_id", "created_at",
		"source_fingerprint", "content_type", "status_code", "claims", "verification", "next_owner", "human_decision_required"}
)

// The keys of the chain profile, and the extensions that this implementation reads.
const (
	chainSpace     = "sacp.chain."
	ChainProfile   = chainSpace + "profile"
	ChainParent    = chainSpace + "parent_handoff"
	ChainStopRule  = chainSpace + "stop_rule"
	ChainReceipts  = chainSpace + "receipts"
	ChainEvidence  = chainSpace + "evidence"
	ChainDecisions = chainSpace + "decisions"
	// RetrySafe is false on a FAIL that must not be retried until a person agrees.
	RetrySafe = "vendor.hansa.retry_safe"
)

var (
	chainTexts = []string{"profile", "project", "module", "parent_handoff", "checkpoint", "stop_rule"}
	chainLists = []string{"depends_on", "receipts", "evidence", "decisions"}
)

// judge gathers the findings on one packet.
type judge struct {
	Verdict
	root    *value
	records Records
	reader  prose.Reader
	seen    map[string]*Shown // by id; nil for evidence that is missing
}

// place is a field of a packet. Its value is nil if it is absent.
type place struct {
	*value
	parent     *value
	path, name string
}

func field(parent *value, path, name string) place {
	return place{parent.get(name), parent, path, name}
}

func (j *judge) top(name string) place { return field(j.root, "", name) }

func (p place) finding(problem, fix string) Finding {
	line := p.parent.line
	if p.value != nil {
		line = p.line
	}
	return Finding{Line: line, Field: Excerpt(p.path + p.name), Problem: problem, Fix: fix}
}

func (j *judge) malformed(p place, problem string) {
	j.Add(Malformed, p.finding(problem, "Repair the packet: "+Excerpt(p.path+p.name)+" "+problem+"."))
}

// remark lists a finding that leaves the status as it is.
func (j *judge) remark(severity string, p place, problem string) {
	f := p.finding(problem, "")
	f.Severity = severity
	j.note(f)
}

func (j *judge) text(p place) {
	switch {
	case p.value == nil || p.is('n'):
		j.malformed(p, "is required")
	case strings.TrimSpace(p.text) == "":
		j.malformed(p, "must be text that is not empty")
	case p.is('0'):
		j.remark(Warning, p, "is a number; put it in quotes")
	}
}

func (j *judge) oneOf(p place, allowed ...string) {
	if !slices.Contains(allowed, p.str()) {
		j.malformed(p, "must be one of "+strings.Join(allowed, ", "))
	}
}

// ParseTime reads an ISO 8601 date or time. One with no zone is taken as UTC.
func ParseTime(text string) (time.Time, bool) {
	text = strings.Replace(strings.ToUpper(text), " ", "T", 1)
	for _, layout := range [...]string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly, "20060102T150405Z0700"} {
		if t, err := time.Parse(layout, strings.ReplaceAll(text, " ", "")); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

const notATime = "must be an ISO 8601 time, such as 2027-01-02T15:04:05Z"

func isTime(p place) bool {
	_, ok := ParseTime(p.str())
	return ok
}

// structure checks that every core field is there, with the right shape.
func (j *judge) structure() {
	j.oneOf(j.top("protocol"), Protocol)
	j.oneOf(j.top("type"), TypeEnvelope, TypeReceipt)
	j.oneOf(j.top("method"), methods...)
	for _, name := range [...]string{"handoff_id", "attempt_id", "agent_id"} {
		j.text(j.top(name))
	}
	switch j.top("type").str() {
	case TypeEnvelope:
		j.envelopeFields()
	case TypeReceipt:
		j.receiptFields()
	default:
		if j.root.get("claims") != nil {
			j.receiptFields()
		}
	}
	j.extensions(j.top("extensions"))
}

func (j *judge) envelopeFields() {
	j.oneOf(j.top("resource_type"), resourceTypes...)
	for _, name := range [...]string{"resource_id", "source_fingerprint", "content_type"} {
		j.text(j.top(name))
	}
	if p := j.top("created_at"); !isTime(p) {
		j.malformed(p, notATime)
	}
	if p := j.top("lease_expires_at"); p.str() != "" && !isTime(p) {
		j.malformed(p, notATime)
	} else if p.str() == "" && j.top("lease_owner").str() != "" {
		j.remark(Warning, p, "is absent although the lease has an owner")
	}
	if p := j.top("body"); p.is('[') {
		j.malformed(p, "must be text or a map")
	}
}

func (j *judge) receiptFields() {
	status, method := j.top("status_code"), j.top("method").str()
	switch code, _ := strconv.Atoi(status.str()); {
	case !status.is('0') || StatusText(code) == "":
		j.malformed(status, "must be one of the numbers 200, 202, 204, 301, 400, 409, 412, 423, 500, 504")
	case code < Superseded && (method == MethodFail || method == MethodBlock):
		j.malformed(status, "cannot be a success with the method "+method)
	}
	if p := j.top("claims"); !p.is('[') {
		j.malformed(p, "must be a list")
	} else if len(p.items) == 0 {
		j.remark(Warning, p, "is empty, so the receipt claims nothing")
	}
	for i, claim := range j.claims() {
		path := claimPath(i)
		if !claim.is('{') {
			j.malformed(place{claim, j.root, "", strings.TrimSuffix(path, ".")}, "must be a map with text, claim_type, source_id and support_status")
			continue
		}
		j.text(field(claim, path, "text"))
		j.oneOf(field(claim, path, "claim_type"), claimTypes...)
		j.oneOf(field(claim, path, "support_status"), supports...)
		if p := field(claim, path, "source_id"); p.value == nil || p.is('{') || p.is('[') {
			j.malformed(p, "is required, as text; write none if there is no source")
		}
	}
	if p := j.top("verification"); !p.is('{') {
		j.malformed(p, "must be a map with status and method")
	} else {
		j.oneOf(j.verification("status"), results...)
		j.text(j.verification("method"))
		if reason := j.verification("reason"); j.verification("status").str() == NotRun && reason.str() == "" {
			j.remark(Warning, reason, "should say why verification was not run")
		}
	}
	if p := j.top("next_owner"); p.value == nil {
		j.malformed(p, "is required")
	}
	if p := j.top("human_decision_required"); !p.is('t') && !p.is('f') {
		j.malformed(p, "must be true or false")
	}
	if p := j.top("processed_at"); p.str() != "" && !isTime(p) {
		j.remark(Warning, p, notATime)
	}
}

func (j *judge) claims() []*value {
	if p := j.top("claims"); p.is('[') {
		return p.items
	}
	return nil
}

func claimPath(i int) string { return "claims[" + strconv.Itoa(i) + "]." }

func (j *judge) verification(name string) place {
	if v := j.root.get("verification"); v != nil {
		return field(v, "verification.", name)
	}
	return place{nil, j.root, "verification.", name}
}

// extensions never change the status: what they hold is kept, and has no say over the core.
func (j *judge) extensions(all place) {
	if all.value == nil || all.is('n') {
		return
	}
	if !all.is('{') {
		j.malformed(all, "must be a map")
		return
	}
	for _, e := range all.items {
		p, dot := place{e, all.value, "extensions.", e.key}, strings.LastIndexByte(e.key, '.')
		name, chained := strings.CutPrefix(e.key, chainSpace)
		switch {
		case strings.HasPrefix(e.key, "sacp.core.") || slices.Contains(coreFields, e.key[dot+1:]):
			j.remark(Error, p, "names a core field, which an extension cannot set; it is ignored")
		case dot < 0:
			j.remark(Warning, p, "should have a dotted name, such as vendor.example.name")
		case !chained:
		case name == "profile" && e.text != "sacp-chain":
			j.remark(Warning, p, "must be sacp-chain")
		case slices.Contains(chainLists, name) && !e.is('['):
			j.remark(Warning, p, "must be a list")
		case !slices.Contains(chainLists, name) && !slices.Contains(chainTexts, name):
			j.remark(Warning, p, fmt.Sprintf("is not a key of the chain profile, which has %s", strings.Join(slices.Concat(chainTexts, chainLists), ", ")))
		}
	}
}

// Validation is what is wrong with the packets of a file.
type Validation struct {
	File     string    `json:"file"`
	Valid    bool      `json:"valid"`
	Packets  int       `json:"packets"`
	Errors   []Finding `json:"errors"`
	Warnings []Finding `json:"warnings"`
}

// Validate checks every packet of a file, with no state. With strict, a warning makes it invalid.
func Validate(name string, text []byte, strict bool) Validation {
	docs, err := Parse(text)
	v := Validation{File: name, Packets: len(docs)}
	if err != nil {
		f := Finding{StatusCode: InvalidPacket, Severity: Error, Problem: err.Error()}
		if _, after, found := strings.Cut(f.Problem, "line "); found {
			_, _ = fmt.Sscanf(after, "%d", &f.Line) // the problem names the line in any case
		}
		v.Errors = append(v.Errors, f)
	}
	for _, d := range docs {
		var findings []Finding
		if d.Has("case_id") {
			findings = validateCase(d)
		} else {
			findings = Judge(d, nil).Findings
		}
		for _, f := range findings {
			if f.Severity == Error {
				v.Errors = append(v.Errors, f)
			} else {
				v.Warnings = append(v.Warnings, f)
			}
		}
	}
	v.Valid = len(v.Errors) == 0 && (!strict || len(v.Warnings) == 0)
	return v
}
