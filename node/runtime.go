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
// Under load it collects garbage less often; at rest it returns memory to the
// system within seconds, where the runtime alone would take minutes.
func TuneRuntime(ctx context.Context) {
	const gcPercent, quiet, worthFreeing = 200, 1 << 20, 8 << 20
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	// Garbage is collected sooner near this much memory, unless what is in use needs more.
	const softLimit = 320 << 20
	limited := os.Getenv("GOMEMLIMIT") == ""
	go func() {
		allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
		for last, freedAt := uint64(0), uint64(0); notify.Wait(ctx, nil, 2*time.Second); {
			metrics.Read(allocated)
			if limited {
				debug.SetMemoryLimit(max(softLimit, int64(allocated[1].Value.Uint64())*5/4))
			}
			now := allocated[0].Value.Uint64()
			if now-last < quiet && now-freedAt > worthFreeing {
				debug.FreeOSMemory()
				freedAt = now
			}
			last = now
		}
	}()
}
