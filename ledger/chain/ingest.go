package chain

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/state"
)

// Why a peer's segment was not stored. Only ErrInvalid is the peer's fault.
var (
	ErrInvalid = errors.New("invalid segment")
	// ErrNotYet means that this node's ledger does not, or not yet, let the author write it.
	ErrNotYet = errors.New("the ledger does not admit the segment")
	// ErrGap means that earlier segments are missing.
	ErrGap = errors.New("earlier segments are missing")
	// ErrFork means that the segment is on another branch than this node's copy.
	ErrFork = errors.New("the segment is on another branch")
)

// ErrBadRecord means that a segment was stored without a record that its author should not have signed.
var ErrBadRecord = errors.New("bad record")

// checked is a segment whose signature and bodies have been checked.
type checked struct {
	Segment
	header heads.Header
	// bodies has an entry for each leaf, which is zero unless its body came and is good.
	bodies []content
	bad    error
	// allowance is how many bytes its author's chain may hold.
	allowance int64
}

func (c *Chain) checkHeader(r state.Reader, s Segment) (heads.Header, Origin, error) {
	h, err := s.Signed().Unverified()
	if err != nil || h.Seq < 1 || len(s.Leaves) == 0 || len(s.Leaves) > maxLeaves {
		return h, Origin{}, fmt.Errorf("%w: malformed", ErrInvalid)
	}
	key, known := heads.Signer(r, h)
	switch canonical, _ := identity.Marshal(h); {
	case !known:
		return h, Origin{}, ErrNotYet
	case !s.Signed().SignedBy(key, heads.SegmentDomain, c.cfg.Federation):
		return h, Origin{}, fmt.Errorf("%w: %s did not sign it", ErrInvalid, h.Author)
	case !bytes.Equal(canonical, s.Header) || h.Leaves != leavesHash(s.Leaves):
		return h, Origin{}, fmt.Errorf("%w: its records are not those that were signed", ErrInvalid)
	}
	return h, Origin{c.cfg.Federation, key}, nil
}

func (c *Chain) check(r state.Reader, s Segment) (checked, error) {
	h, origin, err := c.checkHeader(r, s)
	if err != nil {
		return checked{}, err
	}
	out := checked{Segment: s, header: h, bodies: make([]content, len(s.Leaves)), allowance: allowanceOf(r, h.Author)}
	from, size := newSource(r, h, origin), 0
	for i, leaf := range s.Leaves {
		if size += len(leaf.Data); size > maxSegmentData || checkAudience(leaf.Audience) != nil {
			return out, fmt.Errorf("%w: too large, or a bad audience", ErrInvalid)
		}
		if leaf.Data == nil || !c.keeps(leaf.Audience) {
			continue
		}
		if out.bodies[i], err = c.checkBody(leaf, from); errors.Is(err, ErrBadRecord) {
			out.bad = err
		} else if err != nil {
			return out, err
		}
	}
	return out, nil
}

// allowanceOf returns how many bytes an author's chain may hold here, with an hour's grace for a clock that is ahead.
func allowanceOf(r state.Reader, author identity.DID) int64 {
	m, _ := governance.MemberOf(r, author)
	return governance.CharterOf(r).Params.ChainAllowance(m, time.Now().Add(time.Hour))
}

// source is the segment that bodies came in.
type source struct {
	Origin
	view   state.Reader
	header heads.Header
	bars   map[identity.Actor]error
}

func newSource(r state.Reader, h heads.Header, origin Origin) source {
	return source{origin, r, h, map[identity.Actor]error{}}
}

// barred refuses the records of an author that was an observer or restrained when it wrote them.
func (s source) barred(author identity.Actor) error {
	err, known := s.bars[author]
	if !known {
		if barred, final := heads.Barred(s.view, author, s.header.Seq); barred && final {
			err = fmt.Errorf("%w: %s had no right to write it", ErrBadRecord, author)
		} else if barred {
			err = ErrNotYet
		}
		s.bars[author] = err
	}
	return err
}

