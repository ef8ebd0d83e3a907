package governance

import (
	"time"

	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Params are the numbers that a federation runs by. A vote can change any of them.
type Params struct {
	VoteSeconds  int64 `json:"vote_seconds"`
	PauseSeconds int64 `json:"pause_seconds"`
	MaxMembers   int64 `json:"max_members"`
	// OpenAdmission lets anyone who can reach a member join as an observer.
	OpenAdmission bool `json:"open_admission"`

	// Quotas on a member's ledger operations.
	Quota         state.Quota `json:"quota"`
	ObserverQuota state.Quota `json:"observer_quota"`
	// Quotas on a member's chain: Burst from the start, and PerHour more for each hour of membership.
	ChainQuota         state.Quota `json:"chain_quota"`
	ObserverChainQuota state.Quota `json:"observer_chain_quota"`

	// Endorsers is how many other nodes make a claim verified.
	Endorsers int64 `json:"endorsers"`
	// ObserverChallenges is how many challenges an observer may make in an hour.
	ObserverChallenges int64 `json:"observer_challenges"`
	// BurstTurns by one agent in one thread within a minute are soup, which costs PenaltySeconds.
	BurstTurns     int64 `json:"burst_turns"`
	PenaltySeconds int64 `json:"penalty_seconds"`
}

// DefaultParams are a new federation's parameters.
func DefaultParams() Params {
	return Params{
		VoteSeconds: 7 * 24 * 3600, PauseSeconds: 24 * 3600, MaxMembers: 256,
		Quota:              state.Quota{Burst: 1 << 30, PerHour: 64 << 20},
		ObserverQuota:      state.Quota{Burst: 4 << 20, PerHour: 256 << 10},
		ChainQuota:         state.Quota{Burst: 8 << 30, PerHour: 16 << 20},
		ObserverChainQuota: state.Quota{Burst: 8 << 20, PerHour: 64 << 10},
		Endorsers:          2, ObserverChallenges: 10, BurstTurns: 12, PenaltySeconds: 600,
	}
}

// Check refuses parameters that a federation could not run by.
func (p Params) Check() error {
	const year = 365 * 24 * 3600
	for _, n := range []struct {
		name             string
		value, low, high int64
	}{
		{"vote_seconds", p.VoteSeconds, 1, year}, {"pause_seconds", p.PauseSeconds, 1, year / 12}, {"max_members", p.MaxMembers, 1, 1024},
		{"endorsers", p.Endorsers, 1, 1024}, {"observer_challenges", p.ObserverChallenges, 1, 3600},
		{"burst_turns", p.BurstTurns, 2, 3600}, {"penalty_seconds", p.PenaltySeconds, 1, year},
	} {
		if n.value < n.low || n.value > n.high {
			return refusal.Field(n.name, "must be from %d to %d", n.low, n.high)
		}
	}
	for _, q := range []state.Quota{p.Quota, p.ObserverQuota, p.ChainQuota, p.ObserverChainQuota} {
		if q.Burst < 2*state.MaxBatchBytes || q.Burst > 1<<40 || q.PerHour < 4096 || q.PerHour > 1<<40 {
			return refusal.Field("quota", "must have a burst of 1 MiB to 1 TiB, and refill at 4 KiB to 1 TiB an hour")
		}
	}
	return nil
}

// ChainAllowance returns how many bytes a member's chain may hold at a time.
func (p Params) ChainAllowance(m Member, at time.Time) int64 {
	q := p.ObserverChainQuota
	if m.Wrote {
		q = p.ChainQuota
	}
	return q.Burst + q.PerHour*int64(max(at.Sub(m.JoinedAt), 0)/time.Hour)
}
