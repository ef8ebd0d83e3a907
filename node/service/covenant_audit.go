package service

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/covenant/audit"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/node/api"
)

const auditPage = 50

func (s *covenants) bindAudit() {
	bindQuery(s, api.GetAudit, view.auditLog)
	bindQuery(s, api.VerifyAudit, func(v view, _ api.CovenantRef) (api.AuditVerdict, error) {
		violations := audit.Verify(v.Reader, v.ID, func(l *audit.Line) bool {
			preview, whole := v.preview(l)
			return !whole || covenant.HexSum(preview) == l.Row.ParamsHash
		})
		return api.AuditVerdict{CovenantID: v.ID, Valid: len(violations) == 0, Rows: v.books().Rows, Violations: violations}, nil
	})
}

// preview returns a row's preview with its words, and whether this node has them.
func (v view) preview(l *audit.Line) (_ jsontext.Value, whole bool) {
	if words := v.words(l.Row.Note); words != nil {
		if preview, err := words.Complete(l.Row.Preview); err == nil {
			return preview, true
		}
	}
	return l.Row.Preview, l.Row.Note == ""
}

func (v view) auditLog(q api.AuditQuery) (log api.AuditLog, _ error) {
	limit, _, err := pageOf(api.Paging{Limit: cmp.Or(q.Limit, auditPage)})
	if err != nil {
		return log, err
	}
	if q.Before < 0 {
		return log, refusal.Field("before", "must be the sequence of a row")
	}
	last := v.books().Rows
	if q.Before > 0 {
		last = min(last, q.Before-1)
	}
	first := max(last-int64(limit)+1, 1)
	for l := range audit.Lines(v.Reader, v.ID, first, last) {
		log.Entries = append(log.Entries, v.auditRow(&l))
	}
	slices.Reverse(log.Entries)
	if log.Count = len(log.Entries); first > 1 {
		log.NextBefore = first
	}
	return log, nil
}

func (v view) auditRow(l *audit.Line) api.AuditRow {
	row, toolType := l.Row, "admin"
	switch l.Kind {
	case covenant.Propose.Kind, covenant.ApproveDraft.Kind:
		toolType = "clause"
	case covenant.RecordTwinEvent.Kind:
		toolType = "query"
	}
	preview, whole := v.preview(l)
	return api.AuditRow{
		LogID: row.LogID(), PrevLogID: covenant.LogID(v.ID, row.Sequence-1), CovenantID: v.ID, Sequence: row.Sequence, AgentID: row.Agent, Actor: l.Actor,
		Tool: l.Tool(), ToolType: toolType, Result: l.Result(), ResultDetail: l.Why, Detail: row.Detail, Beneficiary: row.To,
		Tokens: row.Tokens, Cost: row.Cost, Currency: row.Currency, Net: row.Tokens - row.Cost, Spent: row.Spent,
		StateBefore: cmp.Or(row.Before, row.State), StateAfter: row.State, Timestamp: row.Time, Preview: preview, Withheld: !whole,
		ParamsHash: cmp.Or(row.ParamsHash, covenant.HexSum(row.Preview)), SpecVersion: covenant.SpecVersion, Hash: row.Hash, OperationID: l.Op,
	}
}
