package twin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/merkle"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/twin/git"
)

// GenesisFormat names the form of a [Genesis].
const GenesisFormat = "hansa/git-import/1"

// Terms are what an import depends on, besides the history.
type Terms struct {
	Rules
	// Authors maps an email address, in lower case, to a platform id or to [Skip].
	Authors     map[string]string           `json:"authors,omitempty"`
	Multipliers map[string]covenant.Decimal `json:"multipliers,omitempty"`
	Ratio       covenant.Decimal            `json:"acceptance_ratio"`
}

// Genesis is the value of a history. The same commit and terms give the same bytes.
type Genesis struct {
	Format      string           `json:"format"`
	ID          covenant.Label   `json:"import_id"`
	Root        string           `json:"project_root"`
	Head        covenant.Label   `json:"head"`
	At          time.Time        `json:"genesis_at"`
	TaxPct      covenant.Decimal `json:"genesis_tax_pct"`
	Terms       Terms            `json:"terms"`
	Allocations []Allocation     `json:"allocations"`
	MerkleRoot  string           `json:"merkle_root"`
	AuditHash   covenant.Label   `json:"audit_hash"`
}

// Allocation is one contributor's part of a history.
type Allocation struct {
	ID      string `json:"contributor_id"`
	Kind    string `json:"contributor_kind"`
	GT      int64  `json:"gt_amount"`
	Commits int64  `json:"commit_count"`
	// Lines are all that git counts as added by this author. Counted are those that earn, once co-authors have their part.
	Lines    int64     `json:"line_count"`
	Counted  int64     `json:"counted_lines"`
	Earliest time.Time `json:"earliest_commit_at"`
	Latest   time.Time `json:"latest_commit_at"`
}

// The kinds of contributor. The id of the first is a platform id, and of the second an email address.
const (
	PlatformUser = "platform_user"
	GitAuthor    = "git_author"
)

// sealed returns g with the hashes that follow from the rest.
func (g Genesis) sealed() (Genesis, error) {
	var tree merkle.Tree
	for _, a := range g.Allocations {
		leaf, err := identity.Marshal(a)
		if err != nil {
			return g, err
		}
		tree.Append(leaf, func(merkle.Node, merkle.Hash) {})
	}
	root := tree.Root()
	g.Format, g.ID, g.AuditHash, g.MerkleRoot = GenesisFormat, "", "", fmt.Sprintf("%x", root[:])
	text, err := identity.Marshal(g)
	g.AuditHash = covenant.Label(covenant.HexSum(text))
	g.ID = "gen_" + g.AuditHash[:32]
	return g, err
}

// Summary returns what the ledger keeps of an import, and refuses one that does not match its hashes.
func (g Genesis) Summary() (covenant.Genesis, error) {
	summary := covenant.Genesis{ID: g.ID, AuditHash: g.AuditHash, Head: g.Head, TaxPct: g.TaxPct}
	want, err := g.sealed()
	sound := err == nil && want.Format == g.Format && want.ID == g.ID && want.AuditHash == g.AuditHash && git.IsHash(string(g.Head))
	for _, a := range g.Allocations {
		summary.Total += a.GT
		sound = sound && a.GT >= 0 && a.GT <= identity.MaxAmount && summary.Total <= identity.MaxAmount
	}
	if !sound {
		return summary, refusal.Field("import", "does not match its audit_hash; make it with `hansa git import`")
	}
	return summary, summary.Check()
}

// counted is a commit with the lines that it added: all of them, and by tier those that earn.
type counted struct {
	commit
	lines  int64
	byTier map[covenant.Label]int64
}

// Import values the history up to a commit. It tells progress, which may be nil, how many commits it has read.
func Import(ctx context.Context, repo git.Repo, head string, terms Terms, taxPct covenant.Decimal, progress func(done int)) (Genesis, error) {
	terms.Branch, terms.Mapper, terms.Ratio = "", "", terms.Ratio.Or("1")
	if err := cmp.Or(terms.check(), covenant.Genesis{TaxPct: taxPct, Total: 1}.Check(), repo.RequireWhole(ctx)); err != nil {
		return Genesis{}, err
	}
	history, err := count(ctx, repo, terms.Rules, head, progress)
	if err != nil {
		return Genesis{}, err
	}
	date, err := repo.Run(ctx, "rev-list", "--max-count=1", "--timestamp", head, "--")
	if err != nil {
		return Genesis{}, err
	}
	end, _ := strconv.ParseInt(strings.Fields(date)[0], 10, 64)
	// The project begins with its oldest root: a wrong date on some later commit does not stretch its age.
	root := slices.MinFunc(history, func(a, b counted) int {
		return cmp.Or(len(a.parents)-len(b.parents), cmp.Compare(a.time, b.time), strings.Compare(a.hash, b.hash))
	})
	g := Genesis{Root: root.hash, Head: covenant.Label(head), At: dated(end), TaxPct: taxPct, Terms: terms}
	if g.Allocations, err = terms.allocate(history, root.time, end); err != nil {
		return g, err
	}
	return g.sealed()
}

