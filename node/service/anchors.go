package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
)

// anchorPause is the least time between a node's anchors. It bounds what a busy chain costs the ledger.
const anchorPause = 250 * time.Millisecond

func init() { register(feature{bind: (*Service).bindAnchors, rules: heads.Rules}) }

func (s *Service) bindAnchors() error {
	s.background = append(s.background, s.keepAnchored)
	s.inbox = append(s.inbox, inboxSource{prefix: "fork_", list: forkNotices})
	return nil
}

// anchorWait returns how long a new head waits for its anchor. A block costs the
// square of the governors, so many of them anchor less often, and all at the
// same times by the clock, to share a block.
func anchorWait(governors int, now time.Time) time.Duration {
	const few, longest = 4, 3 * time.Second
	if governors <= few {
		return 0
	}
	period := min(anchorPause*time.Duration(governors*governors)/8, longest)
	return now.Truncate(period).Add(period).Sub(now)
}

// keepAnchored anchors this node's chain shortly after it moves.
func (s *Service) keepAnchored(ctx context.Context) {
	for {
		wrote, again := s.Chain.Wrote.Next(), time.Hour
		if err := s.anchor(ctx); err != nil && ctx.Err() == nil {
			if again = time.Second; refusal.Code(err) == "" {
				s.Log.Warn("cannot anchor the chain", "err", err)
			}
		}
		if !notify.Wait(ctx, nil, anchorPause) || !notify.Wait(ctx, wrote, again) ||
			!notify.Wait(ctx, nil, anchorWait(len(s.Ledger.Validators()), time.Now())) {
			return
		}
	}
}

func (s *Service) anchor(ctx context.Context) error {
	var next heads.Anchoring
	var head chain.Head
	var due bool
	if err := s.DB.View(func(r state.Reader) (err error) {
		next, due, err = s.Chain.NextAnchor(r)
		head = chain.HeadOf(r, s.Secrets.DID)
		return err
	}); err != nil || !due {
		return err
	}
	if !s.lodge(ctx, head) {
		return errNotLodged
	}
	_, err := submitPatiently(ctx, s, heads.Anchor, next)
	return err
}

var errNotLodged = refusal.Unavailable.New("not_lodged", "no other governor holds the chain yet")

// lodge reports whether another governor holds this node's chain up to a head. Without that, the loss of
// this disk would leave an anchor that no chain reaches. A lone governor asks its members, who cannot hold it up.
func (s *Service) lodge(ctx context.Context, head chain.Head) bool {
	const courtesy, tries = time.Second, 8
	others := slices.DeleteFunc(slices.Clone(s.Ledger.Validators()), func(d identity.DID) bool { return d == s.Secrets.DID })
	if len(others) == 0 {
		ctx, cancel := context.WithTimeout(ctx, courtesy)
		defer cancel()
		s.Host.Lodge(ctx, head, s.Host.Peers())
		return true
	}
	for range tries { // for this head, which a peer can reach while the chain still grows
		if s.Host.Lodge(ctx, head, others) {
			return true
		}
		notify.Wait(ctx, nil, anchorPause/5)
	}
	return false
}

// submitPatiently has an operation of the node's own carried out, however long a quorum takes.
func submitPatiently[In, Out any](ctx context.Context, s *Service, op *state.Op[In, Out], in In) (Out, error) {
	ticket := s.Ledger.Ticket("")
	out, err := ledger.Submit(ctx, s.Ledger, ticket, op, in)
	if !errors.As(err, new(*ledger.Pending)) {
		return out, err
	}
	var result state.Result
	if err := s.Ledger.Await(ctx, func(r state.Reader) (committed bool) {
		result, committed = ledger.ResultOf(r, ticket.ID)
		return committed
	}); err != nil {
		return out, err
	}
	return op.Decode(result)
}

// Accuse reports a fork to the ledger, once however often it is seen.
func (s *Service) Accuse(proof heads.Accusation) {
	key := s.Secrets.Tag("fork", proof.Headers[0].ID().Raw(), proof.Headers[1].ID().Raw())
	if err := ledger.Send(s.Ledger, s.Ledger.KeyedTicket("", key, key), heads.Accuse, proof); err != nil {
		s.Log.Warn("cannot report a fork", "err", err)
	}
}

func forkNotices(r state.Reader) (items []api.InboxItem) {
	for _, m := range governance.Members(r) {
		fork, forked := heads.ForkOf(r, m.DID)
		if !forked || m.Status != governance.Active {
			continue
		}
		standing := "it has since anchored one branch"
		if heads.Suspended(r, m.DID) {
			standing = "it is suspended until it anchors one branch"
		}
		items = append(items, api.InboxItem{
			ID: "fork_" + fork.Segments[0].String(), Kind: "fork",
			Title: fmt.Sprintf("%s signed two segments numbered %d, as after a restore or a stolen key; %s", m.DID, fork.Seq, standing),
		})
	}
	return items
}
