package faults

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hansa-node/hansa/ledger/notify"
)

const soakSamples = 120

// Trend is a figure of the node on which it grew most: its median over the second quarter of a soak, and over the last.
type Trend struct {
	Name  string `json:"name"`
	Early int64  `json:"early"`
	Late  int64  `json:"late"`
	Flat  bool   `json:"flat"`
}

// watched are metrics, and how much each may grow and still be flat. The stores'
// write buffers and caches, which are bounded, are still filling under a light load.
var watched = []struct {
	metric string
	slack  int64
}{{"go_goroutines", 20}, {"process_open_fds", 10}, {"go_memstats_next_gc_bytes", 32 << 20}, {"process_resident_memory_bytes", 64 << 20}}

// Soak keeps one federation under load with no faults, checks it, and says how its use of resources moved.
func Soak(ctx context.Context, o Options, length time.Duration) (trends []Trend, acknowledged int, err error) {
	samples := map[string]*[nodes][]int64{}
	for _, w := range watched {
		samples[w.metric] = new([nodes][]int64)
	}
	err = withCluster(ctx, o, func(c *cluster) error {
		defer func() { acknowledged = c.load.acknowledged() }()
		return c.underLoad(ctx, o.Seed, -1, func(ctx context.Context) error {
			for i, start := 1, time.Now(); i <= soakSamples; i++ {
				notify.Wait(ctx, nil, time.Until(start.Add(length/soakSamples*time.Duration(i))))
				for node, operator := range c.operators {
					text, err := operator.Do(ctx, "GET", "/metrics", nil)
					for metric, series := range samples {
						if err == nil {
							var value float64
							value, err = gauge(string(text), metric)
							series[node] = append(series[node], int64(value))
						}
					}
					if err != nil {
						return fmt.Errorf("the metrics of node%d: %w", node+1, err)
					}
				}
			}
			return nil
		})
	})
	if err != nil {
		return nil, acknowledged, fmt.Errorf("seed %d: %w", o.Seed, err)
	}
	for _, w := range watched {
		var worst Trend
		for node, series := range samples[w.metric] {
			t := Trend{Name: w.metric, Early: median(series[soakSamples/4 : soakSamples/2]), Late: median(series[3*soakSamples/4:])}
			if t.Flat = t.Late-t.Early <= w.slack; node == 0 || t.Late-t.Early > worst.Late-worst.Early {
				worst = t
			}
		}
		trends = append(trends, worst)
	}
	return trends, acknowledged, nil
}

func gauge(metrics, name string) (float64, error) {
	_, rest, _ := strings.Cut(metrics, "\n"+name+" ")
	value, _, _ := strings.Cut(rest, "\n")
	return strconv.ParseFloat(value, 64)
}

func median(series []int64) int64 { return slices.Sorted(slices.Values(series))[len(series)/2] }
