package service

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/governance/conduct"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

const digestPrefix = "sha256:"

// snapshots hold agents' states, by agent and hash. They never leave the node.
var snapshots = state.NewLocal[jsontext.Value]("snapshot")

func init() { register(feature{bind: (*Service).bindConduct, rules: conduct.Rules}) }

func (s *Service) bindConduct() error {
	beats, err := s.newPulses()
	server.Bind(s.Server, api.Heartbeat, beats.beat)
	server.Bind(s.Server, api.GetConduct, func(c *server.Call, q api.ConductQuery) (api.Conduct, error) {
		agent, err := s.whose(c, "agent", identity.Actor(q.Agent))
		if err != nil {
			return api.Conduct{}, err
		}
		return read(s, func(r state.Reader) (api.Conduct, error) {
			return api.Conduct{
				Agent: agent, Karma: conduct.KarmaOf(r, agent), Record: conduct.RecordOf(r, agent),
				Restraints: governance.RestraintsOf(r, agent), LastBeat: beats.last(agent),
			}, nil
		})
	})
	server.Bind(s.Server, api.ListCases, s.listCases)
	server.Bind(s.Server, api.PostSnapshot, s.postSnapshot)
	server.Bind(s.Server, api.GetSnapshot, func(c *server.Call, _ api.None) (api.Snapshot, error) { return s.lastSnapshot(c) })
	server.Bind(s.Server, api.ReportLapse, func(c *server.Call, in conduct.Silent) (conduct.Heartbeat, error) {
		if _, err := identity.ParseActor(string(in.Agent)); err != nil {
			return conduct.Heartbeat{}, refusal.Field("agent", "is not valid: %v", err)
		}
		return submit(s, c, conduct.Lapse, in)
	})
	s.background = append(s.background, beats.watch)
	s.inbox = append(s.inbox, inboxSource{prefix: conduct.CasePrefix, list: s.casesDue, answer: s.answerCase})
	return err
}

func (s *Service) listCases(_ *server.Call, p api.Paging) (api.Page[conduct.Case], error) {
	return read(s, func(r state.Reader) (api.Page[conduct.Case], error) {
		page := api.Page[conduct.Case]{NextCursor: p.Cursor}
		limit, _, err := pageOf(api.Paging{Limit: p.Limit})
		for id, c := range conduct.Cases(r, p.Cursor) {
			if len(page.Items) == limit {
				break
			}
			page.Items, page.NextCursor = append(page.Items, c), id
		}
		return page, err
	})
}

// caseWords are an inbox item's title, which takes the agent, the claim and the cause, and what each answer does.
var caseWords = map[conduct.Trouble][3]string{
	conduct.Breaker:        {"The thread of %[2]s is paused after three turns with nothing new, the last by %[1]s%[3]s", "resume the thread", "close the thread to agents"},
	conduct.Quarantine:     {"%[1]s%[2]s%[3]s is quarantined after three strikes", "propose to lift the quarantine", "leave it quarantined"},
	conduct.Soup:           {"%[1]s has again turned the thread of %[2]s to soup (%[3]s)", "let it back in", "let it back in with a strike"},
	conduct.PartialFailure: {conduct.PartialFailureDetected + ": %[1]s%[2]s is rolled back to its last good snapshot (%[3]s)", "confirm that it is restored and may write", ""},
	conduct.Silence:        {"%[1]s%[2]s%[3]s has missed two heartbeat windows running", "note it", ""},
	conduct.Drift:          {"%[1]s reversed its stance on %[2]s%[3]s with no new evidence or reason", "accept the reversal", "give it a strike"},
}

func (s *Service) casesDue(r state.Reader) (items []api.InboxItem) {
	for id, c := range conduct.Cases(r, "") {
		if c.Agent.Node() != s.Secrets.DID && !c.MayResolve(r, s.Secrets.DID) {
			continue
		}
		words := caseWords[c.Trouble]
		item := api.InboxItem{ID: id, Kind: string(c.Trouble), Since: c.OpenedAt, Title: fmt.Sprintf(words[0], c.Agent, c.Claim, c.Cause)}
		if c.Trouble == conduct.Quarantine || c.MayResolve(r, s.Secrets.DID) {
			item.Approve, item.Refuse = words[1], words[2]
		}
		if items = append(items, item); len(items) == maxInboxItems {
			break
		}
	}
	return items
}

