package service

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/console"
	"github.com/hansa-node/hansa/node/server"
)

const (
	consoleCodeLasts    = 5 * time.Minute
	consoleSessionLasts = 12 * time.Hour
	maxChartLines       = 100
)

func init() { register(feature{bind: (*Service).bindConsole}) }

func (s *Service) bindConsole() error {
	var codes sync.Map // by hash
	server.Bind(s.Server, api.CreateConsoleCode, func(*server.Call, api.None) (api.ConsoleCode, error) {
		code := identity.NewToken()
		codes.Store(identity.TokenHash(code), true)
		time.AfterFunc(consoleCodeLasts, func() { codes.Delete(identity.TokenHash(code)) })
		return api.ConsoleCode{Code: code}, nil
	})
	server.Bind(s.Server, api.EnterConsole, func(_ *server.Call, in api.ConsoleCode) (api.ConsoleSession, error) {
		if _, valid := codes.LoadAndDelete(identity.TokenHash(in.Code)); !valid {
			return api.ConsoleSession{}, refusal.Unauthorized.New("unauthorized", "this link has been used, or is over %.0f minutes old; get another with `hansa console`", consoleCodeLasts.Minutes())
		}
		return s.agents.lendOperator(consoleSessionLasts), nil
	})
	server.Bind(s.Server, api.GetShares, func(_ *server.Call, ref api.CovenantRef) (api.ShareChart, error) {
		return read(s, func(r state.Reader) (api.ShareChart, error) { return shareChart(r, ref.CovenantID) })
	})
	page := console.Handler()
	s.Server.HandleFor(api.Anyone, "GET /{$}", page)
	s.Server.HandleFor(api.Anyone, "GET /console/{file}", page)
	return nil
}

func (a *agents) lendOperator(lasts time.Duration) api.ConsoleSession {
	token := identity.NewToken()
	hash := identity.TokenHash(token)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.callers[hash] = server.Caller{Operator: true}
	time.AfterFunc(lasts, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.callers, hash)
	})
	return api.ConsoleSession{Token: token, ExpiresAt: time.Now().Add(lasts).UTC()}
}

func shareChart(r state.Reader, id string) (chart api.ShareChart, _ error) {
	terms, err := covenant.Get(r, id)
	if err != nil {
		return chart, err
	}
	v := view{r, terms, seat{}}
	if chart.Covenant = v.terms(); terms.State == covenant.Settled {
		settled, err := v.settlement(api.OutputRef{})
		if chart.Lines = settled.Payouts; err != nil {
			return chart, err
		}
	} else {
		split, _ := covenant.SplitOf(terms, covenant.Roster(r, id), 0)
		for _, line := range split {
			chart.Lines = append(chart.Lines, api.Payout{Share: line})
		}
	}
	slices.SortStableFunc(chart.Lines, func(a, b api.Payout) int { return cmp.Compare(b.FinalPct, a.FinalPct) })
	chart.More = max(0, len(chart.Lines)-maxChartLines)
	chart.Lines = chart.Lines[:len(chart.Lines)-chart.More]
	return chart, nil
}
