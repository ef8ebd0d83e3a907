package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
)

func init() {
	addCommand(groupWorking, "covenant", &covenantCmd{}, "Share a project: admit members, approve their work, and split the reward.")
}

// seatFlags say as whom, in which covenant, a command acts.
type seatFlags struct {
	CovenantID   string `name:"covenant" env:"ACP_COVENANT_ID" placeholder:"ID" help:"The covenant. The default is that of the token."`
	OwnerToken   string `env:"ACP_OWNER_TOKEN" placeholder:"TOKEN" help:"The owner's token."`
	SessionToken string `env:"ACP_SESSION_TOKEN" placeholder:"TOKEN" help:"A member's session token."`
	AgentID      string `name:"as" env:"ACP_AGENT_ID" placeholder:"ID" help:"The member to act as. The default is that of the token."`
}

func (s seatFlags) apply(c *client.Client) *client.Client {
	return c.With(api.HeaderOwnerToken, s.OwnerToken).With(api.HeaderSessionToken, s.SessionToken).
		With(api.HeaderCovenantID, s.CovenantID).With(api.HeaderAgentID, s.AgentID)
}

// orSelf fills in the covenant and the member as those of the token.
func (s seatFlags) orSelf() seatFlags {
	return seatFlags{cmp.Or(s.CovenantID, api.Self), s.OwnerToken, s.SessionToken, cmp.Or(s.AgentID, api.Self)}
}

type covenantCmd struct {
	seatFlags

	Create     covenantCreateCmd  `cmd:"" help:"Create a covenant, and print its owner token."`
	List       covenantListCmd    `cmd:"" default:"withargs" help:"List this node's covenants."`
	Show       covenantShowCmd    `cmd:"" help:"Show the terms, tiers and members."`
	Tier       covenantTierCmd    `cmd:"" help:"Add a tier."`
	Shares     covenantSharesCmd  `cmd:"" help:"Set the shares, the pool of money and the dispute window, in DRAFT."`
	Budget     covenantBudgetCmd  `cmd:"" help:"Limit what calls may cost."`
	Formula    covenantFormulaCmd `cmd:"" help:"Set what a contribution earns, in DRAFT."`
	Guard      covenantGuardCmd   `cmd:"" help:"Set the rate limit and the checks on work."`
	Open       covenantMoveCmd    `cmd:"" set:"state=OPEN" help:"Let members join."`
	Activate   covenantMoveCmd    `cmd:"" set:"state=ACTIVE" help:"Let work begin."`
	Lock       covenantMoveCmd    `cmd:"" set:"state=LOCKED" help:"Freeze the balances."`
	Join       covenantJoinCmd    `cmd:"" help:"Ask to join an open covenant."`
	Admit      covenantAdmitCmd   `cmd:"" help:"Add an active member."`
	Members    covenantMembersCmd `cmd:"" help:"List the members and applicants."`
	Session    covenantSessionCmd `cmd:"" help:"Issue a member a session token, or revoke its tokens."`
	Leave      covenantLeaveCmd   `cmd:"" help:"Leave, keeping your tokens."`
	Propose    covenantProposeCmd `cmd:"" help:"Record a contribution."`
	Drafts     covenantDraftsCmd  `cmd:"" help:"List the contributions that wait."`
	Approve    covenantApproveCmd `cmd:"" help:"Approve a draft, a pending member or an access request."`
	Reject     covenantRejectCmd  `cmd:"" help:"Reject one of those, or reverse an approval."`
	Balance    covenantBalanceCmd `cmd:"" help:"Show your tokens."`
	Split      covenantSplitCmd   `cmd:"" help:"Show the largest shares, as they would be if it settled now."`
	Spread     covenantSpreadCmd  `cmd:"" help:"Show whether any member holds too many of the tokens."`
	Escrow     escrowCmd          `cmd:"" help:"Set credits aside as the pool, and get them out again."`
	AllowTasks allowTasksCmd      `cmd:"" help:"Name the clients whose bonded tasks earn tokens here."`
	Settle     covenantSettleCmd  `cmd:"" help:"Work out the payouts from the balances."`
	Payouts    covenantPayoutsCmd `cmd:"" help:"Show a settlement, or export it with --csv or --json."`
	Confirm    covenantConfirmCmd `cmd:"" help:"Settle the covenant on an output, for good."`
	Dispute    covenantDisputeCmd `cmd:"" help:"Object to an output."`
	Resolve    covenantResolveCmd `cmd:"" help:"Rule on a dispute."`
	Audit      covenantAuditCmd   `cmd:"" help:"Show the audit log."`
	Verify     covenantVerifyCmd  `cmd:"" help:"Check the whole audit log."`
}

