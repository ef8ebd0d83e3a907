// Package reputation works out, from the ledger, how an account has dealt with
// those whom a reader trusts. It is a view and not state: each reader gets its own.
package reputation

import (
	"math/big"
	"slices"

	"github.com/hansa-node/hansa/governance/conduct"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/credit/task"
	"github.com/hansa-node/hansa/ledger/state"
)

const (
	// Full is the highest score, and stands for 1 in a fraction.
	Full = 10_000
	// Enough is how many settled covenants, or judged tasks, a part needs before it scores.
	Enough = 3
)

// Trust is whose dealings count: nodes, with their agents, and single agents.
type Trust []identity.Actor

// counts reports whether a dealing between two accounts does. Within one node, the other side must be named itself.
func (t Trust) counts(subject, other identity.Actor) bool {
	return other != subject && (slices.Contains(t, other) || other.Node() != subject.Node() && slices.Contains(t, other.Node().Actor("")))
}

// Report is an account's reputation, with its parts. Scores and fractions are out of [Full].
type Report struct {
	Subject   identity.Actor `json:"subject"`
	Trust     Trust          `json:"trust"`
	Score     int64          `json:"score"`
	Covenants Covenants      `json:"covenants"`
	Tasks     Tasks          `json:"tasks"`
	Karma     Karma          `json:"karma"`
}

// Covenants is the part from covenants.
type Covenants struct {
	Score       int64 `json:"score"`
	Settled     int64 `json:"settled" jsonschema:"those that it worked in and stayed in until they settled"`
	Left        int64 `json:"left"`
	Ignored     int64 `json:"ignored" jsonschema:"those whose owner is not trusted"`
	Acceptance  int64 `json:"acceptance"`
	Completion  int64 `json:"completion"`
	Consistency int64 `json:"consistency"`
}

// Tasks is the part from bonded tasks that the account executed.
type Tasks struct {
	Score   int64 `json:"score"`
	Passed  int64 `json:"passed"`
	Slashed int64 `json:"slashed"`
	Ignored int64 `json:"ignored" jsonschema:"those whose client is not trusted"`
}

// Karma is the part from conduct. Anyone can give karma, so it can lower a score and never raise one.
type Karma struct {
	Total   int64 `json:"total"`
	Counted int64 `json:"counted" jsonschema:"less what the tasks of clients who are not trusted gave"`
	// PenaltyPct is a percent for each counted point below zero.
	PenaltyPct int64 `json:"penalty_pct"`
}

// Of returns an account's reputation.
func Of(r state.Reader, subject identity.Actor, trust Trust) Report {
	report := Report{Subject: subject, Trust: trust, Covenants: covenantsOf(r, subject, trust)}
	report.Karma.Total = conduct.KarmaOf(r, subject)
	tasks, karma := &report.Tasks, report.Karma.Total
	for _, id := range task.Newest(r, subject, "") {
		switch t, _ := task.Get(r, id); {
		case t.Executor != subject || t.State != task.Rewarded && t.State != task.Slashed:
		case !trust.counts(subject, t.Client):
			if tasks.Ignored++; t.State == task.Rewarded && t.Client.Node() != subject.Node() {
				karma -= int64(conduct.TaskPassed)
			}
		case t.State == task.Rewarded:
			tasks.Passed++
		default:
			tasks.Slashed++
		}
	}
	var sum, parts int64
	if judged := tasks.Passed + tasks.Slashed; judged >= Enough {
		tasks.Score = Full * tasks.Passed / judged
		sum, parts = tasks.Score, 1
	}
	if report.Covenants.Settled >= Enough {
		sum, parts = sum+report.Covenants.Score, parts+1
	}
	report.Karma.Counted, report.Karma.PenaltyPct = karma, min(max(-karma, 0), 100)
	report.Score = sum * (100 - report.Karma.PenaltyPct) / (100 * max(parts, 1))
	return report
}

func covenantsOf(r state.Reader, subject identity.Actor, trust Trust) (c Covenants) {
	kept, offered := new(big.Rat), new(big.Rat)
	var ratios []*big.Rat
	for terms := range covenant.At(r, subject.Node()) {
		work := workIn(r, terms, subject)
		switch owner, _ := covenant.MemberOf(r, terms.ID, terms.Owner); {
		case !work.left && (terms.State != covenant.Settled || work.offered.Sign() == 0):
		case !trust.counts(subject, owner.Account):
			c.Ignored++
		case work.left:
			c.Left++
		default:
			c.Settled++
			kept.Add(kept, work.kept)
			offered.Add(offered, work.offered)
			ratios = append(ratios, work.kept.Quo(work.kept, work.offered))
		}
	}
	if c.Settled == 0 {
		return c
	}
	acceptance, completion := kept.Quo(kept, offered), big.NewRat(c.Settled, c.Settled+c.Left)
	spread := new(big.Rat).Sub(slices.MaxFunc(ratios, (*big.Rat).Cmp), slices.MinFunc(ratios, (*big.Rat).Cmp))
	consistency := spread.Sub(big.NewRat(1, 1), spread.Mul(spread, big.NewRat(1, 2)))
	c.Acceptance, c.Completion, c.Consistency = scaled(acceptance), scaled(completion), scaled(consistency)
	if c.Settled >= Enough {
		c.Score = scaled(acceptance.Mul(acceptance, completion).Mul(acceptance, consistency))
	}
	return c
}

// work is what an account's accepted work in a covenant earned, and would have at a ratio of 1 with nothing reversed.
type work struct {
	kept, offered *big.Rat
	left          bool
}

func workIn(r state.Reader, terms covenant.Covenant, subject identity.Actor) work {
	w, stayed := work{kept: new(big.Rat), offered: new(big.Rat)}, false
	for id, m := range covenant.Members(r, terms.ID) {
		if m.Account != subject {
			continue
		}
		w.left, stayed = w.left || m.Status == covenant.Left, stayed || m.Status == covenant.Admitted
		for _, c := range covenant.Credits(r, terms.ID, id, m.Credit) {
			if !c.Judged() {
				continue
			}
			if w.offered.Add(w.offered, big.NewRat(c.Tokens+c.Withheld, 1)); !c.Reversed {
				w.kept.Add(w.kept, big.NewRat(c.Tokens, 1))
			}
		}
	}
	w.left = w.left && !stayed
	return w
}

func scaled(x *big.Rat) int64 {
	n := new(big.Int).Mul(x.Num(), big.NewInt(Full))
	return n.Quo(n, x.Denom()).Int64()
}
