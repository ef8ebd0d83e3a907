package node_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/proof"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/nodetest"
)

func TestAProofFollowsTheGovernorsAndNoByteOfItCanChange(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Governors(t, 2)
	founder, heir := nodes[0], nodes[1]
	nodetest.Carry(t, governance.KindMode, governance.ModeChange{Node: founder.DID(), Mode: identity.Contributor}, nodes...)
	nodetest.Must(t, founder.Operator, api.Propose, motion("a former governor still follows"))
	file, report := prove(t, heir, publish(t, founder, "signed by the heir alone").ID)
	if !slices.Equal(report.Signed.Signers, []identity.DID{heir.DID()}) || report.Actor != founder.DID().Actor("") {
		t.Errorf("report: %+v", report)
	}
	if _, err := proof.Verify(file, identity.ID{1}); err == nil {
		t.Error("it verifies in another federation")
	}
	resaved := jsontext.Value(bytes.Clone(file))
	if err := resaved.Format(jsontext.Multiline(true), jsontext.ReorderRawObjects(true), jsontext.EscapeForHTML(true)); err != nil {
		t.Fatal(err)
	}
	if _, err := proof.Verify(bytes.ReplaceAll(resaved, []byte("\n"), []byte("\r\n")), heir.Federation); err != nil {
		t.Errorf("saved by another program: %v", err)
	}
	for i := range file {
		changed := bytes.Clone(file)
		changed[i] ^= 1
		if _, err := proof.Verify(changed, heir.Federation); err == nil {
			t.Errorf("byte %d can change: ...%s", i, changed[max(i-40, 0):i+1])
		}
	}
	var p proof.Proof
	fromJSON(t, file, &p)
	for i := range p.Changes {
		cut := p
		cut.Changes = slices.Delete(slices.Clone(p.Changes), i, i+1)
		if _, err := proof.Verify(toJSON(t, cut), heir.Federation); err == nil || len(p.Changes) != 2 {
			t.Errorf("change %d of %d can be left out", i, len(p.Changes))
		}
	}
}

func TestACheckpointExposesAnotherHistoryByAPastQuorum(t *testing.T) {
	t.Parallel()
	founder := nodetest.Start(t)
	restore := snapshot(t, founder)
	_, first := prove(t, founder, nodetest.Must(t, founder.Operator, api.Propose, motion("one history")).ID)
	restore()
	founder.Restart()
	_, second := prove(t, founder, nodetest.Must(t, founder.Operator, api.Propose, motion("another history")).ID)
	for range 3 {
		prove(t, founder, nodetest.Must(t, founder.Operator, api.Propose, motion("later")).ID)
	}
	against := func(r proof.Report) error {
		return r.Against(toJSON(t, nodetest.Must(t, founder.Operator, api.GetCheckpoint, api.CheckpointQuery{Since: r.Log.Size})))
	}
	if bad, good := against(first), against(second); bad == nil || good != nil {
		t.Errorf("the other history: %v; this one: %v", bad, good)
	}
}
