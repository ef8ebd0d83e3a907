package handoff

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Work is a handoff's input.
type Work struct {
	Handoff string `json:"handoff_id"`
	// Fingerprint is zero for the input that the handoff has already.
	Fingerprint identity.ID `json:"fingerprint"`
	Envelope    identity.ID `json:"envelope"`
	Parent      string      `json:"parent"`
	Local       bool        `json:"local"`
}

// load returns the handoff, which is new if its state is "", and what stands in the way of taking up the work.
func (w *Work) load(tx *state.Tx) (h Handoff, obstacle Outcome, err error) {
	if err := cmp.Or(CheckID("handoff_id", w.Handoff), CheckID("sacp.chain.parent_handoff", cmp.Or(w.Parent, "none"))); err != nil {
		return h, obstacle, err
	}
	h, known := handoffs.Get(tx, w.Handoff)
	if !known {
		return Handoff{ID: w.Handoff, Creator: tx.Actor, Parent: w.Parent, Local: w.Local, Fingerprint: w.Fingerprint}, obstacle, nil
	}
	w.Fingerprint = cmp.Or(w.Fingerprint, h.Fingerprint)
	done, repeated := processed.Get(tx, h.ID+"/"+w.Fingerprint.String())
	switch {
	case h.Superseded:
		obstacle = h.outcome(superseded, Attempt{})
	case repeated:
		earlier, _ := AttemptOf(tx, h.ID, done)
		obstacle = h.outcome(duplicate, earlier)
	case h.State == Leased:
		obstacle = h.outcome(leaseActive, h.Attempt)
	case h.Local && tx.Node() != h.Creator.Node():
		err = refusal.Forbidden.New("delegation_off", "the node that made this handoff does not hand work to other nodes")
	case h.Waiting:
		obstacle = h.outcome(unapproved, h.Attempt)
	}
	return h, obstacle, err
}

// take gives a handoff its input. Claiming the same input keeps the envelope that describes the task.
func (w *Work) take(h *Handoff) (rework bool) {
	if rework = h.Fingerprint != w.Fingerprint; rework || h.Envelope.IsZero() {
		h.Envelope = cmp.Or(w.Envelope, h.Envelope)
	}
	h.Fingerprint = w.Fingerprint
	return rework
}

// Offering puts work in an owner's queue.
type Offering struct {
	Work
	To Owner `json:"to"`
}

// Offer opens a handoff without taking its lease, or opens it again for a new input.
var Offer = &state.Op[Offering, Outcome]{Kind: "handoff.offer", Access: worker, Apply: func(tx *state.Tx, in Offering) (Outcome, error) {
	h, obstacle, err := in.load(tx)
	switch err = cmp.Or(err, in.To.check()); {
	case err != nil || obstacle.Status != 0:
		return obstacle, err
	case h.State != "" && h.Fingerprint == in.Fingerprint:
		return h.outcome(noAction, Attempt{}), nil
	}
	out := h.outcome(accepted, Attempt{})
	out.Rework, h.State, h.Owner = in.take(&h), Open, in.To
	put(tx, h)
	tx.Subject(Subject(h.ID))
	return out, nil
}}

// Claiming asks for the lease.
type Claiming struct {
	Work
	// Attempt is "" to have one named.
	Attempt      string      `json:"attempt_id"`
	Alias        identity.ID `json:"alias"`
	LeaseSeconds int64       `json:"lease_seconds"`
	// Retry allows an input whose last attempt did not succeed.
	Retry bool `json:"retry"`
}

func (a Attempt) heldBy(actor identity.Actor, alias identity.ID) bool {
	return a.Holder == actor && (alias.IsZero() || a.Alias.IsZero() || a.Alias == alias)
}

func checkLease(seconds int64) error {
	if seconds < 0 || seconds > MaxLease {
		return refusal.Field("lease_seconds", "must be from 1 to %d", MaxLease)
	}
	return nil
}

// Claim is CLAIM and RETRY. It opens the handoff if that is new.
var Claim = &state.Op[Claiming, Outcome]{Kind: "handoff.claim", Access: worker, Apply: claim}

