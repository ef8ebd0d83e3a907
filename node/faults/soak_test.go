package faults

import "testing"

func TestASoakTellsALeakFromWarmingUpAndBursts(t *testing.T) {
	for name, c := range map[string]struct {
		goroutines func(sample int64) int64
		flat       bool
	}{
		"warming up":        {func(i int64) int64 { return min(i, 30) * 10 }, true},
		"filling, emptying": {func(i int64) int64 { return i % 12 * 50 }, true},
		"a last busy spell": {func(i int64) int64 { return i / 108 * 500 }, true},
		"a slow leak":       {func(i int64) int64 { return i/10 + i%12*50 }, false},
	} {
		samples := [][]usage{make([]usage, soakSpans*spanSamples), nil}
		for i := range samples[0] {
			samples[1] = append(samples[1], usage{goroutines: 100 + c.goroutines(int64(i))})
		}
		for _, trend := range trendsOf(samples) {
			if trend.Flat() != (c.flat || trend.Name != "goroutines") {
				t.Errorf("%s: %+v", name, trend)
			}
		}
	}
}
