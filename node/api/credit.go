package api

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/credit"
	"github.com/hansa-node/hansa/ledger/credit/task"
	"github.com/hansa-node/hansa/ledger/verifier"
)

// AccountRef names an account.
type AccountRef struct {
	Account identity.Actor `json:"account,omitzero" jsonschema:"the DID of a node or an agent; the default is your own"`
}

// Account is what a node or an agent holds.
type Account struct {
	Account identity.Actor `json:"account"`
	credit.Balance
}

// Accounts are the accounts of this node and its agents.
type Accounts struct {
	Items   []Account `json:"items"`
	Granted int64     `json:"granted" jsonschema:"all the credits in the federation"`
}

// StatementQuery asks for part of an account's statement.
type StatementQuery struct {
	AccountRef
	Paging
}

// NewTask is a task to offer.
type NewTask struct {
	task.Terms
	Description string         `json:"description,omitzero" jsonschema:"what the work is, for the executor; only the spec decides whether it is paid"`
	Spec        jsontext.Value `json:"spec,omitzero" jsonschema:"the verifier's spec: JSON, or a string that holds it or source code"`
	Schema      jsontext.Value `json:"schema,omitzero" jsonschema:"another name for spec, for json_schema"`
}

// TaskOutput is an executor's output.
type TaskOutput struct {
	task.Ref
	Output jsontext.Value `json:"output" jsonschema:"a string with the output's text; any other JSON value is taken as its own text"`
}

// TaskQuery asks for a task.
type TaskQuery struct {
	task.Ref
	Wait bool `json:"wait,omitzero" jsonschema:"if the task is submitted, wait a few seconds for it to settle"`
}

// Task is a task as one reader sees it. Only its parties and the jurors' operators get its texts.
type Task struct {
	task.Task
	SecondsLeft int64 `json:"seconds_left,omitzero" jsonschema:"until the next deadline"`
	// Valid is set once the jury has found the output valid or not.
	Valid       *bool  `json:"valid,omitzero"`
	Reason      string `json:"reason,omitzero"`
	Description string `json:"description,omitzero"`
	SpecText    string `json:"spec,omitzero"`
	OutputText  string `json:"output,omitzero"`
	// Receipt is the SACP receipt of a task that has settled.
	Receipt jsontext.Value `json:"receipt,omitzero"`
}

// TasksQuery asks for part of the list of tasks.
type TasksQuery struct {
	Party identity.Actor `json:"party,omitzero" jsonschema:"only tasks with this client or executor; \"me\" is you"`
	State task.State     `json:"state,omitzero" jsonschema:"offered, open, submitted, rewarded, slashed, refunded or cancelled"`
	Paging
}

// Verifiers are what the governors offer, and why this node lacks any.
type Verifiers struct {
	Items   []task.Support    `json:"items"`
	Missing []MissingVerifier `json:"missing_here"`
}

// MissingVerifier is one that cannot run on this node.
type MissingVerifier struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// A spec or an output can double in size as a JSON string.
const maxTaskBody = 2*verifier.MaxOutput + DefaultMaxBody

// Actions on credits and bonded tasks.
var (
	GetCredits      = Declare[AccountRef, Account](Spec{Name: "get_credits", Method: "GET", Path: "/v1/credits/balance", Help: "Show an account's free, staked, locked and escrowed credits"})
	ListAccounts    = Declare[None, Accounts](Spec{Name: "list_accounts", Method: "GET", Path: "/v1/credits/accounts", Help: "List the credit accounts of this node and its agents"})
	GetStatement    = Declare[StatementQuery, Page[credit.Line]](Spec{Name: "get_credit_statement", Method: "GET", Path: "/v1/credits/statement", Help: "List every change to an account, oldest first"})
	TransferCredits = Declare[credit.Payment, credit.Moved](Spec{Name: "transfer_credits", Method: "POST", Path: "/v1/credits/transfers", Help: "Pay free credits from your own account; this cannot be undone"})
	StakeCredits    = Declare[credit.Amount, credit.Moved](Spec{Name: "stake_credits", Method: "POST", Path: "/v1/credits/stake", Help: "Stake free credits, so that you can accept bonded tasks"})
	UnstakeCredits  = Declare[credit.Amount, credit.Moved](Spec{Name: "unstake_credits", Method: "POST", Path: "/v1/credits/unstake", Help: "Free stake that is not behind a task"})

	ListVerifiers = Declare[None, Verifiers](Spec{Name: "list_verifiers", Method: "GET", Path: "/v1/verifiers", Help: "List the verifiers that tasks can name"})
	OfferTask     = Declare[NewTask, Task](Spec{Name: "offer_task", Method: "POST", Path: "/v1/tasks", Created: true, MaxBody: maxTaskBody, Help: "Offer a bonded task to an executor; the reward is locked"})
	GetTask       = Declare[TaskQuery, Task](Spec{Name: "get_task", Method: "GET", Path: "/v1/tasks/{task_id}", Help: "Show a task with its spec, verdicts and receipt"})
	ListTasks     = Declare[TasksQuery, Page[task.Task]](Spec{Name: "list_tasks", Method: "GET", Path: "/v1/tasks", Help: "List tasks, newest first"})
	AcceptTask    = Declare[task.Ref, Task](Spec{Name: "accept_task", Method: "POST", Path: "/v1/tasks/{task_id}/accept", Help: "As the executor, accept an offer; you lose the bond if you submit nothing valid in time"})
	CancelTask    = Declare[task.Ref, Task](Spec{Name: "cancel_task", Method: "POST", Path: "/v1/tasks/{task_id}/cancel", Help: "Withdraw or decline an offer that has not been accepted"})
	CheckOutput   = Declare[TaskOutput, verifier.Result](Spec{Name: "check_task_output", Method: "POST", Path: "/v1/tasks/{task_id}/check", MaxBody: maxTaskBody, Help: "Try an output against a task's verifier on this node, at no risk"})
	SubmitOutput  = Declare[TaskOutput, Task](Spec{Name: "submit_task_output", Method: "POST", Path: "/v1/tasks/{task_id}/submit", MaxBody: maxTaskBody, Help: "As the executor, submit your one output; check it first, since an invalid one costs the bond"})
)
