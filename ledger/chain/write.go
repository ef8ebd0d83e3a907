package chain

import (
	"cmp"
	"context"
	"runtime"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Limits on a segment, which must fit one storage transaction.
const (
	maxLeaves      = 2048
	maxSegmentData = 2 << 20
	queueLength    = 8192
	// headerBytes is more than a signed header takes.
	headerBytes = 512
)

var (
	errClosed     = refusal.Unavailable.New("stopping", "the node is stopping").After(1)
	errNoStanding = refusal.Unavailable.New("catching_up", "the ledger does not show this node yet").After(1)
)

// request is some of a caller's drafts: at most half of what a segment holds.
type request struct {
	drafts []*Draft
	size   int
	// again is set for records that are stored already and only need a new place.
	again bool
	// once, if set, is for all the drafts together.
	once Once
	// rest starts with the drafts, and goes on to those of the requests to come.
	rest []*Draft
	done chan error
}

// Append adds records to this node's chain, in order, and returns once they are
// on disk. If a draft's Once was used before, its ID becomes that of the earlier record.
func (c *Chain) Append(ctx context.Context, drafts ...*Draft) error {
	return c.append(ctx, drafts, false, Once{})
}

// AppendOnce is Append for the many records of one request. A repeat gets the
// first's ids, and appends only what that did not get to.
func (c *Chain) AppendOnce(ctx context.Context, once Once, drafts []*Draft) error {
	return c.append(ctx, drafts, false, once)
}

func (c *Chain) append(ctx context.Context, drafts []*Draft, again bool, once Once) error {
	if why := c.barred.Load(); why != nil && len(drafts) > 0 {
		return *why
	}
	for part := 0; len(drafts) > 0; part++ {
		req := &request{again: again, once: once.Part(part), rest: drafts, done: make(chan error, 1)}
		n := 0
		for ; n < min(len(drafts), maxLeaves/2) && (n == 0 || req.size+drafts[n].size() <= maxSegmentData/2); n++ {
			req.size += drafts[n].size()
		}
		req.drafts = drafts[:n]
		if err := ctx.Err(); err != nil {
			return err
		}
		select {
		case c.queue <- req:
		default:
			return refusal.Unavailable.New("overloaded", "over %d writes are waiting; try again", queueLength).After(1)
		}
		select {
		case err := <-req.done:
			if err != nil {
				return err
			}
			drafts = drafts[len(req.drafts):]
		case <-c.closed:
			return errClosed
		}
	}
	return nil
}

func (c *Chain) writeLoop() {
	defer close(c.closed)
	crowded := false
	for {
		var group []*request
		select {
		case req := <-c.queue:
			group = append(group, req)
		case <-c.closing:
			return
		}
		if crowded {
			runtime.Gosched() // lets writers that are ready join this sync; a lone writer never waits
		}
		c.hold.Lock()
		for leaves, size := len(group[0].drafts), group[0].size; len(c.queue) > 0 && leaves <= maxLeaves/2 && size <= maxSegmentData/2; {
			req := <-c.queue
			group, leaves, size = append(group, req), leaves+len(req.drafts), size+req.size
		}
		c.commit(group)
		c.hold.Unlock()
		crowded = len(group) > 1 || len(c.queue) > 0
	}
}

func (c *Chain) commit(group []*request) {
	var segment Segment
	refused := make([]error, len(group))
	now, unable := c.currentStanding()
	err := c.update(func(u *update) error {
		if unable != nil || now.key == nil {
			return cmp.Or(unable, error(errNoStanding))
		}
		self := c.cfg.Self
		end, _ := tips.Get(u, string(self))
		for i, req := range group {
			if fresh, err := req.claim(u); !fresh {
				refused[i] = err
				continue
			}
			for _, d := range req.drafts {
				index := end.Tree.Size + int64(len(segment.Leaves))
				if fresh, err := d.claim(u); !fresh {
					refused[i] = err
					continue
				}
				if req.again {
					u.keep(d.ID, d.content, index)
				} else {
					u.add(d.ID, d.content, index)
				}
				segment.Leaves = append(segment.Leaves, Leaf{ID: d.ID, Audience: d.audience, Data: d.data})
			}
		}
		if len(segment.Leaves) == 0 {
			return nil
		}
		end.grow(u, self, segment.Leaves)
		allowance := now.params.ChainAllowance(now.member, time.Now())
		if end.Bytes += int64(segment.Size()) + headerBytes; end.Bytes > allowance {
			return errOverQuota(allowance)
		}
		signed, err := identity.Sign(now.key, heads.SegmentDomain, c.cfg.Federation, heads.Header{
			Author: self, Epoch: now.member.Epoch, Seq: end.Seq + 1, Prev: end.ID, Leaves: leavesHash(segment.Leaves), Tree: end.Tree.Head(),
		})
		segment.Header, segment.Signature = signed.Payload, signed.Signature
		end.Seq, end.ID = end.Seq+1, signed.ID()
		put(u, segmentKey(self, end.Seq), segment.Bare())
		tips.Put(u, string(self), end)
		return err
	})
	for i, req := range group {
		if err != nil {
			refused[i] = err
		}
		req.done <- refused[i]
	}
	if err == nil && len(segment.Leaves) > 0 {
		if f := c.onSegment.Load(); f != nil {
			(*f)(segment)
		}
		c.Wrote.Fire()
	}
}

// claim reports whether d is new, and takes its Once if so.
func (d *Draft) claim(w state.Writer) (bool, error) {
	if d.Once.Key.IsZero() {
		return true, nil
	}
	earlier, used := repeats.Get(w, d.Once.Key.Raw())
	switch {
	case !used:
		repeats.Put(w, d.Once.Key.Raw(), repeat{d.Once.Digest, d.ID})
	case earlier.Digest != d.Once.Digest:
		return false, refusal.KeyReused()
	default:
		d.ID = earlier.Record
	}
	return !used, nil
}

// claim reports whether the request is new. If it is not, its drafts become those that it was first made with.
func (req *request) claim(w state.Writer) (bool, error) {
	if req.once.Key.IsZero() {
		return true, nil
	}
	key := bulkSpace + req.once.Key.Raw()
	earlier, used := get[bulk](w, key)
	if !used {
		for _, d := range req.drafts {
			earlier.Records = append(earlier.Records, d.ID)
		}
		put(w, key, bulk{Digest: req.once.Digest, Records: earlier.Records})
		return true, nil
	}
	if earlier.Digest != req.once.Digest || len(earlier.Records) > len(req.rest) {
		return false, refusal.KeyReused()
	}
	req.drafts = req.rest[:len(earlier.Records)]
	for i, d := range req.drafts {
		d.ID = earlier.Records[i]
	}
	return false, nil
}
