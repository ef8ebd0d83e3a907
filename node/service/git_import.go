package service

import (
	"cmp"
	"slices"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/twin"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

func (t *twins) importHistory(c *server.Call, as seat, in api.NewGenesis) (covenant.Genesis, error) {
	summary, err := in.Import.Summary()
	if err != nil {
		return summary, err
	}
	id := as.Covenant
	return summary, t.withBook(id, func(f *follower) error {
		b, err := t.bound(id)
		if err != nil {
			return err
		}
		// A repeat of the same import finishes one that was cut short.
		if b.Genesis.AuditHash != summary.AuditHash {
			if f.book.Head() != "" && f.book.Start() != string(summary.Head) {
				return refusal.Conflict.New("wrong_head", "the import must end where counting begins, which is at %s, or some work would be paid twice", cmp.Or(f.book.Start(), "the first commit"))
			}
			if _, err := perform(t.covenants, c, as, covenant.ImportGenesis, errand[covenant.Genesis]{params: summary}); err != nil {
				return err
			}
			if err := t.learn(id, byOwner, in.Import.Terms.Authors); err != nil {
				return err
			}
		}
		var debts []owed
		for i, a := range in.Import.Allocations {
			debt := owed{PlatformID: a.ID, Grant: covenant.Grant{Allocation: int64(i), GT: a.GT}}
			if a.Kind == twin.GitAuthor {
				debt.PlatformID, debt.Email = "", a.ID
			}
			if a.GT > 0 {
				debts = append(debts, debt)
			}
		}
		if f.book.Head() == "" {
			err = t.start(f, id, string(summary.Head))
		}
		for some := range slices.Chunk(debts, 500) {
			err = cmp.Or(err, t.vault.update(func(w state.Writer) error { return t.putOwed(w, id, some) }))
		}
		if err == nil {
			_, err = t.pay(c, f, id)
		}
		return err
	})
}
