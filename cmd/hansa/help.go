package main

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// leading are the commands that come first in their groups, in the order in which a new user needs them.
var leading = strings.Fields(`demo start status doctor console inbox agent ready links config token keyring backup restore fsck devnet verifier
	memory evidence receipt run handoff covenant git task credit reputation mcp hook events call
	invite members propose proposals vote challenge constitution
	proof verify checkpoint operation`)

// examples are by command. The tests parse every line.
var examples = map[string][]string{
	"hansa":         {"hansa demo", "hansa start", "hansa agent add scout", "hansa memory show mem_QmT4x   # the start of an id or a DID is enough"},
	"hansa start":   {"hansa start --operator Acme", `hansa start --home ~/.hansa-2 --invite "$(hansa invite)"`, "hansa start --listen /ip4/0.0.0.0/tcp/7421"},
	"hansa ready":   {"hansa ready --wait 30s"},
	"hansa config":  {"hansa config check", "hansa config check --listen /ip4/0.0.0.0/tcp/7421"},
	"hansa backup":  {"hansa backup node.age", "hansa backup node.age --recipient age1...   # asks nothing, for cron"},
	"hansa restore": {"hansa restore node.age --home ~/.hansa-restored"},
	"hansa agent":   {"hansa agent add scout", "hansa agent revoke scout"},
	"hansa inbox":   {"hansa inbox", `hansa inbox refuse prop_QmT4x --reason "Too soon"`},
	"hansa memory": {
		`hansa memory add "The pump fails above 4 bar" --confidence 0.8 --method measured`,
		"hansa memory search pump pressure", `hansa memory review mem_QmT4x challenge "The gauge sticks"`,
	},
	"hansa receipt": {"hansa receipt diagnose report.md", "hansa receipt submit receipt.yaml"},
	"hansa run":     {"hansa run -- go test ./..."},
	"hansa handoff": {`hansa handoff offer fix-cart "Fix the rounding" --to coder`, "hansa handoff claim fix-cart --lease 30m"},
	"hansa covenant": {
		`hansa covenant create "A guide to coffee" --owner github:editor   # then export ACP_OWNER_TOKEN`,
		"hansa covenant tier --preset standard", "hansa covenant open", "hansa covenant admit github:writer --tier core", "hansa covenant activate",
	},
	"hansa covenant escrow": {"hansa covenant shares --owner 10 --dispute-window 72h", "hansa covenant escrow lock 5000"},
	"hansa git": {
		"hansa git link --path 'docs/**=docs'   # in a clone, with ACP_OWNER_TOKEN set", "hansa git import --dry-run", "hansa git sync",
		"hansa git author dev@example.org github:dev",
	},
	"hansa reputation": {"hansa reputation z6Mkq7#coder --trust self,governors"},
	"hansa task": {
		"hansa task offer --executor z6Mkq7#coder --verifier json_schema --spec schema.json --bond 25 --reward 5",
		"hansa task accept task_QmT4x", "hansa task submit task_QmT4x --output out.json",
	},
	"hansa credit":     {"hansa credit transfer z6Mkq7 100", "hansa credit statement"},
	"hansa call":       {"hansa call whoami", `hansa call get_proposal '{"proposal_id": "prop_Qm..."}'`},
	"hansa invite":     {"hansa invite --mode observer --expires 1h"},
	"hansa propose":    {"hansa propose mode z6Mkq7 governor", "hansa propose params vote_seconds=3600"},
	"hansa vote":       {"hansa vote prop_QmT4x yes"},
	"hansa proof":      {"hansa proof mem_QmT4x > proof.json"},
	"hansa verify":     {"hansa verify proof.json --federation FEDERATION_ID"},
	"hansa completion": {`eval "$(hansa completion bash)"   # in ~/.bashrc`, `eval "$(hansa completion zsh)"    # in ~/.zshrc`, "hansa completion fish | source    # in ~/.config/fish/config.fish"},
}

// nextSteps say what to try after a refusal whose own words are those of the API.
var nextSteps = map[string]string{
	"unauthorized":       "Check HANSA_TOKEN, and for a covenant ACP_OWNER_TOKEN or ACP_SESSION_TOKEN. `hansa call whoami` shows what yours are good for.",
	"operator_required":  "Unset HANSA_TOKEN to act as the operator of the node in --home.",
	"not_found":          "If another node made it a moment ago, try again. `hansa doctor` shows whether this node is behind.",
	"covenant_not_found": "`hansa covenant list` shows this node's covenants.",
	"no_quorum":          "`hansa doctor` shows which governors are missing.",
	"catching_up":        "Wait for it with `hansa ready --wait 1m`.",
	"no_such_route":      "The node may be of another release; compare `hansa version` with its own.",
	"internal":           "Read the node's log, and run `hansa doctor`.",
}

func pathOf(node *kong.Node) string {
	if node.Parent == nil {
		return node.Name
	}
	return pathOf(node.Parent) + " " + node.Name
}

func arrangeHelp(parser *kong.Kong) error {
	rank := func(n *kong.Node) uint { return uint(slices.Index(leading, n.Name)) } // absent is last
	slices.SortStableFunc(parser.Model.Children, func(a, b *kong.Node) int {
		return cmp.Or(cmp.Compare(slices.Index(groups, a.Group.Key), slices.Index(groups, b.Group.Key)), cmp.Compare(rank(a), rank(b)))
	})
	addExamples(parser.Model.Node)
	return nil
}

func addExamples(node *kong.Node) {
	if lines := examples[pathOf(node)]; lines != nil {
		node.Detail = "Examples:\n\n  " + strings.Join(lines, "\n  ")
	}
	for _, child := range node.Children {
		addExamples(child)
	}
}

// commandOf returns the command whose help explains a fault in the command line.
func commandOf(err error) string {
	if bad, ok := errors.AsType[*kong.ParseError](err); ok && bad.Context != nil && bad.Context.Selected() != nil {
		return pathOf(bad.Context.Selected())
	}
	return "hansa"
}
