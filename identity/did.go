package identity

import (
	"fmt"
	"regexp"
	"strings"
)

// DID names a node for life: "did:acip:" and the multikey of its first signing key.
type DID string

const didPrefix = "did:acip:"

// NewDID returns the DID whose first signing key is key.
func NewDID(key PublicKey) DID { return DID(didPrefix + key.String()) }

// ParseDID reads a did:acip or a did:key. One key has one DID: every other
// spelling is refused, so that it cannot hold a second account or vote.
func ParseDID(text string) (DID, error) {
	multikey, ok := strings.CutPrefix(text, didPrefix)
	if !ok {
		multikey, ok = strings.CutPrefix(text, "did:key:")
	}
	if !ok {
		return "", fmt.Errorf("%.80q is not a DID: want a did:acip or a did:key", text)
	}
	if _, err := ParsePublicKey(multikey); err != nil {
		return "", fmt.Errorf("%.80q is not a node's DID: %w", text, err)
	}
	return DID(didPrefix + multikey), nil
}

// Actor returns the named agent of the node, or the node itself for "".
func (d DID) Actor(agent string) Actor {
	if agent == "" {
		return Actor(d)
	}
	return Actor(string(d) + "#" + agent)
}

// Actor is whoever did something: a node acting for its operator ("<DID>"), or
// one of its agents ("<DID>#<name>").
type Actor string

// ParseActor reads a node's or an agent's DID.
func ParseActor(text string) (Actor, error) {
	node, agent, isAgent := strings.Cut(text, "#")
	did, err := ParseDID(node)
	if err == nil && isAgent {
		err = CheckAgentName(agent)
	}
	if err != nil {
		return "", err
	}
	return did.Actor(agent), nil
}

// Node returns the node that speaks for a.
func (a Actor) Node() DID {
	node, _, _ := strings.Cut(string(a), "#")
	return DID(node)
}

// Agent returns the agent's name, or "" if a is a node.
func (a Actor) Agent() string {
	_, agent, _ := strings.Cut(string(a), "#")
	return agent
}

var agentName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}$`)

// CheckAgentName refuses a name that could be mistaken for another.
func CheckAgentName(name string) error {
	if !agentName.MatchString(name) {
		return fmt.Errorf("agent name %.70q must be 1 to 64 of a-z, 0-9, '.', '_' and '-', and start with a letter or digit", name)
	}
	return nil
}
