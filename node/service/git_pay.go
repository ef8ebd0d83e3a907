package service

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/store"
	"github.com/hansa-node/hansa/ledger/twin"
)

// owed is merged work, or an allocation of the import, that has not been paid. It is kept in the vault.
type owed struct {
	// Its author is known by one of these.
	Email      string `json:"email,omitzero"`
	PlatformID string `json:"platform_id,omitzero"`
	// Sole is set if nobody else earned by the same commit.
	Sole  bool           `json:"sole,omitzero"`
	Merge covenant.Merge `json:"merge,omitzero"`
	Grant covenant.Grant `json:"grant,omitzero"`
	Words covenant.Words `json:"words,omitempty"`
}

func owedPrefix(id string) string { return "git-owed/" + id + "/" }

func (o owed) key(id string) string {
	return owedPrefix(id) + cmp.Or(string(o.Merge.Mark), state.Seq(o.Grant.Allocation))
}

// mark names some work in the ledger, and gives nothing to test guesses against.
func (t *twins) mark(parts ...string) covenant.Label {
	return covenant.Label(covenant.NewID("", t.Secrets.Tag(append([]string{"git-mark"}, parts...)...)))
}

func (t *twins) putOwed(w state.Writer, id string, debts []owed) (err error) {
	for _, debt := range debts {
		err = cmp.Or(err, putPrivate(t.vault, w, debt.key(id), debt))
	}
	return err
}

// Who said whose an email address is, or who asked for a commit to be merged.
const byOwner, byForge, byPull = "owner", "forge", "request"

func (t *twins) aliasKey(id, by, name string) string {
	return "git-alias/" + string(t.mark(id, by, strings.ToLower(strings.TrimSpace(name))))
}

