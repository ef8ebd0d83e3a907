package gossip

import (
	"testing"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/state/statetest"
)

func TestAnAnchoredBranchOutlivesItsAuthorsDisk(t *testing.T) {
	t.Parallel()
	all := members(t, 4)
	author, twin, governor, other := all[0], all[1], all[2], all[3]
	twin.secrets = author.secrets
	did, l := author.secrets.DID, author.ledger
	for _, m := range all {
		m.mayAccuse = true
	}
	author.start(governor, other)
	governor.start(author, other)
	other.start(author, governor)
	lost := author.write(chain.Public, "on the branch that the peers have")
	governor.await(lost)
	other.await(lost)
	author.stop()

	twin.start()
	anchored := []identity.ID{twin.write(chain.Public, "one"), twin.write(chain.Public, "two")}
	view := twin.db.Snapshot()
	defer view.Close()
	keepers := []identity.DID{governor.secrets.DID}
	if twin.host.Lodge(twin.context(), chain.HeadOf(view, did), keepers) {
		t.Fatal("the head was lodged with a peer that is not connected")
	}
	twin.stop()
	twin.start(governor)
	for ctx := twin.context(); !twin.host.Lodge(ctx, chain.HeadOf(view, did), keepers); twin.awaitPeer(governor) {
		twin.must(ctx.Err())
	}
	anchoring, _, err := twin.chain.NextAnchor(view)
	twin.must(err)
	twin.stop() // for good
	if governor.has(anchored[0]) {
		t.Error("a spare was readable before its anchor")
	}

	before := len(l.Outcomes)
	statetest.Do(l, did.Actor(""), heads.Anchor, anchoring)
	for _, m := range all {
		for _, out := range l.Outcomes[before:] {
			m.must(m.db.Apply(out.Writes))
		}
	}
	other.await(anchored...)
	author.start()
	author.await(anchored...)
	other.await(author.write(chain.Public, "the chain goes on"))
	governor.must(governor.chain.Grew.Until(governor.context(), func() (bool, error) {
		now := governor.db.Snapshot()
		defer now.Close()
		return len(chain.HaveSpares(now)) == 0, nil
	}))
}
