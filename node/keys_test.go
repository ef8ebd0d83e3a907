package node_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/ledger/store"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/devnet"
	"github.com/hansa-node/hansa/node/nodetest"
)

// commits shows that each node can still have something committed, and that all of them get it.
func commits(t *testing.T, nodes ...*nodetest.Node) (last string) {
	t.Helper()
	for _, n := range nodes {
		last = nodetest.Must(t, n.Operator, api.Propose, motion("still committing")).ID
	}
	for _, n := range nodes {
		nodetest.Await(t, n.Operator, api.GetProposal, api.ProposalRef{ID: last}, nil)
	}
	return last
}

func inForce[In any](t *testing.T, n *nodetest.Node, action api.Action[In, api.Standing], in In) api.Standing {
	t.Helper()
	nodetest.Must(t, n.Operator, action, in)
	return nodetest.Await(t, n.Operator, api.GetStanding, api.None{}, func(s api.Standing) bool { return s.InForce })
}

func awaitMembership(t *testing.T, n *nodetest.Node, want governance.Status) {
	t.Helper()
	nodetest.Await(t, n.Operator, api.GetStatus, api.None{}, func(s api.Status) bool { return s.Membership == want })
}

func inboxItem(t *testing.T, n *nodetest.Node, kind string) (found api.InboxItem) {
	t.Helper()
	nodetest.Await(t, n.Operator, api.ListInbox, api.None{}, func(l api.List[api.InboxItem]) bool {
		return slices.ContainsFunc(l.Items, func(item api.InboxItem) bool { found = item; return item.Kind == kind })
	})
	return found
}

func approve(t *testing.T, n *nodetest.Node, kind string) {
	t.Helper()
	nodetest.Must(t, n.Operator, api.AnswerInbox, api.InboxAnswer{ID: inboxItem(t, n, kind).ID, Approve: new(true)})
}

func recoveryKey(t *testing.T, n *nodetest.Node) (key identity.PrivateKey) {
	t.Helper()
	if err := key.UnmarshalText([]byte(statetest.Must(n.Home.ReadLine(config.RecoveryFile)))); err != nil {
		t.Fatal(err)
	}
	return key
}

func TestAFederationOutlivesItsKeysAndItsFounder(t *testing.T) {
	t.Parallel()
	founder := nodetest.Start(t)
	first := publish(t, founder, "under the first key")
	inForce(t, founder, api.RotateKeys, api.None{})
	nodes := []*nodetest.Node{founder}
	for range 3 {
		nodes = append(nodes, founder.Invite(identity.Contributor))
		if err := devnet.Seat(nodetest.Context(t), nodetest.Operators(nodes...)...); err != nil {
			t.Fatal(err)
		}
		inForce(t, nodes[len(nodes)-1], api.RotateKeys, api.None{}) // of two or three, when every vote is needed
		commits(t, nodes...)
	}
	sleeper := founder.Invite(identity.Contributor)
	sealed := api.MemoryRef{ID: nodetest.Must(t, founder.Operator, api.PublishMemory, visible("to an old key", chain.Sealed, nodes[1].DID().Actor(""))).MemoryID}
	nodetest.Await(t, sleeper.Operator, api.GetMemory, first, nil)
	sleeper.Stop()

	for _, n := range nodes {
		old := n.Secrets.Now()
		publish(t, n, "just before")
		inForce(t, n, api.RotateKeys, api.None{})
		after := publish(t, n, "just after")
		nodetest.Await(t, founder.Operator, api.GetMemory, after, nil)
		commits(t, nodes...)
		stored, seed := statetest.Must(n.Home.ReadLine(config.KeysFile)), statetest.Must(old.Consensus.MarshalText())
		if now := n.Secrets.Public(); strings.Contains(stored, string(seed)) || now.Transport == old.Transport.Public() || now.Sealing == old.Sealing.Public() {
			t.Error("an old key is still there")
		}
	}
	nodes[1].Restart()
	nodetest.Await(t, nodes[1].Operator, api.GetMemory, sealed, nil)
	sleeper.Restart() // every key that it knows is gone
	commits(t, sleeper)

	expelled := nodes[3]
	nodetest.Carry(t, governance.KindExpel, governance.Expulsion{Node: expelled.DID()}, nodes[:3]...)
	awaitMembership(t, expelled, governance.Expelled)
	inboxItem(t, expelled, "standing")
	nodetest.Refused(t, "not_a_member", expelled.Operator, api.PublishMemory, claim("after the vote"))
	nodetest.Refused(t, "too_few_governors", founder.Operator, api.Propose, governance.Motion{
		Kind: governance.KindExpel, Title: "x", Change: toJSON(t, governance.Expulsion{Node: nodes[2].DID()}),
	})
	commits(t, nodes[:3]...)

	if left := inForce(t, founder, api.Leave, api.Leaving{}); left.Status != governance.Left {
		t.Errorf("the founder is %s", left.Status)
	}
	nodetest.Must(t, founder.Operator, api.GetMemory, first)
	founder.Stop()
	last, news := commits(t, nodes[1], nodes[2], sleeper), publish(t, nodes[1], "news")

	late := nodes[2].Invite(identity.Observer)
	for _, id := range []string{last, first.ID, news.ID} {
		if _, report := prove(t, late, id); report.Federation != founder.Federation || slices.Contains(report.Signed.Signers, founder.DID()) {
			t.Errorf("the proof of %s: %+v", id, report)
		}
	}
	nodetest.Refused(t, "not_found", expelled.Operator, api.GetMemory, news)
	nodetest.Refused(t, "not_found", expelled.Operator, api.GetProposal, api.ProposalRef{ID: last})
	doc := nodetest.Must(t, late.Operator, api.ResolveDID, api.NodeRef{DID: string(nodes[1].DID())})
	if len(doc.Methods) != 12 || doc.Methods[0].Expires.IsZero() || !strings.HasSuffix(doc.AssertionMethod[0], "#signing:2") {
		t.Errorf("the DID document: %+v", doc)
	}
	nodes[1].Stop()
	if _, err := node.Fsck(nodes[1].Home, func(int64, int64) {}); err != nil {
		t.Error(err)
	}
}

