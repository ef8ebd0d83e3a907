package service

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/covenant/audit"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/store"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

type concluded = api.ToolReply[api.Concluded]

func (s *covenants) bindSettlement() {
	bindTool(s, api.GenerateOutput, func(c *server.Call, as seat, in api.NewOutput) (api.ToolReply[covenant.Generated], error) {
		return invoke(s, c, as, covenant.Generate, errand[covenant.Pool]{params: in.Pool, cost: in.Cost}, detailOf)
	})
	bindTool(s, api.ConfirmOutput, s.confirm)
	bindTool(s, api.DisputeOutput, s.dispute)
	bindTool(s, api.RuleOnDispute, s.rule)
	bindQuery(s, api.GetOutput, view.settlement)
	bindQuery(s, api.ListOutputs, func(v view, _ api.CovenantRef) (api.Outputs, error) { return api.Outputs{Outputs: v.outputs()}, nil })
	s.Server.HandleFor(api.Anyone, "GET /covenants/{covenant_id}/payouts.csv", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		settlement, err := s.exported(w, r)
		if err != nil {
			s.Server.Refuse(w, api.ACP, err)
			return
		}
		w.Header().Set("Content-Type", "text/csv; charset=utf-8")
		_ = settlement.WriteCSV(w) // if the caller has gone, there is nobody to tell
	}))
}

func (s *covenants) exported(w http.ResponseWriter, r *http.Request) (_ api.Settlement, err error) {
	defer store.Catch(&err)
	c := &server.Call{Context: r.Context(), Caller: s.Server.CallerOf(r.Header), Header: r.Header, Reply: w.Header()}
	as, err := s.named(c, api.Party, api.MemberRef{CovenantRef: api.CovenantRef{CovenantID: r.PathValue("covenant_id")}, AgentID: api.Self})
	if err != nil {
		return api.Settlement{}, err
	}
	return look(s, as, func(v view) (api.Settlement, error) {
		return v.settlement(api.OutputRef{OutputID: covenant.Label(r.URL.Query().Get("output_id"))})
	})
}

func (s *covenants) confirm(c *server.Call, as seat, in api.Confirmation) (concluded, error) {
	switch {
	case in.Confirmed != nil && !*in.Confirmed:
		return s.dispute(c, as, in.Objection)
	case in.Confirmed == nil && (in.Reason != "" || in.Against != ""):
		return concluded{}, refusal.Field("confirmed", "must be false to dispute an output; leave out dispute_reason to confirm it")
	}
	return invoke(s, c, as, covenant.Confirm, errand[covenant.Confirmation]{params: in.Confirmation}, func(row covenant.Row[covenant.None]) api.Concluded {
		return api.Concluded{Confirmation: in.Confirmation, Status: string(row.State), ConfirmedAt: wholeSeconds(row)}
	})
}

func (s *covenants) dispute(c *server.Call, as seat, in api.Objection) (concluded, error) {
	if err := requireText("dispute_reason", in.Reason, maxWords); err != nil {
		return concluded{}, err
	}
	e := errand[covenant.Objection]{params: in.Objection, words: covenant.Words{"dispute_reason": in.Reason}}
	return invoke(s, c, as, covenant.RaiseDispute, e, func(row covenant.Row[covenant.Dispute]) api.Concluded {
		return api.Concluded{Confirmation: in.Confirmation, Status: covenant.Disputed, DisputeID: row.Detail.ID}
	})
}

func (s *covenants) rule(c *server.Call, as seat, in api.Ruling) (api.ToolReply[api.Dispute], error) {
	if err := requireText("resolution", in.Resolution, maxWords); err != nil {
		return api.ToolReply[api.Dispute]{}, err
	}
	e := errand[covenant.Ruling]{params: in.Ruling, words: covenant.Words{"resolution": in.Resolution}}
	return invoke(s, c, as, covenant.ResolveDispute, e, func(row covenant.Row[covenant.Dispute]) api.Dispute {
		// The ruling stands whether or not its words can be read back.
		shown, _ := look(s, as, func(v view) (api.Dispute, error) { return v.dispute(row.Detail), nil })
		return shown
	})
}

func (v view) dispute(d covenant.Dispute) api.Dispute {
	shown := api.Dispute{Dispute: d, Reason: v.words(d.ReasonNote)["dispute_reason"], Resolution: v.words(d.RulingNote)["resolution"]}
	shown.ReasonNote, shown.RulingNote = "", ""
	return shown
}

func (v view) outputs() (all []api.OutputSummary) {
	books := v.books()
	for _, out := range covenant.Outputs(v, v.ID) {
		left, _ := covenant.WindowLeft(v, out.ID)
		all = append(all, api.OutputSummary{Output: out, Stale: out.Stale(books), WindowSeconds: int64((left + time.Second - 1) / time.Second)})
	}
	slices.SortFunc(all, func(a, b api.OutputSummary) int { return cmp.Compare(a.Row(), b.Row()) })
	return all
}

func (v view) settlement(ref api.OutputRef) (out api.Settlement, _ error) {
	id := cmp.Or(string(ref.OutputID), string(ref.Alias), v.Output)
	for _, summary := range v.outputs() {
		if id == "" || summary.ID == id {
			out.OutputSummary = summary
		}
	}
	if out.ID == "" {
		return out, refusal.NotFound.New("output_not_found", "the covenant has no such output; the owner makes one with generate_settlement_output")
	}
	roster := covenant.Roster(v, v.ID)
	if out.Stale {
		then := audit.Replay(v.Reader, v.ID, out.Row())
		since := map[string]int64{}
		for _, grant := range covenant.GrantsAfter(v, v.ID, out.Row()) {
			since[string(grant.Agent)] += grant.GT
		}
		for i := range roster {
			roster[i].GT -= since[roster[i].ID]
			roster[i].Tokens = then.Balances[roster[i].ID]
		}
	}
	split, _ := covenant.SplitOf(v.Covenant, roster, out.Pool)
	if split.Head() != out.Payees {
		return out, fmt.Errorf("the balances of %s do not give the lines that the output %s commits to", v.ID, out.ID)
	}
	out.Distributions, out.Genesis = split.Contributors(), split.Holders()
	for _, line := range split {
		payout := api.Payout{Share: line}
		if out.Status == covenant.Confirmed {
			payout.ProofID = covenant.PayeeID(out.ID, line)
		}
		out.Payouts = append(out.Payouts, payout)
	}
	for _, d := range covenant.Disputes(v, v.ID) {
		if d.OutputID == out.ID {
			out.Disputes = append(out.Disputes, v.dispute(d))
		}
	}
	return out, nil
}
