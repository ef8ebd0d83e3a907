package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/twin"
	"github.com/hansa-node/hansa/ledger/twin/git"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
)

func init() {
	addCommand(groupWorking, "git", &gitCmd{}, "Pay for merged work, import a repository's past, and anchor settlements in it.")
}

type gitCmd struct {
	Repo       string `short:"C" default:"." type:"path" placeholder:"DIR" help:"The clone."`
	OwnerToken string `env:"ACP_OWNER_TOKEN" placeholder:"TOKEN" help:"The token of the covenant's owner."`

	Link   gitLinkCmd   `cmd:"" help:"Bind the covenant to the clone's repository, and print the webhook's settings."`
	Import gitImportCmd `cmd:"" help:"Give genesis tokens for the history before the link, once."`
	Sync   gitSyncCmd   `cmd:"" help:"Credit the work that has reached the default branch."`
	Status gitStatusCmd `cmd:"" default:"1" help:"Show how far the repository is counted, and whose work waits."`
	Author gitAuthorCmd `cmd:"" help:"Say which platform id an email address is."`
	Anchor gitAnchorCmd `cmd:"" help:"Push the settlement's anchor from this clone, if the node cannot."`
	Verify gitVerifyCmd `cmd:"" help:"Check the clone's anchors offline."`
}

var ownCovenant = api.CovenantRef{CovenantID: api.Self}

func (g *gitCmd) seat(e *env) error {
	if e.seat.OwnerToken = g.OwnerToken; g.OwnerToken == "" {
		return errors.New("set ACP_OWNER_TOKEN to the token that `hansa covenant create` printed")
	}
	return nil
}

// open returns the clone, and how the covenant stands with its repository.
func (g *gitCmd) open(e *env) (repo git.Repo, status api.TwinStatus, err error) {
	if repo, err = git.Open(e, g.Repo); err == nil {
		err = g.seat(e)
	}
	if err == nil {
		status, err = call(e, api.GetTwin, ownCovenant)
	}
	return repo, status, err
}

// commit is call for an action that is repeated until the ledger has answered.
func commit[In, Out any](e *env, action api.Action[In, Out], in In) (out Out, _ error) {
	node, err := e.client()
	if err != nil {
		return out, err
	}
	return client.Commit(e, node, action, in)
}

