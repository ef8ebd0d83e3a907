package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/memory"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/devnet"
)

// A soak is so many spans, each with so many samples. The first few spans are the warm-up.
const soakSpans, spanSamples, warmSpans = 10, 12, 3

// Trend is how a figure moved on the node where it grew most.
type Trend struct {
	Name string `json:"name"`
	// Series has the least value in each tenth of the soak. A leak raises that, and a burst or a buffer that fills and empties does not.
	Series []int64 `json:"series"`
	// Growth is over the soak after its warm-up, by the median slope between spans.
	Growth int64 `json:"growth"`
	// Slack is the most growth that is flat. A figure with none grows with the data, and is not judged.
	Slack int64 `json:"slack,omitzero"`
}

// Flat reports whether the figure stayed within its slack.
func (t Trend) Flat() bool { return t.Slack == 0 || t.Growth <= t.Slack }

// usage is what a node holds at one moment.
type usage struct{ heap, anonymous, resident, goroutines, files, tables int64 }

var watched = []struct {
	name  string
	slack int64
	of    func(usage) int64
}{
	{"live heap, MiB", 16, func(u usage) int64 { return u.heap >> 20 }},
	// The collector lets the heap reach three times what is live.
	{"anonymous memory, MiB", 48, func(u usage) int64 { return u.anonymous >> 20 }},
	{"goroutines", 5, func(u usage) int64 { return u.goroutines }},
	// The runner's own idle connections are among them.
	{"open files", 8, func(u usage) int64 { return u.files }},
	{"resident with mapped files, MiB", 0, func(u usage) int64 { return u.resident >> 20 }},
	{"open tables of the stores", 0, func(u usage) int64 { return u.tables }},
}

// Soak keeps one federation under load with no faults, checks it, and says how its use of resources moved.
func Soak(ctx context.Context, o Options, length time.Duration) (trends []Trend, acknowledged int, err error) {
	const count = soakSpans * spanSamples
	var samples [nodes][]usage
	err = withCluster(ctx, o, func(c *cluster) error {
		defer func() { acknowledged = c.load.acknowledged() }()
		return c.underLoad(ctx, o.Seed, -1, func(ctx context.Context) error {
			if err := c.load.fill(ctx); err != nil {
				return err
			}
			for i, start := 1, time.Now(); i <= count; i++ {
				notify.Wait(ctx, nil, time.Until(start.Add(length/count*time.Duration(i))))
				for node, operator := range c.operators {
					u, err := measure(ctx, operator, c.Nodes[node].PID)
					if err != nil {
						return fmt.Errorf("measuring node%d: %w", node+1, err)
					}
					samples[node] = append(samples[node], u)
				}
			}
			return nil
		})
	})
	if err != nil {
		return nil, acknowledged, fmt.Errorf("seed %d: %w", o.Seed, err)
	}
	return trendsOf(samples[:]), acknowledged, nil
}

// fill writes and reads back more than a store's write buffer and cache hold. The
// load alone would fill them about halfway through a soak, which looks like a leak.
func (l *load) fill(ctx context.Context) error {
	const claims, size = 1600, 40 << 10
	in := api.NewMemory{Statement: memory.Statement{
		Type: "claim", Content: jsontext.Value(`"` + strings.Repeat("pad ", size/4) + `"`), Confidence: new(0.8),
		Provenance: memory.Provenance{Method: "measured", Sources: []string{"urn:example:padding"}},
	}}
	f, refs := &flow{load: l, ctx: ctx}, make([]api.MemoryRef, claims)
	for i := range refs {
		refs[i].ID = do(f, "", l.operators[i%nodes], api.PublishMemory, in).MemoryID
		f.recorded(refs[i].ID)
	}
	for _, operator := range l.operators {
		for _, ref := range refs {
			await(f, operator, api.GetMemory, ref, nil)
		}
	}
	return f.err
}

func trendsOf(samples [][]usage) (trends []Trend) {
	for _, w := range watched {
		var worst Trend
		for node, all := range samples {
			t := Trend{Name: w.name, Slack: w.slack}
			for span := range slices.Chunk(all, spanSamples) {
				least := w.of(span[0])
				for _, u := range span {
					least = min(least, w.of(u))
				}
				t.Series = append(t.Series, least)
			}
			if t.Growth = growth(t.Series[warmSpans:]); node == 0 || t.Growth > worst.Growth {
				worst = t
			}
		}
		trends = append(trends, worst)
	}
	return trends
}

// growth is Theil and Sen's estimate, which one odd value does not move.
func growth(series []int64) int64 {
	var rises []int64
	for i := range series {
		for j := range i {
			rises = append(rises, (series[i]-series[j])*int64(len(series)-1)/int64(i-j))
		}
	}
	slices.Sort(rises)
	return rises[len(rises)/2]
}

func measure(ctx context.Context, operator *client.Client, pid int) (u usage, _ error) {
	_, collectErr := operator.Do(ctx, "GET", "/debug/pprof/heap?gc=1", nil) // so that the heap is what is live
	metrics, err := operator.Do(ctx, "GET", "/metrics", nil)
	links, linksErr := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	errs := []error{collectErr, err, linksErr}
	keep := func(value int64, err error) int64 {
		errs = append(errs, err)
		return value
	}
	u.heap, u.goroutines = keep(figure(string(metrics), "go_memstats_heap_alloc_bytes")), keep(figure(string(metrics), "go_goroutines"))
	u.anonymous, u.resident = keep(devnet.Memory(pid, "RssAnon")), keep(devnet.Memory(pid, "VmRSS"))
	for _, link := range links {
		if name, _ := os.Readlink(link); slices.Contains([]string{".sst", ".vlog", ".ldb"}, filepath.Ext(name)) {
			u.tables++
		} else {
			u.files++
		}
	}
	return u, errors.Join(errs...)
}

// figure returns the number after the name that starts a line.
func figure(text, name string) (int64, error) {
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == name {
			value, err := strconv.ParseFloat(fields[1], 64)
			return int64(value), err
		}
	}
	return 0, fmt.Errorf("there is no figure %s", name)
}
