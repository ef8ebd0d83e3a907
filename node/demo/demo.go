// Package demo tells Hansa's main story on a federation of four, through the public API only.
package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/proof"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/client"
	"github.com/hansa-node/hansa/node/devnet"
)

// Stage is four governors for the story to play on.
type Stage struct {
	Operators [4]*client.Client
	// Kill ends the fourth node without warning, and Revive starts it again.
	Kill   func() error
	Revive func(context.Context) error
	// ProofDir is where the proofs are left.
	ProofDir string
}

// Summary is what the story left behind.
type Summary struct {
	Federation identity.ID `json:"federation"`
	Proofs     []string    `json:"proofs"`
}

// story is a telling in progress. After the first error, its calls do nothing.
type story struct {
	Stage
	ctx context.Context
	out io.Writer
	err error

	federation identity.ID
	dids       [4]identity.DID
	// agents are those of the first three nodes.
	agents [3]*client.Client
	// provable are the things to prove at the end.
	provable []subject
	chapters int
}

type subject struct{ name, id string }

var agentNames = [3]string{"editor", "researcher", "tester"}

// Tell plays the story and narrates it to out.
func Tell(ctx context.Context, stage Stage, out io.Writer) (Summary, error) {
	s := &story{Stage: stage, ctx: ctx, out: out}
	s.meet()
	s.claim()
	s.receipt()
	book := s.earn()
	s.bond()
	s.chapter("node4 is killed. Three governors of four are still a quorum.")
	s.try(s.Kill)
	s.settle(book)
	s.vote()
	s.comeBack()
	return Summary{s.federation, s.prove()}, s.err
}

func (s *story) try(step func() error) {
	if s.err == nil {
		s.err = step()
	}
}

func (s *story) chapter(title string) {
	if s.chapters++; s.err == nil {
		fmt.Fprintf(s.out, "\n%d. %s\n", s.chapters, title)
	}
}

func (s *story) say(format string, args ...any) {
	if s.err == nil {
		fmt.Fprintf(s.out, "   "+format+"\n", args...)
	}
}

func call[In, Out any](s *story, c *client.Client, action api.Action[In, Out], in In) (out Out) {
	s.try(func() (err error) {
		if out, err = client.Commit(s.ctx, c, action, in); err != nil {
			err = fmt.Errorf("%s: %w", action.Name, err)
		}
		return err
	})
	return out
}

func await[In, Out any](s *story, c *client.Client, action api.Action[In, Out], in In, done func(Out) bool) (out Out) {
	s.try(func() (err error) {
		out, err = client.Poll(s.ctx, c, action, in, done)
		return err
	})
	return out
}

// nameOf returns "node2" for a node, and "node2's researcher" for an agent.
func (s *story) nameOf(actor identity.Actor) string {
	for i, did := range s.dids {
		if actor.Node() == did && actor.Agent() == "" {
			return fmt.Sprintf("node%d", i+1)
		} else if actor.Node() == did {
			return fmt.Sprintf("node%d's %s", i+1, actor.Agent())
		}
	}
	return string(actor)
}

func (s *story) meet() {
	s.chapter("Four organisations each run a node. All four are governors, and none is in charge.")
	for i, operator := range s.Operators {
		status := call(s, operator, api.GetStatus, api.None{})
		s.federation, s.dids[i] = status.Federation, status.DID
		s.say("node%d is %s", i+1, status.DID)
	}
	for i, name := range agentNames {
		s.agents[i] = s.Operators[i].As(call(s, s.Operators[i], api.AddAgent, api.AgentRef{Name: name}).Token)
	}
	s.say("Three of them add an agent: an editor on node1, a researcher on node2 and a tester on node3.")
}

func (s *story) vote() {
	s.chapter("The governors vote, still without node4.")
	var p governance.Proposal
	s.try(func() (err error) {
		p, err = devnet.Pass(s.ctx, governance.Motion{Kind: governance.KindText, Title: "Publish the guide under an open licence"}, s.Operators[:3]...)
		return err
	})
	s.say("%q has %s, with %d votes of %d.", p.Title, p.State, p.Count(governance.Yes), len(p.Electorate))
	s.provable = append(s.provable, subject{"vote", p.ID})
}

func (s *story) comeBack() {
	s.chapter("node4 comes back and catches up.")
	s.try(func() error { return s.Revive(s.ctx) })
	var ours api.Status
	theirs := await(s, s.Operators[3], api.GetStatus, api.None{}, func(theirs api.Status) bool {
		ours, _ = client.Call(s.ctx, s.Operators[0], api.GetStatus, api.None{})
		return ours.Ledger.AppHash == theirs.Ledger.AppHash
	})
	s.say("node1's ledger is %s", ours.Ledger.AppHash)
	s.say("node4's ledger is %s", theirs.Ledger.AppHash)
}

func (s *story) prove() (files []string) {
	s.chapter("An auditor gets proofs from node4, and checks them offline with only the federation's id.")
	s.try(func() error { return os.MkdirAll(s.ProofDir, 0o700) })
	for _, what := range s.provable {
		p := await(s, s.Operators[3], api.GetProof, api.ProofRef{ID: what.id}, nil)
		s.try(func() error {
			text, err := json.Marshal(p, jsontext.WithIndent("  "))
			if err != nil {
				return err
			}
			report, err := proof.Verify(text, s.federation)
			if err != nil {
				return fmt.Errorf("the proof of the %s: %w", what.name, err)
			}
			s.say("%-16s verifies, signed by %d of %d governors.", what.name+".json", len(report.Signed.Signers), report.Signed.Governors)
			if what.name == settlementProof {
				err = s.tamper(text)
			}
			files = append(files, filepath.Join(s.ProofDir, what.name+".json"))
			return errors.Join(err, os.WriteFile(files[len(files)-1], append(text, '\n'), 0o600))
		})
	}
	return files
}

func (s *story) tamper(text []byte) error {
	const field = `"ink_tokens": `
	_, err := proof.Verify(bytes.Replace(text, []byte(field), []byte(field+"9"), 1), s.federation)
	if err == nil {
		return errors.New("a tampered proof verified")
	}
	s.say("  A copy with one share raised does not: %v.", err)
	return nil
}
