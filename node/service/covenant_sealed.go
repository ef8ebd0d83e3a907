package service

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"hash/fnv"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/identity/keyring"
	"github.com/hansa-node/hansa/ledger"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/covenant/sketch"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/server"
)

// sealed is what only the owner's node may learn: who a member is, or the sketch
// of a draft. The caller's node keeps it in its vault, and if that is not the
// owner's node it also sends it there in a box.
type sealed struct {
	PlatformID      string         `json:"platform_id,omitzero"`
	PaymentRef      string         `json:"payment_ref,omitzero"`
	SelfDeclaration string         `json:"self_declaration,omitzero"`
	Sketch          *sketch.Sketch `json:"sketch,omitzero"`
}

func (d sealed) hashPrefix() string {
	if d.PlatformID == "" {
		return ""
	}
	return covenant.HexSum([]byte(d.PlatformID))[:12]
}

// claim is the sealed data, and the operation, under which a platform id last came to this node.
type claim struct {
	Sealed covenant.Label `json:"sealed"`
	Op     identity.ID    `json:"op"`
}

var (
	claims = state.NewLocal[claim]("covenant-claim")           // by keyed hash of covenant and platform id
	bands  = state.NewLocal[[]covenant.Label]("covenant-band") // by keyed hash of covenant and band
)

// keyedLock is a mutex for each key, with some keys sharing one.
type keyedLock [256]sync.Mutex

func (l *keyedLock) lock(key string) (unlock func()) {
	h := fnv.New32a()
	h.Write([]byte(key))
	mu := &l[h.Sum32()%uint32(len(l))]
	mu.Lock()
	return mu.Unlock
}

// claimKey lets a platform id be looked up, and gives nothing to test guesses against.
func (s *covenants) claimKey(id, platformID string) string {
	tag := s.Secrets.Tag("platform-id", id, platformID)
	return hex.EncodeToString(tag[:])
}

// send returns the name by which an operation cites d, and boxes d if the owner is on another node.
func (s *covenants) send(c *server.Call, id string, home identity.DID, op identity.ID, d sealed) (covenant.Label, error) {
	if home == s.Secrets.DID {
		return covenant.Label(covenant.NewID("", s.Secrets.Tag("sealed", op.Raw()))), nil
	}
	plain, err := json.Marshal(&d)
	if err != nil {
		return "", err
	}
	box, err := read(s.Service, func(r state.Reader) (identity.Box, error) {
		owner, _ := governance.MemberOf(r, home)
		return identity.NewBox(id, plain, owner.Keys.Sealing)
	})
	if err != nil {
		return "", err
	}
	record, err := covenantBoxes.Append(c, s.Chain, c.Agent, covenantAudience(id), box)
	return covenant.Label(record.String()), err
}

// keep stores d in the vault, and indexes it for comparisons.
func (s *covenants) keep(id string, name covenant.Label, op identity.ID, d sealed) error {
	plain, err := json.Marshal(&d)
	if err != nil {
		return err
	}
	return s.vault.update(func(w state.Writer) error {
		if d.Sketch != nil {
			s.index(w, id, name, d.Sketch)
			return s.vault.put(w, id+"/"+string(name), keyring.Context(string(name), "sketch"), plain)
		}
		key := s.claimKey(id, d.PlatformID)
		claims.Put(w, key, claim{name, op})
		return s.vault.put(w, id+"/"+string(name), keyring.Context(key, "platform_id"), plain)
	})
}

// forget drops what was kept for a call that was refused.
func (s *covenants) forget(id string, name covenant.Label) {
	if err := s.vault.update(func(w state.Writer) error {
		vaultRows.Delete(w, id+"/"+string(name))
		return nil
	}); err != nil {
		s.Log.Warn("the data of a refused call is still stored", "err", err)
	}
}

var errNotHere = errors.New("the sealed data has not reached this node")