func TestARecoveryKeyOutranksAThief(t *testing.T) {
	t.Parallel()
	governor := nodetest.Start(t)
	owner := governor.Invite(identity.Contributor)
	key, mine := recoveryKey(t, owner), publish(t, owner, "mine")
	prove(t, governor, mine.ID)
	recoverWith := func(key identity.PrivateKey) governance.Recovery {
		return governance.NewRecovery(key, owner.Federation, nodetest.Must(t, owner.Operator, api.StageKeys, api.None{}).Claim)
	}

	owner.Stop()
	thief := nodetest.Start(t, func(o *node.Options) { nodetest.CopyHome(t, o.Home, owner.Home) })
	inForce(t, thief, api.RotateKeys, api.None{})
	owner.Restart()
	inboxItem(t, owner, "standing")
	nodetest.Refused(t, "keys_replaced", owner.Operator, api.PublishMemory, claim("locked out"))

	nodetest.Refused(t, "wrong_recovery_key", owner.Operator, api.RecoverKeys, recoverWith(identity.NewKey()))
	inForce(t, owner, api.RecoverKeys, recoverWith(key))
	nodetest.Await(t, governor.Operator, api.GetMemory, publish(t, owner, "back"), nil)
	inboxItem(t, thief, "standing")
	news, decision := publish(t, governor, "news"), commits(t, governor, owner)
	nodetest.Await(t, owner.Operator, api.GetMemory, news, nil)
	nodetest.Refused(t, "keys_replaced", thief.Operator, api.PublishMemory, claim("again"))
	nodetest.Refused(t, "not_found", thief.Operator, api.GetMemory, news)
	nodetest.Refused(t, "not_found", thief.Operator, api.GetProposal, api.ProposalRef{ID: decision})
	thief.Stop()

	// Then it revokes its keys, loses its machine, and comes back on another.
	inForce(t, owner, api.RevokeKeys, api.None{})
	owner.Stop()
	contact := nodetest.Must(t, governor.Operator, api.CreateInvite, api.InviteTerms{Contact: true}).Invite
	reborn := nodetest.Start(t, func(o *node.Options) { o.Invite, o.Recover = contact, &node.Recovery{DID: owner.DID(), Key: key} })
	nodetest.Await(t, reborn.Operator, api.GetMemory, mine, nil)
	if _, report := prove(t, governor, publish(t, reborn, "reborn").ID); report.Actor.Node() != owner.DID() {
		t.Errorf("it came back as %s", report.Actor)
	}
}

