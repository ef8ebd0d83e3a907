// Package forge checks and reads the webhooks of GitHub, GitLab and Gitea.
package forge

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/ledger/refusal"
)

// MaxBody is the size limit of a delivery, in bytes.
const MaxBody = 4 << 20

// Forge is a kind of sender.
type Forge string

// The forges.
const (
	GitHub Forge = "github"
	GitLab Forge = "gitlab"
	Gitea  Forge = "gitea"
)

func mac(key []byte, parts ...[]byte) []byte {
	h := hmac.New(sha256.New, key)
	for _, part := range parts {
		h.Write(part)
	}
	return h.Sum(nil)
}

// Equal compares a secret in constant time. Nothing equals an empty one.
func Equal(given, secret string) bool {
	return secret != "" && hmac.Equal(mac(nil, []byte(given)), mac(nil, []byte(secret)))
}

// Signed reports whether a delivery comes from someone who has the secret. Its age
// is not checked, since a delivery that is sent again changes nothing.
func (f Forge) Signed(h http.Header, body []byte, secret string) bool {
	switch {
	case secret == "":
		return false
	case f == GitHub:
		return Equal(h.Get("X-Hub-Signature-256"), "sha256="+hex.EncodeToString(mac([]byte(secret), body)))
	case f == Gitea:
		return Equal(h.Get("X-Gitea-Signature"), hex.EncodeToString(mac([]byte(secret), body)))
	case f != GitLab:
		return false
	case Equal(h.Get("X-Gitlab-Token"), secret):
		return true
	}
	// A signing token follows Standard Webhooks.
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	want := "v1," + base64.StdEncoding.EncodeToString(mac(key, []byte(h.Get("Webhook-Id")+"."+h.Get("Webhook-Timestamp")+"."), body))
	return err == nil && len(key) > 0 && slices.ContainsFunc(strings.Fields(h.Get("Webhook-Signature")), func(given string) bool { return Equal(given, want) })
}

// The kinds of event.
const (
	Merged     = "pull_request.merged"
	Opened     = "pull_request.opened"
	Rejected   = "pull_request.rejected"
	Pushed     = "push.protected"
	Forced     = "push.forced"
	Settlement = "tag.settlement"
)

// Event is what a delivery says. Its kind is empty if it is of no interest.
type Event struct {
	Kind, Repository string
	// Branch is the one that was pushed or merged to.
	Branch, DefaultBranch string
	// Actor is a platform id. Of a merge, it is the author of the request, if the forge says who that is.
	Actor              string
	Commit, Title, URL string
	// Logins are the platform ids that the forge knows commits' email addresses by.
	Logins map[string]string
}

type user struct {
	Login    string `json:"login"`
	Username string `json:"username"`
	Email    string `json:"email"`
}

// project is a repository, as any of the forges shows it.
type project struct {
	HTMLURL       string `json:"html_url"`
	WebURL        string `json:"web_url"`
	DefaultBranch string `json:"default_branch"`
}

type payload struct {
	Repository project `json:"repository"`
	Action     string  `json:"action"`
	Ref        string  `json:"ref"`
	RefType    string  `json:"ref_type"`
	After      string  `json:"after"`
	Forced     bool    `json:"forced"`
	Sender     user    `json:"sender"`
	Commits    []struct {
		Author user `json:"author"`
	} `json:"commits"`
	Pull struct {
		URL    string `json:"html_url"`
		Title  string `json:"title"`
		Merged bool   `json:"merged"`
		Commit string `json:"merge_commit_sha"`
		User   user   `json:"user"`
		Base   struct {
			Ref string `json:"ref"`
		} `json:"base"`
	} `json:"pull_request"`

	// The rest is GitLab's.
	Kind    string  `json:"object_kind"`
	Project project `json:"project"`
	Pusher  string  `json:"user_username"`
	User    user    `json:"user"`
	Request struct {
		URL    string `json:"url"`
		Title  string `json:"title"`
		Action string `json:"action"`
		Target string `json:"target_branch"`
		Commit string `json:"merge_commit_sha"`
	} `json:"object_attributes"`
}

func (f Forge) id(login string) string {
	if login == "" {
		return ""
	}
	return string(f) + ":" + login
}

// Read returns the event of a delivery.
func (f Forge) Read(h http.Header, body []byte) (Event, error) {
	var p payload
	if err := json.Unmarshal(body, &p, jsontext.AllowInvalidUTF8(true)); err != nil {
		return Event{}, refusal.Invalid.New("invalid_json", "the delivery is not the JSON of a webhook; set its content type to application/json")
	}
	e := Event{
		Repository: cmp.Or(p.Project.WebURL, p.Repository.HTMLURL), DefaultBranch: cmp.Or(p.Project.DefaultBranch, p.Repository.DefaultBranch),
		Actor: f.id(cmp.Or(p.Sender.Login, p.Pusher)), Commit: p.After, Logins: map[string]string{},
	}
	branch, isBranch := strings.CutPrefix(p.Ref, "refs/heads/")
	deleted := strings.Trim(p.After, "0") == ""
	switch name := map[Forge]string{GitHub: h.Get("X-GitHub-Event"), Gitea: h.Get("X-Gitea-Event"), GitLab: p.Kind}[f]; {
	case name == "pull_request":
		e.Kind = map[string]string{"opened": Opened, "reopened": Opened, "closed": Rejected}[p.Action]
		if e.Kind == Rejected && p.Pull.Merged {
			e.Kind = Merged
		}
		e.Branch, e.Actor, e.Commit, e.Title, e.URL = p.Pull.Base.Ref, f.id(p.Pull.User.Login), p.Pull.Commit, p.Pull.Title, p.Pull.URL
	case name == "merge_request":
		e.Kind = map[string]string{"open": Opened, "reopen": Opened, "close": Rejected, "merge": Merged}[p.Request.Action]
		if e.Kind != Merged { // the user is then whoever merged it
			e.Actor = f.id(p.User.Username)
		}
		e.Branch, e.Commit, e.Title, e.URL = p.Request.Target, p.Request.Commit, p.Request.Title, p.Request.URL
	case name == "push" && isBranch && !deleted:
		if e.Kind, e.Branch = Pushed, branch; p.Forced {
			e.Kind = Forced
		}
		for i, c := range p.Commits {
			if id := f.id(c.Author.Username); id != "" {
				if e.Logins[strings.ToLower(c.Author.Email)] = id; i == 0 {
					e.Actor = id
				}
			}
		}
	case name == "create" && p.RefType == "tag", name == "tag_push" && !deleted:
		if e.Branch = strings.TrimPrefix(p.Ref, "refs/tags/"); strings.HasPrefix(e.Branch, "settlement-") {
			e.Kind = Settlement
		}
	}
	return e, nil
}