// dated keeps a commit's time within the years that RFC 3339 has.
func dated(seconds int64) time.Time { return time.Unix(min(max(seconds, 0), 253402300799), 0).UTC() }

func (t Terms) check() error {
	if ratio := t.Ratio.Rat(); ratio.Sign() <= 0 || ratio.Cmp(big.NewRat(1, 1)) > 0 {
		return refusal.Field("acceptance_ratio", "must be above 0 and at most 1")
	}
	for _, rule := range t.Paths {
		if rule.Tier != "" && t.Multipliers[string(rule.Tier)] == "" {
			return refusal.Field("tier_id", "%q is not a tier; add it with `hansa covenant tier`", rule.Tier)
		}
	}
	return t.Check()
}

func count(ctx context.Context, repo git.Repo, rules Rules, head string, progress func(int)) (history []counted, _ error) {
	r, err := newReader(ctx, repo, rules, head)
	if err != nil {
		return nil, err
	}
	defer r.close()
	log, err := r.log(ctx, "--no-merges", "--numstat", "-z", head)
	if err != nil {
		return nil, err
	}
	defer log.Stop()
	var failed error
	next := func() string {
		field, err := log.ReadString(0)
		failed = cmp.Or(failed, err)
		return strings.TrimSuffix(field, "\x00")
	}
	for field := next(); failed == nil; field = next() {
		if field = strings.TrimPrefix(field, "\n"); strings.HasPrefix(field, "\x01") {
			c := counted{byTier: map[covenant.Label]int64{}}
			c.commit, failed = r.commit(field)
			if history = append(history, c); progress != nil {
				progress(len(history))
			}
			continue
		}
		stat := strings.SplitN(field, "\t", 3)
		if len(stat) < 3 {
			continue
		}
		if stat[2] == "" { // a rename: the old path and the new follow
			_, stat[2] = next(), next()
		}
		if added, _ := strconv.ParseInt(stat[0], 10, 64); added > 0 && failed == nil { // a binary file has "-"
			var f file
			c := &history[len(history)-1]
			if f, failed = r.file(stat[2]); !f.binary {
				c.lines += added
			}
			if f.earns && !strings.HasPrefix(c.title, `Revert "`) && !strings.HasPrefix(c.title, `Reapply "`) {
				c.byTier[f.Tier] += added
			}
		}
	}
	if !errors.Is(failed, io.EOF) {
		return nil, failed
	}
	return history, log.Wait()
}

func (t Terms) contributor(email string) (id, kind string) {
	if id = cmp.Or(t.Authors[email], PlatformID(email)); id == "email:"+email {
		return email, GitAuthor
	}
	return id, PlatformUser
}

// allocate weighs a line from 3 at the project's start down to 1 at the import, and rounds each contributor's sum down.
func (t Terms) allocate(history []counted, start, end int64) (all []Allocation, _ error) {
	type tally struct {
		Allocation
		// weighed is, by tier, lines times weight times the project's age.
		weighed map[covenant.Label]*big.Int
	}
	tallies := map[string]*tally{}
	start, end = dated(start).Unix(), dated(end).Unix()
	age := max(end-start, 1)
	for _, c := range history {
		at := dated(c.time)
		weight, seen := big.NewInt(3*age-2*min(max(at.Unix()-start, 0), age)), map[string]bool{Skip: true}
		for i, email := range c.authors {
			id, kind := t.contributor(email)
			sum := tallies[id]
			if sum == nil {
				sum = &tally{Allocation{ID: id, Kind: kind, Earliest: at, Latest: at}, map[covenant.Label]*big.Int{}}
				tallies[id] = sum
			}
			if !seen[id] {
				sum.Commits, seen[id] = sum.Commits+1, true
			}
			if i == 0 {
				sum.Lines += c.lines
			}
			sum.Earliest, sum.Latest = dated(min(sum.Earliest.Unix(), at.Unix())), dated(max(sum.Latest.Unix(), at.Unix()))
			for tier, lines := range c.byTier {
				own := split(lines, len(c.authors), i)
				part := new(big.Int).Mul(big.NewInt(own), weight)
				sum.Counted, sum.weighed[tier] = sum.Counted+own, part.Add(part, cmp.Or(sum.weighed[tier], new(big.Int)))
			}
		}
	}
	delete(tallies, Skip)
	for _, id := range slices.Sorted(maps.Keys(tallies)) {
		sum, gt := tallies[id], new(big.Rat)
		for tier, weighed := range sum.weighed {
			part := new(big.Rat).SetFrac(weighed, big.NewInt(age))
			gt.Add(gt, part.Mul(part, t.Multipliers[string(tier)].Or("1").Rat()))
		}
		gt.Mul(gt, t.Ratio.Rat())
		whole := new(big.Int).Quo(gt.Num(), gt.Denom())
		if whole.Cmp(big.NewInt(identity.MaxAmount)) > 0 {
			return nil, fmt.Errorf("%s would get more than the limit of %d tokens", id, int64(identity.MaxAmount))
		}
		sum.GT = whole.Int64()
		all = append(all, sum.Allocation)
	}
	return all, nil
}
