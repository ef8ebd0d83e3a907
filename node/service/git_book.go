package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/twin"
	"github.com/hansa-node/hansa/ledger/twin/git"
	"github.com/hansa-node/hansa/node/api"
)

// withBook runs use with a bound covenant's follower locked, and its book loaded.
func (t *twins) withBook(id string, use func(*follower) error) error {
	if _, err := t.bound(id); err != nil {
		return err
	}
	f := t.follower(id)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.book == nil {
		book := &twin.Book{}
		f.pages = 0
		if err := t.DB.View(func(r state.Reader) error {
			for _, page := range twinPages.All(r, id+"/") {
				book.Add(page)
				f.pages++
			}
			return nil
		}); err != nil {
			return err
		}
		f.book = book
	}
	return use(f)
}

// store keeps the page that the book has just taken, together with what it made owed.
func (t *twins) store(f *follower, id string, page twin.Page, debts []owed) error {
	err := t.vault.update(func(w state.Writer) error {
		twinPages.Put(w, id+"/"+state.Seq(f.pages), page)
		return t.putOwed(w, id, debts)
	})
	if f.pages++; err != nil {
		f.book = nil
	}
	return err
}

func (t *twins) start(f *follower, id, commit string) error {
	if !git.IsHash(commit) {
		return refusal.Field("commit", "must be the whole name of a commit")
	}
	if f.book.Start() == commit {
		return nil
	}
	page := twin.Page{Commit: commit, Start: true}
	f.book.Add(page)
	return t.store(f, id, page, nil)
}

// keeper is the [twin.Keeper] of one covenant.
type keeper struct {
	*twins
	id string
}

func (k keeper) Find(_ context.Context, commits []string) (found string, begun bool, _ error) {
	err := k.withBook(k.id, func(f *follower) error {
		if i := slices.IndexFunc(commits, f.book.Holds); i >= 0 {
			found = commits[i]
		}
		begun = f.book.Head() != ""
		return nil
	})
	return found, begun, err
}

func (k keeper) Apply(ctx context.Context, changes []twin.Change) error {
	_, err := k.addChanges(ctx, k.id, changes)
	return err
}

// useSource refuses work that a covenant cannot take from a source, and otherwise makes that its source.
func (t *twins) useSource(id, source string) error {
	b, err := t.bound(id)
	if err = cmp.Or(err, b.countedBy(source)); err != nil || b.Source == source {
		return err
	}
	return t.changeRow(id, func(row *twinRow) { row.Source = source })
}

func (t *twins) addChanges(ctx context.Context, id string, changes []twin.Change) (out api.Synced, _ error) {
	err := t.withBook(id, func(f *follower) (err error) {
		for _, change := range changes {
			if f.book.Holds(change.Commit) {
				continue
			}
			if err := change.Check(); err != nil {
				return err
			}
			if err := t.useSource(id, fromClone); err != nil {
				return err
			}
			page, earned, err := f.book.Enter(change)
			if err != nil {
				return err
			}
			var debts []owed
			sole := !slices.ContainsFunc(earned, func(e twin.Earning) bool { return e.Email != earned[0].Email })
			for _, e := range earned {
				work := covenant.Merge{Mark: t.mark(id, change.Commit, e.Email, string(e.Tier)), Commit: covenant.Label(change.Commit), Tier: e.Tier, Units: covenant.Int(e.Units)}
				debts, out.Units = append(debts, owed{Email: e.Email, Sole: sole, Merge: work, Words: covenant.Words{"summary": change.Title}}), out.Units+e.Units
			}
			if err := t.store(f, id, page, debts); err != nil {
				return err
			}
			if out.Changes++; change.Oversize {
				out.Oversize = append(out.Oversize, change.Commit)
			}
		}
		clear(f.refused)
		out.Tokens, err = t.pay(ctx, f, id)
		return err
	})
	return out, err
}
