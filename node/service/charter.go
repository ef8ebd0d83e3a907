package service

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hansa-node/hansa/configs"
	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

const amendmentPrefix = "amendment_"

func init() { register(feature{bind: (*Service).bindCharter}) }

func (s *Service) bindCharter() error {
	server.Bind(s.Server, api.GetCharter, func(*server.Call, api.None) (api.Charter, error) {
		return read(s, func(r state.Reader) (api.Charter, error) {
			out := api.Charter{Charter: governance.CharterOf(r), Accepted: s.self(r).Accepted == "", Pause: governance.PauseOf(r)}
			out.PauseSecondsLeft = int64(state.FrozenFor(r) / time.Second)
			if out.Text, _ = governance.AmendedText(r); governance.ConstitutionHash(configs.Constitution) == out.Constitution {
				out.Text = configs.Constitution
			}
			return out, nil
		})
	})
	server.Bind(s.Server, api.AcceptConstitution, func(c *server.Call, a governance.Acceptance) (governance.Member, error) {
		return submit(s, c, governance.Accept, a)
	})
	server.Bind(s.Server, api.CallPause, func(c *server.Call, _ api.None) (governance.PauseState, error) {
		return submit(s, c, governance.Pause, struct{}{})
	})
	s.inbox = append(s.inbox,
		inboxSource{prefix: amendmentPrefix, list: s.amendmentDue, answer: s.answerAmendment},
		inboxSource{prefix: "pause_", list: s.pauseNotices, answer: s.answerPause})
	return nil
}

func (s *Service) amendmentDue(r state.Reader) []api.InboxItem {
	if me := s.self(r); me.Status != governance.Active || me.Accepted == "" {
		return nil
	}
	return []api.InboxItem{{
		ID: amendmentPrefix + governance.CharterOf(r).Constitution, Kind: "amendment", Approve: "accept the new text", Refuse: "stay an observer",
		Title: "The constitution was amended, and this node is an observer until you accept it. Read it with `hansa constitution`",
	}}
}

func (s *Service) answerAmendment(c *server.Call, id string, approve bool, _ string) (string, error) {
	if !approve {
		return "this node stays an observer; you can accept later, or leave with `hansa leave`", nil
	}
	m, err := submit(s, c, governance.Accept, governance.Acceptance{Constitution: strings.TrimPrefix(id, amendmentPrefix)})
	return fmt.Sprintf("accepted; this node's mode is %s", m.InForce()), err
}

func (s *Service) pauseNotices(r state.Reader) (items []api.InboxItem) {
	p := governance.PauseOf(r)
	if p.Paused {
		items = append(items, api.InboxItem{ID: "pause_on", Kind: "pause", Title: fmt.Sprintf("The federation is paused for up to %s more", state.FrozenFor(r).Round(time.Second))})
	}
	if len(p.Calls) > 0 && s.self(r).Is(identity.Governor) && !slices.Contains(p.Calls, s.Secrets.DID) {
		items = append(items, api.InboxItem{
			ID: "pause_call", Kind: "pause", Approve: "join the call", Refuse: "let it lapse",
			Title: fmt.Sprintf("%d of the %d governors that it takes call for an emergency pause, or its renewal", len(p.Calls), p.Needed),
		})
	}
	return items
}

func (s *Service) answerPause(c *server.Call, id string, approve bool, _ string) (string, error) {
	if id != "pause_call" {
		return "", errNotFound(id)
	}
	if !approve {
		return "the call lapses unless other governors join it", nil
	}
	p, err := submit(s, c, governance.Pause, struct{}{})
	if len(p.Calls) > 0 {
		return fmt.Sprintf("%d of the %d governors that it takes have called", len(p.Calls), p.Needed), err
	}
	return "the federation is paused", err
}
