package state

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/refusal"
)

// Sender is what the machine needs to know of a member that sends batches.
type Sender struct {
	Key   identity.PublicKey
	Quota Quota
}

// Charter is the machine's view of membership.
type Charter interface {
	// Sender returns a current member's key and quota.
	Sender(r Reader, node identity.DID) (Sender, bool)
	// Permit refuses an operation that tx.Actor may not send now.
	Permit(tx *Tx, access Access) error
	// Validators returns who should sign blocks, and false if tx left that as it was.
	Validators(tx *Tx) ([]Validator, bool)
}

// Machine applies blocks. It holds no state of its own and is safe for concurrent use.
type Machine struct {
	federation identity.ID
	charter    Charter
	ops        map[string]operation
	timers     map[string]*Timer
}

// NewMachine returns the machine of one federation.
func NewMachine(federation identity.ID, charter Charter, rules ...Rules) *Machine {
	m := &Machine{federation, charter, map[string]operation{}, map[string]*Timer{}}
	for _, rule := range slices.Concat(rules...) {
		if m.ops[rule.name()] != nil || m.timers[rule.name()] != nil {
			panic("two rules are named " + rule.name())
		}
		switch rule := rule.(type) {
		case operation:
			m.ops[rule.name()] = rule
		case *Timer:
			m.timers[rule.Kind] = rule
		}
	}
	return m
}

// Federation returns the id of the machine's federation.
func (m *Machine) Federation() identity.ID { return m.federation }

// Sender returns a current member's key and quota.
func (m *Machine) Sender(r Reader, node identity.DID) (Sender, bool) {
	return m.charter.Sender(r, node)
}

// IsGovernance reports whether operations of that kind go ahead of others.
func (m *Machine) IsGovernance(kind string) bool {
	op := m.ops[kind]
	return op != nil && op.access().Governance
}

// Block is the input of one step of the machine.
type Block struct {
	Height  int64
	Time    time.Time
	Batches []*SignedBatch
}

// Outcome is what a block did. Store its Writes together or not at all.
type Outcome struct {
	Head       Head
	Writes     []Write
	Results    map[identity.ID]Result
	Validators []ValidatorUpdate
}

func (m *Machine) newTx(r Reader, head Head, height int64, at time.Time) *Tx {
	return &Tx{
		Federation: m.federation, Height: height, Time: at.UTC(),
		base: r, cells: map[string]*cell{}, log: logWriter{tree: head.Tree.Clone()},
	}
}

// Genesis returns the state before the first block, which found writes.
func (m *Machine) Genesis(empty Reader, at time.Time, found func(*Tx) error) (Outcome, error) {
	tx := m.newTx(empty, Head{}, 0, at)
	tx.Op = m.federation
	if err := found(tx); err != nil {
		return Outcome{}, err
	}
	tx.record(Result{})
	return m.finish(tx, Head{}, nil), nil
}

// Execute applies a block to the state that r shows, whose head is head.
func (m *Machine) Execute(r Reader, head Head, b Block) Outcome {
	tx := m.newTx(r, head, b.Height, b.Time)
	ops := 0
	for _, batch := range b.Batches {
		ops += len(batch.Requests)
	}
	const rowsInOp = 3
	results := make(map[identity.ID]Result, ops)
	tx.cells, tx.written = make(map[string]*cell, rowsInOp*ops), make([]*cell, 0, rowsInOp*ops)
	m.tick(tx, b.Time.UnixMilli()-head.Time.UnixMilli())
	for _, batch := range b.Batches {
		usage, err := m.Admit(tx, batch, b.Time)
		if err != nil || tx.spent > blockWrite {
			continue
		}
		usages.Put(tx, string(batch.Node), usage)
		for _, req := range batch.Requests {
			if tx.spent > blockWrite {
				break
			}
			tx.Op = req.ID(batch.Node)
			if _, done := OpIndex(tx, tx.Op); !done {
				results[tx.Op] = m.apply(tx, batch.Node, req)
				tx.record(results[tx.Op])
			}
		}
	}
	return m.finish(tx, head, results)
}

const maxDigest = 16

func (m *Machine) apply(tx *Tx, node identity.DID, req Request) Result {
	tx.Actor = node.Actor("")
	op, known := m.ops[req.Kind]
	switch {
	case req.Agent != "" && identity.CheckAgentName(req.Agent) != nil, len(req.Digest) > maxDigest:
		return tx.refuse("", nil, refusal.Invalid.New("malformed_operation", "the operation's agent name or digest is malformed"))
	case !known:
		return tx.refuse("", req.Digest, refusal.Invalid.New("unknown_operation", "there is no operation %.40q", req.Kind))
	case len(req.Body) > MaxOpBytes:
		return tx.refuse(req.Kind, req.Digest, ErrOpTooLarge())
	}
	tx.Actor = node.Actor(req.Agent)
	return op.run(tx, req.Body, req.Digest, m.charter.Permit(tx, op.access()))
}

// ErrOpTooLarge refuses an operation whose body is over [MaxOpBytes].
func ErrOpTooLarge() *refusal.Error {
	return refusal.TooLarge.New("operation_too_large", "a ledger operation is limited to %d bytes", MaxOpBytes)
}

func (m *Machine) finish(tx *Tx, last Head, results map[identity.ID]Result) Outcome {
	out := Outcome{Results: results}
	now := last.Now
	if want, changed := m.charter.Validators(tx); changed {
		out.Validators, now.Governors = reseat(tx, want)
	}
	tx.log.flush()
	now.Log, now.State = tx.log.tree.Head(), hashChanges(last.Now.State, tx.written)
	out.Head = Head{Height: tx.Height, Time: tx.Time, Tree: tx.log.tree, Now: now, Signed: last.Now}
	headRow.Put(tx, "", out.Head)
	out.Writes = slices.Grow(tx.log.writes, len(tx.written))
	for _, c := range tx.written {
		out.Writes = append(out.Writes, Write{c.key, c.raw})
	}
	return out
}

// hashChanges leaves the hash as it was if nothing changed, so that an idle ledger can rest.
func hashChanges(last identity.ID, written []*cell) identity.ID {
	h, changed := sha256.New(), false
	h.Write(last[:])
	var row []byte
	for _, c := range written {
		if key, hashed := strings.CutPrefix(c.key, HashedSpace); hashed {
			row = append(binary.AppendUvarint(row[:0], uint64(len(key))), key...)
			row = append(binary.AppendUvarint(row, uint64(len(c.raw))), c.raw...)
			h.Write(row)
			changed = true
		}
	}
	if !changed {
		return last
	}
	return identity.ID(h.Sum(nil))
}

// Changed reports whether the block so far has written the row at key.
func (t Table[V]) Changed(tx *Tx, key string) bool {
	c := tx.cells[t.prefix+key]
	return c != nil && c.dirty
}
