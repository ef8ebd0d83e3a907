package api

import (
	"encoding/csv"
	"io"
	"strconv"
	"time"

	"github.com/hansa-node/hansa/ledger/covenant"
)

// NewOutput asks for a settlement to be worked out.
type NewOutput struct {
	covenant.Pool
	Priced
}

// Confirmation confirms an output, or disputes it.
type Confirmation struct {
	Objection
	Confirmed *bool `json:"confirmed,omitzero" jsonschema:"false disputes the output, as dispute_settlement_output does"`
}

// Confirm returns the confirmation of an output.
func Confirm(outputID string) (c Confirmation) {
	c.OutputID = covenant.Label(outputID)
	return c
}

// Objection disputes an output.
type Objection struct {
	covenant.Objection
	Reason string `json:"dispute_reason,omitzero" jsonschema:"required in a dispute"`
}

// Concluded is what confirming or disputing an output did.
type Concluded struct {
	covenant.Confirmation
	Status      string    `json:"status"`
	ConfirmedAt time.Time `json:"confirmed_at,omitzero"`
	DisputeID   string    `json:"dispute_id,omitzero"`
}

// Ruling closes a dispute.
type Ruling struct {
	covenant.Ruling
	Resolution string `json:"resolution" jsonschema:"the owner's reasons"`
}

// Dispute is an objection to an output.
type Dispute struct {
	covenant.Dispute
	Reason     string `json:"reason"`
	Resolution string `json:"resolution,omitzero"`
}

// OutputRef names an output.
type OutputRef struct {
	CovenantRef
	OutputID covenant.Label `json:"output_id,omitzero" jsonschema:"the default is the confirmed output, or else the newest"`
	// Alias is the name that confirm_settlement_output has for the same thing.
	Alias covenant.Label `json:"settlement_output_id,omitzero" jsonschema:"another name for output_id"`
}

// OutputSummary is a settlement without its lines.
type OutputSummary struct {
	covenant.Output
	Stale         bool  `json:"stale" jsonschema:"set if a balance has moved since, so that it cannot be confirmed"`
	WindowSeconds int64 `json:"dispute_seconds_left,omitzero"`
}

// Outputs are a covenant's settlements, oldest first.
type Outputs struct {
	Outputs []OutputSummary `json:"outputs"`
}

// Payout is one line of a settlement.
type Payout struct {
	covenant.Share
	ProofID string `json:"proof_id,omitzero" jsonschema:"for get_proof, once the output is confirmed"`
}

// Settlement is an output with all its lines and disputes.
type Settlement struct {
	OutputSummary
	Payouts  []Payout  `json:"payouts" jsonschema:"the owner, the platform and each contributor"`
	Disputes []Dispute `json:"disputes"`
}

// WriteCSV writes the payouts as a table. No cell is a user's text, or can start a formula.
func (s Settlement) WriteCSV(w io.Writer) error {
	rows := [][]string{{"output_id", "status", "role", "agent_id", "account", "tokens", "share_pct", "amount_minor", "currency", "proof_id"}}
	status := s.Status
	if s.Stale {
		status = "stale"
	}
	for _, p := range s.Payouts {
		rows = append(rows, []string{
			s.ID, status, p.Role, p.AgentID, string(p.Account), strconv.FormatInt(p.Tokens, 10),
			string(p.FinalPct), strconv.FormatInt(p.Amount, 10), string(s.Currency), p.ProofID,
		})
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// The tools of settlement.
var (
	GenerateOutput = Declare[NewOutput, ToolReply[covenant.Generated]](acpTool("generate_settlement_output", OwnerSession,
		"As the owner, work out the split from the balances; read it with get_settlement_output"))
	ConfirmOutput = Declare[Confirmation, ToolReply[Concluded]](acpTool("confirm_settlement_output", OwnerSession, "As the owner, settle a LOCKED covenant on an output, for good"))
	DisputeOutput = Declare[Objection, ToolReply[Concluded]](acpTool("dispute_settlement_output", Session, "Object to an output. The covenant cannot settle until the owner has ruled"))
	RuleOnDispute = Declare[Ruling, ToolReply[Dispute]](acpTool("resolve_dispute", OwnerSession, "As the owner, close a dispute: uphold the output, or adjust balances"))
	GetOutput     = Declare[OutputRef, Settlement](acpTool("get_settlement_output", Party, "Show a settlement: who gets what, and any disputes"))
	ListOutputs   = Declare[CovenantRef, Outputs](acpTool("list_settlement_outputs", Party, "List a covenant's settlement outputs"))
)
