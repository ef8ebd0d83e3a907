package service

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/governance/conduct"
	"github.com/hansa-node/hansa/governance/review"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/memory/search"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

// An argument is a duplicate if it shares so much with one of the last few: the
// agent's own, or another's that is long enough not to be alike by chance.
const duplicateShare, duplicateReach, duplicateTerms = 0.85, 16, 12

func init() { register(feature{bind: (*Service).bindReviews, rules: review.Rules}) }

func (s *Service) bindReviews() error {
	server.Bind(s.Server, api.ReviewMemory, s.reviewMemory)
	server.Bind(s.Server, api.GetThread, s.getThread)
	server.Bind(s.Server, api.CallFoul, func(c *server.Call, in api.Foul) (review.Whistle, error) {
		found, err := readRecord(s, c, memory.Kind, memory.IDPrefix, in.ID)
		if err != nil {
			return review.Whistle{}, err
		}
		return submit(s, c, review.Foul, review.Whistle{Claim: memory.ClaimOf(found), Agent: in.Agent})
	})
	return nil
}

func (s *Service) reviewMemory(c *server.Call, in api.NewReview) (memory.Turn, error) {
	found, err := readRecord(s, c, memory.Kind, memory.IDPrefix, in.ID)
	opinion := review.Opinion{Claim: memory.ClaimOf(found), Stance: in.Stance, Evidence: in.Evidence}
	if err := cmp.Or(opinion.Check(), err); err != nil {
		return memory.Turn{}, err
	}
	if in.Argument != "" {
		readers := found.Recipients
		if found.Audience == chain.Sealed && found.Author != s.actor(c) {
			readers = append(slices.DeleteFunc(readers, func(a identity.Actor) bool { return a == s.actor(c) }), found.Author)
		}
		words, err := recordFor(s, c, memory.ArgumentKind, found.Audience, readers, in.Argument)
		if err != nil {
			return memory.Turn{}, err
		}
		opinion.Argument = words.ID
		if opinion.Duplicate, err = read(s, func(r state.Reader) (bool, error) { return repeats(r, opinion.Claim, s.actor(c), in.Argument), nil }); err != nil {
			return memory.Turn{}, err
		}
	}
	turn, err := submit(s, c, review.Review, opinion)
	return memory.Turn{Turn: turn, Text: in.Argument}, err
}

func repeats(r state.Reader, claim review.Claim, by identity.Actor, argument string) bool {
	for _, turn := range review.Turns(r, claim, max(review.ThreadOf(r, claim).Turns-duplicateReach, 0)) {
		share, terms := search.Similarity(argument, memory.TurnOf(r, turn, by).Text)
		if share >= duplicateShare && (turn.By == by || terms >= duplicateTerms) {
			return true
		}
	}
	return false
}

func (s *Service) getThread(c *server.Call, q api.ThreadQuery) (api.Thread, error) {
	found, err := readRecord(s, c, memory.Kind, memory.IDPrefix, q.ID)
	limit, position, pageErr := pageOf(q.Paging)
	if err := cmp.Or(pageErr, err); err != nil {
		return api.Thread{}, err
	}
	return read(s, func(r state.Reader) (api.Thread, error) {
		claim, size := memory.ClaimOf(found), 0
		out := api.Thread{Thread: review.ThreadOf(r, claim), Paused: conduct.Stopped(r, claim.Thread())}
		for _, turn := range review.Turns(r, claim, position) {
			told := memory.TurnOf(r, turn, s.actor(c))
			out.Items, position, size = append(out.Items, told), turn.Number, size+len(told.Text)
			if len(out.Items) == limit || size > maxPageBytes {
				break
			}
		}
		out.NextCursor = state.Seq(position)
		return out, nil
	})
}

// nameAuthor adds to a ruling on a claim the claim's author, which the ledger cannot look up.
func (s *Service) nameAuthor(c *server.Call, m *governance.Motion) (err error) {
	ruling, malformed := identity.Unmarshal[review.Ruling](m.Change)
	if m.Kind != review.KindRuling || malformed != nil || ruling.Author != "" || !strings.HasPrefix(ruling.Subject, memory.IDPrefix) {
		return nil
	}
	found, err := readRecord(s, c, memory.Kind, memory.IDPrefix, ruling.Subject)
	if ruling.Author = found.Author; err == nil {
		m.Change, err = identity.Marshal(ruling)
	}
	return err
}