func claim(tx *state.Tx, in Claiming) (Outcome, error) {
	h, obstacle, err := in.load(tx)
	err = cmp.Or(err, checkLease(in.LeaseSeconds), CheckID("attempt_id", cmp.Or(in.Attempt, "none")))
	same := h.Fingerprint == in.Fingerprint
	switch {
	case err != nil:
		return Outcome{}, err
	case obstacle.Status == leaseActive && same && h.Attempt.heldBy(tx.Actor, in.Alias) && (!in.Retry || in.Attempt == h.Attempt.ID):
		return h.outcome(accepted, h.Attempt), nil
	case obstacle.Status != 0:
		return obstacle, nil
	case in.Retry && h.State == "":
		return Outcome{Status: invalid, Fault: "handoff_id"}, nil
	case !in.Retry && same && h.State == Expired:
		return h.outcome(expired, h.Attempt), nil
	case !in.Retry && same && (h.State == Failed || h.State == Blocked):
		return h.outcome(duplicate, h.Attempt), nil
	}
	if in.Attempt == "" {
		if in.Attempt = fmt.Sprintf("attempt_%03d", h.Attempts+1); attempts.Has(tx, h.ID+"/"+in.Attempt) {
			in.Attempt = "attempt_" + tx.Op.String()
		}
	}
	if attempts.Has(tx, h.ID+"/"+in.Attempt) {
		return Outcome{Status: invalid, Fault: "attempt_id"}, nil
	}
	h.Attempt = Attempt{ID: in.Attempt, Holder: tx.Actor, Alias: in.Alias, Fingerprint: in.Fingerprint, State: Leased, Status: accepted}
	out := h.outcome(accepted, h.Attempt)
	out.Rework, h.State, h.Owner, h.Attempts = in.take(&h), Leased, Owner(tx.Actor), h.Attempts+1
	extend(tx, h, cmp.Or(in.LeaseSeconds, DefaultLease))
	return out, nil
}

func extend(tx *state.Tx, h Handoff, seconds int64) {
	h.LeaseSeconds = seconds
	lease.Set(tx, h.ID, time.Duration(seconds)*time.Second)
	put(tx, h)
	tx.Subject(Subject(h.ID))
}

var lease = &state.Timer{Kind: "handoff.expire", Fire: func(tx *state.Tx, id string) error {
	h, _ := handoffs.Get(tx, id)
	h.State, h.Attempt.State, h.Attempt.Status, h.Owner = Expired, Expired, expired, Owner(h.Creator)
	put(tx, h)
	state.Emit(tx, "handoff.expired", Subject(id), h.outcome(expired, h.Attempt))
	return nil
}}

// LeaseLeft returns how long a handoff's lease still has to run, on the ledger's clock.
func LeaseLeft(r state.Reader, id string) time.Duration {
	left, _ := lease.Left(r, id)
	return left
}

// Holding names an attempt that its sender holds.
type Holding struct {
	Handoff string      `json:"handoff_id"`
	Attempt string      `json:"attempt_id"`
	Alias   identity.ID `json:"alias"`
}

// obstacle returns what keeps an actor from going on with an attempt, or the zero value.
func (in Holding) obstacle(r state.Reader, h Handoff, actor identity.Actor) Outcome {
	switch a, known := AttemptOf(r, h.ID, in.Attempt); {
	case h.Superseded, known && a.Status == superseded:
		return h.outcome(superseded, Attempt{})
	case known && a.State == Expired:
		return h.outcome(expired, a)
	case known && a.State != Leased:
		return h.outcome(duplicate, a)
	case known && a.heldBy(actor, in.Alias):
		return Outcome{}
	case h.State == Leased && !h.Attempt.heldBy(actor, in.Alias):
		return h.outcome(leaseActive, h.Attempt)
	case h.State == Completed:
		return h.outcome(duplicate, h.Attempt)
	}
	return Outcome{Status: invalid, Fault: "lease"}
}

// Renewal asks for more time.
type Renewal struct {
	Holding
	// LeaseSeconds is 0 for as long as before.
	LeaseSeconds int64 `json:"lease_seconds"`
}