func TestTheLastGovernorHandsOverAndACrashLosesNoKey(t *testing.T) {
	t.Parallel()
	founder := nodetest.Start(t)
	heir := founder.Invite(identity.Contributor)

	// The rotation commits while its node is down, with the new keys only staged.
	founder.Stop()
	short, cancel := context.WithCancel(t.Context())
	cancel()
	claim := statetest.Must(heir.Secrets.Stage(heir.Federation))
	_, err := ledger.Submit(short, heir.Ledger, heir.Ledger.Ticket(""), governance.Rotate, governance.Rotation{From: heir.Secrets.Public().Signing, Claim: claim})
	if !errors.As(err, new(*ledger.Pending)) {
		t.Fatal(err)
	}
	heir.Stop()
	founder.Restart()
	heir.Restart()
	nodetest.Await(t, heir.Operator, api.GetStanding, api.None{}, func(s api.Standing) bool { return s.Keys == claim.Keys })

	nodetest.Refused(t, "last_governor", founder.Operator, api.StepDown, governance.Handover{})
	if s := inForce(t, founder, api.StepDown, governance.Handover{Successor: heir.DID()}); s.Mode != identity.Contributor {
		t.Errorf("the founder is a %s", s.Mode)
	}
	commits(t, founder, heir)
	heir.Stop()
	nodetest.Await(t, founder.Operator, api.GetStatus, api.None{}, func(s api.Status) bool { return !s.Ledger.Quorum })
	nodetest.Refused(t, "no_quorum", founder.Operator, api.Leave, api.Leaving{})
	nodetest.Must(t, founder.Operator, api.Leave, api.Leaving{Local: true})
	founder.Restart()
	if awaitMembership(t, founder, governance.Left); founder.Host.Admitted() != 0 {
		t.Error("it still admits peers")
	}
}

func TestAGovernorIsRecoveredWithNoHalt(t *testing.T) {
	t.Parallel()
	recoverKeys := func(n *nodetest.Node, all ...*nodetest.Node) {
		claim := nodetest.Must(t, n.Operator, api.StageKeys, api.None{}).Claim
		nodetest.Must(t, n.Operator, api.RecoverKeys, governance.NewRecovery(recoveryKey(t, n), n.Federation, claim))
		nodetest.Await(t, n.Operator, api.GetStanding, api.None{}, func(s api.Standing) bool { return s.Seated() && s.InForce && s.Keys == claim.Keys })
		commits(t, all...)
	}
	first := nodetest.Start(t)
	recoverKeys(first, first)
	second := first.Invite(identity.Contributor)
	if err := devnet.Seat(nodetest.Context(t), first.Operator, second.Operator); err != nil {
		t.Fatal(err)
	}
	recoverKeys(second, first, second)
	inForce(t, first, api.RevokeKeys, api.None{})
	commits(t, second)
	recoverKeys(first, first, second)
}

func TestWhatARevokedKeySignedPastTheAnchorIsDropped(t *testing.T) {
	t.Parallel()
	governor := nodetest.Start(t)
	owner := governor.Invite(identity.Contributor)
	prove(t, governor, publish(t, owner, "mine").ID)
	owner.Stop()

	db := statetest.Must(store.Open(owner.Home.Path(config.StoreDir), slog.New(slog.DiscardHandler)))
	defer db.Close()
	stolen := chain.Open(chain.Config{DB: db, Federation: owner.Federation, Self: owner.DID(), Secrets: owner.Secrets})
	defer stolen.Close()
	forge := func() (api.MemoryRef, error) {
		words := claim("forged").Statement
		words.Timestamp = time.Now()
		id := statetest.Must(memory.Kind.Append(t.Context(), stolen, "", chain.Public, words))
		view := db.Snapshot()
		defer view.Close()
		_, err := governor.Chain.Ingest(stolen.Range(view, governor.DID(), owner.DID(), chain.HeadOf(view, owner.DID()).Seq))
		return api.MemoryRef{ID: memory.IDPrefix + id.String()}, err
	}
	var forged api.MemoryRef
	for range 3 { // more than the recovered node writes, or the anchor alone would outnumber them
		forged, _ = forge()
	}
	nodetest.Must(t, governor.Operator, api.GetMemory, forged)

	contact := nodetest.Must(t, governor.Operator, api.CreateInvite, api.InviteTerms{Contact: true}).Invite
	reborn := nodetest.Start(t, func(o *node.Options) {
		o.Invite, o.Recover = contact, &node.Recovery{DID: owner.DID(), Key: recoveryKey(t, owner)}
	})
	prove(t, governor, publish(t, reborn, "reborn").ID)
	if _, err := forge(); !errors.Is(err, chain.ErrNotYet) {
		t.Errorf("a new segment of the revoked key: %v", err)
	}
	for _, n := range []*nodetest.Node{governor, reborn} {
		if got := found(t, n.Operator, api.MemoryQuery{Q: "forged"}); len(got) > 0 {
			t.Errorf("still there: %q", got)
		}
	}
}
