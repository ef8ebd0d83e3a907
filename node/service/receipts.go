package service

import (
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

func init() { register(feature{bind: (*Service).bindReceipts, kinds: []chain.AnyKind{receipt.Kind}}) }

func (s *Service) bindReceipts() error {
	server.Bind(s.Server, api.SubmitReceipt, s.submitReceipt)
	server.Bind(s.Server, api.GetReceipt, s.getReceipt)
	return nil
}

func (s *Service) submitReceipt(c *server.Call, in api.NewReceipt) (api.Judged, error) {
	visibility, err := memory.CheckVisibility(in.Visibility)
	if err != nil {
		return api.Judged{}, err
	}
	packet, err := receipt.Parse([]byte(in.Packet))
	if err != nil {
		return api.Judged{}, err
	}
	verdict, wellFormed := receipt.Judge(packet)
	if !wellFormed {
		return api.Judged{Verdict: verdict}, nil
	}
	stored, err := record(s, c, receipt.Kind, visibility, receipt.Stored{Packet: packet})
	return api.Judged{ReceiptID: receipt.IDPrefix + stored.ID.String(), Verdict: verdict}, err
}

func (s *Service) getReceipt(c *server.Call, ref api.ReceiptRef) (api.Receipt, error) {
	found, err := readRecord(s, c, receipt.Kind, receipt.IDPrefix, ref.ID)
	if err != nil {
		return api.Receipt{}, err
	}
	verdict, _ := receipt.Judge(found.Body.Packet)
	return api.Receipt{
		Judged: api.Judged{ReceiptID: ref.ID, Verdict: verdict},
		Author: found.Author, Visibility: found.Audience, Packet: found.Body.Packet,
	}, nil
}
