package api

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/memory/receipt"
)

// NewReceipt is a packet to judge and store.
type NewReceipt struct {
	Packet     string            `json:"packet" in:"body" jsonschema:"a SACP/0.1 receipt, as JSON or YAML"`
	Visibility memory.Visibility `json:"visibility,omitzero" in:"query" jsonschema:"public, private, or consortium, the default"`
}

// Judged is the verdict on a packet. A malformed one is not stored, and has no id.
type Judged struct {
	ReceiptID string `json:"receipt_id,omitzero"`
	receipt.Verdict
}

// ReceiptRef names a receipt.
type ReceiptRef struct {
	ID string `json:"receipt_id"`
}

// Receipt is a stored receipt.
type Receipt struct {
	Judged
	Author     identity.Actor    `json:"author"`
	Visibility memory.Visibility `json:"visibility"`
	Packet     jsontext.Value    `json:"packet"`
}

// Actions on receipts.
var (
	SubmitReceipt = Declare[NewReceipt, Judged](Spec{Name: "submit_receipt", Method: "POST", Path: "/v1/receipts", MaxBody: receipt.MaxPacket, Help: "Judge a SACP receipt, and store it if it is well formed"})
	GetReceipt    = Declare[ReceiptRef, Receipt](Spec{Name: "get_receipt", Method: "GET", Path: "/v1/receipts/{receipt_id}", Help: "Read a receipt and its verdict"})
)