// checkBody returns a good record.
func (c *Chain) checkBody(leaf Leaf, from source) (content, error) {
	if identity.Sum(leaf.Data) != leaf.ID {
		return content{}, fmt.Errorf("%w: a body does not match its id", ErrInvalid)
	}
	body := content{kind: kindName(leaf.Data), data: leaf.Data}
	kind := c.kindNamed(body.kind)
	record, err := kind.read(leaf.Data, from.Origin)
	switch agent := record.Author.Agent(); {
	case err != nil:
	case !record.is(body.kind, leaf.Audience, leaf.Data) || len(record.Recipients) > 0 || leaf.Audience == Sealed && body.kind != sealedKind.Name:
		err = errors.New("it is too large or not canonical, or its format, kind or audience is wrong")
	case record.Author != from.header.Author.Actor(agent) || agent != "" && identity.CheckAgentName(agent) != nil:
		err = errors.New("a node can speak only for itself and its own agents")
	}
	if err != nil {
		return content{}, fmt.Errorf("%w %s: %w", ErrBadRecord, leaf.ID, err)
	}
	if leaf.Audience == Sealed {
		if body.opened = c.open(leaf.Data, from.Origin); body.opened != nil {
			kind = c.kindNamed(body.opened.kind)
		}
	}
	if kind.mode().AtLeast(identity.Contributor) {
		if err := from.barred(record.Author); err != nil {
			return content{}, err
		}
	}
	return body, nil
}

// kindName finds the kind near the end of a canonical record, to choose the decoder that then confirms it.
func kindName(data []byte) string {
	const key = `,"kind":"`
	name, _, _ := bytes.Cut(data[min(bytes.LastIndex(data, []byte(key))+len(key), len(data)):], []byte(`"`))
	return string(name)
}

// Ingest stores segments from a peer, in order, and returns how many were new.
// It stops at the first that it cannot take.
func (c *Chain) Ingest(segments []Segment) (added int, err error) {
	var bad error
	for len(segments) > 0 && err == nil {
		var run []checked
		err = c.View(func(r state.Reader) error {
			for leaves, size := 0, 0; len(segments) > 0 && leaves < maxLeaves && size < maxSegmentData/2; segments = segments[1:] {
				s, err := c.check(r, segments[0])
				if err != nil {
					return err
				}
				if !c.admits(r, s.header) {
					return ErrNotYet
				}
				if s.bad != nil {
					bad = s.bad
				}
				run, leaves, size = append(run, s), leaves+len(s.Leaves), size+s.Size()
			}
			return nil
		})
		n, storeErr := c.store(run)
		added, err = added+n, errors.Join(storeErr, err)
	}
	return added, errors.Join(err, bad)
}

// admits reports whether a segment may be stored yet. Of its own chain, a node takes
// what another key signed only once it is anchored: a recovered node whose ledger is
// behind would otherwise build on a thief's segments.
func (c *Chain) admits(r state.Reader, h heads.Header) bool {
	return c.isOwn(r, h) || heads.Admits(r, h) && (h.Author != c.cfg.Self || h.Seq <= heads.AnchorOf(r, h.Author).Seq)
}

// isOwn reports whether this node itself signed a header, whatever the ledger shows of it so far.
func (c *Chain) isOwn(r state.Reader, h heads.Header) bool {
	key, _ := heads.Signer(r, h)
	return h.Author == c.cfg.Self && c.cfg.Secrets.Holds(key)
}

func (c *Chain) store(run []checked) (added int, stop error) {
	if len(run) == 0 {
		return 0, nil
	}
	own := false
	err := c.update(func(u *update) error {
		for _, s := range run {
			var fresh bool
			if fresh, stop = u.link(s); stop != nil {
				break
			}
			if fresh {
				added++
				own = own || s.header.Author == c.cfg.Self
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	if own {
		c.Wrote.Fire()
	}
	return added, stop
}

// link puts a segment at the end of its author's chain, unless it is there already.
func (u *update) link(s checked) (fresh bool, err error) {
	h := s.header
	end, _ := tips.Get(u, string(h.Author))
	switch {
	case h.Seq <= end.Seq:
		if have, _ := SegmentAt(u, h.Author, h.Seq); have.ID() != s.ID() {
			return false, ErrFork
		}
		return false, nil
	case h.Seq > end.Seq+1:
		return false, ErrGap
	case h.Prev != end.ID:
		return false, ErrFork
	}
	if err := end.charge(h.Author, s.Segment, s.allowance); err != nil {
		return false, err
	}
	first := end.Tree.Size
	end.grow(u, h.Author, s.Leaves) // nodes past the end are harmless if the check fails
	if end.Tree.Head() != h.Tree {
		return false, fmt.Errorf("%w: its tree is not that of the author's records", ErrInvalid)
	}
	for i, leaf := range s.Leaves {
		switch index := first + int64(i); {
		case s.bodies[i].kind != "":
			u.keep(leaf.ID, s.bodies[i], index)
		case leaf.Data == nil && leaf.Audience != Private:
			put(u, wantKey(h.Author, leaf), position{Seq: h.Seq, Index: index})
		}
	}
	end.Seq, end.ID = h.Seq, s.ID()
	put(u, segmentKey(h.Author, h.Seq), s.Bare())
	tips.Put(u, string(h.Author), end)
	return true, nil
}