// learn stores the platform ids of some email addresses or commits.
func (t *twins) learn(id, by string, ids map[string]string) error {
	for _, platformID := range ids {
		if err := requireText("platform id", platformID, maxPlatformID); err != nil {
			return err
		}
	}
	for names := range slices.Chunk(slices.Collect(maps.Keys(ids)), 500) {
		if err := t.vault.update(func(w state.Writer) (err error) {
			for _, name := range names {
				err = cmp.Or(err, putPrivate(t.vault, w, t.aliasKey(id, by, name), strings.TrimSpace(ids[name])))
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// roll is a covenant's active members, by platform id in lower case.
type roll map[string]covenant.Member

func (r roll) of(platformID string) covenant.Member { return r[strings.ToLower(platformID)] }

func (t *twins) roll(r state.Reader, f *follower, id string) (roll, error) {
	all := roll{}
	for _, m := range covenant.Members(r, id) {
		if m.Status != covenant.Admitted {
			continue
		}
		if f.platformIDs[m.Sealed] == "" {
			who, err := t.unseal(r, id, m.Sealed)
			if err != nil {
				return nil, err
			}
			f.platformIDs[m.Sealed] = strings.ToLower(who.PlatformID)
		}
		// Of two spellings, the first to join keeps the name.
		if other, taken := all[f.platformIDs[m.Sealed]]; !taken || m.JoinedAt.Before(other.JoinedAt) {
			all[f.platformIDs[m.Sealed]] = m
		}
	}
	return all, nil
}

// author returns the platform id that work belongs to. The owner's word comes first, then
// the address itself, and then the forge's. A pull request's author gets only what nobody else is known for.
func (t *twins) author(r state.Reader, id string, members roll, o owed) (string, error) {
	if o.PlatformID != "" {
		return o.PlatformID, nil
	}
	own := twin.PlatformID(o.Email)
	switch said, err := private[string](t.vault, r, t.aliasKey(id, byOwner, o.Email)); {
	case said != "" || err != nil:
		return said, err
	case members.of(o.Email).ID != "":
		return o.Email, nil
	case members.of(own).ID != "" || own != "email:"+o.Email:
		return own, nil
	}
	login, err := private[string](t.vault, r, t.aliasKey(id, byForge, o.Email))
	if login == "" && err == nil && o.Sole {
		login, err = private[string](t.vault, r, t.aliasKey(id, byPull, string(o.Merge.Commit)))
	}
	return cmp.Or(login, own), err
}

// debt is what is owed, with how it stands now.
type debt struct {
	owed
	who string
	// due is set, with the member to pay, if the ledger would take it now.
	due, paid bool
}

func (t *twins) debts(f *follower, id string) ([]debt, error) {
	return read(t.Service, func(r state.Reader) (all []debt, _ error) {
		var members roll
		b, err := t.boundIn(r, id)
		tiers := maps.Collect(covenant.Tiers(r, id))
		for key := range vaultRows.All(r, owedPrefix(id)) {
			var d debt
			if members == nil && err == nil {
				members, err = t.roll(r, f, id)
			}
			if err == nil {
				d.owed, err = private[owed](t.vault, r, owedPrefix(id)+key)
			}
			if err == nil {
				d.who, err = t.author(r, id, members, d.owed)
			}
			if err != nil {
				break
			}
			m := members.of(d.who)
			if d.due = m.ID != "" && d.who != twin.Skip && !b.frozen(); d.Grant.GT > 0 {
				d.Grant.Agent, d.paid = covenant.Label(m.ID), covenant.IsGranted(r, id, d.Grant.Allocation)
			} else {
				d.Merge.Author, d.paid = covenant.Label(m.ID), covenant.MergeRow(r, id, d.Merge.Mark) != 0
				d.due = d.due && b.State == covenant.Active
			}
			if _, exists := tiers[string(d.Merge.Tier)]; !exists {
				d.Merge.Tier = ""
			}
			all = append(all, d)
		}
		return all, err
	})
}

// discharge has the ledger pay one debt, and returns the tokens of its row.
func (t *twins) discharge(ctx context.Context, owner seat, o owed) (_ int64, err error) {
	defer store.Catch(&err)
	if o.Grant.GT > 0 {
		_, err := perform(t.covenants, ownCall(ctx), owner, covenant.GrantGenesis, errand[covenant.Grant]{params: o.Grant})
		return 0, err
	}
	row, err := perform(t.covenants, ownCall(ctx), owner, covenant.CreditMerge, errand[covenant.Merge]{params: o.Merge, words: o.Words})
	return row.Tokens, err
}

// pay pays what is owed to those who are members by now. The caller holds f.mu.
func (t *twins) pay(ctx context.Context, f *follower, id string) (tokens int64, _ error) {
	const atOnce = 64
	if _, waiting := t.Ledger.IsPending(f.stalled); waiting {
		return 0, &ledger.Pending{Op: f.stalled}
	}
	b, unbound := t.bound(id)
	debts, err := t.debts(f, id)
	if err = cmp.Or(unbound, err); err != nil {
		return 0, err
	}
	debts = slices.DeleteFunc(debts, func(d debt) bool { return !d.paid && (!d.due || f.refused[d.key(id)]) })
	for some := range slices.Chunk(debts, atOnce) {
		var calls sync.WaitGroup
		awards, errs := make([]int64, len(some)), make([]error, len(some))
		for i, d := range some {
			if !d.paid {
				calls.Go(func() { awards[i], errs[i] = t.discharge(ctx, b.owner(), d.owed) })
			}
		}
		calls.Wait()
		var failed error
		if err := t.vault.update(func(w state.Writer) error {
			for i, d := range some {
				refused, _ := errors.AsType[*refusal.Error](errs[i])
				switch pending, _ := errors.AsType[*ledger.Pending](errs[i]); {
				case errs[i] == nil || refusal.Code(errs[i]) == "already_paid":
					vaultRows.Delete(w, d.key(id))
					tokens += awards[i]
				case refused != nil && refused.Class == refusal.Invalid:
					f.refused[d.key(id)] = true
					t.Log.Warn("merged work was refused, and waits for the next sync", "covenant", id, "err", errs[i])
				case pending != nil:
					f.stalled, failed = pending.Op, pending
				default:
					failed = errs[i]
				}
			}
			return nil
		}); err != nil || failed != nil {
			return tokens, cmp.Or(err, failed)
		}
	}
	return tokens, nil
}

// payNow is pay for a caller who does not hold the lock.
func (t *twins) payNow(ctx context.Context, id string) (tokens int64, _ error) {
	err := t.withBook(id, func(f *follower) (err error) {
		tokens, err = t.pay(ctx, f, id)
		return err
	})
	return tokens, err
}

// payBeforeLock keeps a member who has only just joined from losing its work to the snapshot.
func (t *twins) payBeforeLock(ctx context.Context, id string) error {
	_, err := t.payNow(ctx, id)
	if errors.As(err, new(*ledger.Pending)) {
		return refusal.Unavailable.New("work_unpaid", "merged work waits for a quorum to pay it; lock the covenant after that").After(1)
	} else if refusal.Code(err) == "no_git_twin" {
		return nil
	}
	return err
}
