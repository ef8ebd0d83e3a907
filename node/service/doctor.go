package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hansa-node/hansa/gossip"
	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/config"
	"github.com/hansa-node/hansa/node/server"
	"github.com/hansa-node/hansa/node/version"
)

// Where the doctor starts to warn, and to fail. Consensus refuses a block that is a minute ahead of the local clock.
const (
	skewWarn, skewFail = 5 * time.Second, 45 * time.Second
	diskWarn, diskFail = 2 << 30, 512 << 20
	lagWarn            = 100 // blocks
)

// about is what a node tells a peer's doctor.
type about struct {
	Version string     `cbor:"1,keyasint"`
	UnixMS  int64      `cbor:"2,keyasint"`
	Height  int64      `cbor:"3,keyasint"`
	Links   []api.Link `cbor:"4,keyasint"`
}

var aboutRPC = gossip.RPC[struct{}, about]{Name: "about/1", MaxQuestion: 16, MaxAnswer: 256 << 10}

func init() { register(feature{bind: (*Service).bindDoctor}) }

func (s *Service) bindDoctor() error {
	aboutRPC.Serve(s.Host, func(context.Context, identity.DID, struct{}) (about, error) {
		return about{version.String(), time.Now().UnixMilli(), s.Ledger.Head().Height, s.ownLinks()}, nil
	})
	server.Bind(s.Server, api.ListLinks, s.links)
	server.Bind(s.Server, api.Doctor, func(c *server.Call, _ api.None) (api.List[api.Check], error) {
		peers, governors, err := s.survey(c)
		return api.List[api.Check]{Items: slices.Concat(peerChecks(peers, governors, s.Ledger.Head().Height), HomeChecks(s.Home))}, err
	})
	return nil
}

func (s *Service) ownLinks() (links []api.Link) {
	for _, peer := range s.Host.Peers() {
		links = append(links, api.Link{From: s.Secrets.DID, To: peer, Relayed: s.Host.Relayed(peer)})
	}
	return links
}

// links takes each peer's word for its own links only, and lists each pair once.
func (s *Service) links(c *server.Call, _ api.None) (api.List[api.Link], error) {
	peers, _, err := s.survey(c)
	links := s.ownLinks()
	for _, p := range peers {
		links = append(links, slices.DeleteFunc(p.Links, func(l api.Link) bool { return l.From != p.DID })...)
	}
	for i, l := range links {
		links[i].From, links[i].To = min(l.From, l.To), max(l.From, l.To)
	}
	order := func(a, b api.Link) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) }
	slices.SortStableFunc(links, order)
	return api.List[api.Link]{Items: slices.CompactFunc(links, func(a, b api.Link) bool { return order(a, b) == 0 })}, err
}

// peerView is another member as the doctor found it.
type peerView struct {
	governance.Member
	about
	addrs            []string
	reached, relayed bool
	skew             time.Duration
}

func (s *Service) survey(ctx context.Context) (peers []peerView, governors int, err error) {
	err = s.DB.View(func(r state.Reader) error {
		governors = len(governance.Governors(r))
		for _, m := range governance.Members(r) {
			if m.Status == governance.Active && m.DID != s.Secrets.DID {
				peers = append(peers, peerView{Member: m, addrs: s.Host.AddrsOf(m.DID), relayed: s.Host.Relayed(m.DID)})
			}
		}
		return nil
	})
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	var asking sync.WaitGroup
	for i := range peers {
		asking.Go(func() {
			p, asked := &peers[i], time.Now()
			answer, err := aboutRPC.Call(ctx, s.Host, p.DID, struct{}{})
			p.about, p.reached, p.skew = answer, err == nil, time.UnixMilli(answer.UnixMS).Sub(asked.Add(time.Since(asked)/2))
		})
	}
	asking.Wait()
	return peers, governors, err
}