// unseal returns sealed data from the vault, or from the box that another node sent.
func (s *covenants) unseal(r state.Reader, id string, name covenant.Label) (d sealed, _ error) {
	plain, err := s.vault.get(r, id+"/"+string(name))
	if err != nil {
		return d, err
	}
	if plain == nil {
		record, _ := recordID(string(name), "")
		box, here := covenantBoxes.Get(r, record)
		if !here {
			return d, errNotHere
		}
		plain, _ = s.Secrets.OpenBox(id, box.Body)
	}
	if json.Unmarshal(plain, &d) != nil || (d.PlatformID == "") == (d.Sketch == nil) {
		return sealed{}, errUnreadable
	}
	return d, nil
}

var errUnreadable = refusal.Invalid.New("sealed_unreadable", "what the member's node sealed to this one cannot be read; reject it, and have it sent again")

// receive is unseal for data that may still be on its way.
func (s *covenants) receive(ctx context.Context, id string, name covenant.Label) (d sealed, err error) {
	ctx, cancel := context.WithTimeout(ctx, ledger.Patience/2)
	defer cancel()
	if s.Chain.Grew.Until(ctx, func() (bool, error) {
		d, err = read(s.Service, func(r state.Reader) (sealed, error) { return s.unseal(r, id, name) })
		return !errors.Is(err, errNotHere), nil
	}) != nil {
		return d, refusal.Unavailable.New(covenant.CodeUnchecked, "%v; try again when the member's node is connected", errNotHere).After(1)
	}
	return d, err
}

// taken reports whether a platform id has come to this node under other data that has one of some standings.
func (s *covenants) taken(id, platformID string, own covenant.Label, rivals ...covenant.Standing) (bool, error) {
	earlier, err := read(s.Service, func(r state.Reader) (claim, error) {
		earlier, _ := claims.Get(r, s.claimKey(id, platformID))
		return earlier, nil
	})
	if err != nil || earlier.Sealed == "" || earlier.Sealed == own {
		return false, err
	}
	if _, pending := s.Ledger.IsPending(earlier.Op); pending {
		return true, nil
	}
	return read(s.Service, func(r state.Reader) (bool, error) {
		return slices.Contains(rivals, covenant.StandingOf(r, id, earlier.Sealed)), nil
	})
}

// preparation is the type of [errand.prepare].
type preparation = func(identity.ID, *covenant.Cited) (func(error), error)

// introduce prepares a call that brings someone new to a covenant whose owner is at home.
func (s *covenants) introduce(c *server.Call, id string, home identity.DID, who sealed) preparation {
	return func(op identity.ID, cited *covenant.Cited) (func(error), error) {
		unlock := s.joins.lock(id + who.PlatformID)
		finish := func(outcome error) {
			defer unlock()
			if !tookEffect(outcome) && cited.Sealed != "" {
				s.forget(id, cited.Sealed)
			}
		}
		taken, err := s.taken(id, who.PlatformID, "", covenant.Offered, covenant.Accepted)
		if taken {
			cited.Finding = covenant.AlreadyJoined
		}
		if taken || err != nil {
			return finish, err
		}
		if cited.Sealed, err = s.send(c, id, home, op, who); err != nil {
			return finish, err
		}
		return finish, s.keep(id, cited.Sealed, op, who)
	}
}

// vet prepares the approval of a newcomer: only the owner's node sees every platform id.
func (s *covenants) vet(c *server.Call, id string, find func(state.Reader) covenant.Member) preparation {
	return func(op identity.ID, cited *covenant.Cited) (func(error), error) {
		m, err := read(s.Service, func(r state.Reader) (covenant.Member, error) { return find(r), nil })
		if err != nil || m.Status != covenant.Pending {
			return nil, err // the ledger will say what is wrong
		}
		who, err := s.receive(c, id, m.Sealed)
		if err == nil && who.PlatformID == "" {
			err = errUnreadable
		}
		if err != nil {
			return nil, err
		}
		unlock := s.joins.lock(id + who.PlatformID)
		taken, err := s.taken(id, who.PlatformID, m.Sealed, covenant.Accepted)
		if cited.Finding = covenant.AlreadyJoined; !taken && err == nil {
			cited.Finding, err = covenant.Clear, s.keep(id, m.Sealed, op, who)
		}
		return func(error) { unlock() }, err
	}
}

// bandSize bounds the comparisons that one draft needs, however many came before it.
const bandSize = 8

func (s *covenants) bandKey(id, band string) string {
	return s.Secrets.Tag("band", id, band).Raw()[:16]
}

