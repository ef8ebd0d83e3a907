package service

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/memory/receipt"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

const (
	maxMatches = 10
	// maxTried bounds the work for a prefix that mostly finds what is of another kind, or not for the reader.
	maxTried = 256
)

// recordKinds are the kinds of chain record, by what their ids start with.
var recordKinds = map[string]string{
	memory.IDPrefix: memory.Kind.Name, memory.EvidencePrefix: memory.EvidenceKind.Name,
	receipt.IDPrefix: receipt.Kind.Name, receipt.EvidencePrefix: receipt.EvidenceKind.Name, receipt.DecisionPrefix: receipt.DecisionKind.Name,
}

// Only the keys of these tables are read. The app hash covers their names, which so cannot change.
var (
	memberKeys   = state.NewTable[struct{}]("member")
	covenantKeys = state.NewTable[struct{}]("covenant")
	keysWithin   = map[string]state.Table[struct{}]{
		covenant.AgentPrefix:   state.NewTable[struct{}]("covenant-member"),
		covenant.RequestPrefix: state.NewTable[struct{}]("covenant-request"),
		covenant.OutputPrefix:  state.NewTable[struct{}]("covenant-output"),
		covenant.DisputePrefix: state.NewTable[struct{}]("covenant-dispute"),
	}
)

func init() {
	register(feature{bind: func(s *Service) error {
		server.Bind(s.Server, api.ExpandID, s.expandID)
		return nil
	}})
}

func (s *Service) expandID(c *server.Call, q api.IDQuery) (api.IDMatches, error) {
	if q.Prefix == "" || len(q.Prefix) > 128 || len(q.Within) > 64 {
		return api.IDMatches{}, refusal.Field("prefix", "must be 1 to 128 characters of an id")
	}
	if own := s.covenants.tokenSeat(c).Covenant; q.Within == "" || !c.Known() {
		q.Within = own
	}
	return read(s, func(r state.Reader) (found api.IDMatches, _ error) {
		ids, shown := s.candidates(r, c, q)
		tried := 0
		for id := range ids {
			if !strings.HasPrefix(id, q.Prefix) {
				break
			}
			if tried++; tried > maxTried || len(found.IDs) == maxMatches {
				found.More = true
				break
			}
			if shown == nil || shown(id) {
				found.IDs = append(found.IDs, id)
			}
		}
		return found, nil
	})
}

// candidates yields ids in order, from the first that can have the prefix. If shown is set, it says which the caller may learn.
func (s *Service) candidates(r state.Reader, c *server.Call, q api.IDQuery) (ids iter.Seq[string], shown func(string) bool) {
	kind := q.Prefix[:strings.IndexByte(q.Prefix, '_')+1]
	table, inCovenant := keysWithin[kind]
	switch {
	case inCovenant && q.Within != "":
		return table.KeysStarting(r, q.Within+"/", q.Prefix), nil
	case kind == covenant.DraftPrefix && q.Within != "":
		return draftsFrom(r, q.Within, q.Prefix), nil
	case !c.Known():
		return slices.Values([]string{q.Within}), nil
	case kind == covenant.Prefix:
		return covenantKeys.KeysStarting(r, "", q.Prefix), nil
	case strings.HasPrefix(q.Prefix, "did:"):
		return memberKeys.KeysStarting(r, "", q.Prefix), nil
	case kind == "":
		return asText("", state.OpsFrom(r, lowestID(q.Prefix))), nil
	case recordKinds[kind] != "":
		return asText(kind, chain.IDsFrom(r, lowestID(q.Prefix[len(kind):]))), func(id string) bool {
			hash, _ := recordID(id, kind)
			record, ok := chain.Header(r, hash)
			return ok && record.Kind == recordKinds[kind] && s.mayProve(record, s.actor(c))
		}
	}
	return state.SubjectsStarting(r, q.Prefix), nil
}

// lowestID returns an id at or before the first whose text starts with prefix. Ids sort as their texts do.
func lowestID(prefix string) identity.ID {
	length := len(identity.ID{}.String())
	id, _ := identity.ParseID(prefix + strings.Repeat("1", max(length-len(prefix), 0))) // out of range is zero
	return id
}

func asText(kind string, ids iter.Seq[identity.ID]) iter.Seq[string] {
	return func(yield func(string) bool) {
		for id := range ids {
			if !yield(kind + id.String()) {
				return
			}
		}
	}
}

func draftsFrom(r state.Reader, within, prefix string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if _, err := covenant.Get(r, within); err != nil {
			return
		}
		zero := covenant.DraftID(within, 0)
		first := covenant.SequenceOf(within, prefix+zero[min(len(prefix), len(zero)):])
		for sequence := range covenant.Drafts(r, within, cmp.Or(first, 1)-1) {
			if !yield(covenant.DraftID(within, sequence)) {
				return
			}
		}
	}
}
