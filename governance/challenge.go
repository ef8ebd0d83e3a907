package governance

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Limits on a challenge.
const (
	MaxEvidence = 16
	// maxObjections is how many of a proposal's challenges one node can make.
	maxObjections = 8
)

var citation = regexp.MustCompile(`^[a-z]{1,12}_Qm[1-9A-HJ-NP-Za-km-z]{44}$`)

// CheckEvidence refuses citations that are not ids, since free text must stay out of the ledger.
func CheckEvidence(ids []string) error {
	if len(ids) > MaxEvidence {
		return refusal.Field("evidence", "is over the limit of %d ids", MaxEvidence)
	}
	for _, id := range ids {
		if !citation.MatchString(id) {
			return refusal.Field("evidence", "must be ids of evidence files, memories or receipts, and %.70q is not one", id)
		}
	}
	return nil
}

// Rate counts events in a window of block time that starts with the first of them.
type Rate struct {
	Since int64 `json:"since"`
	Count int64 `json:"count"`
}

// Add counts one more, and returns how many the window now holds.
func (r *Rate) Add(at time.Time, window time.Duration) int64 {
	if at.Sub(time.Unix(r.Since, 0)) >= window {
		*r = Rate{Since: at.Unix()}
	}
	r.Count++
	return r.Count
}

var observerRates = state.NewTable[Rate]("observer-challenges")

// Writes reports whether the actor has more than an observer's rights, pause or none.
func Writes(tx *state.Tx) bool {
	return Permit(tx, tx.Actor, state.Access{Mode: identity.Contributor, Unpaused: true}) == nil
}

// MeterChallenge lets every member challenge, and one that cannot write only at a low rate.
func MeterChallenge(tx *state.Tx) error {
	if Writes(tx) {
		return nil
	}
	rate, _ := observerRates.Get(tx, string(tx.Node()))
	if limit := CharterOf(tx).Params.ObserverChallenges; rate.Add(tx.Time, time.Hour) > limit {
		return refusal.Throttled.New("too_many_challenges", "an observer is limited to %d challenges an hour", limit).After(rate.Since + 3600 - tx.Time.Unix())
	}
	observerRates.Put(tx, string(tx.Node()), rate)
	return nil
}

// Objection is a challenge to a proposal.
type Objection struct {
	ProposalID string   `json:"proposal_id"`
	Evidence   []string `json:"evidence"`
	// Argument is the chain record that has its words.
	Argument identity.ID `json:"argument_id"`
	// By and At are set by the ledger.
	By identity.Actor `json:"by,omitzero"`
	At time.Time      `json:"at,omitzero"`
}

var objections = state.NewTable[[]Objection]("objection") // by proposal/node

// Objections returns the challenges to a proposal, oldest first.
func Objections(r state.Reader, proposal string) (all []Objection) {
	for _, some := range objections.All(r, proposal+"/") {
		all = append(all, some...)
	}
	slices.SortStableFunc(all, func(a, b Objection) int { return a.At.Compare(b.At) })
	return all
}

// Challenge attaches a dispute to a proposal, open or closed, for good.
var Challenge = &state.Op[Objection, Objection]{
	Kind:   "proposal.challenge",
	Access: state.Access{Governance: true},
	Apply: func(tx *state.Tx, o Objection) (Objection, error) {
		p, err := ProposalOf(tx, o.ProposalID)
		if err := cmp.Or(err, CheckEvidence(o.Evidence), MeterChallenge(tx)); err != nil {
			return o, err
		}
		key := p.ID + "/" + string(tx.Node())
		earlier, _ := objections.Get(tx, key)
		if len(earlier) == maxObjections {
			return o, refusal.Conflict.New("too_many_challenges", "a node is limited to %d challenges to one proposal", maxObjections)
		}
		o.By, o.At = tx.Actor, tx.Time
		objections.Put(tx, key, append(earlier, o))
		p.Challenges++
		proposals.Put(tx, p.ID, p)
		return o, nil
	},
}
