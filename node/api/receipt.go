package api

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/memory/receipt/doctor"
)

// Readers says who may read a packet or a run.
type Readers struct {
	Visibility memory.Visibility `json:"visibility,omitzero" in:"query" jsonschema:"public, consortium, sealed or private"`
	Recipients Actors            `json:"recipients,omitzero" in:"query" jsonschema:"for sealed: the DIDs of nodes or agents, with commas between"`
}

// NewReceipt is a packet to judge, store and act on.
type NewReceipt struct {
	Packet string `json:"packet" in:"body" jsonschema:"a SACP/0.1 receipt or envelope, as JSON, YAML or a Markdown block tagged sacp"`
	Readers
}

// Judged is the answer to a packet. A malformed one is not stored, and has no id.
type Judged struct {
	ReceiptID string `json:"receipt_id,omitzero" jsonschema:"the stored receipt, or with 409 the earlier one"`
	receipt.Verdict
	HandoffID  string         `json:"handoff_id,omitzero"`
	AttemptID  string         `json:"attempt_id,omitzero"`
	LeaseOwner identity.Actor `json:"lease_owner,omitzero"`
}

// ReceiptQuery asks for a page of receipts.
type ReceiptQuery struct {
	Newest bool `json:"newest,omitzero" jsonschema:"list the newest first"`
	Paging
}

// ReceiptRef names a receipt.
type ReceiptRef struct {
	ID string `json:"receipt_id"`
}

// Receipt is a stored receipt, with the verdict that this reader's node reaches.
type Receipt struct {
	Judged
	Author     identity.Actor    `json:"author"`
	Visibility memory.Visibility `json:"visibility"`
	// Runs are the stored evidence that it cites and the reader can see. Any other source is only named.
	Runs   []string       `json:"checked_evidence"`
	Packet jsontext.Value `json:"packet"`
}

// Report is free text to diagnose.
type Report struct {
	Text  string `json:"text" in:"body" jsonschema:"an agent's report, with any output pasted in"`
	Store bool   `json:"store,omitzero" in:"query" jsonschema:"also store the translated receipt; it is private unless visibility says otherwise"`
	Readers
}

// Diagnosed is the Doctor's answer.
type Diagnosed struct {
	ReceiptID string `json:"receipt_id,omitzero"`
	doctor.Diagnosis
}

// NewRun is a command's run to store. It is private unless its readers say otherwise.
type NewRun struct {
	receipt.Run
	Readers
}

// RunRef names a run.
type RunRef struct {
	ID string `json:"evidence_id"`
}

// RunStored is a stored run, and the receipt that was made for it.
type RunStored struct {
	RunRef
	ReceiptID  string `json:"receipt_id"`
	StatusCode int    `json:"status_code"`
}

// RunRecord is a stored run.
type RunRecord struct {
	RunRef
	Author     identity.Actor    `json:"author"`
	Visibility memory.Visibility `json:"visibility"`
	receipt.Run
}

// RunShare shows a private run to more readers. The default is the consortium.
type RunShare struct {
	RunRef
	Readers
}

// Actions on receipts and runs.
var (
	SubmitReceipt  = Declare[NewReceipt, Judged](Spec{Name: "submit_receipt", Method: "POST", Path: "/v1/receipts", MaxBody: receipt.MaxPacket, Help: "Judge a SACP packet, store it if it is well formed, and carry out its method"})
	GetReceipt     = Declare[ReceiptRef, Receipt](Spec{Name: "get_receipt", Method: "GET", Path: "/v1/receipts/{receipt_id}", Help: "Read a receipt and its verdict"})
	ListReceipts   = Declare[ReceiptQuery, Page[Receipt]](Spec{Name: "list_receipts", Method: "GET", Path: "/v1/receipts", Help: "List receipts in this node's order of arrival"})
	DiagnoseReport = Declare[Report, Diagnosed](Spec{Name: "diagnose_report", Method: "POST", Path: "/v1/diagnoses", MaxBody: receipt.MaxFile, Help: "Compare a report's claims with its output and the evidence it cites, and translate it into a receipt"})

	RecordRun = Declare[NewRun, RunStored](Spec{Name: "record_run", Method: "POST", Path: "/v1/runs", Created: true, MaxBody: 1 << 20, Help: "Store a command's run as evidence, with a receipt"})
	GetRun    = Declare[RunRef, RunRecord](Spec{Name: "get_run", Method: "GET", Path: "/v1/runs/{evidence_id}", Help: "Read a command's run"})
	ShareRun  = Declare[RunShare, RunRecord](Spec{Name: "share_run", Method: "POST", Path: "/v1/runs/{evidence_id}/share", Help: "Let others read a private run, under the same id"})
)
