package node_test

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/gossip"
	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/nodetest"
)

func mustNotStart(t *testing.T, opts node.Options, saying string) {
	t.Helper()
	n, err := node.Start(nodetest.Context(t), opts)
	if err == nil {
		err = n.Close()
		t.Errorf("it started (%v), and should have said %q", err, saying)
	} else if !strings.Contains(err.Error(), saying) {
		t.Errorf("got %q, want %q", err, saying)
	}
}

func TestABadInviteIsNamed(t *testing.T) {
	t.Parallel()
	founder, other := nodetest.Start(t), nodetest.Start(t)
	issue := func(n *nodetest.Node) string {
		return nodetest.Must(t, n.Operator, api.CreateInvite, api.InviteTerms{}).Invite
	}
	altered := func(change func(*gossip.Invite)) string {
		invite := statetest.Must(gossip.ParseInvite(issue(founder)))
		change(&invite)
		return invite.Text()
	}
	used := issue(founder)
	wrapped := "\"" + used[:60] + "\r\n> " + used[60:] + "\"\n"
	member := nodetest.Start(t, func(o *node.Options) { o.Invite = wrapped })
	expired := statetest.Must(founder.Host.Invite(founder.Secrets.Signing, governance.Grant{Mode: identity.Observer, Expires: time.Now().Add(-time.Second)}))
	for invite, saying := range map[string]string{
		used:           "already been used",
		expired.Text(): "expired at",
		"hello":        "an invite starts with",
		used[:200]:     "cut short or mistyped",
		altered(func(i *gossip.Invite) { i.Federation = other.Federation }): "it is for federation " + other.Federation.String(),
		altered(func(i *gossip.Invite) { i.Signature[0] ^= 1 }):             "no member of this federation signed it",
		altered(func(i *gossip.Invite) { i.Seed[0] ^= 1 }):                  "its key did not sign",
		altered(func(i *gossip.Invite) { i.Addrs = other.Host.Addrs() }):    "another node answers there",
	} {
		mustNotStart(t, nodetest.Options(t, func(o *node.Options) { o.Invite = invite }), saying)
	}
	nodetest.Refused(t, "mode_too_low", member.Operator, api.CreateInvite, api.InviteTerms{})
	nodetest.Refused(t, "invalid_field", founder.Operator, api.CreateInvite, api.InviteTerms{Mode: identity.Governor})

	secrets, _ := identity.NewSecrets()
	hello := config.Settings{}.Handshake(secrets, identity.Contributor, nil)
	hello.ConstitutionHash = governance.ConstitutionHash("another text")
	_, err := gossip.Join(t.Context(), statetest.Must(gossip.ParseInvite(issue(founder))), secrets, statetest.Must(hello.Sign(secrets.Signing, founder.Federation)))
	if err == nil || !strings.Contains(err.Error(), "constitutions differ") {
		t.Errorf("another constitution: %v", err)
	}
	if got := nodetest.Must(t, founder.Operator, api.ListNodes, api.None{}).Items; len(got) != 2 {
		t.Errorf("there are %d members", len(got))
	}

	opts := member.Options
	mustNotStart(t, opts, "already running")
	member.Restart() // with the invite that it used
	member.Stop()
	opts.Settings, opts.Invite = nodetest.Options(t).Settings, issue(other)
	mustNotStart(t, opts, "the invite is for federation")
	if opts.Invite = ""; os.WriteFile(member.Home.Path(config.GenesisFile), other.Genesis, 0o600) != nil {
		t.Fatal("cannot swap the genesis")
	}
	mustNotStart(t, opts, "the genesis in")
}

func TestAHandshakeWithZeroValuesAndAnExtensionSurvivesEveryHop(t *testing.T) {
	t.Parallel()
	author := nodetest.Start(t)
	reader := author.Invite(identity.Observer)
	handshakeOf := func(list api.List[api.Member]) jsontext.Value {
		for _, m := range list.Items {
			if m.DID == author.DID() {
				return m.Handshake
			}
		}
		return nil
	}
	nodetest.Await(t, reader.Operator, api.ListNodes, api.None{}, func(l api.List[api.Member]) bool { return handshakeOf(l) != nil })
	hello := config.Settings{}.Handshake(author.Secrets, identity.Governor, []string{})
	hello.Capabilities, hello.Extra = []string{}, jsontext.Value(`{"x.zero":0,"x.empty":"","x.list":[],"x.html":"<&>\u2028"}`)
	signed := statetest.Must(hello.Sign(author.Secrets.Signing, author.Federation))
	id := statetest.Must(memory.HandshakeKind.Append(t.Context(), author.Chain, "", chain.Public, signed))

	_, report := prove(t, reader, id.String())
	reader.Restart()
	served := handshakeOf(nodetest.Must(t, reader.Operator, api.ListNodes, api.None{}))
	for _, got := range []jsontext.Value{served, report.Value} {
		_, err := identity.VerifyHandshake(got, author.Secrets.Signing.Public(), author.Federation)
		if err != nil || !bytes.Equal(got, signed) || !bytes.Contains(got, []byte(`"can_execute":false`)) || report.RecordID != id {
			t.Errorf("got %s, %v", got, err)
		}
	}
	tampered := bytes.Replace(signed, []byte(`"x.zero":0`), []byte(`"x.zero":1`), 1)
	if _, err := identity.VerifyHandshake(tampered, author.Secrets.Signing.Public(), author.Federation); err == nil {
		t.Error("an extension is not covered by the signature")
	}
}
