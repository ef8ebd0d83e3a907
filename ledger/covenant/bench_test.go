package covenant_test

import (
	"fmt"
	"log/slog"
	"syscall"
	"testing"
	"time"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/covenant/audit"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/state/statetest"
	"github.com/hansa-node/hansa/ledger/store"
)

// stored is an active project in a real store.
type stored struct {
	*project
	db     *store.DB
	member label
	head   state.Head
	rows   int64
}

func newStored(b *testing.B, rows int64) *stored {
	s := &stored{project: newProject(b), db: statetest.Must(store.Open(b.TempDir(), slog.New(slog.DiscardHandler)))}
	b.Cleanup(func() { _ = s.db.Close() })
	s.member = s.start()
	for _, outcome := range s.Outcomes {
		s.check(s.db.Apply(outcome.Writes))
	}
	for s.head, s.rows = s.Head(), covenant.BooksOf(s, s.id).Rows; s.rows < rows; {
		s.contribute(250)
	}
	return s
}

func (s *stored) check(err error) {
	if err != nil {
		s.T.Fatal(err)
	}
}

// contribute commits one block of proposals and their approvals.
func (s *stored) contribute(count int) {
	batch := &state.SignedBatch{Batch: state.Batch{Node: s.Nodes[0]}, Signer: s.Secrets[s.Nodes[0]].Signing.Public()}
	for range count {
		approval := covenant.Approval{DraftID: label(covenant.DraftID(s.id, s.rows+1)), Units: "10"}
		batch.Requests = append(batch.Requests, request(s.project, s.member, covenant.Propose, covenant.Offer{Units: "10"}), request(s.project, s.owner, covenant.ApproveDraft, approval))
		s.rows += 2
	}
	s.check(s.db.View(func(r state.Reader) error {
		batch.Seq = state.UsageOf(r, s.Nodes[0], state.Quota{}, time.Time{}).Batches + 1
		out := s.Machine.Execute(r, s.head, state.Block{Height: s.head.Height + 1, Time: s.head.Time.Add(time.Millisecond), Batches: []*state.SignedBatch{batch}})
		for _, result := range out.Results {
			if result.Refusal != nil {
				return result.Refusal
			}
		}
		s.head = out.Head
		return s.db.Stage(out.Writes)
	}))
}

// cpuTime is what the process has used, which a busy machine changes less than it does the clock.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail for this process
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkHistory commits contributions in blocks of 64, after so many audit rows, and then verifies the log.
func BenchmarkHistory(b *testing.B) {
	const inBlock = 64
	for _, rows := range []int64{1000, 100_000, 1_000_000} {
		b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
			s := newStored(b, rows)
			used := cpuTime()
			for b.Loop() {
				s.contribute(inBlock)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*inBlock), "µs/contribution")
			b.ReportMetric(float64((cpuTime()-used).Microseconds())/float64(b.N*inBlock), "cpu-µs/contribution")
			start := time.Now()
			s.check(s.db.View(func(r state.Reader) error {
				equal(b, "violations", len(audit.Verify(r, s.id, nil)), 0)
				return nil
			}))
			b.ReportMetric(float64(s.rows)/time.Since(start).Seconds(), "verified-rows/s")
		})
	}
}
