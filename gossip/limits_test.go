package gossip

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/state/statetest"
)

func TestANoisyMemberUsesUpOnlyItsOwnRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l limits
		start := time.Now()
		for range 5 * requestRate {
			l.admit(t.Context(), "noisy")
		}
		held := time.Since(start)
		if !l.admit(t.Context(), "quiet") || time.Since(start) != held || held.Round(time.Second) != 3*time.Second {
			t.Errorf("the noisy one was held for %s, and the quiet one for %s", held, time.Since(start)-held)
		}
	})
}

func TestAPeerTakesNoMoreOfAChainThanItsQuota(t *testing.T) {
	all := members(t, 2)
	author, reader, l := all[0], all[1], all[0].ledger
	before := len(l.Outcomes)
	l.Carry(statetest.Propose(l, governance.KindParams, map[string]state.Quota{"chain_quota": {Burst: 1 << 20, PerHour: 4096}}))
	for _, out := range l.Outcomes[before:] { // the author ignores the vote
		reader.must(reader.db.Apply(out.Writes))
	}
	author.start()
	reader.start()
	within, over := author.write(chain.Public, strings.Repeat("x", 600<<10)), author.write(chain.Public, strings.Repeat("y", 600<<10))
	view := author.db.Snapshot()
	defer view.Close()
	_, err := reader.chain.Ingest(author.chain.Range(view, reader.secrets.DID, author.secrets.DID, 1))
	if !errors.Is(err, chain.ErrNotYet) || !reader.has(within) || reader.has(over) {
		t.Errorf("the reader has the first: %v, and the second: %v; %v", reader.has(within), reader.has(over), err)
	}
}
