// Package review holds the ledger's rules for arguing about claims: reviews, the
// threads that they form, and the review states that follow. It is pure: see package state.
//
// The ledger cannot see a claim, so an operation names its author too, and a
// thread belongs to the pair. One that names the wrong author is thus a thread
// that no reader of the claim is ever shown.
package review

import (
	"iter"
	"strings"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/governance/conduct"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Rules are this package's operations.
var Rules = state.Rules{Review, Amend, Foul}

// ClaimPrefix starts the id of what can be reviewed.
const ClaimPrefix = "mem_"

// State is a claim's review state.
type State string

// The states.
const (
	Unreviewed State = "unreviewed"
	Contested  State = "contested"
	Verified   State = "verified"
	Deprecated State = "deprecated"
	Retracted  State = "retracted"
)

// States lists them.
var States = []State{Unreviewed, Contested, Verified, Deprecated, Retracted}

// Claim names a statement and its author.
type Claim struct {
	ID     string         `json:"memory_id"`
	Author identity.Actor `json:"author"`
}

// Thread returns the id of the claim's thread.
func (c Claim) Thread() identity.ID { return identity.Derive("hansa/thread/1", c.ID, string(c.Author)) }

func (c Claim) key() string { return c.Thread().Raw() }

func checkID(field, id string) error {
	hash, ok := strings.CutPrefix(id, ClaimPrefix)
	if _, err := identity.ParseID(hash); !ok || err != nil {
		return refusal.Field(field, "must be the id of a memory")
	}
	return nil
}

func (c Claim) check(r state.Reader) error {
	parsed, err := identity.ParseActor(string(c.Author))
	if _, member := governance.MemberOf(r, c.Author.Node()); err != nil || parsed != c.Author || !member {
		return refusal.Field("author", "must be a member or one of its agents")
	}
	return checkID("memory_id", c.ID)
}

// OwnedBy reports whether an actor is the claim's author, or the operator who answers for it.
func (c Claim) OwnedBy(actor identity.Actor) bool {
	return actor == c.Author || actor == c.Author.Node().Actor("")
}

// Thread is how the argument about a claim stands.
type Thread struct {
	Claim
	State State `json:"review_state"`
	Turns int64 `json:"turns"`
	// Challenges are those that stand, and Dissent all that were ever made.
	Challenges int64 `json:"challenges"`
	Dissent    int64 `json:"dissent"`
	// Endorsers counts the other nodes that endorse it, and Humans those of them whose operator does.
	Endorsers int64 `json:"endorsers"`
	Humans    int64 `json:"human_endorsers"`
	// Vouched is set while the author's own operator endorses it, which counts only where no other node can write.
	Vouched bool `json:"vouched,omitzero"`
	// Idle counts the turns running that brought nothing new.
	Idle      int64  `json:"idle_turns"`
	AmendedBy string `json:"amended_by,omitzero"`
	// Rewarded is set once the author has had karma for it.
	Rewarded bool `json:"rewarded,omitzero"`
}

var (
	threads = state.NewTable[Thread]("thread")
	byState = state.NewIndex[Claim]("thread-state") // by state/thread
	turns   = state.NewIndex[Turn]("turn")          // by thread/number
	dissent = state.NewIndex[int64]("dissent")      // by thread/number, of challenges
)

// ThreadOf returns a claim's thread, which is empty until its first review.
func ThreadOf(r state.Reader, c Claim) Thread {
	if t, ok := threads.Get(r, c.key()); ok {
		return t
	}
	return Thread{Claim: c, State: Unreviewed}
}

// InState yields the claims in any state but [Unreviewed].
func InState(r state.Reader, s State) iter.Seq2[string, Claim] { return byState.All(r, string(s)+"/") }

// Turns yields a thread's turns after a number, in the ledger's order. Numbers start at 1.
func Turns(r state.Reader, c Claim, after int64) iter.Seq2[string, Turn] {
	return turns.Scan(r, state.Range{Prefix: c.key(), From: state.Seq(after + 1)})
}

// Dissent yields a thread's challenges, newest first, and whether each still stands.
func Dissent(r state.Reader, c Claim) iter.Seq2[Turn, bool] {
	return func(yield func(Turn, bool) bool) {
		for number := range dissent.Scan(r, state.Range{Prefix: c.key(), Reverse: true}) {
			turn, _ := turns.Get(r, c.key()+number)
			if !yield(turn, standing.Has(r, c.key()+string(turn.By))) {
				return
			}
		}
	}
}

func (t Thread) final() bool { return t.State == Retracted || t.State == Deprecated }

func (t Thread) endorsed(r state.Reader) bool {
	_, others := governance.Headcount(r)
	if governance.Require(r, t.Author.Node(), identity.Contributor) == nil {
		others--
	}
	if others == 0 {
		return t.Vouched || t.Humans > 0
	}
	return t.Humans > 0 && t.Endorsers >= min(others, governance.CharterOf(r).Params.Endorsers)
}

// save derives the thread's state and stores it.
func (t *Thread) save(tx *state.Tx) {
	switch {
	case t.final():
	case t.Challenges > 0:
		t.State = Contested
	case t.endorsed(tx):
		t.State = Verified
	default:
		t.State = Unreviewed
	}
	if t.State == Verified && t.Endorsers > 0 && !t.Rewarded {
		t.Rewarded = true
		conduct.Score(tx, t.Author, conduct.ClaimVerified)
	}
	if before := ThreadOf(tx, t.Claim).State; before != t.State {
		byState.Delete(tx, string(before)+"/"+t.key())
		if t.State != Unreviewed {
			byState.Put(tx, string(t.State)+"/"+t.key(), t.Claim)
		}
	}
	threads.Put(tx, t.key(), *t)
}
