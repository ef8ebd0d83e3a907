package service

import (
	"context"
	"errors"

	"github.com/hansa-node/hansa/gossip"
	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

// leftRow is set once the operator has left without the ledger's knowing.
var leftRow = state.NewLocal[bool]("left")

func init() { register(feature{bind: (*Service).bindKeys}) }

func (s *Service) bindKeys() error {
	server.Bind(s.Server, api.GetStanding, func(c *server.Call, _ api.None) (api.Standing, error) { return s.standing(c, nil) })
	server.Bind(s.Server, api.RotateKeys, s.rotateKeys)
	server.Bind(s.Server, api.StageKeys, func(*server.Call, api.None) (api.StagedKeys, error) {
		claim, err := s.Secrets.Stage(s.Federation)
		return api.StagedKeys{Federation: s.Federation, Claim: claim}, err
	})
	server.Bind(s.Server, api.RecoverKeys, s.recoverKeys)
	server.Bind(s.Server, api.RevokeKeys, func(c *server.Call, _ api.None) (api.Standing, error) {
		_, err := submit(s, c, governance.Revoke, struct{}{})
		return s.standing(c, err)
	})
	server.Bind(s.Server, api.StepDown, func(c *server.Call, h governance.Handover) (api.Standing, error) {
		_, err := submit(s, c, governance.StepDown, h)
		return s.standing(c, err)
	})
	server.Bind(s.Server, api.Leave, s.leave)
	server.Bind(s.Server, api.ResolveDID, func(_ *server.Call, ref api.NodeRef) (identity.Document, error) {
		did, err := identity.ParseDID(ref.DID)
		if err != nil {
			return identity.Document{}, refusal.Field("did", "is not valid: %v", err)
		}
		return read(s, func(r state.Reader) (identity.Document, error) {
			m, known := governance.MemberOf(r, did)
			if !known {
				return identity.Document{}, errNotFound(ref.DID)
			}
			return governance.DocumentOf(r, m), nil
		})
	})
	s.inbox = append(s.inbox, inboxSource{prefix: "standing_", list: s.standingNotices})
	return nil
}

// self returns this node as the ledger shows it, or as one that has left if it left locally.
func (s *Service) self(r state.Reader) governance.Member {
	m, _ := governance.MemberOf(r, s.Secrets.DID)
	if leftRow.Has(r, "") {
		m.Status = governance.Left
	}
	return m
}

// standing waits a little for the last change to this node to be in force, unless asking for that failed.
func (s *Service) standing(ctx context.Context, failed error) (api.Standing, error) {
	if failed != nil {
		return api.Standing{}, failed
	}
	ctx, cancel := context.WithTimeout(ctx, ledger.Patience)
	defer cancel()
	settled := s.Ledger.Await(ctx, func(r state.Reader) bool { return s.self(r).Departing == "" }) == nil && s.Ledger.AwaitHandover(ctx) == nil
	return read(s, func(r state.Reader) (api.Standing, error) {
		out := api.Standing{Member: s.self(r), InForce: settled}
		if n := len(governance.Governors(r)); out.Seated() && n > 1 {
			out.Advice = "Without this node: " + survival(n-1)
		}
		return out, nil
	})
}

func (s *Service) rotateKeys(c *server.Call, _ api.None) (api.Standing, error) {
	from := s.Secrets.Public().Signing
	claim, err := s.Secrets.Stage(s.Federation)
	if err == nil {
		_, err = submit(s, c, governance.Rotate, governance.Rotation{From: from, Claim: claim})
	}
	return s.standing(c, err)
}

func (s *Service) recoverKeys(c *server.Call, in governance.Recovery) (api.Standing, error) {
	me, err := read(s, func(r state.Reader) (governance.Member, error) { return in.Check(r, s.Federation) })
	switch {
	case err != nil:
	case me.DID != s.Secrets.DID || !s.Secrets.Holds(in.Claim.Keys.Signing):
		err = refusal.Field("claim", "must be one that this node has staged")
	default:
		// Through a peer if one answers: a thief may have replaced this node's keys a moment ago.
		err = refusal.Unavailable.New("no_peer", "no member can be reached; try again").After(1)
		for _, contact := range s.Host.Contacts() {
			if _, err = gossip.Recover(c, contact, in); err == nil {
				break
			}
		}
		if err != nil && me.Status == governance.Active && s.Secrets.Holds(me.Keys.Signing) {
			_, err = submit(s, c, governance.Recover, in)
		}
	}
	if err != nil {
		return api.Standing{}, err
	}
	ctx, cancel := context.WithTimeout(c, 2*ledger.Patience)
	defer cancel()
	if s.Ledger.Committed.Until(ctx, func() (bool, error) { return s.Secrets.Public() == in.Claim.Keys, nil }) != nil {
		return api.Standing{}, refusal.Unavailable.New("catching_up", "the recovery is in the ledger, and this node takes up its new keys once it has caught up")
	}
	return s.standing(c, nil)
}

// relayRecovery puts a stranger's recovery in the ledger, having checked it here.
func (s *Service) relayRecovery(ctx context.Context, doc []byte) error {
	in, err := identity.Unmarshal[governance.Recovery](doc)
	if err == nil {
		err = in.Claim.Verify(s.Federation)
	}
	if err != nil {
		return refusal.Invalid.New("malformed_recovery", "the recovery is malformed: %.200s", err.Error())
	}
	m, err := read(s, func(r state.Reader) (governance.Member, error) { return in.Check(r, s.Federation) })
	if err == nil && m.Keys != in.Claim.Keys {
		key := s.Secrets.Tag("recover", string(in.Claim.Payload()))
		_, err = ledger.Submit(ctx, s.Ledger, s.Ledger.KeyedTicket("", key, key), governance.Recover, in)
	}
	return err
}

func (s *Service) leave(c *server.Call, in api.Leaving) (api.Standing, error) {
	alone, err := read(s, func(r state.Reader) (bool, error) {
		active, _ := governance.Headcount(r)
		return active == 1, nil
	})
	switch {
	case err != nil:
	case in.Local || alone:
		err = s.DB.Update(func(w state.Writer) error {
			leftRow.Put(w, "", true)
			return nil
		})
		me, readErr := s.me()
		return api.Standing{Member: me, InForce: true}, errors.Join(err, readErr, s.OpenGate())
	case !s.Ledger.Quorate():
		err = refusal.Unavailable.New("no_quorum", "too few governors are connected to record this; try again, or leave locally with `hansa leave --local`").After(1)
	default:
		_, err = submit(s, c, governance.Leave, in.Handover)
	}
	return s.standing(c, err)
}

func (s *Service) standingNotices(r state.Reader) []api.InboxItem {
	me := s.self(r)
	item := api.InboxItem{ID: "standing_" + string(me.Status), Kind: "standing", Since: me.EndedAt}
	switch {
	case me.Status == governance.Expelled:
		item.Title = "This node was expelled by a vote. It keeps its data, and can read and write nothing new"
	case me.Status == governance.Revoked:
		item.Title = "This node's keys are revoked. Give it new ones with `hansa key recover`"
	case me.Status == governance.Active && !s.Secrets.Holds(me.Keys.Signing) && governance.ReadableBy(r, s.Secrets.Public().Transport) > 0:
		item.Title = "The ledger shows keys for this node that it does not hold. If you did not replace them, they were stolen: run `hansa key recover`"
	default:
		return nil
	}
	return []api.InboxItem{item}
}
