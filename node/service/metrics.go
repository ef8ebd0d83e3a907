package service

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/version"
)

func init() { register(feature{bind: (*Service).bindMetrics}) }

func (s *Service) bindMetrics() error {
	registry := prometheus.NewRegistry()
	gauge := func(name, help string, value func() int64) {
		registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "hansa_" + name, Help: help}, func() float64 { return float64(value()) }))
	}
	counter := func(name, help string, value func() int64) {
		registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "hansa_" + name, Help: help}, func() float64 { return float64(value()) }))
	}
	stored := func(value func(state.Reader) int64) func() int64 {
		return func() int64 {
			n, _ := read(s, func(r state.Reader) (int64, error) { return value(r), nil })
			return n
		}
	}
	flag := func(is func() bool) func() int64 {
		return func() int64 {
			if is() {
				return 1
			}
			return 0
		}
	}
	gauge("ledger_height", "The height of the last committed block.", func() int64 { return s.Ledger.Head().Height })
	counter("ledger_entries_total", "Entries in the ledger's log.", func() int64 { return s.Ledger.Head().Tree.Size })
	gauge("ledger_pending_operations", "This node's operations that wait for a commit.", func() int64 { return int64(s.Ledger.Backlog()) })
	gauge("ledger_quorum", "1 if enough governors are connected to commit.", flag(s.Ledger.Quorate))
	gauge("ledger_level", "1 if this node has caught up since it started.", flag(s.Ledger.Level))
	gauge("governors", "The federation's governors.", stored(func(r state.Reader) int64 { return int64(len(governance.Governors(r))) }))
	gauge("peers", "Other members.", func() int64 { return int64(s.Host.Admitted()) })
	gauge("peers_connected", "Other members that are connected.", func() int64 { return int64(len(s.Host.Peers())) })
	counter("chain_records_total", "Records that have reached this node.", stored(chain.Arrivals))
	counter("gossip_drops_total", "Hints that full queues lost, which repair makes up for.", s.Hints.Drops)
	gauge("disk_free_bytes", "Space left on the home's disk.", func() int64 {
		free, _ := s.Home.FreeBytes()
		return free
	})
	build := prometheus.NewGauge(prometheus.GaugeOpts{Name: "hansa_build_info", Help: "The release.", ConstLabels: prometheus.Labels{"version": version.String()}})
	build.Set(1)
	requests := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "hansa_request_seconds", Help: "How long actions took, by HTTP status.", Buckets: prometheus.ExponentialBuckets(0.0005, 4, 8),
	}, []string{"action", "status"})
	registry.MustRegister(build, requests, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.Server.Observe = func(spec *api.Spec, status int, took time.Duration) {
		requests.WithLabelValues(spec.Name, strconv.Itoa(status)).Observe(took.Seconds())
	}
	s.Server.HandleFor(api.Agent, "GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return nil
}
