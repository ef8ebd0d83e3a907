package governance

import (
	"cmp"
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
	Mode identity.Mode `json:"mode,omitzero"`
	// Scopes, if given, replace the node's.
	Scopes []string `json:"scopes,omitempty"`
}

// Admission is the change of a [KindAdmit] proposal.
type Admission struct {
	Claim  identity.KeyClaim `json:"claim"`
	Mode   identity.Mode     `json:"mode"`
	Scopes []string          `json:"scopes,omitempty"`
}

// Expulsion is the change of a [KindExpel] proposal.
type Expulsion struct {
	Node identity.DID `json:"node"`
}

// The kinds of proposal that concern members.
var (
	KindText  = DeclareKind("text", OverHalf, func(*state.Tx, struct{}) error { return nil })
	KindAdmit = DeclareKind("admit", OverTwoThirds, admit)
	KindMode  = DeclareKind("mode", OverTwoThirds, changeMode)
	KindExpel = DeclareKind("expel", OverTwoThirds, expel)
)

func admit(tx *state.Tx, a Admission) error {
	if len(a.Scopes) == 0 {
		a.Scopes = DefaultScopes()
	}
	if err := (Grant{Mode: a.Mode, Scopes: a.Scopes}).Check(); err != nil {
		return err
	}
	return enrol(tx, a.Claim, tx.Federation, Member{Mode: a.Mode, Scopes: a.Scopes})
}

func changeMode(tx *state.Tx, c ModeChange) error {
	m, err := activeMember(tx, c.Node)
	if err := cmp.Or(err, checkScopes(c.Scopes)); err != nil {
		return err
	}
	rescoped := len(c.Scopes) > 0 && !slices.Equal(c.Scopes, m.Scopes)
	if rescoped {
		m.Scopes = c.Scopes
	}
	switch {
	case c.Mode == "" && len(c.Scopes) == 0, c.Mode != "" && !c.Mode.Valid():
		return refusal.Field("change.mode", "must be observer, contributor or governor")
	case c.Mode == "" || m.Mode == c.Mode && !m.Elected:
		if !rescoped {
			return refusal.Conflict.New("no_change", "%s already has that mode and those scopes", m.DID)
		}
	case c.Mode == identity.Governor:
		m.Elected = true
	default:
		m.Elected, m.Mode = false, c.Mode
	}
	return putMember(tx, m)
}

// FewestToExpel is the fewest governors of whom the others can expel one.
const FewestToExpel = 4

func expel(tx *state.Tx, e Expulsion) error {
	m, _ := MemberOf(tx, e.Node)
	switch n := len(Governors(tx)); {
	case m.Status != Active && m.Status != Revoked:
		return errNotMember(e.Node)
	case m.Seated() && n > 1 && n < FewestToExpel:
		return refusal.Conflict.New("too_few_governors", "with fewer than %d governors none can be expelled, since the ledger needs every one of them; it can only step down", FewestToExpel)
	}
	m.Elected = false
	m.end(tx, Expelled)
	return putMember(tx, m)
}

// GovernorsAfter returns how many governors there would be if a motion passed now, and whether that is a change.
func GovernorsAfter(r state.Reader, motion Motion) (int, bool) {
	change, _ := identity.Unmarshal[ModeChange](motion.Change) // an expulsion's fields are among these
	m, _ := MemberOf(r, change.Node)
	switch n := len(Governors(r)); {
	case motion.Kind == KindMode && change.Mode == identity.Governor && !m.Seated():
		return n + 1, true
	case m.Seated() && (motion.Kind == KindExpel || motion.Kind == KindMode && change.Mode.Valid() && change.Mode != identity.Governor):
		return n - 1, true
	default:
		return n, false
	}
}
