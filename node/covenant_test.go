package node_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/node"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/nodetest"
)

// venture is an OPEN covenant with the tier t, which has three slots, and a budget of 100.
type venture struct {
	api.CovenantRef
	t     *testing.T
	owner *client.Client
}

func newVenture(t *testing.T, n *nodetest.Node) venture {
	made := nodetest.Must(t, n.Operator, api.CreateCovenant, api.NewCovenant{Title: "A venture", OwnerPlatformID: "github:owner"}).Covenant
	v := venture{api.CovenantRef{CovenantID: made.ID}, t, n.Operator.As("").With(api.HeaderOwnerToken, made.OwnerToken).With(api.HeaderCovenantID, made.ID)}
	nodetest.Must(t, v.owner, api.AddTier, api.NewTier{CovenantRef: v.CovenantRef, NewTier: covenant.NewTier{ID: "t", Slots: "3"}})
	nodetest.Must(t, v.owner, api.SetBudget, api.NewBudget{CovenantRef: v.CovenantRef, BudgetChange: covenant.BudgetChange{Limit: "100"}})
	v.move("OPEN")
	return v
}

func (v venture) move(to covenant.Label) {
	nodetest.Must(v.t, v.owner, api.MoveCovenant, api.Transition{CovenantRef: v.CovenantRef, Move: covenant.Move{Target: to}})
}

// start makes the venture ACTIVE with one member, and returns that member with a session.
func (v venture) start() (*client.Client, api.MemberRef) {
	m := nodetest.Must(v.t, v.owner, api.JoinCovenant, api.NewMember(v.CovenantID, "github:member", "t")).Member.MemberRef
	nodetest.Must(v.t, v.owner, api.ApproveAgent, covenant.Admission{Agent: covenant.Label(m.AgentID)})
	v.move("ACTIVE")
	token := nodetest.Must(v.t, v.owner, api.IssueSession, m).Token
	return v.owner.With(api.HeaderOwnerToken, "").With(api.HeaderSessionToken, token).With(api.HeaderAgentID, m.AgentID), m
}

// race makes 16 calls at once, and fails unless just so many succeed.
func race[In, Out any](t *testing.T, want int64, c *client.Client, action api.Action[In, Out], in func(i int) In) {
	t.Helper()
	var won atomic.Int64
	var all sync.WaitGroup
	for i := range 16 {
		all.Go(func() {
			_, err := client.Commit(nodetest.Context(t), c, action, in(i))
			if refused, ok := errors.AsType[*client.Error](err); err == nil {
				won.Add(1)
			} else if !ok || refused.Status >= 500 {
				t.Errorf("%s: %v", action.Name, err)
			}
		})
	}
	if all.Wait(); won.Load() != want {
		t.Errorf("%s succeeded %d times, want %d", action.Name, won.Load(), want)
	}
}

func same[In any](in In) func(int) In { return func(int) In { return in } }

