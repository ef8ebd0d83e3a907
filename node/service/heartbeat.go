package service

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/hansa-node/hansa/gossip"
	"github.com/hansa-node/hansa/governance/conduct"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

// pulses hears agents' heartbeats, and reports this node's own that go silent.
type pulses struct {
	*Service
	topic   *gossip.Topic[string] // carries an agent's name
	started time.Time
	heard   sync.Map // of the time of each agent's last beat
	changed notify.Kick
}

func (s *Service) newPulses() (p *pulses, err error) {
	p = &pulses{Service: s, started: time.Now(), changed: notify.NewKick()}
	p.topic, err = gossip.JoinTopic(s.Hints, "beats/1", func(route gossip.Route, names []string) gossip.Verdict {
		verdict := gossip.Ignore
		for _, name := range names {
			if identity.CheckAgentName(name) != nil {
				return gossip.Reject
			}
			agent := route.From.Actor(name)
			if pulse, _ := p.pulseOf(agent); pulse.Seconds > 0 {
				p.heard.Store(agent, time.Now())
				verdict = gossip.Accept
			}
		}
		return verdict
	})
	return p, err
}

func (p *pulses) pulseOf(agent identity.Actor) (conduct.Heartbeat, error) {
	return read(p.Service, func(r state.Reader) (conduct.Heartbeat, error) { return conduct.RecordOf(r, agent).Pulse, nil })
}

func (p *pulses) last(agent identity.Actor) time.Time {
	stored, _ := p.heard.Load(agent)
	at, _ := stored.(time.Time)
	return at
}

// beat reaches the ledger only to change a window or to end a silence.
func (p *pulses) beat(c *server.Call, in api.Beat) (conduct.Heartbeat, error) {
	if c.Agent == "" {
		return conduct.Heartbeat{}, conduct.ErrAgentRequired()
	}
	p.heard.Store(p.actor(c), time.Now())
	p.topic.Publish(c.Agent)
	pulse, err := p.pulseOf(p.actor(c))
	switch {
	case err != nil:
	case in.Seconds != nil && *in.Seconds != pulse.Seconds:
		defer p.changed.Send()
		return submit(p.Service, c, conduct.Watch, conduct.Window{Seconds: *in.Seconds})
	case pulse.Missed > 0:
		defer p.changed.Send()
		return submit(p.Service, c, conduct.Revive, struct{}{})
	}
	return pulse, err
}

func (p *pulses) watch(ctx context.Context) {
	for {
		due, wait, err := p.overdue()
		for _, silent := range due {
			_, lapseErr := submitPatiently(ctx, p.Service, conduct.Lapse, silent)
			err, wait = cmp.Or(err, lapseErr), 0
		}
		if err != nil {
			p.Log.Debug("cannot report a silent agent", "err", err)
			wait = 10 * time.Second
		}
		if !notify.Wait(ctx, p.changed, wait) {
			return
		}
	}
}

// overdue returns the agents that have missed one more window, and how long until another can.
func (p *pulses) overdue() (due []conduct.Silent, wait time.Duration, _ error) {
	wait = time.Minute
	err := p.DB.View(func(r state.Reader) error {
		for name, row := range agentRows.All(r, "") {
			agent := p.Secrets.DID.Actor(name)
			pulse := conduct.RecordOf(r, agent).Pulse
			if pulse.Seconds == 0 || pulse.Missed == conduct.Breach || !row.RevokedAt.IsZero() {
				continue
			}
			// An agent cannot beat while its node is down.
			left := time.Duration(pulse.Seconds*(pulse.Missed+1))*time.Second - time.Since(cmp.Or(p.last(agent), p.started))
			if wait = min(wait, left); left <= 0 {
				due = append(due, conduct.Silent{Agent: agent, Missed: pulse.Missed + 1})
			}
		}
		return nil
	})
	return due, wait, err
}
