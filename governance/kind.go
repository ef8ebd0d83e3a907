package governance

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// Threshold is the share of the electorate that must vote yes.
type Threshold int

// The thresholds.
const (
	OverTwoThirds Threshold = iota
	OverHalf
)

func (t Threshold) of(electorate int) int {
	if t == OverHalf {
		return electorate/2 + 1
	}
	return 2*electorate/3 + 1
}

type kind struct {
	threshold Threshold
	enact     func(*state.Tx, jsontext.Value) error
}

var kinds = map[string]kind{}

// DeclareKind adds a kind of proposal whose change has type T, and returns its
// name. Call it only to set a package-level variable. The change is tried and
// undone when it is proposed, so that one which cannot work is refused at once.
func DeclareKind[T any](name string, threshold Threshold, enact func(*state.Tx, T) error) string {
	kinds[name] = kind{threshold, func(tx *state.Tx, raw jsontext.Value) error {
		if len(raw) == 0 {
			raw = jsontext.Value("{}")
		}
		change, err := identity.Unmarshal[T](raw)
		if err != nil {
			return refusal.Field("change", "does not fit a proposal of kind %s: %v", name, err)
		}
		return enact(tx, change)
	}}
	return name
}

func kindNamed(name string) (kind, error) {
	k, ok := kinds[name]
	if !ok {
		return k, refusal.Field("kind", "must be one of %s", strings.Join(slices.Sorted(maps.Keys(kinds)), ", "))
	}
	return k, nil
}

// ModeChange is the change of a [KindMode] proposal.
type ModeChange struct {
	Node identity.DID  `json:"node"`
	Mode identity.Mode `json:"mode"`
}

// Expulsion is the change of a [KindExpel] proposal.
type Expulsion struct {
	Node identity.DID `json:"node"`
}

// The kinds of proposal that concern members.
var (
	KindText  = DeclareKind("text", OverHalf, func(*state.Tx, struct{}) error { return nil })
	KindMode  = DeclareKind("mode", OverTwoThirds, changeMode)
	KindExpel = DeclareKind("expel", OverTwoThirds, expel)
)

func changeMode(tx *state.Tx, c ModeChange) error {
	m, err := activeMember(tx, c.Node)
	switch {
	case err != nil:
		return err
	case !c.Mode.Valid():
		return refusal.Field("change.mode", "must be observer, contributor or governor")
	case m.Mode == c.Mode && !m.Elected:
		return refusal.Conflict.New("no_change", "the mode of %s is already %s", m.DID, m.Mode)
	case c.Mode == identity.Governor:
		m.Elected = true
	default:
		m.Elected, m.Mode = false, c.Mode
	}
	return putMember(tx, m)
}

func expel(tx *state.Tx, e Expulsion) error {
	m, err := activeMember(tx, e.Node)
	if err != nil {
		return err
	}
	m.Status, m.Elected = Expelled, false
	return putMember(tx, m)
}
