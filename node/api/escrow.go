package api

import "github.com/hansa-node/hansa/ledger/covenant"

// EscrowStatus is how a covenant's escrow stands.
type EscrowStatus struct {
	covenant.Escrow
	Abandoned bool `json:"abandoned" jsonschema:"whether any member can now call settle_abandoned"`
}

// The tools that tie covenants to credits and tasks.
var (
	LockEscrow = Declare[covenant.Locking, ToolReply[covenant.Escrow]](acpTool("lock_escrow", OwnerSession,
		"As the owner, before work begins, set your credits aside as the covenant's pool; it needs a dispute window"))
	TopUpEscrow  = Declare[covenant.Deposit, ToolReply[covenant.Escrow]](acpTool("top_up_escrow", OwnerSession, "As the owner, add credits to the escrow"))
	RefundEscrow = Declare[None, ToolReply[covenant.Escrow]](acpTool("refund_to_owner", OwnerSession,
		"As the owner, with the operator's token too, take back an escrow that nobody has worked for"))
	SettleAbandoned = Declare[None, ToolReply[covenant.Generated]](acpTool("settle_abandoned", Session,
		"As any member, settle and release the escrow once the owner has approved nothing for the whole timeout"))
	GetEscrow  = Declare[CovenantRef, EscrowStatus](acpTool("get_escrow_status", Party, "Show a covenant's escrow"))
	AllowTasks = Declare[covenant.TaskClients, ToolReply[covenant.TaskClients]](acpTool("allow_tasks", OwnerSession,
		"As the owner, name the clients whose bonded tasks earn tokens here with no approval"))
)
