package receipt

import (
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/memory"
)

const maxReason = 4 << 10

// Decision is a person's approval or refusal.
type Decision struct {
	Subject   string    `json:"subject" jsonschema:"the handoff, memory or skill that was decided on"`
	Approved  bool      `json:"approved"`
	Question  string    `json:"question,omitzero" jsonschema:"what the person was shown"`
	Reason    string    `json:"reason,omitzero"`
	DecidedAt time.Time `json:"decided_at"`
}

// DecisionKind is the chain record of a decision. Every node refuses one by an agent.
var DecisionKind = &chain.Kind[Decision]{
	Name: "approval",
	Mode: identity.Contributor,
	Check: func(r chain.Record[Decision], _ chain.Origin) error {
		switch {
		case r.Author.Agent() != "":
			return refusal.Forbidden.New("operator_required", "only an operator can approve or refuse")
		case r.Body.Subject == "":
			return refusal.Field("subject", "is required")
		case len(r.Body.Reason) > maxReason:
			return refusal.Field("reason", "is over the limit of %d bytes", maxReason)
		}
		_, err := memory.CheckVisibility(r.Audience)
		return err
	},
}

// Question asks a node's own operator for a decision.
type Question struct {
	Subject string    `json:"subject"`
	Text    string    `json:"text"`
	AskedAt time.Time `json:"asked_at"`
	// Proposal is set if the subject is a memory, skill or claim.
	Proposal bool `json:"proposal,omitzero"`
	// Audience is who may read the packet that asked, and so the decision.
	Audience chain.Audience `json:"audience"`
}

// QuestionKind is the private chain record of a question.
var QuestionKind = &chain.Kind[Question]{Name: "question", Mode: identity.Contributor, Expires: true}
