package main

import (
	"cmp"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/anchor"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/twin"
	"github.com/hansa-node/hansa/ledger/twin/forge"
	"github.com/hansa-node/hansa/ledger/twin/git/gittest"
	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/nodetest"
)

const bridgeSecret = "between a bridge and its node"

// twinned is a covenant of the first of two nodes, linked to a clone of a bare repository that has 10 lines by old.
type twinned struct {
	api.CovenantRef
	*gittest.Clone
	t                *testing.T
	home, other      *nodetest.Node
	owner            *client.Client
	token, bare, url string
	secret           string
}

func (w *twinned) args(args ...string) []string {
	return append([]string{"git", "--home", string(w.home.Home), "--owner-token", w.token, "-C", w.Tree}, args...)
}

// create makes a covenant in DRAFT, and links it.
func (w *twinned) create(flags ...string) {
	made := nodetest.Must(w.t, w.home.Operator, api.CreateCovenant, api.NewCovenant{Title: "App", OwnerPlatformID: "github:keeper", SpaceType: "code"}).Covenant
	w.CovenantID, w.token = made.ID, made.OwnerToken
	w.owner = w.home.Operator.As("").With(api.HeaderOwnerToken, w.token).With(api.HeaderCovenantID, made.ID)
	nodetest.Must(w.t, w.owner, api.AddTier, api.NewTier{CovenantRef: w.CovenantRef, NewTier: covenant.NewTier{Preset: "standard"}})
	w.secret = hansaJSON[linked](w.t, w.args(append([]string{"link", "--web", w.url}, flags...)...)...).Webhook.Secret
}

func (w *twinned) move(states ...covenant.Label) {
	for _, to := range states {
		nodetest.Must(w.t, w.owner, api.MoveCovenant, api.Transition{CovenantRef: w.CovenantRef, Move: covenant.Move{Target: to}})
	}
}

// admit adds a member in the tier feature, whose home is the other node.
func (w *twinned) admit(platformID string) string {
	in := api.Invitation{Newcomer: api.Newcomer{CovenantRef: w.CovenantRef, PlatformID: platformID}}
	in.Tier, in.Account = "feature", w.other.DID().Actor("")
	return nodetest.Must(w.t, w.owner, api.AdmitMember, in).Member.AgentID
}

// holds waits until the other node shows a balance, and checks that the owner's shows the same.
func (w *twinned) holds(member string, tokens int64) {
	w.t.Helper()
	ref := api.MemberRef{CovenantRef: w.CovenantRef, AgentID: member}
	nodetest.Converge(w.t, w.home.Operator, w.other.Operator)
	session := w.other.Operator.With(api.HeaderSessionToken, nodetest.Must(w.t, w.other.Operator, api.IssueSession, ref).Token)
	there := nodetest.Await(w.t, session, api.GetTokenBalance, ref, func(b api.Balance) bool { return b.Confirmed >= tokens })
	here := nodetest.Must(w.t, w.owner, api.GetCovenant, w.CovenantRef).Members
	if m := here[slices.IndexFunc(here, func(m api.CovenantMember) bool { return m.AgentID == member })]; m.Tokens != tokens || there.Confirmed != tokens {
		w.t.Fatalf("the nodes show %d and %d tokens, want %d", m.Tokens, there.Confirmed, tokens)
	}
}

func (w *twinned) settle() api.Settlement {
	w.move("LOCKED")
	id := nodetest.Must(w.t, w.owner, api.GenerateOutput, api.NewOutput{Pool: covenant.Pool{Amount: "10000"}}).Receipt.Detail.OutputID
	nodetest.Must(w.t, w.owner, api.ConfirmOutput, api.Confirm(id))
	if verdict := nodetest.Must(w.t, w.owner, api.VerifyAudit, w.CovenantRef); !verdict.Valid {
		w.t.Error(verdict.Violations)
	}
	return nodetest.Must(w.t, w.owner, api.GetOutput, api.OutputRef{CovenantRef: w.CovenantRef})
}

