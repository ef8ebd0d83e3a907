package service

import (
	"crypto/rand"
	"errors"

	"github.com/fxamacker/cbor/v2"

	"github.com/hansa-node/hansa/governance"
	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/chain"
	"github.com/hansa-node/hansa/ledger/credit/task"
	"github.com/hansa-node/hansa/ledger/state"
)

// taskPaper is the record of a spec, an output or a juror's reason. Any member
// may carry it, so its author cannot keep it from some jurors and not others.
var taskPaper = &chain.Kind[identity.Box]{Name: "task-paper", Mode: identity.Contributor}

// paper is what a taskPaper holds.
type paper struct {
	// Salt keeps the digest in the ledger from being matched against guesses.
	Salt        [16]byte `cbor:"1,keyasint"`
	Text        []byte   `cbor:"2,keyasint"`
	Description string   `cbor:"3,keyasint,omitempty"`
}

// A paper opens only for the task and the part that it was sealed as.
const (
	specPaper   = "/spec/1"
	outputPaper = "/output/1"
	reasonPaper = "/reason/1"
)

var (
	errPaperAbsent = errors.New("it has not reached this node")
	errPaperBad    = errors.New("it was not sealed so that this node can read it")
)

// sealPaper drafts a paper for some nodes.
func (t *tasks) sealPaper(r state.Reader, agent, context string, p paper, readers ...identity.DID) (*chain.Draft, task.Sealed, error) {
	rand.Read(p.Salt[:])
	plain, err := cbor.Marshal(p)
	if err != nil {
		return nil, task.Sealed{}, err
	}
	var keys []identity.SealingKey
	for _, did := range readers {
		if m, _ := governance.MemberOf(r, did); m.Status == governance.Active {
			keys = append(keys, m.Keys.Sealing)
		}
	}
	box, err := identity.NewBox(context, plain, keys...)
	if err != nil {
		return nil, task.Sealed{}, err
	}
	draft, err := taskPaper.Draft(t.Chain, agent, chain.Public, box)
	return &draft, task.Sealed{Record: draft.ID, Digest: identity.Sum(plain)}, err
}

// openPaper reads a spec or an output.
func (t *tasks) openPaper(r state.Reader, context string, sealed task.Sealed) (paper, error) {
	p, digest, err := t.unseal(r, context, sealed.Record)
	if err == nil && digest != sealed.Digest {
		return paper{}, errPaperBad
	}
	return p, err
}

type openedPaper struct {
	paper
	digest identity.ID
}

// Small papers are kept once opened: a juror reads each spec twice, and opening is most of the cost of a task.
const keptPapers, maxKeptPaper = 4096, 4 << 10

func (t *tasks) unseal(r state.Reader, context string, id identity.ID) (p paper, digest identity.ID, err error) {
	if kept, ok := t.papers.Get(context + id.Raw()); ok {
		return kept.paper, kept.digest, nil
	}
	record, ok := taskPaper.Get(r, id)
	if !ok {
		return p, digest, errPaperAbsent
	}
	plain, err := t.Secrets.OpenBox(context, record.Body)
	if err != nil || cbor.Unmarshal(plain, &p) != nil {
		return paper{}, digest, errPaperBad
	}
	if digest = identity.Sum(plain); len(plain) <= maxKeptPaper {
		t.papers.Add(context+id.Raw(), openedPaper{p, digest})
	}
	return p, digest, nil
}

// readersOf returns the nodes of a task's parties and jury.
func readersOf(t task.Task) []identity.DID {
	readers := []identity.DID{t.Client.Node(), t.Executor.Node()}
	for _, j := range t.Jury {
		readers = append(readers, j.DID)
	}
	return readers
}
