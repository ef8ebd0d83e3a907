package service

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/twin"
	"github.com/hansa-node/hansa/ledger/twin/git"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

func (v view) repository() api.Repository {
	words := v.words(v.Twin.Note)
	return api.Repository{URL: words["git_twin_url"], Binding: covenant.Binding{Provider: v.Twin.Provider}, Config: words["git_twin_config_json"]}
}

// bound is a covenant with a repository, as it stood at one moment.
type bound struct {
	covenant.Covenant
	api.Repository
	twinRow
	rows int64
}

func (b bound) owner() seat { return seat{Covenant: b.ID, Agent: b.Owner} }

func (b bound) rules() (twin.Rules, error) { return twin.ParseRules(b.Config, b.SpaceType) }

func (b bound) frozen() bool { return b.State == covenant.Locked || b.State == covenant.Settled }

// countedBy refuses work from a source unless the covenant can take it.
func (b bound) countedBy(source string) error {
	if b.frozen() {
		return refusal.Invalid.New("wrong_state", "step2: the covenant is %s, and work earns nothing now", b.State)
	}
	if b.Source != "" && b.Source != source {
		return refusal.Conflict.New("other_source", "this covenant's work is counted by %s; %s could pay the same work again", b.Source, source)
	}
	return nil
}

func (t *twins) boundIn(r state.Reader, id string) (bound, error) {
	terms, err := covenant.Get(r, id)
	if err == nil && terms.Home != t.Secrets.DID {
		err = refusal.Forbidden.New("not_home", "only the owner's node, %s, follows the covenant's repository", terms.Home)
	}
	row, _ := twinRows.Get(r, terms.ID)
	return bound{terms, view{Reader: r, Covenant: terms}.repository(), row, covenant.BooksOf(r, terms.ID).Rows}, cmp.Or(err, terms.RequireTwin())
}

func (t *twins) bound(id string) (bound, error) {
	return read(t.Service, func(r state.Reader) (bound, error) { return t.boundIn(r, id) })
}

// allBound returns the covenants that are bound to a repository, or to any for "".
func (t *twins) allBound(url string) ([]bound, error) {
	return read(t.Service, func(r state.Reader) (all []bound, _ error) {
		for id := range twinRows.All(r, "") {
			if b, err := t.boundIn(r, id); err == nil && (url == "" || twin.SameRepository(url, b.URL)) {
				all = append(all, b)
			}
		}
		return all, nil
	})
}

func (t *twins) changeRow(id string, change func(*twinRow)) error {
	defer t.changing.lock(id)()
	return t.DB.Update(func(w state.Writer) error {
		row, _ := twinRows.Get(w, id)
		change(&row)
		twinRows.Put(w, id, row)
		return nil
	})
}

func (t *twins) bind(c *server.Call, as seat, in api.NewRepository) (api.Health, error) {
	e := errand[covenant.Binding]{}
	if in.URL != "" {
		_, badRules := twin.ParseRules(in.Config, "")
		if git.Redact(in.URL) != in.URL {
			return api.Health{}, refusal.Field("git_twin_url", "must have no name or password in it, since members read it")
		}
		if err := cmp.Or(in.Check(), badRules, t.changeRow(as.Covenant, func(*twinRow) {})); err != nil {
			return api.Health{}, err
		}
		e.params, e.words = in.Binding, covenant.Words{"git_twin_url": in.URL, "git_twin_config_json": in.Config}
	}
	_, err := perform(t.covenants, c, as, covenant.BindTwin, e)
	return api.Health{OK: true}, err
}

func (t *twins) status(c *server.Call, as seat, _ api.CovenantRef) (out api.TwinStatus, _ error) {
	b, err := t.bound(as.Covenant)
	if err != nil {
		return out, err
	}
	out = api.TwinStatus{Repository: b.Repository, State: b.State, Genesis: b.Genesis}
	rules, badRules := b.rules()
	link, noLink := t.remoteOf(b.ID)
	out.Rules, out.Remote = rules, git.Redact(link.Address)
	if b.State == covenant.Settled {
		out.Anchor = new(api.Anchor)
		*out.Anchor, err = t.anchorOf(c, b)
	}
	if err = cmp.Or(err, badRules, noLink); err != nil {
		return out, err
	}
	err = t.withBook(b.ID, func(f *follower) error {
		if problem := f.problem.Load(); problem != nil {
			out.Problem = *problem
		}
		out.Start, out.Head = f.book.Start(), f.book.Head()
		debts, err := t.debts(f, b.ID)
		sums := map[string]api.Unpaid{}
		for _, d := range debts {
			if who := strings.ToLower(d.who); !d.paid && d.who != twin.Skip {
				units, _ := d.Merge.Size() // a grant has none
				sums[who] = api.Unpaid{PlatformID: d.who, Units: sums[who].Units + units, GT: sums[who].GT + d.Grant.GT}
			}
		}
		for _, who := range slices.Sorted(maps.Keys(sums)) {
			out.Waiting = append(out.Waiting, sums[who])
		}
		return err
	})
	return out, err
}