func (w *twinned) await(done func(api.TwinStatus) bool) api.TwinStatus {
	w.t.Helper()
	return nodetest.Await(w.t, w.owner, api.GetTwin, w.CovenantRef, done)
}

// deliver sends a webhook as a forge does, and returns the code of the refusal.
func (w *twinned) deliver(from forge.Forge, event, secret, body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	c, sum := client.New("http://"+w.home.Settings.Webhooks, ""), hex.EncodeToString(mac.Sum(nil))
	defer c.HTTP.CloseIdleConnections()
	c = map[forge.Forge]*client.Client{
		forge.GitHub: c.With("X-GitHub-Event", event).With("X-Hub-Signature-256", "sha256="+sum),
		forge.Gitea:  c.With("X-Gitea-Event", event).With("X-Gitea-Signature", sum),
		forge.GitLab: c.With("X-Gitlab-Token", secret),
	}[from].With("Expect", "100-continue")
	c.HTTP.Transport.(*http.Transport).ExpectContinueTimeout = nodetest.Patience
	_, err := c.Do(nodetest.Context(w.t), "POST", "/webhook/"+string(from), []byte(body))
	if refused, ok := errors.AsType[*client.Error](err); err == nil || ok && refused.Status == 202 {
		return ""
	}
	return cmp.Or(client.Code(err), err.Error())
}

func (w *twinned) merged(login string) string {
	return fmt.Sprintf(`{"action":"closed","repository":{"html_url":%q,"default_branch":"main"},"pull_request":{"merged":true,"merge_commit_sha":%q,`+
		`"title":"$(touch x) \u001b[2J","base":{"ref":"main"},"user":{"login":%q}}}`, w.url, w.Head(), login)
}

func (w *twinned) pushed(branch, name string) string {
	return fmt.Sprintf(`{"object_kind":"push","ref":"refs/heads/%s","after":%q,"repository":{"html_url":%q,"default_branch":"main"},"project":{"web_url":%[3]q},`+
		`"commits":[{"author":{"email":"%[4]s@example.org","username":%[4]q}}]}`, branch, w.Head(), w.url, name)
}

func TestGitTwin(t *testing.T) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	t.Setenv("ACP_BRIDGE_SECRET", bridgeSecret)
	t.Setenv("ACP_ANCHOR_SIGNING_KEY", base64.StdEncoding.EncodeToString(key))
	home := nodetest.Start(t, func(o *node.Options) { o.Settings.Webhooks = "127.0.0.1:0" })
	other := home.Invite(identity.Contributor)
	for name, story := range map[string]func(*testing.T, *twinned){
		"webhooks-and-sync": testWebhooksAndSyncPayOnce, "refusals": testBadDeliveriesEarnNothing, "import": testImportSharesTheSettlement,
		"anchors": testAnchors, "bridge": testBridge,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first := gittest.New(t)
			first.Record("old", "Begin", "old.go", gittest.Lines("old", 10))
			w := &twinned{t: t, home: home, other: other, bare: t.TempDir() + "/app.git", url: "https://forge.example/org/" + name}
			first.Git("clone", "--bare", "--template=", ".", w.bare)
			w.Clone = gittest.New(t, w.bare)
			story(t, w)
		})
	}
}

