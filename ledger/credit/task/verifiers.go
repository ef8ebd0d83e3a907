package task

import (
	"regexp"
	"slices"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

const maxVerifiers = 64

// Verifier is one that a node offers.
type Verifier struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Offering is the verifiers that a node runs when it is on a jury.
type Offering struct {
	Verifiers []Verifier `json:"verifiers"`
}

var (
	offerings = state.NewTable[Offering]("task-verifiers").Shared(256)
	labelForm = regexp.MustCompile(`^[!-~]{1,64}$`)
)

// OfferingOf returns what a node has declared, and whether it has.
func OfferingOf(r state.Reader, node identity.DID) (Offering, bool) {
	return offerings.Get(r, string(node))
}

// Declare replaces the verifiers that a governor offers.
var Declare = &state.Op[Offering, Offering]{
	Kind:   "task.verifiers",
	Access: state.Access{Mode: identity.Governor, Human: true, Governance: true},
	Apply: func(tx *state.Tx, o Offering) (Offering, error) {
		for i, v := range o.Verifiers {
			if i == maxVerifiers || !labelForm.MatchString(v.Name) || !labelForm.MatchString(v.Version) || i > 0 && v.Name <= o.Verifiers[i-1].Name {
				return o, refusal.Field("verifiers", "must be at most %d short names and versions, in order of name", maxVerifiers)
			}
		}
		offerings.Put(tx, string(tx.Node()), o)
		return o, nil
	},
}

// Support is a verifier and the governors that offer it.
type Support struct {
	Verifier
	Governors []identity.DID `json:"governors"`
	// Usable is set if those are a quorum, so that tasks can name it.
	Usable bool `json:"usable"`
}

// Supported returns every verifier that some governor offers.
func Supported(r state.Reader) (all []Support) {
	governors := governance.Governors(r)
	for _, did := range governors {
		offering, _ := OfferingOf(r, did)
		for _, v := range offering.Verifiers {
			i := slices.IndexFunc(all, func(s Support) bool { return s.Verifier == v })
			if i < 0 {
				i, all = len(all), append(all, Support{Verifier: v})
			}
			all[i].Governors = append(all[i].Governors, did)
			all[i].Usable = 3*len(all[i].Governors) > 2*len(governors)
		}
	}
	return all
}

// Pin returns the version of a verifier that a quorum of the governors offers.
func Pin(r state.Reader, name string) (string, error) {
	for _, s := range Supported(r) {
		if s.Name == name && s.Usable {
			return s.Version, nil
		}
	}
	return "", refusal.Conflict.New("verifier_not_offered", "no quorum of the governors offers one version of the verifier %.64q; `hansa verifier list` shows what they do", name)
}
