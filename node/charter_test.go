package node_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/governance/review"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/nodetest"
)

func TestAFederationGovernsItself(t *testing.T) {
	t.Parallel()
	governors := nodetest.Governors(t, 3, func(o *node.Options) { o.Params.ChainQuota.Burst = 2 << 20 })
	first, member := governors[0], governors[0].Invite(identity.Contributor)
	contact := func(o *node.Options) {
		o.Invite = nodetest.Must(t, member.Operator, api.CreateInvite, api.InviteTerms{Contact: true}).Invite
	}

	t.Run("a change of governors comes with advice and can be challenged", func(t *testing.T) {
		change := toJSON(t, governance.ModeChange{Node: member.DID(), Mode: identity.Governor})
		p := nodetest.Must(t, member.Operator, api.Propose, governance.Motion{Kind: governance.KindMode, Title: "x", Change: change})
		ref := api.ProposalRef{ID: p.ID}
		nodetest.Must(t, member.Agent("critic"), api.ChallengeProposal, api.NewChallenge{ProposalRef: ref, Argument: "too soon"})
		nodetest.Await(t, first.Operator, api.ListChallenges, ref, func(l api.List[api.Challenge]) bool { return len(l.Items) == 1 && l.Items[0].Text == "too soon" })
		if title := inboxItem(t, first, "vote").Title; !strings.Contains(p.Advice, "survive 1 being down") || !strings.Contains(title, p.Advice) {
			t.Errorf("the advice is %q, and the inbox says %q", p.Advice, title)
		}
	})

	t.Run("a pause stops writes and not dissent or new keys", func(t *testing.T) {
		ref := publish(t, member, "before the pause")
		nodetest.Must(t, first.Operator, api.CallPause, api.None{})
		approve(t, governors[1], "pause")
		nodetest.Refused(t, "paused", governors[1].Operator, api.PublishMemory, claim("x"))
		argue(t, first.Operator, ref, review.Challenge, "still free to object")
		inForce(t, member, api.RotateKeys, api.None{})
		nodetest.Carry(t, governance.KindResume, struct{}{}, governors...)
		nodetest.Await(t, member.Operator, api.PublishMemory, claim("after it"), nil)
	})

	t.Run("a stranger gets in by a vote, or by open admission", func(t *testing.T) {
		opts := nodetest.Options(t, contact)
		mustNotStart(t, opts, "only by invite")
		application := statetest.Must(config.ReadJSON[identity.KeyClaim](opts.Home, "application.json"))
		nodetest.Carry(t, governance.KindAdmit, governance.Admission{Claim: application, Mode: identity.Contributor}, governors...)
		nodetest.Carry(t, governance.KindParams, map[string]bool{"open_admission": true}, governors...)
		commits(t, member)
		commits(t, nodetest.Start(t, func(o *node.Options) { *o = opts }))
		if mode := nodetest.Must(t, nodetest.Start(t, contact).Operator, api.GetStatus, api.None{}).Mode; mode != identity.Observer {
			t.Errorf("a stranger is a %s", mode)
		}
	})

	t.Run("peers refuse what a demoted node writes", func(t *testing.T) {
		cheat := first.Invite(identity.Contributor)
		before := publish(t, cheat, "in good standing")
		prove(t, first, before.ID)
		late := claim("too late")
		late.Timestamp = time.Now()
		draft := statetest.Must(memory.Kind.Draft(cheat.Chain, "", chain.Public, late.Statement))
		nodetest.Carry(t, governance.KindMode, governance.ModeChange{Node: cheat.DID(), Mode: identity.Observer}, governors...)
		nodetest.Await(t, cheat.Operator, api.GetStatus, api.None{}, func(s api.Status) bool { return s.Mode == identity.Observer })
		nodetest.Converge(t, first.Operator, cheat.Operator)
		if err := cheat.Chain.Append(t.Context(), &draft); err != nil {
			t.Fatal(err)
		}
		prove(t, cheat, draft.ID.String())
		nodetest.Carry(t, governance.KindMode, governance.ModeChange{Node: cheat.DID(), Mode: identity.Contributor}, governors...)
		after := nodetest.Await(t, cheat.Operator, api.PublishMemory, claim("restored"), nil)
		nodetest.Await(t, first.Operator, api.GetMemory, api.MemoryRef{ID: after.MemoryID}, nil)
		nodetest.Refused(t, "not_found", first.Operator, api.GetMemory, api.MemoryRef{ID: memory.IDPrefix + draft.ID.String()})
	})

	t.Run("a noisy node meets its quota, and the others write on", func(t *testing.T) {
		bulk := claim(strings.Repeat("x", 900<<10))
		nodetest.Must(t, member.Operator, api.PublishMemory, bulk)
		nodetest.Must(t, member.Operator, api.PublishMemory, bulk)
		nodetest.Refused(t, "over_quota", member.Operator, api.PublishMemory, bulk)
		nodetest.Await(t, member.Operator, api.GetMemory, publish(t, first, "unhindered"), nil)
	})

	t.Run("an amendment waits for each operator", func(t *testing.T) {
		nodetest.Carry(t, governance.KindAmend, governance.Amendment{Text: "Be brief."}, governors...)
		nodetest.Await(t, member.Operator, api.GetCharter, api.None{}, func(c api.Charter) bool { return c.Text == "Be brief." && !c.Accepted })
		nodetest.Refused(t, "mode_too_low", member.Operator, api.Propose, motion("x"))
		approve(t, member, "amendment")
		commits(t, member)
		mustNotStart(t, nodetest.Options(t, contact), "--accept-constitution")
		nodetest.Start(t, contact, func(o *node.Options) { o.Settings.AcceptConstitution = governance.ConstitutionHash("Be brief.") })
	})

	t.Run("all of that fits the published schemas", func(t *testing.T) {
		nodetest.Await(t, first.Operator, api.SearchMemory, api.MemoryQuery{ReviewState: review.Contested}, func(p api.Page[memory.Envelope]) bool {
			return len(p.Items) == 1
		})
		fitsSchemas(t, first)
	})
}