// Renew starts a live lease again from now.
var Renew = &state.Op[Renewal, Outcome]{Kind: "handoff.renew", Access: worker, Apply: func(tx *state.Tx, in Renewal) (Outcome, error) {
	h, err := find(tx, in.Handoff)
	if err = cmp.Or(err, checkLease(in.LeaseSeconds)); err != nil {
		return Outcome{}, err
	}
	if obstacle := in.obstacle(tx, h, tx.Actor); obstacle.Status != 0 {
		return obstacle, nil
	}
	extend(tx, h, cmp.Or(in.LeaseSeconds, h.LeaseSeconds))
	return h.outcome(accepted, h.Attempt), nil
}}

// Ending ends an attempt with a receipt.
type Ending struct {
	Holding
	// State is Completed, Failed or Blocked, for the methods COMPLETE, FAIL and BLOCK.
	State       State       `json:"state"`
	Status      int         `json:"status_code"`
	Fingerprint identity.ID `json:"fingerprint"`
	Receipt     identity.ID `json:"receipt"`
	Next        Owner       `json:"next"`
	NeedsHuman  bool        `json:"needs_human"`
}

// Answered returns the answer to an ending that would change nothing: a repeat
// gets the first one's, and anyone but the live holder gets the reason.
func (in Ending) Answered(r state.Reader, h Handoff, actor identity.Actor) (Outcome, bool) {
	a, _ := AttemptOf(r, h.ID, in.Attempt)
	if a.State == in.State && a.heldBy(actor, in.Alias) && !h.Superseded {
		return h.outcome(a.Status, a), true
	}
	out := in.obstacle(r, h, actor)
	if out.Status == 0 && !in.Fingerprint.IsZero() && !a.Fingerprint.IsZero() && in.Fingerprint != a.Fingerprint {
		out = Outcome{Status: invalid, Fault: "source_fingerprint"}
	}
	return out, out.Status != 0
}

// End is COMPLETE, FAIL and BLOCK.
var End = &state.Op[Ending, Outcome]{Kind: "handoff.end", Access: worker, Apply: end}

func end(tx *state.Tx, in Ending) (Outcome, error) {
	h, err := find(tx, in.Handoff)
	success := in.Status == completed || in.Status == noAction
	switch err = cmp.Or(err, in.Next.check()); {
	case err != nil:
		return Outcome{}, err
	case in.Receipt.IsZero():
		return Outcome{}, refusal.Field("receipt", "is required")
	case success != (in.State == Completed),
		!success && (in.State != Failed && in.State != Blocked || !slices.Contains([]int{superseded, invalid, duplicate, unapproved, leaseActive, 500, expired}, in.Status)):
		return Outcome{}, refusal.Field("status_code", "must be 200 or 204 for COMPLETE, and 301 or more for FAIL and BLOCK")
	}
	if out, answered := in.Answered(tx, h, tx.Actor); answered {
		return out, nil
	}
	h.State, h.Attempt.State, h.Attempt.Status, h.Attempt.Receipt = in.State, in.State, in.Status, in.Receipt
	if h.Owner, h.Waiting = in.Next, in.NeedsHuman; success {
		processed.Put(tx, h.ID+"/"+h.Fingerprint.String(), h.Attempt.ID)
	}
	lease.Cancel(tx, h.ID)
	put(tx, h)
	tx.Subject(Subject(h.ID))
	return h.outcome(in.Status, h.Attempt), nil
}

// Ref names a handoff.
type Ref struct {
	Handoff string `json:"handoff_id"`
}

// Acknowledge takes a handoff whose attempt has ended out of its next owner's queue.
var Acknowledge = &state.Op[Ref, Outcome]{Kind: "handoff.acknowledge", Access: worker, Apply: func(tx *state.Tx, in Ref) (Outcome, error) {
	h, err := find(tx, in.Handoff)
	owner, notActor := identity.ParseActor(string(h.Owner))
	switch {
	case err != nil:
		return Outcome{}, err
	case h.State == Leased:
		return h.outcome(leaseActive, h.Attempt), nil
	case h.Waiting:
		return h.outcome(unapproved, h.Attempt), nil
	case tx.Actor != h.Creator && (h.State == Open || notActor == nil && tx.Actor != owner && tx.Actor != owner.Node().Actor("")):
		return Outcome{}, refusal.Forbidden.New("not_the_owner", "only the next owner or the handoff's creator can acknowledge it")
	}
	h.Owner = ""
	put(tx, h)
	return h.outcome(noAction, h.Attempt), nil
}}