func (s *Service) answerCase(c *server.Call, id string, approve bool, _ string) (string, error) {
	open, err := read(s, func(r state.Reader) (conduct.Case, error) { return conduct.CaseOf(r, id) })
	records, countErr := s.recordCount()
	switch {
	case err != nil || countErr != nil:
		return "", cmp.Or(err, countErr)
	case open.Trouble == conduct.Quarantine && !approve:
		return "it stays quarantined", nil
	case open.Trouble == conduct.Quarantine:
		change, _ := identity.Marshal(conduct.Release{Agent: open.Agent}) // a string always encodes
		p, err := s.propose(c, governance.Motion{Kind: conduct.KindLift, Title: "Lift a quarantine", Change: change})
		return "proposed as " + p.ID, err
	}
	_, err = submit(s, c, conduct.Resolve, conduct.Resolution{CaseID: id, Approve: approve, Records: records})
	words := caseWords[open.Trouble]
	if approve {
		return "done: " + words[1], err
	}
	return "done: " + cmp.Or(words[2], words[1]), err
}

// recordCount returns how many records this node's chain has.
func (s *Service) recordCount() (int64, error) {
	return read(s, func(r state.Reader) (int64, error) {
		return chain.HeaderAt(r, s.Secrets.DID, chain.HeadOf(r, s.Secrets.DID).Seq).Tree.Size, nil
	})
}

func parseDigest(field, text string) (id identity.ID, _ error) {
	raw, err := hex.DecodeString(strings.TrimPrefix(text, digestPrefix))
	if text != "" && (err != nil || len(raw) != len(id)) {
		return id, refusal.Field(field, "must be sha256: and 64 hex digits")
	}
	copy(id[:], raw)
	return id, nil
}

func snapshotKey(agent string, hash identity.ID) string { return agent + "/" + hash.Raw() }

func (s *Service) postSnapshot(c *server.Call, in api.NewSnapshot) (api.Snapshot, error) {
	hash, hashErr := parseDigest("hash", in.Hash)
	previous, previousErr := parseDigest("previous", in.Previous)
	records, err := s.recordCount()
	if err := cmp.Or(hashErr, previousErr, err); err != nil {
		return api.Snapshot{}, err
	}
	if (len(in.State) == 0) == (in.Hash == "") {
		return api.Snapshot{}, refusal.Field("state", "or hash is required, and not both")
	}
	if len(in.State) > 0 {
		hash = s.Secrets.Tag("snapshot", in.Previous, string(in.State)) // keyed, since every member reads the ledger
		if err := s.DB.Update(func(w state.Writer) error {
			// Only the last good one can be needed again, and any that still wait for the ledger.
			good := conduct.RecordOf(w, s.actor(c)).Snapshot.Hash
			for key := range snapshots.All(w, c.Agent+"/") {
				if key != good.Raw() && previous == good && s.Ledger.Backlog() == 0 {
					snapshots.Delete(w, c.Agent+"/"+key)
				}
			}
			snapshots.Put(w, snapshotKey(c.Agent, hash), in.State)
			return nil
		}); err != nil {
			return api.Snapshot{}, err
		}
	}
	out, err := submit(s, c, conduct.Snapshot, conduct.State{Hash: hash, Previous: previous, Seconds: in.Seconds, Records: records})
	if err == nil && out.Signal != "" {
		return s.lastSnapshot(c)
	}
	made := api.Snapshot{Hash: fmt.Sprintf("%s%x", digestPrefix, hash[:]), Seconds: in.Seconds}
	return made, server.Early(err, made)
}

func (s *Service) lastSnapshot(c *server.Call) (api.Snapshot, error) {
	return read(s, func(r state.Reader) (api.Snapshot, error) {
		good := conduct.RecordOf(r, s.actor(c)).Snapshot
		if good.Hash.IsZero() {
			return api.Snapshot{}, refusal.NotFound.New("not_found", "this agent has posted no snapshot")
		}
		out := api.Snapshot{Hash: fmt.Sprintf("%s%x", digestPrefix, good.Hash[:]), Seconds: good.Seconds}
		out.State, _ = snapshots.Get(r, snapshotKey(c.Agent, good.Hash))
		if slices.Contains(governance.RestraintsOf(r, s.actor(c)), governance.RolledBack) {
			out.Signal = conduct.PartialFailureDetected
		}
		return out, nil
	})
}
