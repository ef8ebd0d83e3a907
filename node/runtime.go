package node

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/hansa-node/hansa/ledger/notify"
)

// TuneRuntime suits the Go runtime to a process that is one node, until ctx ends.
// Under load it collects garbage less often and uses huge pages; at rest it returns
// memory to the system within seconds, where the runtime alone would take minutes.
func TuneRuntime(ctx context.Context) {
	const (
		gcPercent, worthFreeing = 200, 8 << 20
		// Garbage is collected sooner near this much memory, unless what is in use needs more.
		softLimit = 384 << 20
		// A node is busy if it allocates so much in one tick, and at rest after some ticks of far less.
		tick, busy, quiet, restAfter = 250 * time.Millisecond, 2 << 20, 512 << 10, 8
	)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	limited, useHugePages := os.Getenv("GOMEMLIMIT") == "", hugePages(softLimit)
	useHugePages(false)
	go func() {
		heap := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
		var last, freedAt uint64
		for busyTicks, quietTicks := 0, 0; notify.Wait(ctx, nil, tick); {
			metrics.Read(heap)
			if limited {
				debug.SetMemoryLimit(max(softLimit, int64(heap[1].Value.Uint64())*5/4))
			}
			now := heap[0].Value.Uint64()
			switch {
			case now-last > busy:
				// The first such tick may be no more than the node's start.
				if busyTicks, quietTicks = busyTicks+1, 0; busyTicks == 2 {
					useHugePages(true)
				}
			case now-last > quiet:
				quietTicks = 0
			default:
				if quietTicks++; quietTicks >= restAfter && now-freedAt > worthFreeing {
					useHugePages(false)
					debug.FreeOSMemory()
					busyTicks, freedAt = 0, now
				}
			}
			last = now
		}
	}()
}
