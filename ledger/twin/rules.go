// Package twin works out what the work in a git repository is worth.
//
// [Sync] reads the default branch as a list of [Change]s, and a [Book] says what
// each earns: a line is paid for when the branch first holds more copies of it
// than it ever has. So the way a change was merged does not matter, and moving,
// restoring or pushing it again earns nothing. [Import] values the past.
package twin

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/refusal"
)

// Mapper says how a change becomes units.
type Mapper string

// The mappers.
const (
	NetLines   Mapper = "lines_added_minus_removed"
	AddedLines Mapper = "lines_added"
	Words      Mapper = "words_in_diff"
)

// Rules say what counts in a repository. They are a covenant's git_twin_config_json.
type Rules struct {
	// Branch is the one that earns. Empty means the repository's default.
	Branch string `json:"branch,omitzero"`
	Mapper Mapper `json:"unit_mapper,omitzero"`
	// Paths are tried in order.
	Paths   []PathRule `json:"paths,omitempty"`
	Exclude []string   `json:"exclude,omitempty"`
}

// PathRule values some files at a tier, or counts them another way.
type PathRule struct {
	Glob   string         `json:"glob"`
	Tier   covenant.Label `json:"tier_id,omitzero"`
	Mapper Mapper         `json:"unit_mapper,omitzero"`
}

var badBranch = regexp.MustCompile(`^-|\.\.|@\{|[\x00-\x20\x7f~^:?*\[\\]`)

// ParseRules reads a covenant's rules. The mapper that they leave out is that of its kind of project.
func ParseRules(text, spaceType string) (r Rules, _ error) {
	if err := json.Unmarshal([]byte(cmp.Or(text, "{}")), &r); err != nil {
		return r, refusal.Field("git_twin_config_json", "must be a JSON object of rules: %v", err)
	}
	r.Mapper = cmp.Or(r.Mapper, map[string]Mapper{"book": Words, "code": NetLines}[spaceType], AddedLines)
	return r, r.Check()
}

// Check refuses rules that cannot be followed.
func (r Rules) Check() error {
	if badBranch.MatchString(r.Branch) {
		return refusal.Field("branch", "is not the name of a branch")
	}
	all := append([]PathRule{{Glob: "*", Mapper: r.Mapper}}, r.Paths...)
	for _, glob := range r.Exclude {
		all = append(all, PathRule{Glob: glob})
	}
	for _, rule := range all {
		if rule.Glob == "" || !doublestar.ValidatePattern(rule.Glob) {
			return refusal.Field("glob", "%.100q is not a pattern such as docs/** or *.md", rule.Glob)
		}
		if !slices.Contains([]Mapper{"", NetLines, AddedLines, Words}, rule.Mapper) {
			return refusal.Field("unit_mapper", "must be %s, %s or %s", NetLines, AddedLines, Words)
		}
	}
	return nil
}

// matches reads a glob as .gitignore does: with no slash inside it matches at any depth, and a folder covers all below it.
func matches(glob, path string) bool {
	glob = strings.TrimSuffix(glob, "/")
	if !strings.Contains(glob, "/") {
		glob = "**/" + glob
	}
	glob = strings.TrimPrefix(strings.TrimPrefix(glob, "./"), "/")
	return doublestar.MatchUnvalidated(glob, path) || doublestar.MatchUnvalidated(glob+"/**", path)
}

// Class is how a file is valued. With no tier, it is at that of its author.
type Class struct {
	Tier   covenant.Label `json:"tier_id,omitzero"`
	Mapper Mapper         `json:"unit_mapper"`
}

func (r Rules) classOf(path string) (c Class) {
	for _, rule := range r.Paths {
		if matches(rule.Glob, path) {
			c = Class{cmp.Or(c.Tier, rule.Tier), cmp.Or(c.Mapper, rule.Mapper)}
		}
	}
	c.Mapper = cmp.Or(c.Mapper, r.Mapper)
	return c
}

var scpForm = regexp.MustCompile(`^[^/@:]+@([^/:]+):/?(.+)$`)

// WebURL returns the address of a repository's page, from any that it is cloned by. A path stays as it is.
func WebURL(remote string) string {
	u, err := url.Parse(scpForm.ReplaceAllString(remote, "ssh://$1/$2"))
	if err != nil || u.Host == "" {
		return remote
	}
	if u.Scheme != "http" && u.Scheme != "https" {
		u.Scheme, u.Host = "https", u.Hostname()
	}
	return fmt.Sprintf("%s://%s%s", u.Scheme, u.Host, strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), ".git"))
}

// SameRepository reports whether two addresses are of one repository.
func SameRepository(a, b string) bool { return strings.EqualFold(WebURL(a), WebURL(b)) }

// Skip stands for the platform id of an author who is to earn nothing.
const Skip = "__SKIP__"

var noReply = regexp.MustCompile(`^(?:\d+\+)?(.+)@users\.noreply\.(github)\.com$|^(?:\d+-)?(.+)@users\.noreply\.(gitlab)\.com$`)

// PlatformID returns who an email address is when nobody has said: the login in a forge's private address, or else itself.
func PlatformID(email string) string {
	switch m := noReply.FindStringSubmatch(email); {
	case strings.Contains(email, "[bot]@"):
		return Skip
	case m != nil:
		return m[2] + m[4] + ":" + m[1] + m[3]
	}
	return "email:" + email
}
