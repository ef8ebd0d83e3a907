package chain

import (
	"slices"
	"sync"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Policy is how the chain follows its node's ledger and settings.
type Policy struct {
	// Height returns the ledger's height. Without it, the ledger is read for each write.
	Height func() int64
	// Declines are the audiences whose bodies this node neither stores nor serves.
	Declines []Audience
}

// SetPolicy replaces the policy.
func (c *Chain) SetPolicy(p Policy) { c.policy.Store(&p) }

func (c *Chain) keeps(a Audience) bool { return !slices.Contains(c.policy.Load().Declines, a) }

// standing is this node's rights after one block. It keeps the ledger off the path of every write.
type standing struct {
	height int64
	member governance.Member
	params governance.Params
	// key is the signing key that the ledger shows with the member's epoch.
	key identity.PrivateKey
	// writers has the agents that may write. Unless somebody is restrained, "" stands for them all.
	writers    sync.Map
	restraints bool
}

func (c *Chain) currentStanding() (*standing, error) {
	next := &standing{height: -1}
	if height := c.policy.Load().Height; height != nil {
		next.height = height()
		if last := c.standing.Load(); last != nil && last.height == next.height {
			return last, nil
		}
	}
	keys := c.cfg.Secrets.Held() // before the view, which is then no older
	err := c.View(func(r state.Reader) error {
		next.member, _ = governance.MemberOf(r, c.cfg.Self)
		next.params, next.restraints = governance.CharterOf(r).Params, governance.AnyRestrained(r)
		i := slices.IndexFunc(keys, func(k identity.KeySet) bool { return k.Signing.Public() == next.member.Keys.Signing })
		if i >= 0 {
			next.key = keys[i].Signing
		} else if next.member.Status != "" {
			return refusal.Forbidden.New("keys_replaced", "the ledger shows other keys for this node; if you did not replace them, run `hansa key recover`")
		}
		return nil
	})
	if err == nil {
		c.standing.Store(next)
	}
	return next, err
}

func (c *Chain) mayWrite(agent string, least identity.Mode, audience Audience) error {
	s, err := c.currentStanding()
	if err != nil {
		return err
	}
	if !c.keeps(audience) {
		return refusal.Field("visibility", "is %s, which is outside this node's memory_scope", audience)
	}
	writer := ""
	if s.restraints {
		writer = agent
	}
	if _, known := s.writers.Load(writer); known && least == identity.Contributor {
		return nil
	}
	writes := least.AtLeast(identity.Contributor)
	err = c.View(func(r state.Reader) error {
		return governance.Permit(r, c.cfg.Self.Actor(agent), state.Access{Mode: least, Unpaused: !writes})
	})
	if err == nil && writes {
		s.writers.Store(writer, true)
	}
	return err
}

func errOverQuota(allowance int64) error {
	return refusal.Throttled.New("over_quota", "this node's chain has reached its quota of %d bytes; that grows each hour, and a vote can raise it", allowance).After(3600)
}

// Usage returns how many bytes of an author's chain this node has stored.
func Usage(r state.Reader, author identity.DID) int64 {
	t, _ := tips.Get(r, string(author))
	return t.Bytes
}
