package service

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/reputation"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

func init() {
	register(feature{bind: func(s *Service) error {
		server.Bind(s.Server, api.GetReputation, s.reputation)
		return nil
	}})
}

func (s *Service) reputation(c *server.Call, q api.ReputationQuery) (reputation.Report, error) {
	return read(s, func(r state.Reader) (none reputation.Report, _ error) {
		account := func(field, text string) (identity.Actor, error) {
			actor, err := identity.ParseActor(text)
			if _, member := governance.MemberOf(r, actor.Node()); err != nil || !member {
				return "", refusal.Field(field, "%.100q is not the DID of a node of this federation, or of one of its agents", text)
			}
			return actor, nil
		}
		subject, err := account("subject", cmp.Or(q.Subject, string(s.actor(c))))
		var trust reputation.Trust
		for name := range strings.SplitSeq(cmp.Or(q.Trust, api.Self), ",") {
			switch name = strings.TrimSpace(name); name {
			case api.Self:
				trust = append(trust, s.actor(c), s.Secrets.DID.Actor(""))
			case "governors", "members":
				// The subject's own node is not a witness for it.
				for _, m := range governance.Members(r) {
					if m.DID != subject.Node() && (name == "members" || m.Mode == identity.Governor) {
						trust = append(trust, m.DID.Actor(""))
					}
				}
			default:
				named, unknown := account("trust", name)
				trust, err = append(trust, named), cmp.Or(err, unknown)
			}
		}
		if slices.Sort(trust); err != nil {
			return none, err
		}
		return reputation.Of(r, subject, slices.Compact(trust)), nil
	})
}