func testWebhooksAndSyncPayOnce(t *testing.T, w *twinned) {
	w.create("--path", "core/**=core")
	w.move("OPEN", "ACTIVE")
	ann := w.admit("github:Ann")
	w.Git("switch", "-c", "$(touch-x);`y`")
	w.Record("ann", "Add \x1b[2J", "core/a.go", gittest.Lines("a", 10), "b.go", gittest.Lines("b", 5))
	w.Git("switch", "main")
	w.Git("merge", "--no-ff", "-")
	w.Git("push")
	var all sync.WaitGroup
	body := w.merged("ann")
	for range 8 {
		all.Go(func() {
			if code := w.deliver(forge.GitHub, "pull_request", w.secret, body); code != "" && code != "pending" {
				t.Error(code)
			}
		})
	}
	hansa(t, w.args("sync")...)
	all.Wait()
	w.holds(ann, 10*3+5*2)

	// A forced push that adds one line, of which only the webhook tells.
	w.Git("reset", "--soft", "HEAD^")
	head := w.Record("ann", "Squashed", "b.go", gittest.Lines("b", 6))
	w.Git("push", "--force")
	w.deliver(forge.GitHub, "push", w.secret, w.pushed("main", "ann"))
	w.await(func(s api.TwinStatus) bool { return s.Head == head })
	if again := hansaJSON[api.Synced](t, w.args("sync")...); again.Changes != 0 {
		t.Errorf("a sync found %+v", again)
	}
	w.holds(ann, 42)

	for from, id := range map[forge.Forge]string{forge.Gitea: "gitea:tea", forge.GitLab: "gitlab:lab"} {
		name := id[len(from)+1:]
		head := w.Record(name, "Add", name+".go", gittest.Lines(name, 4))
		w.Git("push")
		w.deliver(from, "push", w.secret, w.pushed("main", name))
		if s := w.await(func(s api.TwinStatus) bool { return s.Head == head }); !slices.Equal(s.Waiting, []api.Unpaid{{PlatformID: id, Units: 4}}) {
			t.Fatalf("waiting: %+v", s.Waiting)
		}
		w.holds(w.admit(id), 8)
	}

	w.Record("odd\x1b[2J", "Add", "odd.go", gittest.Lines("odd", 3))
	if out := hansa(t, w.args("sync")...); !strings.Contains(out, `email:odd\x1b[2j@example.org`) {
		t.Errorf("sync: %q", out)
	}
	hansa(t, w.args("author", "odd\x1b[2J@example.org", "github:ann")...)
	w.holds(ann, 48)
	events := 0
	for _, row := range nodetest.Must(t, w.owner, api.GetAudit, api.AuditQuery{CovenantRef: w.CovenantRef}).Entries {
		if strings.Contains(string(row.Preview), forge.Merged) {
			events++
		}
	}
	if events != 1 {
		t.Errorf("eight deliveries of one merge made %d rows", events)
	}
}

func testBadDeliveriesEarnNothing(t *testing.T, w *twinned) {
	w.create()
	w.move("OPEN", "ACTIVE")
	start := w.Head()
	w.Record("ann", "Add", "a.go", gittest.Lines("a", 10))
	w.Git("push")
	body := w.pushed("main", "ann")
	for _, from := range []forge.Forge{forge.GitHub, forge.GitLab, forge.Gitea} {
		got := []string{
			w.deliver(from, "push", "another secret", body), w.deliver(from, "push", "", body),
			w.deliver(from, "push", w.secret, strings.ReplaceAll(body, w.url, w.url+"2")),
			w.deliver(from, "push", w.secret, body+strings.Repeat(" ", forge.MaxBody)),
			w.deliver(from, "push", w.secret, "payload=x"), w.deliver(from, "push", w.secret, w.pushed("side", "ann")),
		}
		if want := []string{"bad_signature", "bad_signature", "unknown_repository", "body_too_large", "invalid_json", ""}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", from, got, want)
		}
	}
	if s := w.await(nil); s.Head != start || len(s.Waiting) > 0 {
		t.Errorf("something was counted: %+v", s)
	}
	_, err := client.Call(t.Context(), w.home.Operator.At("http://"+w.home.Settings.Webhooks), api.GetStatus, api.None{})
	if refused, ok := errors.AsType[*client.Error](err); !ok || refused.Status != 404 {
		t.Errorf("the API on the webhooks' listener: %v", err)
	}
	nodetest.Refused(t, "operator_required", w.home.Agent("linker"), api.SetRemote, api.NewRemote{CovenantRef: w.CovenantRef, Remote: w.bare})
	if shown := nodetest.Must(t, w.home.Operator, api.GetCovenant, w.CovenantRef).Covenant; shown.URL != "" {
		t.Errorf("someone who is no member sees %s", shown.URL)
	}
}

