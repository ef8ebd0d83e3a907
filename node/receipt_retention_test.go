package node_test

import (
	"testing"
	"time"

	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/nodetest"
)

func TestWhatCitesAnExpiredRunFailsClosed(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	old := nodetest.Must(t, n.Operator, api.RecordRun, api.NewRun{Run: receipt.Run{Command: []string{"make"}}})
	if err := n.DB.Update(func(w state.Writer) error { // as if that had come two days ago
		state.NewLocal[int64]("arrival-mark").Put(w, state.Seq(time.Now().Add(-48*time.Hour).Unix()), chain.Arrivals(w))
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	packet := nodetest.Must(t, n.Operator, api.GetReceipt, api.ReceiptRef{ID: old.ReceiptID}).Packet
	recent := nodetest.Must(t, n.Operator, api.SubmitReceipt, api.NewReceipt{Packet: string(packet)})
	if recent.StatusCode != receipt.Completed {
		t.Fatalf("before: %+v", recent)
	}
	n.Options.Settings.Retention = "1d"
	n.Restart()
	nodetest.Await(t, n.Operator, api.ListReceipts, api.ReceiptQuery{}, func(p api.Page[api.Receipt]) bool {
		return len(p.Items) == 1 && p.Items[0].ReceiptID == recent.ReceiptID && p.Items[0].StatusCode == receipt.MissingEvidence
	})
	nodetest.Refused(t, "not_found", n.Operator, api.GetRun, old.RunRef)
}
