package service

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

const auditPage = 50

func (s *Service) bindCovenantQueries() {
	anyone := func(*server.Call, string) (seat, error) { return seat{}, nil }
	anyMember := func(c *server.Call, id string) (seat, error) {
		return s.asMember(c, id, c.Header.Get(api.HeaderAgentID))
	}
	bindQuery(s, api.GetCovenant, anyone, showCovenant)
	bindQuery(s, api.VerifyAudit, anyone, verifyAudit)
	bindQuery(s, api.GetAudit, anyMember, newestRows)
	bindQuery(s, api.GetBudget, s.asOwner, func(r state.Reader, c covenant.Covenant) api.Budget {
		return api.Budget{CovenantID: c.ID, BudgetLimit: c.Budget, BudgetSpent: covenant.BooksOf(r, c.ID).Spent, Currency: c.Currency}
	})
	bindQuery(s, api.ListCovenantRoster, s.asOwner, func(r state.Reader, c covenant.Covenant) (roster api.Roster) {
		for _, m := range covenant.Members(r, c.ID) {
			roster.Members = append(roster.Members, showMember(c.ID, c.Owner, m))
		}
		return roster
	})
	server.Bind(s.Server, api.GetTokenBalance, func(c *server.Call, ref api.MemberRef) (api.Balance, error) {
		member, err := s.asMember(c, ref.CovenantID, ref.AgentID)
		if err != nil {
			return api.Balance{}, err
		}
		return read(s, func(r state.Reader) (api.Balance, error) {
			m, err := covenant.MemberOf(r, member.Covenant, member.Agent)
			return api.Balance{Confirmed: m.Tokens}, err
		})
	})
}

func bindQuery[Out any](s *Service, action api.Action[api.CovenantRef, Out], as func(*server.Call, string) (seat, error), show func(state.Reader, covenant.Covenant) Out) {
	server.Bind(s.Server, action, func(c *server.Call, ref api.CovenantRef) (out Out, err error) {
		if _, err := as(c, ref.CovenantID); err != nil {
			return out, err
		}
		return read(s, func(r state.Reader) (Out, error) {
			terms, err := covenant.Get(r, ref.CovenantID)
			if err != nil {
				return out, err
			}
			return show(r, terms), nil
		})
	})
}

func showCovenant(r state.Reader, c covenant.Covenant) api.CovenantReply {
	words, _ := covenantText.Get(r, c.Text)
	if words.Audience != covenantAudience(c.ID) {
		words.Body = covenantWords{} // an owner cannot show another covenant's words by citing them
	}
	return api.CovenantReply{Covenant: api.Covenant{
		ID: c.ID, Version: "ACP@1.0", SpaceType: c.SpaceType, UnitName: c.UnitName(), Title: words.Body.Title, State: c.State,
		OwnerID: c.Owner, OwnerPct: c.OwnerPct, PlatformPct: c.PlatformPct, PoolPct: c.PoolPct,
		BudgetLimit: c.Budget, Currency: c.CostCurrency(), CostWeight: 1, CreatedAt: c.CreatedAt, UpdatedAt: c.UpdatedAt,
	}}
}

func showMember(id, owner string, m covenant.Member) api.CovenantMember {
	return api.CovenantMember{CovenantID: id, AgentID: m.ID, TierID: m.Tier, IsOwner: m.ID == owner, Status: m.Status, JoinedAt: m.JoinedAt, Tokens: m.Tokens}
}

type auditRow = covenant.Row[jsontext.Value]

func rowIn(result state.Result) auditRow {
	var entry struct {
		Result auditRow `json:"result"`
	}
	_ = json.Unmarshal(result.Entry, &entry) // a row that cannot be read fails verification
	return entry.Result
}

func newestRows(r state.Reader, c covenant.Covenant) (log api.AuditLog) {
	for n := covenant.BooksOf(r, c.ID).Rows; n > 0 && log.Count < auditPage; n, log.Count = n-1, log.Count+1 {
		index, _ := covenant.RowIndex(r, c.ID, n)
		result, _ := state.LogAt(r, index)
		log.Entries = append(log.Entries, rowIn(result))
	}
	return log
}

func verifyAudit(r state.Reader, c covenant.Covenant) api.AuditVerdict {
	verdict, books := api.AuditVerdict{CovenantID: c.ID}, covenant.BooksOf(r, c.ID)
	n, prev := int64(1), covenant.FirstPrev
	next, _ := covenant.RowIndex(r, c.ID, n)
	for index, result := range state.Log(r, next) {
		if n > books.Rows {
			break
		}
		if index != next {
			continue
		}
		row := rowIn(result)
		if row.Sequence != n || row.PrevLogID != prev || row.Hash != row.Sum() {
			verdict.Violations = append(verdict.Violations, fmt.Sprintf("row %d does not match its hash or place", n))
		}
		n, prev = n+1, row.LogID
		next, _ = covenant.RowIndex(r, c.ID, n)
	}
	if prev != books.LastLog {
		verdict.Violations = append(verdict.Violations, "the log does not end at the covenant's last row")
	}
	verdict.Valid = len(verdict.Violations) == 0
	return verdict
}