func testImportSharesTheSettlement(t *testing.T, w *twinned) {
	w.Record("gone", "Add", "gone.go", gittest.Lines("gone", 10))
	w.Git("push")
	w.create()
	w.Record("ann", "After the link", "a.go", gittest.Lines("a", 7))
	authors := writeFile(t, "authors.json", []byte(`{"Old@example.org": "github:old"}`))
	dry := hansa(t, w.args("import", "--dry-run", "--json", "--tax", "4", "--authors", authors)...)
	fails(t, "paid twice", w.args("import", "--head", "HEAD")...)
	fails(t, "from 1 to 5", w.args("import", "--tax", "6")...)
	if out, err := command(t, w.args("import", "--progress", "--dry-run")...).CombinedOutput(); err != nil || !strings.Contains(string(out), "2 of 2 commits") {
		t.Errorf("%v: %s", err, out)
	}
	if wet := hansa(t, w.args("import", "--json", "--tax", "4", "--authors", authors)...); wet != dry {
		t.Errorf("the dry run gave %s, and the import %s", dry, wet)
	}
	fails(t, "once", w.args("import")...)
	hansa(t, w.args("sync")...)
	w.move("OPEN", "ACTIVE")
	old, ann := w.admit("github:old"), w.admit("email:ann@example.org")
	amounts := map[string]int64{}
	for _, line := range w.settle().Payouts {
		amounts[line.Name()] = line.Amount
	}
	// Half of the 4% is not levied, since gone never joined.
	if amounts["genesis:"+old] != 200 || amounts[ann] != 6860 || amounts["owner"] != 2940 {
		t.Errorf("payouts: %v", amounts)
	}
	w.Record("ann", "Too late", "late.go", "late\n")
	fails(t, "SETTLED", w.args("sync")...)
}

func testAnchors(t *testing.T, w *twinned) {
	// The node pushes the first, and has to try again. The owner pushes the second from the clone.
	w.create()
	w.move("OPEN", "ACTIVE")
	if err := os.Rename(w.bare, w.bare+".away"); err != nil {
		t.Fatal(err)
	}
	first := w.settle().ID
	w.await(func(s api.TwinStatus) bool { return strings.Contains(s.Problem, "git") })
	if err := os.Rename(w.bare+".away", w.bare); err != nil {
		t.Fatal(err)
	}
	w.await(func(s api.TwinStatus) bool { return s.Anchor.Status == "written" })
	w.create("--no-remote")
	w.move("OPEN", "ACTIVE")
	second := w.settle().ID
	hansa(t, w.args("anchor")...)
	hansa(t, w.args("anchor")...)

	fresh := gittest.New(t, w.bare)
	verify := []string{"git", "verify", "--home", t.TempDir(), "-C", fresh.Tree, "--federation", w.home.Federation.String()}
	fails(t, "git fetch origin", verify...)
	fresh.Git("fetch", "origin", anchor.Ref+":"+anchor.Ref)
	note := fresh.Git("notes", "--ref", "acp-anchors", "show")
	got := hansaJSON[anchorsVerified](t, verify...)
	if !strings.Contains(note, first) || !strings.Contains(note, second) || !got.Valid || len(got.Anchors) != 2 {
		t.Fatalf("%+v, from the note %s", got, note)
	}
	one, _, _ := strings.Cut(note, "\n")
	unsigned := one[:strings.LastIndex(one, `,"signature":`)] + "}"
	if _, err := anchor.Check(unsigned, w.home.Federation); err != nil {
		t.Error(err)
	}
	for _, altered := range []string{
		strings.Replace(unsigned, `"total_tokens":0`, `"total_tokens":9`, 1), strings.ReplaceAll(unsigned, `"total_tokens":0`, `"total_tokens":9`),
		strings.Replace(unsigned, `"pool_minor":10000`, `"pool_minor":90000`, 1), strings.Replace(unsigned, `{"type"`, `{"paid":true,"type"`, 1),
		strings.Replace(one, `"alg":"ed25519"`, `"alg":"none"`, 1), "paid in full",
	} {
		if _, err := anchor.Check(altered, w.home.Federation); err == nil {
			t.Errorf("this verifies: %.300s", altered)
		}
	}
	fails(t, "not signed with that key", append(verify, "--key", "AAAA")...)
	for saying, altered := range map[string]string{"changed or removed": one, "INVALID": strings.Replace(note, second, first, 1)} {
		fresh.Git("notes", "--ref", "acp-anchors", "add", "--force", "--file", writeFile(t, "note", []byte(altered)))
		fails(t, saying, verify...)
	}
}

