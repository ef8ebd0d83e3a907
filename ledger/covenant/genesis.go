package covenant

import (
	"cmp"
	"iter"
	"math/big"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Genesis is the one import of a repository's past. Its holders' names are not
// in the ledger; AuditHash commits to the file that has them.
type Genesis struct {
	ID        Label   `json:"import_id"`
	AuditHash Label   `json:"audit_hash"`
	Head      Label   `json:"head"`
	TaxPct    Decimal `json:"genesis_tax_pct"`
	Total     int64   `json:"total_gt"`
}

// Check refuses a tax or a total that is out of range.
func (g Genesis) Check() error {
	if tax := g.TaxPct.Rat(); tax.Cmp(big.NewRat(1, 1)) < 0 || tax.Cmp(big.NewRat(5, 1)) > 0 {
		return refusal.Field("genesis_tax_pct", "must be from 1 to 5")
	}
	if g.Total < 1 || g.Total > identity.MaxAmount {
		return refusal.Invalid.New("nothing_to_import", "the history must earn from 1 to %d genesis tokens, and earns %d", int64(identity.MaxAmount), g.Total)
	}
	return nil
}

// ImportGenesis fixes the genesis tokens and their tax, once and before work begins.
var ImportGenesis = tool[Genesis, None]{
	name: "import_genesis", states: []State{Draft, Open},
	run: func(s *session, g Genesis) (none None, _ error) {
		if s.Genesis.Total > 0 {
			return none, refusal.Conflict.New("already_imported", "a covenant imports its history once, and this one has, as %s", s.Genesis.ID)
		}
		s.Genesis = g
		s.save()
		return none, cmp.Or(s.RequireTwin(), g.Check())
	},
}.op()

// Grant gives a member one allocation of the import.
type Grant struct {
	// Allocation is the place of the line in the import's file, from 0.
	Allocation int64 `json:"allocation"`
	Agent      Label `json:"agent_id,omitzero"`
	GT         int64 `json:"gt_amount"`
}

var grants = state.NewTable[Grant]("covenant-grant") // by covenant/row

var granted = state.NewTable[bool]("covenant-granted") // by covenant/allocation

// IsGranted reports whether an allocation has its holder.
func IsGranted(r state.Reader, covenant string, allocation int64) bool {
	return granted.Has(r, covenant+"/"+state.Seq(allocation))
}

// GrantsAfter yields the grants that came after a row.
func GrantsAfter(r state.Reader, covenant string, row int64) iter.Seq2[string, Grant] {
	return grants.Scan(r, state.Range{Prefix: covenant + "/", From: state.Seq(row + 1)})
}

// GrantGenesis hands an allocation to the member whose it is. Nothing moves it again.
var GrantGenesis = tool[Grant, None]{
	name: "grant_genesis", states: unfrozen,
	run: func(s *session, g Grant) (none None, _ error) {
		m, err := s.member(g.Agent)
		switch {
		case err != nil:
			return none, err
		case m.Status != Admitted:
			return none, refusal.Invalid.New("member_not_active", "the holder is %s, not active", m.Status)
		case IsGranted(s.Tx, s.ID, g.Allocation):
			return none, refusal.Conflict.New("already_paid", "that allocation has been granted")
		case g.Allocation < 0 || g.GT < 1 || g.GT > s.Genesis.Total-s.books.Granted:
			return none, refusal.Field("gt_amount", "must be from 1 to the %d that the import has left", s.Genesis.Total-s.books.Granted)
		}
		m.GT, s.books.Granted, s.books.Moved = m.GT+g.GT, s.books.Granted+g.GT, s.next()
		s.putMember(m)
		granted.Put(s.Tx, s.at(g.Allocation), true)
		grants.Put(s.Tx, s.at(s.next()), g)
		return none, nil
	},
}.op()

// taxed adds the holders' lines to a split, and takes their part from every other line alike.
// The part of someone who has not joined is not levied.
func (g Genesis) taxed(split Split, pcts []*big.Rat, all []Member) (Split, []*big.Rat) {
	others, left := len(pcts), big.NewRat(100, 1)
	for _, m := range all {
		if m.GT > 0 {
			pct := big.NewRat(m.GT, g.Total)
			left.Sub(left, pct.Mul(pct, g.TaxPct.Rat()))
			split, pcts = append(split, Share{Role: RoleGenesis, AgentID: m.ID, Account: m.Account, GT: m.GT}), append(pcts, pct)
		}
	}
	if len(pcts) > others {
		left.Quo(left, big.NewRat(100, 1))
		for _, pct := range pcts[:others] {
			pct.Mul(pct, left)
		}
	}
	return split, pcts
}
