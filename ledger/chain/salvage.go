package chain

import (
	"strings"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/state"
)

// Owns reports whether a stored key is one that [Salvage] decides about.
func Owns(key string) bool { return strings.HasPrefix(key, "c/") || tips.Owns(key) }

// Salvage copies from a damaged store the records that still match their ids,
// under their arrival numbers. The chains themselves are left to be pulled again.
// This node's segments that no anchor covers become orphans, so that any of their
// records that no peer has are appended again.
func Salvage(from state.Reader, self identity.DID, to func(key string, value []byte)) (arrivals int64) {
	arrivals = Arrivals(from)
	// A scan ends at damage, so each of many short ones loses less.
	for first := range 256 {
		prefix := placeSpace + string([]byte{byte(first)})
		for key, raw := range from.Scan(state.Range{Prefix: prefix}) {
			p := unpack[place](raw)
			data, here := p.data(from)
			opened, readable := from.Get(bodyKey(p.Opened, p.Arrival))
			if arrivals = max(arrivals, p.Arrival); !here || placeSpace+identity.Sum(data).Raw() != key || p.Opened != "" && !readable {
				continue
			}
			to(key, raw)
			to(bodyKey(p.Kind, p.Arrival), data)
			if p.Opened != "" {
				to(bodyKey(p.Opened, p.Arrival), opened)
			}
		}
	}
	for _, raw := range from.Scan(state.Range{Prefix: segmentSpace + string(self) + "/", From: state.Seq(heads.AnchorOf(from, self).Seq + 1)}) {
		to(orphanSpace+string(self)+"/"+unpack[Segment](raw).ID().Raw(), raw)
	}
	return arrivals
}

// SetArrivals makes the next record arrive after a number.
func SetArrivals(w state.Writer, arrivals int64) { arrivalRow.Put(w, "", arrivals) }