func testBridge(t *testing.T, w *twinned) {
	w.create("--no-remote")
	w.move("OPEN", "ACTIVE")
	ann, bridge := w.admit("github:ann"), w.home.Operator.As("").With(api.HeaderBridgeSecret, bridgeSecret)
	merge := api.MergeReport{CovenantRef: w.CovenantRef, Author: "github:ann", Ref: w.url + "/pull/1", Units: "10", Ratio: "0.5", Summary: strings.Repeat("é", 300)}
	nodetest.Refused(t, "unauthorized", w.home.Operator, api.ReportMerge, merge)
	if ids := nodetest.Must(t, bridge, api.ListBound, api.RepositoryQuery{URL: w.url}).IDs; !slices.Equal(ids, []string{w.CovenantID}) {
		t.Errorf("bound: %v", ids)
	}
	paid, again := nodetest.Must(t, bridge, api.ReportMerge, merge), nodetest.Must(t, bridge, api.ReportMerge, merge)
	if !again.Idempotent || paid.Proposal != nil && (paid.Approval.Tokens != 10 || paid.AgentID != ann || again.ApprovalID != paid.Approval.ID) {
		t.Errorf("%+v, and then %+v", paid, again)
	}
	w.holds(ann, 10)
	merge.Author, merge.Ref = "github:bob", w.url+"/pull/2"
	if !nodetest.Must(t, bridge, api.ReportMerge, merge).Unmapped {
		t.Error("a stranger was paid")
	}
	w.holds(w.admit("github:bob"), 10)
	if event := nodetest.Must(t, bridge, api.ReportEvent, api.EventReport{CovenantRef: w.CovenantRef, Kind: "push.forced", Actor: "github:ann"}); !event.Mapped || event.AgentID != ann {
		t.Errorf("event: %+v", event)
	}
	w.Record("ann", "What the bridge reported", "a.go", gittest.Lines("a", 10))
	fails(t, "counted by a bridge", w.args("sync")...)
	nodetest.Refused(t, "invalid_field", w.owner, api.AddChanges, api.NewChanges{CovenantRef: w.CovenantRef, Changes: []twin.Change{{Commit: "main"}}})

	w.settle()
	pending := nodetest.Await(t, bridge, api.ListAnchors, api.RepositoryQuery{URL: w.url}, nil).Anchors[0]
	if checked, err := anchor.Check(pending.Note, w.home.Federation); err != nil || !slices.Equal(checked.Key, nodetest.Must(t, w.owner, api.GetAnchorKey, api.None{}).PublicKey) {
		t.Error(checked, err)
	}
	for range 2 {
		nodetest.Must(t, bridge, api.AckAnchor, api.AnchorAck{ID: pending.ID, Written: "abc"})
	}
	nodetest.Refused(t, "anchor_written", bridge, api.AckAnchor, api.AnchorAck{ID: pending.ID, Written: "def"})
	nodetest.Refused(t, "anchor_not_found", bridge, api.AckAnchor, api.AnchorAck{ID: "anch_0", Written: "abc"})
	if left := nodetest.Must(t, bridge, api.ListAnchors, api.RepositoryQuery{URL: w.url}); left.Count != 0 {
		t.Errorf("still pending: %+v", left)
	}
}