func peerChecks(peers []peerView, governors int, height int64) []api.Check {
	var reach, clocks, versions, lag []api.Check
	down := 0
	for _, p := range peers {
		if !p.reached {
			if p.Mode == identity.Governor {
				down++
			}
			reach = append(reach, api.Check{
				Name: "peers", Grade: api.Warn, Finding: fmt.Sprintf("the %s %s cannot be reached at %v", p.Mode, p.DID, p.addrs),
				Advice: "check that it runs, and that one side's --listen or --advertise address is open to the other",
			})
			continue
		}
		if p.relayed {
			reach = append(reach, api.Check{
				Name: "peers", Grade: api.Warn, Finding: fmt.Sprintf("%s is reached only through another member", p.DID),
				Advice: "that works while the other member is up; open one side's port for a direct link",
			})
		}
		if skew := p.skew.Round(time.Second); skew.Abs() >= skewWarn {
			clocks = append(clocks, api.Check{
				Name: "clock", Grade: grade(skew.Abs() >= skewFail), Finding: fmt.Sprintf("the clock of %s differs from this one by %s", p.DID, skew),
				Advice: "run NTP on both; a node whose clock is a minute behind refuses new blocks",
			})
		}
		if p.Version != version.String() {
			versions = append(versions, api.Check{
				Name: "version", Grade: api.Warn, Finding: fmt.Sprintf("%s runs %s, and this node %s", p.DID, p.Version, version.String()),
				Advice: "upgrade the older one before the rules version is raised",
			})
		}
		if p.Height > height+lagWarn && lag == nil {
			lag = append(lag, api.Check{
				Name: "ledger", Grade: api.Warn, Finding: fmt.Sprintf("this node is at block %d, and %s at %d", height, p.DID, p.Height),
				Advice: "it should be catching up; if the height does not rise, read the log",
			})
		}
	}
	return slices.Concat(
		orPass(reach, "peers", "every other member is connected (%d)", len(peers)),
		[]api.Check{quorumCheck(governors, governors-down)},
		orPass(lag, "ledger", "at block %d, and no peer is far ahead", height),
		orPass(clocks, "clock", "within %s of every connected peer's", skewWarn),
		orPass(versions, "version", "%s, as on every connected peer", version.String()))
}

func grade(failed bool) api.Grade {
	if failed {
		return api.Fail
	}
	return api.Warn
}

func orPass(problems []api.Check, name, format string, args ...any) []api.Check {
	if len(problems) > 0 {
		return problems
	}
	return []api.Check{{Name: name, Grade: api.Pass, Finding: fmt.Sprintf(format, args...)}}
}

func quorumCheck(governors, up int) api.Check {
	needed := governors - governance.Tolerance(governors)
	c := api.Check{Name: "quorum", Grade: api.Pass, Finding: fmt.Sprintf("%d of %d governors are up, and a quorum is %d", up, governors, needed)}
	switch {
	case up < needed:
		c.Grade, c.Advice = api.Fail, "nothing can be committed until more return; claims and receipts still work"
	case up == needed && up < governors:
		c.Grade, c.Advice = api.Warn, "one more failure would stop the ledger; bring the others back"
	case up == needed:
		c.Grade, c.Advice = api.Warn, "any governor's failure would stop the ledger; four governors survive one"
	}
	return c
}

// HomeChecks are the doctor's checks that need no running node.
func HomeChecks(home config.Home) []api.Check {
	var disk, files []api.Check
	free, err := home.FreeBytes()
	if err != nil {
		disk = append(disk, api.Check{Name: "disk", Grade: api.Fail, Finding: fmt.Sprintf("%s cannot be read: %v", home, err)})
	} else if free < diskWarn {
		disk = append(disk, api.Check{
			Name: "disk", Grade: grade(free < diskFail), Finding: fmt.Sprintf("only %d MiB is free in %s", free>>20, home),
			Advice: "free some space; a node refuses writes when its disk is nearly full",
		})
	}
	if exposed, err := home.Exposed(); err != nil {
		files = append(files, api.Check{Name: "files", Grade: api.Fail, Finding: err.Error(), Advice: "check --home, and run this as the node's user"})
	} else if len(exposed) > 0 {
		files = append(files, api.Check{
			Name: "files", Grade: api.Fail, Finding: "other users can reach " + strings.Join(exposed, ", "), Advice: "run `chmod -R go= " + string(home) + "`",
		})
	}
	if home.Has(config.RecoveryFile) {
		files = append(files, api.Check{
			Name: "files", Grade: api.Warn, Finding: "the recovery key is on this machine, where a thief would get it with the other keys",
			Advice: "move " + home.Path(config.RecoveryFile) + " somewhere safe",
		})
	}
	return append(orPass(disk, "disk", "%d GiB is free", free>>30), orPass(files, "files", "only their owner can read them")...)
}