func (s *covenants) index(w state.Writer, id string, name covenant.Label, of *sketch.Sketch) {
	for _, band := range of.Bands() {
		key := s.bandKey(id, band)
		names, _ := bands.Get(w, key)
		if slices.Contains(names, name) {
			continue
		}
		if len(names) == bandSize {
			drop := max(slices.IndexFunc(names, func(n covenant.Label) bool { return covenant.StandingOf(w, id, n) != covenant.Accepted }), 0)
			names = slices.Delete(names, drop, drop+1)
		}
		bands.Put(w, key, append(names, name))
	}
}

// compare says whether a sketch is too like the accepted work that this node knows.
func (s *covenants) compare(v view, own *sketch.Sketch) (covenant.Finding, error) {
	threshold, _ := v.AntiGaming.Similarity.Rat().Float64()
	if threshold == 0 {
		return "", nil
	}
	seen := map[covenant.Label]bool{}
	for _, band := range own.Bands() {
		names, _ := bands.Get(v, s.bandKey(v.ID, band))
		for _, name := range names {
			if seen[name] || covenant.StandingOf(v, v.ID, name) != covenant.Accepted {
				continue
			}
			seen[name] = true
			other, err := s.unseal(v, v.ID, name)
			if err != nil {
				return "", err
			}
			if other.Sketch != nil && own.Similarity(other.Sketch) > threshold {
				return covenant.TooSimilar, nil
			}
		}
	}
	return covenant.Clear, nil
}

// describe prepares a proposal that comes with its content or its hash. The content goes no further.
func (s *covenants) describe(c *server.Call, as seat, content string, hash covenant.Label) preparation {
	return func(op identity.ID, cited *covenant.Cited) (finish func(error), _ error) {
		if content != "" && hash == "" {
			cited.ContentHash = covenant.Label(covenant.HexSum([]byte(content)))
		}
		var work sealed
		home, err := look(s, as, func(v view) (_ identity.DID, err error) {
			// A hash alone can show only an exact copy, which is not worth a record unless the covenant asks.
			if content != "" || v.AntiGaming.Similarity.Positive() {
				work.Sketch = new(sketch.Of(cmp.Or(content, strings.ToLower(string(hash)))))
				cited.Finding, err = s.compare(v, work.Sketch)
			}
			return v.Home, err
		})
		if err != nil || work.Sketch == nil || cited.Finding == covenant.TooSimilar {
			return nil, err
		}
		if cited.Sealed, err = s.send(c, as.Covenant, home, op, work); err != nil {
			return nil, err
		}
		defer s.reviews.lock(as.Covenant)()
		return func(outcome error) {
			if !tookEffect(outcome) {
				s.forget(as.Covenant, cited.Sealed)
			}
		}, s.keep(as.Covenant, cited.Sealed, op, work)
	}
}

// review prepares the approval of a draft: only the owner's node sees every sketch.
func (s *covenants) review(c *server.Call, as seat, approval covenant.Approval) preparation {
	return func(op identity.ID, cited *covenant.Cited) (func(error), error) {
		draft, err := read(s.Service, func(r state.Reader) (covenant.Passage, error) {
			draft, _ := covenant.DraftOf(r, as.Covenant, approval.Sequence(as.Covenant))
			return draft, nil
		})
		if err != nil || draft.Sealed == "" {
			return nil, err
		}
		work, err := s.receive(c, as.Covenant, draft.Sealed)
		if err == nil && work.Sketch == nil {
			err = errUnreadable
		}
		unlock := sync.OnceFunc(s.reviews.lock(as.Covenant))
		cited.Finding, err = look(s, as, func(v view) (covenant.Finding, error) {
			if err == nil && !vaultRows.Has(v, v.ID+"/"+string(draft.Sealed)) {
				err = s.keep(v.ID, draft.Sealed, op, work)
			}
			if !v.AntiGaming.Similarity.Positive() {
				unlock()
				return "", nil
			}
			if err != nil || covenant.StandingOf(v, v.ID, draft.Sealed) != covenant.Offered {
				return "", err
			}
			return s.compare(v, work.Sketch)
		})
		return func(error) { unlock() }, err
	}
}
