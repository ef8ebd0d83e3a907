package service

import (
	"context"
	"reflect"
	"time"

	"github.com/hansa-node/hansa/gossip"
	"github.com/hansa-node/hansa/ledger/notify"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/config"
)

// PeersFile lists the other members, outside the stores, so that a repair can find them whatever is damaged.
const PeersFile = "peers.json"

// KnownPeer is an entry of [PeersFile].
type KnownPeer struct {
	gossip.Peer
	Addrs []string `json:"addrs"`
}

func init() {
	register(feature{bind: func(s *Service) error {
		s.background = append(s.background, s.keepPeersFile)
		return nil
	}})
}

func (s *Service) keepPeersFile(ctx context.Context) {
	for written := []KnownPeer(nil); ; {
		changed, again := s.Host.Changed.Next(), time.Hour
		now, err := read(s, func(r state.Reader) (known []KnownPeer, _ error) {
			peers, _ := s.admitted(r)
			for _, p := range peers {
				if p.DID != s.Secrets.DID {
					known = append(known, KnownPeer{p, s.Host.AddrsOf(p.DID)})
				}
			}
			return known, nil
		})
		if err == nil && !reflect.DeepEqual(now, written) {
			err = config.WriteJSON(s.Home, PeersFile, now)
		}
		if err == nil {
			written = now
		} else {
			again = time.Minute
			s.Log.Warn("cannot write "+PeersFile, "err", err)
		}
		if !notify.Wait(ctx, changed, again) {
			return
		}
	}
}
