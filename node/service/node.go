package service

import (
	"cmp"
	"net/http"
	"net/http/pprof"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/gossip"
	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

func init() { register(feature{bind: (*Service).bindNode}) }

func (s *Service) bindNode() error {
	document := sync.OnceValues(api.Document)
	server.Bind(s.Server, api.OpenAPI, func(*server.Call, api.None) (jsontext.Value, error) { return document() })
	server.Bind(s.Server, api.Live, func(*server.Call, api.None) (api.Health, error) { return api.Health{OK: true}, nil })
	server.Bind(s.Server, api.Ready, s.ready)
	server.Bind(s.Server, api.GetStatus, s.status)
	server.Bind(s.Server, api.GetOperation, s.operation)
	s.Server.HandleFor(api.Operator, "GET /debug/pprof/", http.HandlerFunc(pprof.Index))
	s.Server.HandleFor(api.Operator, "GET /debug/pprof/profile", http.HandlerFunc(pprof.Profile))
	return nil
}

func (s *Service) ready(*server.Call, api.None) (api.Health, error) {
	return read(s, func(r state.Reader) (api.Health, error) {
		restored, err := s.DB.Restored()
		switch me, full := s.self(r), s.checkRoom(); {
		case err != nil || full != nil:
			return api.Health{}, cmp.Or(err, full)
		case restored:
			return api.Health{}, gossip.ErrRestoring
		case me.Status != "" && me.Status != governance.Active:
			return api.Health{}, refusal.Unavailable.New("not_a_member", "this node is %s", me.Status)
		case !s.Ledger.Quorate():
			return api.Health{}, refusal.Unavailable.New("no_quorum", "too few governors are connected to commit").After(1)
		case me.Status == "" || !s.Secrets.Holds(me.Keys.Signing) || !s.Ledger.Level() || s.Ledger.Head().Height == 0:
			return api.Health{}, refusal.Unavailable.New("catching_up", "the ledger is catching up with its peers").After(1)
		case !chain.Holds(r, me.DID, heads.AnchorOf(r, me.DID)):
			return api.Health{}, refusal.Unavailable.New("anchor_not_held", "the ledger has anchored statements of this node's that it does not hold, so its new ones may not spread; "+
				"they come from the governor that holds them, so check that every governor is up").After(1)
		}
		return api.Health{OK: true}, nil
	})
}

func (s *Service) status(*server.Call, api.None) (api.Status, error) {
	return read(s, func(r state.Reader) (api.Status, error) {
		me := s.self(r)
		head, _ := state.HeadOf(r)
		governors := len(governance.Governors(r))
		return api.Status{
			DID: s.Secrets.DID, Federation: s.Federation, Predecessor: governance.PredecessorOf(r), Mode: me.InForce(), Membership: me.Status, Peers: len(s.Host.Peers()), GossipDrops: s.Hints.Drops(),
			Ledger: api.LedgerStatus{
				Height: head.Height, AppHash: head.Now.AppHash(), Entries: head.Tree.Size, Pending: s.Ledger.Backlog(),
				Governors: governors, Tolerates: governance.Tolerance(governors), Paused: governance.PauseOf(r).Paused, Quorum: s.Ledger.Quorate(),
			},
		}, nil
	})
}

func (s *Service) operation(c *server.Call, ref api.OperationRef) (api.Operation, error) {
	_, pending := s.Ledger.IsPending(ref.ID) // asked first, so that a commit cannot slip between the two
	return read(s, func(r state.Reader) (api.Operation, error) {
		result, committed := ledger.ResultOf(r, ref.ID)
		if !committed && pending {
			return api.Operation{ID: ref.ID, State: api.OperationPending}, nil
		} else if !committed {
			return api.Operation{}, errNotFound(ref.ID.String())
		}
		var entry state.Entry[jsontext.Value]
		err := json.Unmarshal(result.Entry, &entry)
		op := api.Operation{ID: ref.ID, State: api.OperationCommitted, Kind: entry.Kind, Height: entry.Height, Result: entry.Result}
		if result.Refusal != nil {
			op.State, op.Code, op.Error, op.Result = api.OperationRefused, result.Refusal.Code, result.Refusal.Message, nil
		}
		if !c.Known() {
			// The operation may be anyone's, so a covenant's client learns only how it ended.
			op = api.Operation{ID: op.ID, State: op.State, Height: op.Height, Code: op.Code}
		}
		return op, err
	})
}
