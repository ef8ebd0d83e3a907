package review

import (
	"cmp"
	"strings"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/governance/conduct"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Amendment replaces a claim with a later statement of its author's.
type Amendment struct {
	Claim
	By string `json:"amended_by"`
}

// Amend deprecates a claim.
var Amend = &state.Op[Amendment, Thread]{
	Kind:   "review.amend",
	Access: state.Access{Unpaused: true}, // the amendment itself has been written
	Apply: func(tx *state.Tx, a Amendment) (Thread, error) {
		if err := cmp.Or(a.check(tx), checkID("amended_by", a.By)); err != nil {
			return Thread{}, err
		}
		t := ThreadOf(tx, a.Claim)
		if !t.OwnedBy(tx.Actor) {
			return t, refusal.Forbidden.New("not_author", "only a claim's author, its operator or a vote can deprecate it")
		}
		if t.AmendedBy = a.By; !t.final() {
			t.State = Deprecated
		}
		t.save(tx)
		return t, nil
	},
}

// Whistle names an agent that is turning a thread to soup.
type Whistle struct {
	Claim
	Agent identity.Actor `json:"agent"`
}

// Foul is a referee's call.
var Foul = &state.Op[Whistle, Whistle]{
	Kind: "review.foul",
	Apply: func(tx *state.Tx, w Whistle) (Whistle, error) {
		if err := cmp.Or(conduct.RequireReferee(tx), w.check(tx), conduct.CheckAgent(tx, "agent", w.Agent)); err != nil {
			return w, err
		}
		if !positions.Has(tx, w.key()+string(w.Agent)) || conduct.Boxed(tx, w.Agent, w.Thread()) != nil {
			return w, refusal.Conflict.New("no_foul", "that agent has taken no turn in the thread, or is in its penalty box already")
		}
		conduct.Penalise(tx, conduct.Case{Agent: w.Agent, Thread: w.Thread(), Claim: w.ID, Cause: "referee"})
		return w, nil
	},
}

// Verdict is what a ruling decides.
type Verdict string

// The verdicts. Upholding the challenges to a claim deprecates it too.
const (
	Uphold    Verdict = "uphold"
	Dismiss   Verdict = "dismiss"
	Deprecate Verdict = "deprecate"
)

// Ruling is the change of a [KindRuling] proposal.
type Ruling struct {
	// Subject is a claim, whose Author is then needed, or the id of anything else in dispute.
	Subject string         `json:"subject"`
	Author  identity.Actor `json:"author,omitzero"`
	Verdict Verdict        `json:"verdict"`
}

const maxSubject = 200

var rulings = state.NewTable[Verdict]("ruling")

// RulingOn returns the governors' last verdict on a subject that is not a claim.
func RulingOn(r state.Reader, subject string) (Verdict, bool) { return rulings.Get(r, subject) }

// KindRuling settles a thread, or puts a verdict on anything else on record.
var KindRuling = governance.DeclareKind("ruling", governance.OverHalf, func(tx *state.Tx, in Ruling) error {
	switch {
	case in.Verdict != Uphold && in.Verdict != Dismiss && in.Verdict != Deprecate:
		return refusal.Field("change.verdict", "must be uphold, dismiss or deprecate")
	case in.Subject == "" || len(in.Subject) > maxSubject:
		return refusal.Field("change.subject", "must be 1 to %d bytes", maxSubject)
	case !strings.HasPrefix(in.Subject, ClaimPrefix):
		rulings.Put(tx, in.Subject, in.Verdict)
		return nil
	}
	claim := Claim{in.Subject, in.Author}
	if err := claim.check(tx); err != nil {
		return err
	}
	t := ThreadOf(tx, claim)
	switch {
	case t.State == Retracted:
		return refusal.Conflict.New("retracted", "the claim has been retracted")
	case in.Verdict != Deprecate && t.Challenges == 0:
		return refusal.Conflict.New("not_contested", "no challenge to the claim stands")
	case in.Verdict == Dismiss:
		for challenger := range standing.All(tx, t.key()) {
			t.setChallenge(tx, identity.Actor(challenger), false)
		}
	case in.Verdict == Uphold:
		t.uphold(tx)
		fallthrough
	default:
		t.State = Deprecated
	}
	t.save(tx)
	return nil
})