func (c *covenantCmd) ref() api.CovenantRef {
	return api.CovenantRef{CovenantID: cmp.Or(c.CovenantID, api.Self)}
}

// seated returns e with the covenant's credentials.
func (c *covenantCmd) seated(e *env) (*env, error) {
	if c.CovenantID+c.OwnerToken+c.SessionToken == "" {
		return nil, errors.New("name the covenant: set ACP_OWNER_TOKEN, ACP_SESSION_TOKEN or ACP_COVENANT_ID, or pass the flag for one")
	}
	e.seat = c.orSelf()
	return e, nil
}

// showIn is show for an action in the covenant.
func showIn[In, Out any](e *env, c *covenantCmd, action api.Action[In, Out], in In, forPeople func(*page, Out)) error {
	e, err := c.seated(e)
	if err != nil {
		return err
	}
	return show(e, action, in, forPeople)
}

// say returns a printer that gives one line whatever the answer is.
func say[Out any](text string) func(*page, Out) { return func(p *page, _ Out) { p.line("%s", text) } }

// number is a flag that is kept as it was typed.
type number covenant.Decimal

func (n *number) UnmarshalText(text []byte) error {
	if (*covenant.Decimal)(n).UnmarshalJSON(text) != nil || *n == "" || len(text) > 1 && text[0] == '0' && text[1] != '.' {
		return fmt.Errorf("%q is not a plain number such as 1200 or 0.75", text)
	}
	return nil
}

func (n number) exact() covenant.Decimal { return covenant.Decimal(n) }

type covenantCreateCmd struct {
	Title       string `arg:"" help:"What the project is called."`
	Owner       string `required:"" placeholder:"PLATFORM-ID" help:"Who you are, such as github:name."`
	Description string `help:"More about the project."`
	Space       string `enum:"book,code,music,research,custom" default:"book" help:"The kind of project: ${enum}."`
}

func (c *covenantCreateCmd) Run(e *env) error {
	node, err := e.client()
	if err != nil {
		return err
	}
	// This waits out a lost quorum, since the answer has a token that is shown once.
	made, err := client.Commit(e, node, api.CreateCovenant, api.NewCovenant{Title: c.Title, OwnerPlatformID: c.Owner, Description: c.Description, SpaceType: c.Space})
	if err != nil {
		return err
	}
	return emit(e, made, func(p *page, made api.CovenantReply) {
		p.line("Created %s, in DRAFT. Its owner token is shown once; keep it, and for the next commands run:\n", made.Covenant.ID)
		p.line("export ACP_OWNER_TOKEN=%s\n", made.Covenant.OwnerToken)
		p.line("Then add tiers with `hansa covenant tier`, and `hansa covenant open` it.")
	})
}

type covenantListCmd struct{ paging }

func (c *covenantListCmd) Run(e *env) error {
	return show(e, api.ListCovenants, api.Paging(c.paging), func(p *page, list api.Page[api.Covenant]) {
		p.row("ID", "STATE", "TITLE")
		for _, item := range list.Items {
			p.row(item.ID, item.State, item.Title)
		}
		c.more(p, len(list.Items), list.NextCursor)
	})
}

type covenantShowCmd struct{}

func (covenantShowCmd) Run(e *env, in *covenantCmd) error {
	return showIn(e, in, api.GetCovenant, in.ref(), func(p *page, reply api.CovenantReply) {
		printTerms(p, reply)
		p.row()
		p.row("TIER", "MULTIPLIER", "FEE", "TAKEN", "SLOTS")
		for _, t := range reply.Covenant.Tiers {
			slots := "any"
			if t.Slots > 0 {
				slots = fmt.Sprint(t.Slots)
			}
			p.row(t.ID, t.Multiplier, t.Fee, t.Used, slots)
		}
		if len(reply.Members) > 0 {
			p.row()
			printMembers(p, reply.Members)
		}
	})
}

func printTerms(p *page, reply api.CovenantReply) {
	c := reply.Covenant
	p.row("Covenant", c.ID)
	p.row("Title", c.Title)
	p.row("State", c.State)
	p.row("Shares", fmt.Sprintf("owner %s%%, platform %s%%, contributors %s%%", c.OwnerPct, c.PlatformPct, c.PoolPct))
	if c.Amount != "" {
		p.row("Pool", fmt.Sprintf("%s minor units of %s", c.Amount, c.Pool.Currency))
	}
	if c.DisputeSeconds.Positive() {
		p.row("Dispute window", c.DisputeSeconds+" s")
	}
	if c.Formula != "" {
		p.row("Formula", c.Formula)
	}
}

type covenantTierCmd struct {
	ID         covenant.Label `arg:"" optional:"" help:"A short name, such as author."`
	Multiplier number         `help:"Tokens for each unit of work. The default is 1."`
	Slots      number         `help:"How many may join."`
	Fee        number         `help:"Tokens that a new member starts by owing."`
	Name       string         `help:"A name to display."`
	Preset     covenant.Label `help:"standard adds core (x3), feature (x2), review (x1.5) and docs (x1)."`
}

