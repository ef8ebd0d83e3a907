package quorum

import (
	"bytes"
	"testing"

	"github.com/cometbft/cometbft/crypto/ed25519"
	sm "github.com/cometbft/cometbft/state"
	"github.com/cometbft/cometbft/types"

	"github.com/hansa-node/hansa/ledger/state/statetest"
)

// Stepping through the heights since the set was stored would move its proposer on.
func TestLoadingValidatorsDoesNotStepThroughEarlierHeights(t *testing.T) {
	a := statetest.Must(OpenArchive(t.TempDir()))
	defer a.Close()
	genesis := &types.GenesisDoc{ChainID: "test"}
	for range 4 {
		genesis.Validators = append(genesis.Validators, types.GenesisValidator{PubKey: ed25519.GenPrivKey().PubKey(), Power: power})
	}
	s := statetest.Must(sm.MakeGenesisState(genesis))
	const late = 90_000
	for _, s.LastBlockHeight = range []int64{0, late - 2} { // a state stores the set of two heights on
		if err := a.states.Save(s); err != nil {
			t.Fatal(err)
		}
	}
	got := statetest.Must(a.states.LoadValidators(late))
	if !bytes.Equal(got.Hash(), s.Validators.Hash()) || !bytes.Equal(got.GetProposer().Address, s.Validators.GetProposer().Address) {
		t.Errorf("loaded %v, and stored %v", got, s.Validators)
	}
}
