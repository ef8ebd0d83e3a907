package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/term"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/twin"
	"github.com/hansa-node/hansa/ledger/twin/git"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
)

type gitImportCmd struct {
	DryRun bool `help:"Only show who would get what. This needs no node."`
	ruleFlags
	Head     string `placeholder:"COMMIT" help:"Where the history ends. The default is the covenant's start, or else the branch's newest commit."`
	Authors  string `placeholder:"FILE" help:"A JSON object from email address to platform id, or to __SKIP__."`
	Ratio    number `default:"1" help:"The part of the lines that is accepted."`
	Tax      number `default:"2" placeholder:"PCT" help:"The part of a settlement that genesis tokens share, from 1 to 5."`
	Out      string `placeholder:"FILE" help:"Also write the import here, as canonical JSON."`
	Progress bool   `help:"Show the progress bar even if standard error is not a terminal."`
}

func (c *gitImportCmd) Run(e *env, g *gitCmd) error {
	repo, err := git.Open(e, g.Repo)
	if err != nil {
		return err
	}
	terms, head, err := c.terms(e, g, repo)
	if err != nil {
		return err
	}
	progress, erase := c.bar(e, repo, head)
	genesis, err := twin.Import(e, repo, head, terms, c.Tax.exact(), progress)
	if erase(); err != nil {
		return err
	}
	text, err := identity.Marshal(genesis)
	if err == nil && c.Out != "" {
		err = os.WriteFile(c.Out, append(text, '\n'), 0o644)
	}
	if err == nil && !c.DryRun {
		_, err = commit(e, api.ImportHistory, api.NewGenesis{CovenantRef: ownCovenant, Import: genesis})
	}
	if err != nil {
		return err
	}
	return emit(e, genesis, c.print)
}

// terms takes the rules and tiers from the covenant if there is one, and otherwise uses the standard tiers.
func (c *gitImportCmd) terms(e *env, g *gitCmd, repo git.Repo) (terms twin.Terms, head string, err error) {
	rules, badRules := c.rules()
	authors, err := readAuthors(c.Authors)
	if err = cmp.Or(badRules, err); err != nil {
		return terms, "", err
	}
	var status api.TwinStatus
	tiers := covenant.StandardMultipliers()
	if g.OwnerToken != "" || !c.DryRun {
		if _, status, err = g.open(e); err != nil && (!c.DryRun || client.Code(err) != "no_git_twin") {
			return terms, "", err
		}
		reply, err := call(e, api.GetCovenant, ownCovenant)
		if err != nil {
			return terms, "", err
		}
		clear(tiers)
		for _, tier := range reply.Covenant.Tiers {
			tiers[tier.ID] = tier.Multiplier
		}
	}
	terms = twin.Terms{Authors: authors, Ratio: c.Ratio.exact(), Multipliers: map[string]covenant.Decimal{}}
	terms.Exclude = slices.Concat(rules.Exclude, status.Rules.Exclude)
	for _, rule := range slices.Concat(rules.Paths, status.Rules.Paths) {
		if rule.Tier != "" {
			terms.Paths, terms.Multipliers[string(rule.Tier)] = append(terms.Paths, rule), tiers[rule.Tier]
		}
	}
	if name := cmp.Or(c.Head, status.Start); name != "" {
		head, err = repo.Commit(e, name)
	} else {
		head, err = branchTip(e, repo, cmp.Or(c.Branch, status.Rules.Branch))
	}
	return terms, head, err
}

func readAuthors(name string) (map[string]string, error) {
	if name == "" {
		return nil, nil
	}
	var given map[string]string
	text, err := readText(name, 4<<20)
	if err == nil {
		err = json.Unmarshal(text, &given)
	}
	authors := map[string]string{}
	for email, id := range given {
		email, id = strings.ToLower(strings.TrimSpace(email)), strings.TrimSpace(id)
		if other, twice := authors[email]; id == "" || twice && other != id {
			err = errors.Join(err, fmt.Errorf("%q needs one platform id", email))
		}
		authors[email] = id
	}
	if err != nil {
		return nil, fmt.Errorf(`%s must be a JSON object such as {"dev@example.org": "github:dev"}: %w`, name, err)
	}
	return authors, nil
}

// bar returns a function that draws the progress, or nil if nobody watches, and one that erases it.
func (c *gitImportCmd) bar(e *env, repo git.Repo, head string) (progress func(done int), erase func()) {
	const width = 40
	if !c.Progress && !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil, func() {}
	}
	count, _ := repo.Run(e, "rev-list", "--count", "--no-merges", head, "--") // the import will say what is wrong
	total, _ := strconv.Atoi(count)
	return func(done int) {
		if total = max(total, done); done%max(total/100, 1) == 0 || done == total {
			fmt.Fprintf(e.stderr, "\r[%-*s] %d of %d commits", width, strings.Repeat("=", width*done/total), done, total)
		}
	}, func() { fmt.Fprintf(e.stderr, "\r%*s\r", 2*width-1, "") }
}

func (c *gitImportCmd) print(p *page, g twin.Genesis) {
	var total int64
	for _, a := range g.Allocations {
		total += a.GT
	}
	p.row("CONTRIBUTOR", "COMMITS", "LINES", "COUNTED", "GT", "SHARE")
	for _, a := range slices.SortedStableFunc(slices.Values(g.Allocations), func(a, b twin.Allocation) int { return cmp.Compare(b.GT, a.GT) }) {
		p.row(a.ID, a.Commits, a.Lines, a.Counted, a.GT, fmt.Sprintf("%.2f%%", 100*float64(a.GT)/float64(max(total, 1))))
	}
	p.line("\n%s, up to %s: %s GT share %s%% of the settlement.", g.ID, g.Head[:12], total, g.TaxPct)
	if c.DryRun {
		p.line("Nothing was recorded. Run it without --dry-run to import, which a covenant can do once.")
	} else {
		p.line("Each gets its tokens on joining; `hansa git status` shows who has not.")
	}
}
