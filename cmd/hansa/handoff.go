package main

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/memory/receipt/handoff"
	"github.com/hansa-node/hansa/node/api"
)

func init() {
	addCommand(groupWorking, "handoff", &handoffCmd{}, "Hand work between agents, under leases.")
}

type handoffCmd struct {
	Offer       handoffOfferCmd    `cmd:"" help:"Put work in an agent's or a role's queue."`
	Queue       handoffQueueCmd    `cmd:"" help:"List what you act on next."`
	Show        handoffShowCmd     `cmd:"" help:"Show a handoff and its attempts."`
	Claim       handoffClaimCmd    `cmd:"" help:"Take the lease."`
	Renew       handoffRenewCmd    `cmd:"" help:"Extend your lease."`
	Complete    handoffCompleteCmd `cmd:"" help:"End your attempt as finished."`
	Fail        handoffFailCmd     `cmd:"" help:"End your attempt as failed."`
	Block       handoffBlockCmd    `cmd:"" help:"Stop your attempt for evidence, input or approval."`
	Retry       handoffRetryCmd    `cmd:"" help:"Open a new attempt after one that did not succeed."`
	Acknowledge handoffAckCmd      `cmd:"" help:"Take a handoff that has ended out of your queue."`
	Propose     itemProposeCmd     `cmd:"" help:"Propose a memory for promotion."`
	Promote     itemPromoteCmd     `cmd:"" help:"Make a memory verified. Without an approval, this asks the operator."`
	Decide      handoffDecideCmd   `cmd:"" help:"As the operator, approve or refuse a handoff or a memory."`
}

type handoffArg struct {
	ID string `arg:"" help:"The handoff's id. Every member can read it for ever."`
}

func (a handoffArg) ref() api.HandoffRef { return api.HandoffRef{HandoffID: a.ID} }

// sendEnvelope sends the envelope that a command stands for.
func sendEnvelope[Body any](e *env, envelope receipt.Envelope, body Body, readers readerFlags) (err error) {
	if envelope.Body, err = json.Marshal(body); err != nil {
		return err
	}
	envelope.Protocol, envelope.Type, envelope.HandoffID, envelope.ContentType = receipt.Protocol, receipt.TypeEnvelope, envelope.ResourceID, "text/plain"
	envelope.AttemptID, envelope.AgentID, envelope.CreatedAt = "attempt_000", "hansa-cli", time.Now().UTC().Format(time.RFC3339)
	if envelope.LeaseOwner != "" { // the protocol warns of an owner with no expiry; the claim sets the real one
		envelope.LeaseExpiresAt = time.Now().UTC().Add(handoff.DefaultLease * time.Second).Format(time.RFC3339)
	}
	envelope.SourceFingerprint = cmp.Or(envelope.SourceFingerprint, identity.Sum(envelope.Body).String())
	packet, err := envelope.JSON()
	if err != nil {
		return err
	}
	return showJudged(e, api.SendEnvelope, api.NewReceipt{Packet: string(packet), Readers: api.Readers(readers)})
}

type handoffOfferCmd struct {
	handoffArg
	Task        string `arg:"" help:"What is to be done."`
	To          string `id:"" help:"An agent's DID, or a role. The default is anyone."`
	Fingerprint string `help:"What identifies the input. The default is the task's hash."`
	readerFlags
}

func (c *handoffOfferCmd) Run(e *env) error {
	return sendEnvelope(e, receipt.Envelope{Method: receipt.MethodPropose, ResourceType: "task", ResourceID: c.ID, LeaseOwner: c.To, SourceFingerprint: c.Fingerprint}, c.Task, c.readerFlags)
}

type itemProposeCmd struct {
	ID string `arg:"" id:"" help:"The memory's id."`
}

type itemBody struct {
	ID       string `json:"memory_id"`
	Approval string `json:"human_approval_id,omitzero"`
}

func (c *itemProposeCmd) Run(e *env) error {
	return sendEnvelope(e, receipt.Envelope{Method: receipt.MethodPropose, ResourceType: "memory_item", ResourceID: c.ID}, itemBody{ID: c.ID}, readerFlags{})
}

type itemPromoteCmd struct{ itemProposeCmd }

func (c *itemPromoteCmd) Run(e *env) error {
	decision, _ := call(e, api.FindDecision, api.DecisionQuery{Subject: c.ID}) // with none, the answer is 412
	return sendEnvelope(e, receipt.Envelope{Method: receipt.MethodPromote, ResourceType: "memory_item", ResourceID: c.ID}, itemBody{c.ID, decision.ID}, readerFlags{})
}

type handoffQueueCmd struct {
	Role string `help:"A role's queue, or anyone for unassigned work."`
	paging
}