func TestCovenantsOnOneNode(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	for name, test := range map[string]func(*testing.T, venture){
		"races neither overfill a tier nor admit anyone twice": func(t *testing.T, v venture) {
			race(t, 1, n.Operator, api.JoinCovenant, same(api.NewMember(v.CovenantID, "github:twin", "t")))
			race(t, 0, n.Operator, api.ApplyToCovenant, same(api.Application{Joining: api.NewMember(v.CovenantID, "github:twin", "t")}))
			race(t, 2, n.Operator, api.JoinCovenant, func(i int) api.Joining { return api.NewMember(v.CovenantID, fmt.Sprint(i), "t") })
		},
		"races neither pay twice, refund twice nor overspend": func(t *testing.T, v venture) {
			member, ref := v.start()
			draft := nodetest.Must(t, member, api.ProposePassage, api.Units(7)).Receipt.Detail.DraftID
			race(t, 1, v.owner, api.ApproveDraft, same(api.Accept(draft, 7)))
			paid := nodetest.Must(t, member, api.GetTokenHistory, api.HistoryQuery{MemberRef: ref}).Entries[0]
			race(t, 1, v.owner, api.RejectDraft, same(api.DraftRejection{Rejection: covenant.Rejection{LogID: covenant.Label(paid.LogID)}}))
			race(t, 9, member, api.ProposePassage, same(api.Units(1)))
			if got := nodetest.Must(t, member, api.GetTokenBalance, ref); got != (api.Balance{Rejected: 7, Pending: 9, Total: 9}) {
				t.Errorf("balance: %+v", got)
			}
		},
		"alike drafts are paid once, even at once": func(t *testing.T, v venture) {
			member, _ := v.start()
			nodetest.Must(t, v.owner, api.SetAntiGaming, covenant.AntiGaming{Similarity: "0.8"})
			passage, drafts := api.Units(9), [2]string{}
			passage.Content = "It was the best of coffee, it was the worst of coffee."
			for i := range drafts {
				drafts[i] = nodetest.Must(t, member, api.ProposePassage, passage).Receipt.Detail.DraftID
			}
			race(t, 1, v.owner, api.ApproveDraft, func(i int) api.Approval { return api.Accept(drafts[i%2], 9) })
			passage.Content = strings.ToUpper(passage.Content)
			nodetest.Refused(t, "too_similar", member, api.ProposePassage, passage)
			passage.Content = "Tea is another matter altogether."
			nodetest.Must(t, member, api.ProposePassage, passage)
		},
		"only members see the budget and the members": func(t *testing.T, v venture) {
			member, _ := v.start()
			query := api.StateQuery{CovenantRef: v.CovenantRef}
			inside, outside := nodetest.Must(t, member, api.GetCovenant, v.CovenantRef), nodetest.Must(t, n.Operator, api.GetCovenant, v.CovenantRef)
			if len(inside.Members) != 2 || len(outside.Members) > 0 || outside.Covenant.BudgetLimit != nil || nodetest.Must(t, n.Operator, api.GetCovenantState, query).Budget != nil {
				t.Errorf("a member sees %+v, and another %+v", inside, outside)
			}
			nodetest.Refused(t, "unauthorized", n.Operator.As(""), api.CreateCovenant, api.NewCovenant{Title: "t", OwnerPlatformID: "p"})
			nodetest.Refused(t, "unauthorized", n.Operator, api.AddTier, api.NewTier{CovenantRef: v.CovenantRef})
		},
		"sessions are for members, rotate once and can be revoked": func(t *testing.T, v venture) {
			member, ref := v.start()
			nodetest.Refused(t, "not_a_member", v.owner, api.IssueSession, api.MemberRef{CovenantRef: v.CovenantRef, AgentID: "agent_0"})
			race(t, 1, member, api.RotateSession, same(ref))
			nodetest.Must(t, member, api.GetTokenBalance, ref)
			if got := nodetest.Must(t, v.owner, api.RevokeSessions, ref).Count; got != 2 {
				t.Errorf("%d tokens were revoked", got)
			}
			nodetest.Refused(t, "unauthorized", member, api.GetTokenBalance, ref)
		},
		"the whole log can be paged and rehashed": func(t *testing.T, v venture) {
			member, _ := v.start()
			if _, err := member.Do(t.Context(), "POST", "/tools/propose_passage", []byte(`{"params":{"word_count":2.0,"summary":"a <b>","stray":"text"}}`)); err != nil {
				t.Fatal(err)
			}
			var tools []string
			for q := (api.AuditQuery{CovenantRef: v.CovenantRef, Limit: 2, Before: 1000}); q.Before > 0; {
				page := nodetest.Must(t, member, api.GetAudit, q)
				for _, r := range page.Entries {
					text := fmt.Sprintf("%s|%s|%s|%d|%s|%s|%s|%d|%d|%s|%.8f|%s|%s|%s|%s", r.PrevLogID, r.LogID, r.CovenantID, r.Sequence, r.AgentID, r.Tool,
						r.Result, r.Tokens, r.Cost, r.Currency, float64(r.Net), r.StateAfter, r.Timestamp, r.ParamsHash, r.SpecVersion)
					if covenant.HexSum([]byte(text)) != r.Hash || tools == nil && r.ParamsHash != covenant.HexSum([]byte(`{"summary":"a \u003cb\u003e","unit_count":2}`)) {
						t.Errorf("%+v", r)
					}
					tools = append(tools, r.Tool)
				}
				q.Before = page.NextBefore
			}
			if got := strings.Join(tools, " "); got != "propose_passage issue_session transition approve_agent join_covenant transition set_budget add_tier create_covenant" {
				t.Errorf("the log has %s", got)
			}
		},
		"what waits is in the inbox, and a stale output can still be read": func(t *testing.T, v venture) {
			request := nodetest.Must(t, n.Operator, api.ApplyToCovenant, api.Application{Joining: api.NewMember(v.CovenantID, "github:late", "t")}).AccessRef
			member, ref := v.start()
			draft := nodetest.Must(t, member, api.ProposePassage, api.Units(5)).Receipt.Detail.DraftID
			nodetest.Must(t, v.owner, api.GenerateOutput, api.NewOutput{Pool: covenant.Pool{Amount: "100"}})
			inbox := string(toJSON(t, nodetest.Must(t, n.Operator, api.ListInbox, api.None{})))
			for _, id := range []string{request.RequestID, draft} {
				if !strings.Contains(inbox, id) || !regexp.MustCompile(`^[a-z]+_[0-9a-f]{32}$`).MatchString(id) {
					t.Errorf("%s is malformed, or not in %s", id, inbox)
				}
				nodetest.Must(t, n.Operator, api.AnswerInbox, api.InboxAnswer{ID: v.CovenantID + ":" + id, Approve: new(true)})
			}
			if nodetest.Must(t, member, api.GetTokenBalance, ref).Confirmed != 5 || nodetest.Must(t, n.Operator.As(""), api.GetAccessStatus, request).AgentID == "" {
				t.Error("the answers did nothing")
			}
			if out := nodetest.Must(t, member, api.GetOutput, api.OutputRef{CovenantRef: v.CovenantRef}); !out.Stale || out.Payouts[0].Amount != 100 {
				t.Errorf("%+v", out)
			}
			if csv, err := member.Do(t.Context(), "GET", "/covenants/self/payouts.csv", nil); !strings.Contains(string(csv), ",stale,owner,") {
				t.Errorf("%s, %v", csv, err)
			}
		},
		"bad input is refused by name": func(t *testing.T, v venture) {
			member, _ := v.start()
			for _, c := range [][3]string{
				{"/tools/propose_passage", `{"params":{"unit_count":"5"}}`, "unit_count"},
				{"/tools/propose_passage", `{"params":{"unit_count":1e999}}`, "unit_count"},
				{"/tools/propose_passage", `{"params":{"unit_count":1,"cost_cents":-1}}`, "cost_cents"},
				{"/tools/propose_passage", `{"params":{"unit_count":1,"summary":"` + strings.Repeat("x", 5000) + `"}}`, "summary"},
				{"/tools/approve_draft", `{"params":{"draft_id":"some free text"}}`, "draft_id"},
				{"/covenants", `{"title":"t","owner_platform_id":"p","space_type":"play"}`, "space_type"},
				{"/covenants/self/join", `{"tier_id":"t"}`, "platform_id"},
				{"/covenants/cvnt_none/join", `{"tier_id":"t"}`, "no covenant"},
			} {
				_, err := member.Do(t.Context(), "POST", c[0], []byte(c[1]))
				if refused, ok := errors.AsType[*client.Error](err); !ok || refused.Status/100 != 4 || !strings.Contains(err.Error(), c[2]) {
					t.Errorf("%s %.70s: %v", c[0], c[1], err)
				}
			}
			nodetest.Refused(t, "covenant_not_found", member, api.VerifyAudit, api.CovenantRef{CovenantID: "cvnt_none"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			v := newVenture(t, n)
			test(t, v)
			if verdict := nodetest.Must(t, v.owner, api.VerifyAudit, v.CovenantRef); !verdict.Valid {
				t.Error(verdict.Violations)
			}
		})
	}
}

func TestKeysRotateWhileRunningAndALostKeyringStopsTheStart(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, func(o *node.Options) { o.Settings.OpenCovenants = new(true) })
	v := newVenture(t, n)
	nodetest.Must(t, n.Operator, api.RotateKeyring, api.None{})
	nodetest.Must(t, n.Operator.As(""), api.JoinCovenant, api.NewMember(v.CovenantID, "github:member", "t"))
	if got := nodetest.Must(t, n.Operator, api.Reencrypt, api.None{}); got.Resealed != 1 || fmt.Sprint(got.InUse) != "[2]" {
		t.Errorf("%+v", got)
	}
	if err := os.Remove(n.Home.Path("keys/v1.key")); err != nil {
		t.Fatal(err)
	}
	n.Restart()
	if got := nodetest.Must(t, v.owner.At(n.URL), api.ListCovenantRoster, v.CovenantRef).Members[0].HashPrefix; got != covenant.HexSum([]byte("github:owner"))[:12] {
		t.Errorf("the owner's prefix is %q", got)
	}
	n.Stop()
	if err := os.RemoveAll(n.Home.Path("keys")); err != nil {
		t.Fatal(err)
	}
	if started, err := node.Start(t.Context(), n.Options); err == nil {
		t.Error("the node started with no keyring", started.Close())
	} else if !strings.Contains(err.Error(), "keyring") {
		t.Error(err)
	}
}
