package forge_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/hansa-node/hansa/ledger/twin/forge"
)

// The first vector is the example that GitHub publishes, and the last that of Standard Webhooks.
func TestSignatures(t *testing.T) {
	const secret, sum = "It's a Secret to Everybody", "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
	for _, c := range []struct {
		from         forge.Forge
		secret, body string
		header       http.Header
	}{
		{forge.GitHub, secret, "Hello, World!", http.Header{"X-Hub-Signature-256": {"sha256=" + sum}}},
		{forge.Gitea, secret, "Hello, World!", http.Header{"X-Gitea-Signature": {sum}}},
		{forge.GitLab, "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", `{"test": 2432232314}`, http.Header{
			"Webhook-Id": {"msg_p5jXN8AQM9LWM0D4loKWxJek"}, "Webhook-Timestamp": {"1614265330"}, "Webhook-Signature": {"v1,old v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="},
		}},
	} {
		if !c.from.Signed(c.header, []byte(c.body), c.secret) {
			t.Errorf("%s: a good signature is refused", c.from)
		}
		if c.from.Signed(c.header, []byte(c.body+" "), c.secret) || c.from.Signed(c.header, []byte(c.body), "AAAA") || c.from.Signed(nil, nil, "") || c.from.Signed(nil, nil, c.secret) {
			t.Errorf("%s: a bad signature is taken", c.from)
		}
	}
}

func TestEvents(t *testing.T) {
	const pull = `"pull_request":{"merge_commit_sha":null,"user":{"login":"ann"},"base":{"ref":"main"},"merged":`
	const request = `"object_kind":"merge_request","user":{"username":"bob"},"object_attributes":{"target_branch":"main","action":`
	for _, c := range []struct {
		from              forge.Forge
		event, body, want string
	}{
		{forge.GitHub, "pull_request", `"action":"closed",` + pull + `true}`, "pull_request.merged main github:ann"},
		{forge.Gitea, "pull_request", `"action":"closed",` + pull + `false}`, "pull_request.rejected main gitea:ann"},
		{forge.GitHub, "pull_request", `"action":"reopened",` + pull + `false}`, "pull_request.opened main github:ann"},
		{forge.GitHub, "pull_request", `"action":"edited",` + pull + `true}`, " main github:ann"},
		{forge.GitLab, "", request + `"merge"}`, "pull_request.merged main "},
		{forge.GitLab, "", request + `"open"}`, "pull_request.opened main gitlab:bob"},
		{forge.GitHub, "push", `"ref":"refs/heads/a/b","after":"1","forced":true,"commits":[{"author":{"username":"cat"}}]`, "push.forced a/b github:cat"},
		{forge.GitHub, "push", `"ref":"refs/heads/main","after":"000"`, "  "},
		{forge.GitHub, "push", `"ref":"refs/notes/acp-anchors","after":"1"`, "  "},
		{forge.Gitea, "create", `"ref":"settlement-1","ref_type":"tag"`, "tag.settlement settlement-1 "},
		{forge.GitLab, "", `"object_kind":"tag_push","ref":"refs/tags/settlement-1","after":"1","user_username":"bob"`, "tag.settlement settlement-1 gitlab:bob"},
		{forge.GitHub, "ping", `"hook_id":1`, "  "},
	} {
		e, err := c.from.Read(http.Header{"X-Github-Event": {c.event}, "X-Gitea-Event": {c.event}}, []byte("{"+c.body+"}"))
		if got := fmt.Sprint(e.Kind, " ", e.Branch, " ", e.Actor); err != nil || got != c.want {
			t.Errorf("%s: got %q (%v), want %q", c.body, got, err, c.want)
		}
	}
}
