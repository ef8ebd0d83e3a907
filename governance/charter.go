package governance

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
)

// RulesVersion is the newest version of the ledger's rules that this release has.
const RulesVersion = 1

// Charter is what the federation has agreed on.
type Charter struct {
	Constitution string `json:"constitution_hash"`
	RulesVersion int64  `json:"rules_version"`
	Params       Params `json:"params"`
}

var (
	charterRow = state.NewTable[Charter]("charter").Shared(1)
	amendedRow = state.NewTable[string]("constitution")
)

// CharterOf returns the constitution and parameters in force.
func CharterOf(r state.Reader) Charter {
	c, _ := charterRow.Get(r, "")
	return c
}

// AmendedText returns the constitution's text, or false if it is still the founding one.
func AmendedText(r state.Reader) (string, bool) { return amendedRow.Get(r, "") }

// ConstitutionHash returns the form in which handshakes and the genesis name a text.
func ConstitutionHash(text string) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text)))
}

// Supported returns an error if the next block needs rules that this release lacks.
func Supported(r state.Reader) error {
	if v := CharterOf(r).RulesVersion; v > RulesVersion {
		return fmt.Errorf("the federation has voted for rules version %d, and this release has version %d; install a newer release and start it on the same home", v, RulesVersion)
	}
	return nil
}

// Amendment is the change of a [KindAmend] proposal: the whole new constitution.
type Amendment struct {
	Text string `json:"text"`
}

// Upgrade is the change of a [KindRules] proposal.
type Upgrade struct {
	Version int64 `json:"version"`
}

// The kinds of proposal that change the charter. The change of a KindParams is some of the fields of [Params].
var (
	KindAmend  = DeclareKind(amendName, OverTwoThirds, amend)
	KindRules  = DeclareKind("rules", OverTwoThirds, upgrade)
	KindParams = DeclareKind("params", OverTwoThirds, setParams)
)

const amendName = "amend"

func amend(tx *state.Tx, a Amendment) error {
	c, hash := CharterOf(tx), ConstitutionHash(a.Text)
	switch {
	case strings.TrimSpace(a.Text) == "" || len(a.Text) > MaxText:
		return refusal.Field("change.text", "must be 1 to %d bytes", MaxText)
	case hash == c.Constitution:
		return refusal.Conflict.New("no_change", "that is the constitution already")
	}
	for _, m := range Members(tx) {
		if m.Status != Active && m.Status != Revoked || m.Accepted != "" {
			continue
		}
		m.Accepted = c.Constitution
		members.Put(tx, string(m.DID), m) // not putMember, whose roll for each could pass the limit on writes
	}
	c.Constitution = hash
	charterRow.Put(tx, "", c)
	amendedRow.Put(tx, "", a.Text)
	roll := rollOf(tx)
	roll.Writers = 0
	roll.put(tx)
	return nil
}

// Acceptance names the constitution that a node accepts.
type Acceptance struct {
	Constitution string `json:"constitution_hash"`
}

// Accept gives a node its mode back after an amendment.
var Accept = &state.Op[Acceptance, Member]{
	Kind:   "member.accept",
	Access: state.Access{Human: true, Governance: true},
	Apply: func(tx *state.Tx, a Acceptance) (Member, error) {
		if hash := CharterOf(tx).Constitution; a.Constitution != hash {
			return Member{}, refusal.Field("constitution_hash", "must be that of the text in force, %s", hash)
		}
		return accept(tx, tx.Node())
	},
}

func accept(tx *state.Tx, node identity.DID) (Member, error) {
	m, _ := MemberOf(tx, node)
	m.Accepted = ""
	return m, putMember(tx, m)
}

func upgrade(tx *state.Tx, u Upgrade) error {
	c := CharterOf(tx)
	if u.Version != c.RulesVersion+1 {
		return refusal.Field("change.version", "must be %d, the next version of the rules", c.RulesVersion+1)
	}
	c.RulesVersion = u.Version
	charterRow.Put(tx, "", c)
	return nil
}

func setParams(tx *state.Tx, some jsontext.Value) error {
	c := CharterOf(tx)
	before := c.Params
	if err := json.Unmarshal(some, &c.Params, json.RejectUnknownMembers(true)); err != nil {
		return refusal.Field("change", "must hold parameters and their new values: %v", err)
	}
	if c.Params == before {
		return refusal.Conflict.New("no_change", "the parameters have those values already")
	}
	charterRow.Put(tx, "", c)
	return c.Params.Check()
}

// Concerns reports whether a block's write changes the members or the charter.
func Concerns(w state.Write) bool { return rollRow.Owns(w.Key) || charterRow.Owns(w.Key) }