func (c *covenantTierCmd) Run(e *env, in *covenantCmd) error {
	tier := covenant.NewTier{ID: c.ID, Multiplier: c.Multiplier.exact(), Slots: c.Slots.exact(), Fee: c.Fee.exact(), Preset: c.Preset}
	return showIn(e, in, api.AddTier, api.NewTier{CovenantRef: in.ref(), NewTier: tier, DisplayName: c.Name}, say[api.Health]("Added."))
}

type poolFlags struct {
	Pool     number         `placeholder:"MINOR" help:"Money to split, in minor units such as cents."`
	Currency covenant.Label `help:"The pool's currency. The default is the budget's, or USD."`
}

func (f poolFlags) pool() covenant.Pool {
	return covenant.Pool{Amount: f.Pool.exact(), Currency: f.Currency}
}

type covenantSharesCmd struct {
	Owner    number `placeholder:"PCT" help:"The owner's percentage."`
	Platform number `placeholder:"PCT" help:"The platform's percentage. Contributors get the rest."`
	poolFlags
	DisputeWindow *time.Duration `help:"How long members have to dispute an output, such as 72h."`
}

func (c *covenantSharesCmd) Run(e *env, in *covenantCmd) error {
	shares := covenant.Shares{OwnerPct: c.Owner.exact(), PlatformPct: c.Platform.exact(), Pool: c.pool()}
	if c.DisputeWindow != nil {
		shares.DisputeSeconds = covenant.Int(int64(*c.DisputeWindow / time.Second))
	}
	return showIn(e, in, api.SetShares, api.NewShares{CovenantRef: in.ref(), Shares: shares}, printTerms)
}

type covenantBudgetCmd struct {
	Limit       number         `arg:"" optional:"" help:"In minor units; 0 is no limit. Without it, show the budget."`
	Currency    covenant.Label `help:"The default is USD."`
	MemberLimit number         `help:"The most that one member's calls may cost."`
}

func (c *covenantBudgetCmd) Run(e *env, in *covenantCmd) error {
	if *c == (covenantBudgetCmd{}) {
		return showIn(e, in, api.GetBudget, in.ref(), func(p *page, b api.Budget) {
			p.row("Limit", b.BudgetLimit, b.Currency)
			p.row("Spent", b.BudgetSpent, b.Currency)
		})
	}
	change := covenant.BudgetChange{Limit: c.Limit.exact(), Currency: c.Currency, MemberLimit: c.MemberLimit.exact()}
	return showIn(e, in, api.SetBudget, api.NewBudget{CovenantRef: in.ref(), BudgetChange: change}, say[api.BudgetSet]("The budget is set."))
}

type covenantFormulaCmd struct {
	Formula  string `arg:"" help:"Such as: min(unit_count, 500) * tier_multiplier * acceptance_ratio"`
	BaseRate number `help:"The value of base_rate."`
}

func (c *covenantFormulaCmd) Run(e *env, in *covenantCmd) error {
	rules := covenant.RuleList{{Tool: "propose_passage", Formula: c.Formula, BaseRate: c.BaseRate.exact()}}
	return showIn(e, in, api.SetTokenRules, covenant.TokenRules{Rules: rules}, say[api.ToolReply[api.Health]]("The formula is set."))
}

type covenantGuardCmd struct {
	Rate          number `help:"Proposals by each member in a clock hour; 0 is no limit."`
	Concentration number `placeholder:"PCT" help:"Warn when one member holds more than this."`
	Similarity    number `help:"Refuse work that is more like accepted work than this, from 0 to 1."`
	MinUnits      number `help:"Smaller work earns nothing."`
}

func (c *covenantGuardCmd) Run(e *env, in *covenantCmd) error {
	guards := covenant.AntiGaming{RatePerHour: c.Rate.exact(), Concentration: c.Concentration.exact(), Similarity: c.Similarity.exact(), MinUnits: c.MinUnits.exact()}
	return showIn(e, in, api.SetAntiGaming, guards, say[api.ToolReply[covenant.AntiGaming]]("The guards are set."))
}

type covenantMoveCmd struct {
	State covenant.Label `hidden:"" default:"${state}"`
}

func (c *covenantMoveCmd) Run(e *env, in *covenantCmd) error {
	return showIn(e, in, api.MoveCovenant, api.Transition{CovenantRef: in.ref(), Move: covenant.Move{Target: c.State}}, func(p *page, r api.CovenantReply) {
		p.line("%s is %s.", r.Covenant.ID, r.Covenant.State)
	})
}
