package service

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/identity/keyring"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/twin"
	"github.com/hansa-node/hansa/ledger/twin/git"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

// twins follows the repositories of the covenants whose owner is at home on this node.
type twins struct {
	*covenants
	bridgeSecret string
	anchorKey    ed25519.PrivateKey
	all          sync.Map // of *follower, by covenant
	wake         notify.Kick
	// changing is held to change a [twinRow], and anchoring to make a note.
	changing, anchoring keyedLock
}

// follower is what the node has in memory of one covenant's repository.
type follower struct {
	// mu is held from reading what is owed until the ledger has answered. It guards the fields up to chore.
	mu    sync.Mutex
	book  *twin.Book
	pages int64
	// platformIDs caches those of the members, by their sealed names.
	platformIDs map[covenant.Label]string
	// stalled is an operation that waits for a quorum, and refused the work that the ledger turned down.
	stalled identity.ID
	refused map[string]bool

	chore   chore
	problem atomic.Pointer[string]
}

// twinRow is what a node stores of a covenant that it has bound.
type twinRow struct {
	// Source is who counts the work. Two sources could not tell that they had seen the same.
	Source string `json:"source"`
	// Asked counts the webhooks that called for a fetch, and Fetched is how many of them are answered.
	Asked   int64 `json:"asked"`
	Fetched int64 `json:"fetched"`
	// Written is the commit of the notes that has the anchor.
	Written string `json:"written"`
}

const fromClone, fromBridge = "a clone", "a bridge"

var (
	twinRows  = state.NewLocal[twinRow]("git-twin")   // by covenant
	twinPages = state.NewLocal[twin.Page]("git-page") // by covenant/sequence
)

func (s *covenants) bindTwins() error {
	t := &twins{covenants: s, bridgeSecret: os.Getenv("ACP_BRIDGE_SECRET"), wake: notify.NewKick()}
	s.twins, s.background = t, append(s.background, t.tendAll)
	bindRoute(s, api.BindRepository, t.bind)
	bindRoute(s, api.GetTwin, t.status)
	bindRoute(s, api.StartTwin, func(_ *server.Call, as seat, in api.NewStart) (api.Health, error) {
		return api.Health{OK: true}, t.withBook(as.Covenant, func(f *follower) error { return t.start(f, as.Covenant, in.Commit) })
	})
	bindRoute(s, api.FindCommit, func(c *server.Call, as seat, in api.CommitQuery) (out api.CommitFound, err error) {
		out.Commit, out.Begun, err = keeper{t, as.Covenant}.Find(c, in.Commits)
		return out, err
	})
	bindRoute(s, api.AddChanges, func(c *server.Call, as seat, in api.NewChanges) (api.Synced, error) {
		return t.addChanges(c, as.Covenant, in.Changes)
	})
	bindRoute(s, api.MapAuthors, func(c *server.Call, as seat, in api.NewAuthors) (out api.Synced, err error) {
		if err = t.learn(as.Covenant, byOwner, in.Authors); err == nil {
			out.Tokens, err = t.payNow(c, as.Covenant)
		}
		return out, err
	})
	bindRoute(s, api.ImportHistory, t.importHistory)
	server.Bind(s.Server, api.SetRemote, t.setRemote)
	t.bindBridge()
	if err := t.bindAnchors(); err != nil {
		return err
	}
	return t.listen()
}

func (t *twins) follower(id string) *follower {
	f, ok := t.all.Load(id)
	if !ok {
		f, _ = t.all.LoadOrStore(id, &follower{platformIDs: map[covenant.Label]string{}, refused: map[string]bool{}})
	}
	return f.(*follower)
}

// ownCall is a call that the node makes itself.
func ownCall(ctx context.Context) *server.Call {
	return &server.Call{Context: ctx, Spec: api.ReportEvent.Spec, Header: http.Header{}}
}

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

// putPrivate stores a value in the vault.
func putPrivate[T any](v *vault, w state.Writer, key string, value T) error {
	plain, err := json.Marshal(&value)
	if err != nil {
		return err
	}
	return v.put(w, key, keyring.Context(key, "git"), plain)
}

// private returns what putPrivate stored, or the zero value.
func private[T any](v *vault, r state.Reader, key string) (value T, _ error) {
	plain, err := v.get(r, key)
	if plain == nil || err != nil {
		return value, err
	}
	return value, json.Unmarshal(plain, &value)
}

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
