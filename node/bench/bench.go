// Package bench measures Hansa over HTTP, on node processes with the default
// settings, side by side with any peers that it is given.
package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"time"

	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/devnet"
)

const (
	manyClients = 256
	// A caller of Hansa's waits for its commit and one of the kvstore's does not, so it takes more to keep as much work waiting.
	// These are one full batch; the kvstore's mempool is kept at its 5,000.
	fullBatch = state.MaxBatchOps
)

// Options say what to measure.
type Options struct {
	// Binary is the hansa to run, and Dir is where its homes go for a while.
	Binary, Dir string
	// ACP, Tessera and KVStore are the URLs of peers. Any may be empty.
	ACP, Tessera, KVStore string
	// Time is how long each load runs, and Operations how many operations or records an aged node has.
	Time       time.Duration
	Operations int64
	Only       *regexp.Regexp
}

// Row is one measurement.
type Row struct {
	Name  string  `json:"name"`
	Unit  string  `json:"unit"`
	Hansa float64 `json:"hansa"`
	// Against is what Peer was measured on. Peer is 0 if that was not given.
	Against string  `json:"against"`
	Peer    float64 `json:"peer,omitzero"`
}

type runner struct {
	Options
	ctx    context.Context
	report func(Row)
}

// figure measures one thing on one server.
type figure func(r runner, server *client.Client) (float64, error)

// measure is a row of the table. One with a pair gives both of its figures itself.
type measure struct {
	name, unit, against string
	nodes               int
	ours, theirs        figure
	pair                func(runner, *devnet.Net) (ours, theirs float64, err error)
}

const (
	acp, tessera, stock = "ACP server", "Tessera", "kvstore"
	perSecond, millis   = "/s", "ms"
)

var measures = []measure{
	{name: "contributions-1", unit: perSecond, against: acp, nodes: 1, ours: contributionRate, theirs: contributionRate},
	{name: "contributions-4", unit: perSecond, against: acp, nodes: 4, ours: contributionRate, theirs: contributionRate},
	{name: "operations-4", unit: perSecond, against: stock, nodes: 4, ours: onCovenant(fullBatch, (*Covenant).Propose, Sample.Rate), theirs: stockRate},
	{name: "operations-4-256", unit: perSecond, against: stock, nodes: 4, ours: onCovenant(manyClients, (*Covenant).Propose, Sample.Rate), theirs: stockRate},
	{name: "commit-time-4", unit: millis, against: stock, nodes: 4, ours: onCovenant(1, (*Covenant).Propose, median), theirs: stockCommitTime},
	{name: "commit-time-distant", unit: millis, nodes: 4, pair: distant},
	{name: "p90-one-down", unit: millis, against: "all up", nodes: 4, pair: oneDown},
	{name: "contribution-time-1", unit: millis, against: acp, nodes: 1, ours: contributionTime, theirs: contributionTime},
	{name: "claims", unit: perSecond, against: tessera, nodes: 1, ours: claims(manyClients, Sample.Rate), theirs: claims(manyClients, Sample.Rate)},
	{name: "claims-bulk", unit: perSecond, against: tessera, nodes: 1, ours: bulkClaims, theirs: claims(manyClients, Sample.Rate)},
	{name: "claim-time", unit: millis, against: tessera, nodes: 1, ours: claims(1, median), theirs: claims(1, median)},
	{name: "audit-rows", unit: perSecond, against: acp, nodes: 1, ours: auditRate, theirs: auditRate},
	{name: "catch-up-1", unit: "s", against: "committing", nodes: 1, pair: catchUp},
	{name: "catch-up-4", unit: "s", against: "committing", nodes: 4, pair: catchUp},
	{name: "catch-up-10", unit: "s", against: "committing", nodes: 10, pair: catchUp},
	{name: "aged-claims", unit: perSecond, against: "a new node", nodes: 1, pair: agedClaims},
}

// Run measures each row on a new federation, and hands it to report.
func Run(ctx context.Context, o Options, report func(Row)) error {
	r := runner{o, ctx, report}
	for _, m := range measures {
		if o.Only != nil && !o.Only.MatchString(m.name) {
			continue
		}
		row, err := r.measure(m)
		if err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		report(row)
	}
	return nil
}