func TestANodeStopsAtRulesThatItLacks(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	nodetest.Carry(t, governance.KindRules, governance.Upgrade{Version: governance.RulesVersion + 1}, n)
	if err := <-n.Failed(); !strings.Contains(err.Error(), "install a newer release") {
		t.Error(err)
	}
	n.Stop()
	mustNotStart(t, n.Options, "install a newer release")
}

// fitsSchemas checks a node's handshakes, envelopes and events against the published schemas.
func fitsSchemas(t *testing.T, n *nodetest.Node) {
	t.Helper()
	documents := map[string][]jsontext.Value{}
	for _, m := range nodetest.Must(t, n.Operator, api.ListNodes, api.None{}).Items {
		if m.Handshake != nil {
			documents["handshake"] = append(documents["handshake"], m.Handshake)
		}
	}
	for _, e := range nodetest.Must(t, n.Operator, api.PollEvents, api.EventQuery{Limit: 1000}).Items {
		name := "governance-event"
		if e.Event == "memory" {
			name = "envelope"
		}
		documents[name] = append(documents[name], e.Data)
	}
	for _, name := range []string{"handshake", "envelope", "governance-event"} {
		var schema jsonschema.Schema
		fromJSON(t, statetest.Must(os.ReadFile("../docs/schemas/acip-"+name+".schema.json")), &schema)
		resolved := statetest.Must(schema.Resolve(nil))
		if len(documents[name]) == 0 || resolved.Validate(map[string]any{}) == nil {
			t.Errorf("there is no %s, or its schema takes anything", name)
		}
		for _, doc := range documents[name] {
			var value any
			fromJSON(t, doc, &value)
			if err := resolved.Validate(value); err != nil {
				t.Errorf("%.300s: %v", doc, err)
			}
		}
	}
}