func (c *handoffQueueCmd) Run(e *env) error {
	return show(e, api.HandoffQueue, api.QueueQuery{Role: c.Role, Paging: api.Paging(c.paging)}, func(p *page, list api.Page[api.HandoffView]) {
		p.row("ID", "STATE", "STATUS", "SINCE")
		for _, h := range list.Items {
			p.row(h.ID, h.State, h.StatusCode, h.Since)
		}
		c.more(p, len(list.Items), list.NextCursor)
	})
}

type handoffShowCmd struct{ handoffArg }

func (c *handoffShowCmd) Run(e *env) error {
	return show(e, api.ReadHandoff, c.ref(), func(p *page, h api.HandoffView) {
		p.line("%s is %s: %s %s", h.ID, h.State, h.StatusCode, receipt.StatusText(h.StatusCode))
		p.row("Lease left", time.Duration(h.LeaseLeft)*time.Second)
		p.row("Waits for a person", yesNo(h.Waiting))
		p.row("Receipt", cmp.Or(h.ReceiptID, "-"))
		p.row("Decision", cmp.Or(h.ApprovalID, "-"))
		p.row("Stop rule", cmp.Or(h.StopRule, "-"))
		for _, a := range h.AttemptsMade {
			p.row(a.ID, a.State, a.Holder)
		}
		if h.Packet != nil {
			printPacket(p, h.Packet)
		}
	})
}

type leaseFlag struct {
	Lease time.Duration `help:"How long the lease lasts. A new one lasts 15m."`
}

func (f leaseFlag) seconds() int64 { return int64((f.Lease + time.Second - 1) / time.Second) }

type handoffLease struct {
	handoffArg
	leaseFlag
	Attempt     string `help:"The attempt's id. The default is the next number."`
	Fingerprint string `help:"What identifies the input, if that has changed."`
}

func (c handoffLease) request() api.LeaseRequest {
	return api.LeaseRequest{HandoffRef: c.ref(), LeaseTerms: api.LeaseTerms{AttemptID: c.Attempt, Fingerprint: c.Fingerprint, LeaseSeconds: c.seconds()}}
}

type (
	handoffClaimCmd struct{ handoffLease }
	handoffRetryCmd struct{ handoffLease }
	handoffAckCmd   struct{ handoffArg }
)

func (c *handoffClaimCmd) Run(e *env) error { return showJudged(e, api.ClaimHandoff, c.request()) }
func (c *handoffRetryCmd) Run(e *env) error { return showJudged(e, api.RetryHandoff, c.request()) }
func (c *handoffAckCmd) Run(e *env) error   { return showJudged(e, api.AcknowledgeHandoff, c.ref()) }

type attemptArgs struct {
	handoffArg
	Attempt string `arg:"" help:"The attempt's id."`
}

func (a attemptArgs) attempt() api.AttemptRef {
	return api.AttemptRef{HandoffRef: a.ref(), AttemptID: a.Attempt}
}

type handoffRenewCmd struct {
	attemptArgs
	leaseFlag
}

func (c *handoffRenewCmd) Run(e *env) error {
	return showJudged(e, api.RenewLease, api.LeaseRenewal{AttemptRef: c.attempt(), LeaseSeconds: c.seconds()})
}

type handoffEnd struct {
	attemptArgs
	File string `arg:"" help:"The receipt, or - for standard input."`
	readerFlags
}

func (c handoffEnd) send(e *env, action api.Action[api.AttemptEnd, api.Judged]) error {
	text, err := readText(c.File, receipt.MaxPacket)
	if err != nil {
		return err
	}
	return showJudged(e, action, api.AttemptEnd{AttemptRef: c.attempt(), NewReceipt: api.NewReceipt{Packet: string(text), Readers: api.Readers(c.readerFlags)}})
}

type (
	handoffCompleteCmd struct{ handoffEnd }
	handoffFailCmd     struct{ handoffEnd }
	handoffBlockCmd    struct{ handoffEnd }
)

func (c *handoffCompleteCmd) Run(e *env) error { return c.send(e, api.CompleteAttempt) }
func (c *handoffFailCmd) Run(e *env) error     { return c.send(e, api.FailAttempt) }
func (c *handoffBlockCmd) Run(e *env) error    { return c.send(e, api.BlockAttempt) }

type handoffDecideCmd struct {
	Subject string `arg:"" id:"" help:"The id of a handoff or a memory."`
	Answer  string `arg:"" enum:"approve,refuse" help:"approve, or refuse, which supersedes the work."`
	Reason  string `help:"Why. The consortium can read it."`
}

func (c *handoffDecideCmd) Run(e *env) error {
	return show(e, api.MakeDecision, api.NewDecision{Subject: c.Subject, Approve: new(c.Answer == "approve"), Reason: c.Reason}, func(p *page, d api.DecisionRecord) {
		p.line("%s is %sd as %s.", d.Subject, c.Answer, d.ID)
	})
}
