package service

import (
	"context"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/store"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

const (
	// Callers' writes are refused well above the store's floor, so that the node can still follow and vote.
	writeFloor = 2 * store.Floor

	// A call in progress is charged its body and callCost. Past a lane's size, more are refused.
	callCost                         = 32 << 10
	workLane, adminLane, unknownLane = 96 << 20, 32 << 20, 32 << 20
)

func init() { register(feature{bind: (*Service).bindLimits}) }

// lane bounds the memory of some calls in progress.
type lane struct {
	size int64
	used atomic.Int64
}

// bindLimits sheds load. The operator's own actions and health checks have a lane
// to themselves, and so have callers who have shown no credential that is checked yet.
func (s *Service) bindLimits() error {
	work, admin, unknown := &lane{size: workLane}, &lane{size: adminLane}, &lane{size: unknownLane}
	s.Server.Limit = func(c *server.Call) (func(), error) {
		if changes(c.Spec) {
			if err := s.checkRoom(); err != nil {
				return nil, err
			}
		}
		var size int64
		if c.Spec.Method != "GET" {
			size = c.Spec.MaxBody
			if told, err := strconv.ParseInt(c.Header.Get("Content-Length"), 10, 64); err == nil {
				size = min(max(told, 0), size)
			}
		}
		switch spec := c.Spec; {
		case spec == api.Live.Spec || spec == api.Ready.Spec:
			return func() {}, nil
		case spec.Who == api.Operator || c.Operator && (spec == api.GetStatus.Spec || spec == api.Propose.Spec || spec == api.GetProposal.Spec):
			return admin.enter(size + callCost)
		case c.Known():
			return work.enter(size + callCost)
		}
		return unknown.enter(size + callCost)
	}
	s.background = append(s.background, s.watchDisk)
	return nil
}

func (l *lane) enter(cost int64) (leave func(), _ error) {
	if l.used.Add(cost) > l.size {
		l.used.Add(-cost)
		return nil, refusal.Unavailable.New("overloaded", "the node has too many calls in progress; try again").After(1)
	}
	return func() { l.used.Add(-cost) }, nil
}

// changes reports whether an action may write. The covenant protocol reads by POST too.
func changes(spec *api.Spec) bool {
	return spec.Method != "GET" && (spec.Style != api.Tool || !strings.HasPrefix(spec.Name, "get_") && !strings.HasPrefix(spec.Name, "list_"))
}

func (s *Service) checkRoom() error {
	if free, err := s.DB.Free(); err == nil && free < writeFloor {
		return refusal.NoSpace.New("disk_full", "the node's disk has %d MiB free, and it takes no writes under %d MiB; it goes on by itself once there is room", free>>20, writeFloor>>20).After(5)
	}
	return nil
}

func (s *Service) watchDisk(ctx context.Context) {
	for full := false; notify.Wait(ctx, nil, time.Second); {
		err := s.checkRoom()
		switch {
		case err != nil && !full:
			s.Log.Error("refusing writes", "err", err)
		case err == nil && full:
			s.Log.Info("the disk has room again")
		}
		full = err != nil
	}
}
