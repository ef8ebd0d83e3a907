package covenant

import (
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

var receiptsUsed = state.NewTable[bool]("covenant-receipt") // by covenant/receipt

// takeReceipt lets a SACP receipt back one contribution, and refuses a contribution
// without one if the covenant requires it. What the receipt says is for the owner's node to judge.
func (s *session) takeReceipt(id Label) error {
	switch key := s.ID + "/" + string(id); {
	case id == "" && s.RequireReceipt:
		return refusal.Invalid.New("receipt_required", "this covenant needs sacp_receipt_id with each contribution; `hansa run` makes a receipt")
	case id == "":
	case receiptsUsed.Has(s.Tx, key):
		return refusal.Conflict.New("receipt_used", "that receipt backs another contribution already")
	default:
		receiptsUsed.Put(s.Tx, key, true)
	}
	return nil
}
