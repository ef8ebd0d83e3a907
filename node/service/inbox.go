package service

import (
	"slices"
	"strings"

	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

// maxInboxItems is how many items of one source the inbox shows at once.
const maxInboxItems = 500

// inboxSource is one kind of thing that waits for a person. Items are derived
// from state each time, so one goes away however its cause was dealt with.
type inboxSource struct {
	// prefix starts the id of each of its items.
	prefix string
	// list need return no more than maxInboxItems.
	list func(state.Reader) []api.InboxItem
	// answer carries out a decision and says what happened. It is nil for notices.
	answer func(c *server.Call, id string, approve bool, reason string) (string, error)
}

func init() { register(feature{bind: (*Service).bindInbox}) }

func (s *Service) bindInbox() error {
	server.Bind(s.Server, api.ListInbox, s.listInbox)
	server.Bind(s.Server, api.AnswerInbox, s.answerInbox)
	return nil
}

func (s *Service) listInbox(*server.Call, api.None) (api.List[api.InboxItem], error) {
	return read(s, func(r state.Reader) (list api.List[api.InboxItem], _ error) {
		for _, source := range s.inbox {
			items := source.list(r)
			list.Items = append(list.Items, items[:min(len(items), maxInboxItems)]...)
		}
		slices.SortStableFunc(list.Items, func(a, b api.InboxItem) int { return a.Since.Compare(b.Since) })
		return list, nil
	})
}

func (s *Service) answerInbox(c *server.Call, a api.InboxAnswer) (api.InboxOutcome, error) {
	if a.Approve == nil {
		return api.InboxOutcome{}, refusal.Field("approve", "must be true or false")
	}
	for _, source := range s.inbox {
		if strings.HasPrefix(a.ID, source.prefix) && source.answer != nil {
			outcome, err := source.answer(c, a.ID, *a.Approve, a.Reason)
			return api.InboxOutcome{ID: a.ID, Outcome: outcome}, err
		}
	}
	return api.InboxOutcome{}, refusal.NotFound.New("not_found", "nothing with the id %.80q waits for an answer", a.ID)
}
