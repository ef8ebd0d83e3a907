// Package receipt reads and judges SACP/0.1 receipts: what an agent claims to
// have done, on what evidence, and who acts next.
package receipt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/memory"
)

// IDPrefix starts a receipt's id; the rest is its record's id.
const IDPrefix = "rcpt_"

// Finding is one thing wrong with a packet.
type Finding struct {
	StatusCode int    `json:"status_code"`
	Field      string `json:"field"`
	Problem    string `json:"problem"`
}

// Verdict is a packet's status, and everything that is wrong with it.
type Verdict struct {
	StatusCode int       `json:"status_code"`
	Findings   []Finding `json:"findings"`
}

// Stored is the body of a receipt's record.
type Stored struct {
	Packet jsontext.Value `json:"packet"`
}

// Kind is the chain record of a receipt. A verdict is not stored: each reader reaches its own.
var Kind = &chain.Kind[Stored]{
	Name: "receipt",
	Mode: identity.Contributor,
	Check: func(r chain.Record[Stored], _ chain.Origin) error {
		if verdict, wellFormed := Judge(r.Body.Packet); !wellFormed {
			return fmt.Errorf("%s %s", verdict.Findings[0].Field, verdict.Findings[0].Problem)
		}
		_, err := memory.CheckVisibility(r.Audience)
		return err
	},
}

type packet struct {
	Protocol     string   `json:"protocol"`
	Type         string   `json:"type"`
	Method       string   `json:"method"`
	StatusCode   int      `json:"status_code"`
	HandoffID    string   `json:"handoff_id"`
	AttemptID    string   `json:"attempt_id"`
	AgentID      string   `json:"agent_id"`
	Claims       *[]claim `json:"claims"`
	Verification struct {
		Status string `json:"status"`
		Method string `json:"method"`
	} `json:"verification"`
	NextOwner             string `json:"next_owner"`
	HumanDecisionRequired *bool  `json:"human_decision_required"`
}

type claim struct {
	Text          string `json:"text"`
	ClaimType     string `json:"claim_type"`
	SourceID      string `json:"source_id"`
	SupportStatus string `json:"support_status"`
}

func (v *Verdict) require(ok bool, code int, field, problem string) {
	if !ok {
		v.Findings = append(v.Findings, Finding{code, field, problem})
	}
}

func (v *Verdict) oneOf(field, value string, allowed ...string) {
	if !slices.Contains(allowed, value) {
		v.require(false, InvalidPacket, field, "must be one of "+strings.Join(allowed, ", "))
	}
}

func isOneOf(text string, words ...string) bool {
	return slices.Contains(words, strings.ToLower(strings.TrimSpace(text)))
}

// Judge gives the status of a receipt in JSON, and reports whether it is well formed enough to store.
func Judge(doc jsontext.Value) (v Verdict, wellFormed bool) {
	var p packet
	if err := json.Unmarshal(doc, &p); err != nil {
		v.require(false, InvalidPacket, "packet", "has a field of the wrong type: "+err.Error())
		return Verdict{InvalidPacket, v.Findings}, false
	}
	v.oneOf("protocol", p.Protocol, Protocol)
	v.oneOf("type", p.Type, "receipt")
	v.oneOf("method", p.Method, "READ", "CLAIM", "COMPLETE", "FAIL", "BLOCK", "RETRY", "PROPOSE", "PROMOTE")
	v.require(slices.Contains([]int{200, 202, 204, 301, 400, 409, 412, 423, 500, 504}, p.StatusCode), InvalidPacket, "status_code", "must be a SACP status code")
	v.require(p.HandoffID != "", InvalidPacket, "handoff_id", "is required")
	v.require(p.AttemptID != "", InvalidPacket, "attempt_id", "is required")
	v.require(p.AgentID != "", InvalidPacket, "agent_id", "is required")
	v.require(p.HumanDecisionRequired != nil, InvalidPacket, "human_decision_required", "must be true or false")
	v.oneOf("verification.status", p.Verification.Status, "passed", "failed", "not_run", "blocked")
	v.require(p.Verification.Method != "", InvalidPacket, "verification.method", "is required")
	v.require(p.Claims != nil, InvalidPacket, "claims", "must be a list")
	if p.Claims != nil {
		for i, c := range *p.Claims {
			v.judgeClaim(fmt.Sprintf("claims[%d].", i), c)
		}
	}
	v.require(p.StatusCode != 200 || p.Verification.Status != "failed", MissingEvidence, "verification.status", "is failed, which contradicts status 200")
	wellFormed = !slices.ContainsFunc(v.Findings, func(f Finding) bool { return f.StatusCode == InvalidPacket })
	v.require(!isOneOf(p.NextOwner, "", "someone", "later", "unknown", "tbd"), InvalidPacket, "next_owner", "must name a definite actor or role")
	switch {
	case !wellFormed:
		v.StatusCode = InvalidPacket
	case len(v.Findings) > 0:
		v.StatusCode = v.Findings[0].StatusCode
	default:
		v.StatusCode = p.StatusCode
	}
	return v, wellFormed
}

func (v *Verdict) judgeClaim(at string, c claim) {
	v.require(c.Text != "", InvalidPacket, at+"text", "is required")
	v.oneOf(at+"claim_type", c.ClaimType, "user_statement", "retrieved_fact", "tool_result", "inference")
	v.oneOf(at+"support_status", c.SupportStatus, "supported", "unsupported", "unverified", "not_applicable")
	needsSource := c.SupportStatus == "supported" || c.ClaimType == "retrieved_fact" || c.ClaimType == "tool_result"
	v.require(!needsSource || !isOneOf(c.SourceID, "", "none", "null"), MissingEvidence, at+"source_id",
		"cites nothing; add the evidence, or lower the claim's type or support")
}