// defaultBranch returns that of the clone's origin, or else the one that is checked out.
func defaultBranch(e *env, repo git.Repo) string {
	theirs, _ := repo.Run(e, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD") // either may be absent
	ours, _ := repo.Run(e, "symbolic-ref", "--quiet", "HEAD")
	return cmp.Or(strings.TrimPrefix(theirs, "refs/remotes/origin/"), strings.TrimPrefix(ours, "refs/heads/"))
}

func branchTip(e *env, repo git.Repo, branch string) (string, error) {
	if branch = cmp.Or(branch, defaultBranch(e, repo)); branch == "" {
		return repo.Commit(e, "HEAD")
	}
	return repo.Commit(e, "refs/heads/"+branch, "refs/remotes/origin/"+branch)
}

// origin returns where the clone is pushed: its origin, or with none the repository itself.
func origin(e *env, repo git.Repo) string {
	remote, err := repo.Run(e, "remote", "get-url", "origin")
	switch {
	case err != nil:
		return repo.Dir
	case strings.Contains(remote, ":") || filepath.IsAbs(remote):
		return remote
	}
	return filepath.Join(strings.TrimSuffix(repo.Dir, "/.git"), remote)
}

// ruleFlags say what counts.
type ruleFlags struct {
	Branch  string   `help:"The branch that earns. The default is the repository's own."`
	Path    []string `sep:"none" placeholder:"GLOB=TIER" help:"Value these files at a tier. The first glob that matches counts."`
	Exclude []string `sep:"none" placeholder:"GLOB" help:"These files earn nothing."`
}

func (f ruleFlags) rules() (twin.Rules, error) {
	rules := twin.Rules{Branch: f.Branch, Exclude: f.Exclude}
	for _, path := range f.Path {
		at := strings.LastIndexByte(path, '=')
		rule := twin.PathRule{Glob: path[:max(at, 0)]}
		if at < 1 || rule.Tier.UnmarshalText([]byte(path[at+1:])) != nil || rule.Tier == "" {
			return rules, fmt.Errorf("--path %q is not GLOB=TIER, such as 'docs/**=docs'", path)
		}
		rules.Paths = append(rules.Paths, rule)
	}
	return rules, rules.Check()
}

type gitLinkCmd struct {
	ruleFlags
	Mapper   twin.Mapper    `help:"lines_added_minus_removed, lines_added or words_in_diff. The default suits the kind of covenant."`
	Prose    []string       `sep:"none" placeholder:"GLOB" help:"Count these files in words."`
	Web      string         `placeholder:"URL" help:"The repository's web address. The default follows from the remote."`
	Provider covenant.Label `help:"github, gitlab, gitea or local-hook. The default follows from the address."`
	Remote   string         `placeholder:"ADDRESS" help:"Where the node fetches and pushes. The default is the clone's origin."`
	NoRemote bool           `help:"Do not let the node fetch or push. Use sync and anchor instead."`
	Secret   string         `env:"HANSA_WEBHOOK_SECRET" help:"The webhook's secret, such as a signing token of GitLab's. The default is one that the node makes."`
	All      bool           `help:"Pay the whole history as new work, and not only what comes from now on."`
}

func providerOf(url string) covenant.Label {
	_, rest, onWeb := strings.Cut(url, "://")
	if !onWeb || !strings.HasPrefix(url, "http") {
		return "local-hook"
	}
	for _, name := range []covenant.Label{"github", "gitlab"} {
		if host, _, _ := strings.Cut(rest, "/"); strings.Contains(host, string(name)) {
			return name
		}
	}
	return "gitea"
}

type linked struct {
	api.TwinStatus
	Webhook api.Webhook `json:"webhook,omitzero"`
}

func (c *gitLinkCmd) Run(e *env, g *gitCmd) error {
	repo, was, err := g.open(e)
	if err != nil && client.Code(err) != "no_git_twin" {
		return err
	}
	if c.All && was.Start != "" {
		return fmt.Errorf("counting already begins after %s; move that with `hansa git sync --from COMMIT`", was.Start)
	}
	terms, err := call(e, api.GetCovenant, ownCovenant)
	if err != nil {
		return err
	}
	remote, changesRules := cmp.Or(c.Remote, origin(e, repo)), c.Branch+c.Web+string(c.Mapper)+string(c.Provider) != "" || len(c.Path)+len(c.Exclude)+len(c.Prose) > 0
	// Linking again with no rules changes only the remote and the secret.
	if was.URL == "" || changesRules {
		if err := c.bind(e, repo, cmp.Or(c.Web, was.URL, twin.WebURL(remote)), was); err != nil {
			return err
		}
	}
	var out linked
	if c.NoRemote {
		remote = ""
	}
	if remote != was.Remote || remote != "" {
		out.Webhook, err = call(e, api.SetRemote, api.NewRemote{CovenantRef: api.CovenantRef{CovenantID: terms.Covenant.ID}, Remote: remote, Secret: c.Secret})
		if err != nil {
			return fmt.Errorf("the covenant is bound, and `hansa git sync` works, but the node may not fetch or push: %w", err)
		}
	}
	if out.TwinStatus, err = call(e, api.GetTwin, ownCovenant); err != nil {
		return err
	}
	return emit(e, out, printLinked)
}

func (c *gitLinkCmd) bind(e *env, repo git.Repo, url string, was api.TwinStatus) error {
	rules, err := c.rules()
	rules.Branch, rules.Mapper = cmp.Or(c.Branch, defaultBranch(e, repo)), c.Mapper
	for _, glob := range c.Prose {
		rules.Paths = append(rules.Paths, twin.PathRule{Glob: glob, Mapper: twin.Words})
	}
	config, unwritten := json.Marshal(rules)
	start, empty := branchTip(e, repo, rules.Branch)
	if c.Branch != "" {
		err = cmp.Or(err, empty)
	}
	if err = cmp.Or(err, unwritten); err != nil {
		return err
	}
	binding := api.Repository{URL: url, Binding: covenant.Binding{Provider: cmp.Or(c.Provider, providerOf(url))}, Config: string(config)}
	if _, err := commit(e, api.BindRepository, api.NewRepository{CovenantRef: ownCovenant, Repository: binding}); err != nil || empty == nil && (c.All || was.Head != "" && was.URL == url) {
		return err
	}
	// Counting begins at a commit that both the clone and its origin have.
	if shared, err := repo.Run(e, "merge-base", start, "refs/remotes/origin/"+rules.Branch); err == nil {
		start = shared
	}
	if start != "" {
		_, err = call(e, api.StartTwin, api.NewStart{CovenantRef: ownCovenant, Commit: start})
	}
	return err
}

func printLinked(p *page, l linked) {
	printTwin(p, l.TwinStatus)
	if p.row(); l.Start != "" && l.Genesis.Total == 0 {
		p.line("See what the history before the start is worth with `hansa git import --dry-run`.")
	}
	p.line("Credit new work with `hansa git sync`.")
	if l.Remote == "" || l.Provider == "local-hook" {
		return
	}
	p.line("Or add a webhook for pushes and pull requests, as application/json:\n")
	p.row("  URL", "http://"+cmp.Or(l.Webhook.Listening, "HOST:PORT")+l.Webhook.Path)
	p.row("  Secret", l.Webhook.Secret)
	if l.Webhook.Listening == "" {
		p.line("\nThe node receives webhooks once it is started with --webhooks HOST:PORT.")
	}
}

func printTwin(p *page, s api.TwinStatus) {
	p.row("Repository", s.URL)
	p.row("Branch", cmp.Or(s.Rules.Branch, "the default"))
	p.row("Units", s.Rules.Mapper)
	p.row("Start", cmp.Or(s.Start, "the first commit"))
	p.row("Counted to", cmp.Or(s.Head, "-"))
	p.row("Remote", cmp.Or(s.Remote, "none: the node neither fetches nor pushes"))
	if s.Genesis.Total > 0 {
		p.row("Import", fmt.Sprintf("%s: %d GT share %s%%", s.Genesis.ID, s.Genesis.Total, s.Genesis.TaxPct))
	}
	if s.Anchor != nil {
		p.row("Anchor", strings.TrimSpace(s.Anchor.Status+" "+s.Anchor.Written))
	}
	if s.Problem != "" {
		p.row("Problem", s.Problem)
	}
	printWaiting(p, s)
}

func printWaiting(p *page, s api.TwinStatus) {
	const shown = 20
	if len(s.Waiting) == 0 {
		return
	}
	p.row()
	p.row("WAITS FOR", "UNITS", "GT")
	most := slices.SortedStableFunc(slices.Values(s.Waiting), func(a, b api.Unpaid) int { return cmp.Or(cmp.Compare(b.Units, a.Units), cmp.Compare(b.GT, a.GT)) })
	for _, w := range most[:min(len(most), shown)] {
		p.row(w.PlatformID, w.Units, w.GT)
	}
	if len(most) > shown {
		p.line("And %s more, whom `hansa git status --json` lists.", len(most)-shown)
	}
	if s.State == covenant.Locked || s.State == covenant.Settled {
		p.line("\nThey had not joined when the covenant was locked, and earn nothing in it.")
	} else {
		p.line("\nThey are paid once the covenant is ACTIVE and they are members by that id. If one is a member by another, use `hansa git author`.")
	}
}

type gitStatusCmd struct{}

func (gitStatusCmd) Run(e *env, g *gitCmd) error {
	if err := g.seat(e); err != nil {
		return err
	}
	return show(e, api.GetTwin, ownCovenant, printTwin)
}

type gitAuthorCmd struct {
	Email      string `arg:"" help:"The address, as .mailmap leaves it."`
	PlatformID string `arg:"" help:"Such as github:name, or __SKIP__ for someone who is to earn nothing."`
}

func (c *gitAuthorCmd) Run(e *env, g *gitCmd) error {
	if err := g.seat(e); err != nil {
		return err
	}
	authors := map[string]string{strings.TrimPrefix(c.Email, "email:"): c.PlatformID}
	return show(e, api.MapAuthors, api.NewAuthors{CovenantRef: ownCovenant, Authors: authors}, func(p *page, s api.Synced) {
		p.line("Noted. Work that waited earned %s tokens.", s.Tokens)
	})
}

type gitSyncCmd struct {
	From string `placeholder:"COMMIT" help:"Count only what comes after this commit. It is needed if history was rewritten back past the start."`
}

// nodeKeeper is the [twin.Keeper] of the owner's node. It adds up the answers.
type nodeKeeper struct {
	e *env
	api.Synced
	Waiting []api.Unpaid `json:"waiting"`
}

func (k *nodeKeeper) Find(_ context.Context, commits []string) (string, bool, error) {
	found, err := call(k.e, api.FindCommit, api.CommitQuery{CovenantRef: ownCovenant, Commits: commits})
	return found.Commit, found.Begun, err
}

func (k *nodeKeeper) Apply(_ context.Context, changes []twin.Change) error {
	more, err := call(k.e, api.AddChanges, api.NewChanges{CovenantRef: ownCovenant, Changes: changes})
	k.Synced = api.Synced{Changes: k.Changes + more.Changes, Units: k.Units + more.Units, Tokens: k.Tokens + more.Tokens, Oversize: append(k.Oversize, more.Oversize...)}
	if client.Code(err) == api.CodePending {
		return errors.New("there is no quorum at present. What was read is stored, and is paid when there is; sync again then for the rest")
	}
	return err
}

func (c *gitSyncCmd) Run(e *env, g *gitCmd) error {
	repo, status, err := g.open(e)
	if err != nil {
		return err
	}
	tip, err := branchTip(e, repo, status.Rules.Branch)
	if err == nil && c.From != "" {
		if c.From, err = repo.Commit(e, c.From); err == nil {
			_, err = call(e, api.StartTwin, api.NewStart{CovenantRef: ownCovenant, Commit: c.From})
		}
	}
	if err != nil {
		return err
	}
	node := &nodeKeeper{e: e}
	// With nothing new, this still tries work that the ledger once refused.
	if err := cmp.Or(node.Apply(e, nil), twin.Sync(e, repo, status.Rules, tip, node)); err != nil {
		return err
	}
	if status, err = call(e, api.GetTwin, ownCovenant); err != nil {
		return err
	}
	node.Waiting = status.Waiting
	return emit(e, node, func(p *page, k *nodeKeeper) {
		p.line("Counted to %s. New commits: %s. Units: %s. Tokens awarded: %s.", tip[:12], k.Changes, k.Units, k.Tokens)
		for _, commit := range k.Oversize {
			p.line("%s changes more than %s lines, and earns nothing.", commit, twin.MaxLines)
		}
		printWaiting(p, status)
	})
}
