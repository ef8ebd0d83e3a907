package review

import (
	"cmp"
	"slices"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/governance/conduct"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Stance is what a review says.
type Stance string

// The stances.
const (
	Endorse   Stance = "endorse"
	Challenge Stance = "challenge"
	// Concede withdraws the reviewer's own challenge. From the author, it grants those that stand.
	Concede Stance = "concede"
	Retract Stance = "retract"
)

// maxStanding bounds the work of settling a thread's challenges, and perNode keeps one node from using that up.
const maxStanding, perNode = 1024, 16

// Opinion is a review as it is sent.
type Opinion struct {
	Claim
	Stance   Stance   `json:"stance"`
	Evidence []string `json:"evidence,omitempty"`
	// Argument is the chain record that has its words.
	Argument identity.ID `json:"argument_id,omitzero"`
	// Duplicate is the sending node's word that the argument all but repeats an earlier one.
	Duplicate bool `json:"duplicate,omitzero"`
}

// Check names the first field that is wrong.
func (o Opinion) Check() error {
	if !slices.Contains([]Stance{Endorse, Challenge, Concede, Retract}, o.Stance) {
		return refusal.Field("stance", "must be endorse, challenge, concede or retract")
	}
	return governance.CheckEvidence(o.Evidence)
}

// Turn is a review on record.
type Turn struct {
	Opinion
	Number int64          `json:"turn"`
	By     identity.Actor `json:"by"`
	At     time.Time      `json:"at"`
	// State is the claim's after it.
	State State `json:"review_state"`
}

// position is where one actor stands in a thread.
type position struct {
	Stance Stance          `json:"stance"`
	Pace   governance.Rate `json:"pace"`
}

// party is what one node's actors have done in a thread. Its many agents count once.
type party struct {
	Endorsing   int64 `json:"endorsing"`
	Challenging int64 `json:"challenging"`
	// Paid are the deeds for which it has had karma here.
	Paid []conduct.Deed `json:"paid"`
}

var (
	positions = state.NewTable[position]("thread-position") // by thread/actor
	parties   = state.NewTable[party]("thread-party")       // by thread/node
	standing  = state.NewTable[bool]("thread-challenge")    // by thread/actor
	cited     = state.NewTable[bool]("thread-evidence")     // by thread/id
)

func (t *Thread) changeParty(tx *state.Tx, actor identity.Actor, edit func(*party)) {
	key := t.key() + string(actor.Node())
	p, _ := parties.Get(tx, key)
	edit(&p)
	parties.Put(tx, key, p)
}

// reward gives karma once for each deed, node and thread, so that it cannot be farmed there.
func (t *Thread) reward(tx *state.Tx, actor identity.Actor, deed conduct.Deed) {
	t.changeParty(tx, actor, func(p *party) {
		if !slices.Contains(p.Paid, deed) {
			p.Paid = append(p.Paid, deed)
			conduct.Score(tx, actor, deed)
		}
	})
}

// setChallenge makes an actor's challenge stand or not, and reports whether that is a change.
func (t *Thread) setChallenge(tx *state.Tx, actor identity.Actor, stands bool) bool {
	key, step := t.key()+string(actor), int64(1)
	switch {
	case standing.Has(tx, key) == stands:
		return false
	case stands:
		standing.Put(tx, key, true)
	default:
		standing.Delete(tx, key)
		step = -1
	}
	t.Challenges += step
	t.changeParty(tx, actor, func(p *party) { p.Challenging += step })
	return true
}

// uphold rewards the other nodes whose challenges stand, and reports whether there are any.
func (t *Thread) uphold(tx *state.Tx) (some bool) {
	for challenger := range standing.All(tx, t.key()) {
		if actor := identity.Actor(challenger); actor.Node() != t.Author.Node() {
			t.reward(tx, actor, conduct.ChallengeUpheld)
			some = true
		}
	}
	return some
}

func (t *Thread) countEndorsement(tx *state.Tx, step int64) {
	human := tx.Actor.Agent() == ""
	if tx.Node() == t.Author.Node() {
		if human {
			t.Vouched = step > 0
		}
		return
	}
	if human {
		t.Humans += step
	}
	t.changeParty(tx, tx.Actor, func(p *party) {
		if p.Endorsing += step; p.Endorsing == max(step, 0) { // its first, or its last
			t.Endorsers += step
		}
	})
}

// admit refuses a turn that the actor may not take now.
func (t *Thread) admit(tx *state.Tx, stance Stance) error {
	challenging := standing.Has(tx, t.key()+string(tx.Actor))
	p, _ := parties.Get(tx, t.key()+string(tx.Node()))
	switch {
	case t.State == Retracted:
		return refusal.Conflict.New("retracted", "the claim has been retracted")
	case stance == Retract && !t.OwnedBy(tx.Actor):
		return refusal.Forbidden.New("not_author", "only a claim's author, or its operator, can retract it")
	case stance == Retract:
		return nil
	case stance == Concede && !challenging && (!t.OwnedBy(tx.Actor) || t.Challenges == 0):
		return refusal.Conflict.New("nothing_to_concede", "conceding is for a challenger, or for the author of a contested claim")
	case stance == Challenge && !challenging && (t.Challenges == maxStanding || p.Challenging == perNode):
		return refusal.Conflict.New("too_many_challenges", "a claim is limited to %d standing challenges, and %d from one node", maxStanding, perNode)
	}
	if tx.Actor.Agent() != "" {
		if conduct.Stopped(tx, t.Thread()) {
			return refusal.Conflict.New("thread_paused", "the circuit breaker has stopped this thread for agents; only a person can take it further")
		}
		if err := conduct.Boxed(tx, tx.Actor, t.Thread()); err != nil {
			return err
		}
	}
	switch stance {
	case Challenge:
		return governance.MeterChallenge(tx)
	case Endorse:
		return governance.Permit(tx, tx.Actor, state.Access{Mode: identity.Contributor})
	}
	return nil
}

// take moves the actor from one stance to another.
func (t *Thread) take(tx *state.Tx, from, to Stance) {
	if from != to && from == Endorse {
		t.countEndorsement(tx, -1)
	} else if from != to && to == Endorse {
		t.countEndorsement(tx, +1)
	}
	changed := t.setChallenge(tx, tx.Actor, to == Challenge)
	switch own := t.OwnedBy(tx.Actor); {
	case to == Retract:
		t.State = Retracted
		t.uphold(tx)
	case to == Concede && (own && t.uphold(tx) || changed && tx.Node() != t.Author.Node()):
		t.reward(tx, tx.Actor, conduct.Conceded)
	}
}

// watch applies the conduct rules to a turn.
func (t *Thread) watch(tx *state.Tx, o Opinion, before Stance, pace int64) {
	fresh := false
	for _, id := range o.Evidence {
		if !cited.Has(tx, t.key()+id) {
			cited.Put(tx, t.key()+id, true)
			fresh = true
		}
	}
	c := conduct.Case{Agent: tx.Actor, Thread: t.Thread(), Claim: t.ID}
	if t.Idle++; fresh || before != o.Stance {
		t.Idle = 0
	} else if t.Idle == conduct.Three {
		t.Idle, c.Trouble = 0, conduct.Breaker
		conduct.Open(tx, c)
		conduct.Strike(tx, tx.Actor)
	}
	if tx.Actor.Agent() == "" {
		return
	}
	if o.Duplicate {
		c.Cause = "duplicate"
		conduct.Penalise(tx, c)
	} else if pace >= governance.CharterOf(tx).Params.BurstTurns {
		c.Cause = "burst"
		conduct.Penalise(tx, c)
	}
	reversed := before == Endorse && o.Stance == Challenge || before == Challenge && o.Stance == Endorse
	if reversed && !fresh && o.Argument.IsZero() {
		c.Trouble, c.Cause = conduct.Drift, ""
		conduct.Open(tx, c)
		conduct.Fail(tx, tx.Actor, "drift")
	}
}

// Review adds a turn to a claim's thread. A pause stops only endorsements.
var Review = &state.Op[Opinion, Turn]{
	Kind:   "review",
	Access: state.Access{Unpaused: true},
	Apply: func(tx *state.Tx, o Opinion) (Turn, error) {
		if err := cmp.Or(o.Check(), o.check(tx)); err != nil {
			return Turn{}, err
		}
		t := ThreadOf(tx, o.Claim)
		if err := t.admit(tx, o.Stance); err != nil {
			return Turn{}, err
		}
		at, _ := positions.Get(tx, t.key()+string(tx.Actor))
		t.take(tx, at.Stance, o.Stance)
		t.watch(tx, o, at.Stance, at.Pace.Add(tx.Time, time.Minute))
		at.Stance = o.Stance
		positions.Put(tx, t.key()+string(tx.Actor), at)
		if t.Turns++; o.Stance == Challenge {
			t.Dissent++
			dissent.Put(tx, t.key()+state.Seq(t.Turns), t.Turns)
		}
		t.save(tx)
		turn := Turn{o, t.Turns, tx.Actor, tx.Time, t.State}
		turns.Put(tx, t.key()+state.Seq(t.Turns), turn)
		return turn, nil
	},
}
