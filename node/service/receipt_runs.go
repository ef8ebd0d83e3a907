package service

import (
	"cmp"

	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

func (s *sacp) bindRuns() {
	server.Bind(s.Server, api.RecordRun, s.recordRun)
	server.Bind(s.Server, api.GetRun, s.getRun)
	server.Bind(s.Server, api.ShareRun, s.shareRun)
}

func (s *sacp) recordRun(c *server.Call, in api.NewRun) (out api.RunStored, err error) {
	stored, err := recordFor(s.Service, c, receipt.EvidenceKind, cmp.Or(in.Visibility, chain.Private), in.Recipients.List(), in.Run)
	if err != nil {
		return out, err
	}
	out.ID = receipt.EvidencePrefix + stored.ID.String()
	made := in.Receipt(out.ID, "hf_"+stored.ID.String(), "attempt_001", string(s.actor(c)))
	out.StatusCode = made.StatusCode
	out.ReceiptID, err = s.issue(c, made, in.Readers)
	return out, err
}

func (s *sacp) getRun(c *server.Call, ref api.RunRef) (out api.RunRecord, err error) {
	found := false
	err = s.viewCiting(true, func(r state.Reader) {
		var run chain.Record[receipt.Run]
		run, found = citations{r: r, reader: s.actor(c)}.run(ref.ID)
		out = api.RunRecord{RunRef: ref, Author: run.Author, Visibility: run.Audience, Run: run.Body}
	})
	if err == nil && !found {
		err = errNotFound(ref.ID)
	}
	return out, err
}

func (s *sacp) shareRun(c *server.Call, in api.RunShare) (out api.RunRecord, err error) {
	run, err := readRecord(s.Service, c, receipt.EvidenceKind, receipt.EvidencePrefix, in.ID)
	if err != nil {
		return out, err
	}
	visibility, err := memory.CheckVisibility(in.Visibility)
	switch {
	case err != nil:
		return out, err
	case run.Audience != chain.Private || visibility == chain.Private:
		return out, refusal.Conflict.New("not_private", "only a private run can be shared, and only more widely")
	}
	share, err := read(s.Service, func(r state.Reader) (receipt.Share, error) {
		data, _, _ := chain.Raw(r, run.ID)
		return receipt.Share{Record: append([]byte(nil), data...)}, nil
	})
	if err == nil {
		_, err = recordFor(s.Service, c, receipt.ShareKind, visibility, in.Recipients.List(), share)
	}
	return api.RunRecord{RunRef: in.RunRef, Author: run.Author, Visibility: visibility, Run: run.Body}, err
}