func (r runner) measure(m measure) (row Row, err error) {
	row = Row{Name: m.name, Unit: m.unit, Against: m.against}
	err = r.onFederation(m.nodes, func(net *devnet.Net) (err error) {
		if m.pair != nil {
			row.Hansa, row.Peer, err = m.pair(r, net)
		} else {
			row.Hansa, err = m.ours(r, net.Nodes[0].Client())
		}
		return err
	})
	if url := map[string]string{acp: r.ACP, tessera: r.Tessera, stock: r.KVStore}[m.against]; err == nil && url != "" {
		row.Peer, err = m.theirs(r, client.New(url, ""))
	}
	return row, err
}

func (r runner) onFederation(nodes int, use func(*devnet.Net) error) error {
	dir, err := os.MkdirTemp(r.Dir, "hansa-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	net, err := devnet.Start(r.ctx, r.Binary, dir, nodes)
	if err != nil {
		return err
	}
	return errors.Join(use(net), net.Stop())
}

func median(s Sample) float64 { return s.Millis(0.5) }

func onCovenant(clients int, call func(*Covenant, int) error, read func(Sample) float64) figure {
	return func(r runner, server *client.Client) (float64, error) {
		c, err := NewCovenant(r.ctx, server, min(clients, manyClients))
		if err != nil {
			return 0, err
		}
		s, err := Load{Clients: clients, Time: r.Time}.Run(r.ctx, func(i int) error { return call(c, i%manyClients) })
		return read(s), err
	}
}

var (
	contributionRate = onCovenant(manyClients, (*Covenant).Contribute, Sample.Rate)
	contributionTime = onCovenant(1, (*Covenant).Contribute, median)
)

var (
	stockRate = onKVStore(func(r runner, k kvstore) (float64, error) { return k.rate(Load{Clients: manyClients, Time: r.Time}) })

	stockCommitTime = onKVStore(func(r runner, k kvstore) (float64, error) {
		s, err := Load{Clients: 1, Time: r.Time}.Run(r.ctx, k.commit)
		return median(s), err
	})
)

// Claim returns the n-th claim of the load.
func Claim(n int) []byte {
	return fmt.Appendf(nil, `{"type":"claim","visibility":"public","confidence":0.9,"provenance":{"method":"measured","sources":["urn:example:run-%d"]},`+
		`"content":"The cache's hit rate rose from %d%% to 84%% after change %[1]d to its keys."}`, n, n%80)
}

func claims(clients int, read func(Sample) float64) figure {
	return func(r runner, server *client.Client) (float64, error) {
		sent := make([]int, clients)
		s, err := Load{Clients: clients, Time: r.Time}.Run(r.ctx, func(i int) error {
			sent[i]++
			_, err := server.Do(r.ctx, "POST", api.PublishMemory.Path, Claim(sent[i]*clients+i))
			return err
		})
		return read(s), err
	}
}

func bulkClaims(r runner, server *client.Client) (float64, error) {
	const clients, each = 2, 2000
	var lines bytes.Buffer
	for i := range each {
		lines.Write(append(Claim(i), '\n'))
	}
	s, err := Load{Clients: clients, Time: r.Time}.Run(r.ctx, func(int) error {
		_, err := server.Do(r.ctx, "POST", api.ImportMemory.Path, lines.Bytes())
		return err
	})
	return s.Rate() * each, err
}

func auditRate(r runner, server *client.Client) (float64, error) {
	const clients, contributions = 32, 10_000
	c, err := NewCovenant(r.ctx, server, clients)
	if err != nil {
		return 0, err
	}
	_, err = Load{Clients: clients, Time: 4 * r.Time, Count: contributions}.Run(r.ctx, c.Contribute)
	rows, rowsErr := c.Rows()
	s, verifyErr := Load{Clients: 1, Time: r.Time, Count: 9}.Run(r.ctx, c.Verify)
	return float64(rows) / median(s) * 1000, errors.Join(err, rowsErr, verifyErr)
}

func oneDown(r runner, net *devnet.Net) (down, up float64, err error) {
	c, err := NewCovenant(r.ctx, net.Nodes[0].Client(), 1)
	if err != nil {
		return 0, 0, err
	}
	paced := Load{Clients: 1, Time: r.Time, Pace: 50 * time.Millisecond}
	before, err := paced.Run(r.ctx, c.Propose)
	net.Nodes[3].Kill()
	after, afterErr := paced.Run(r.ctx, c.Propose)
	return after.Millis(0.9), before.Millis(0.9), errors.Join(err, afterErr)
}
