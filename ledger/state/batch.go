package state

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/hansa-node/hansa/identity"
)

// Limits on what a member sends.
const (
	MaxOpBytes    = 64 << 10
	MaxBatchOps   = 1024
	MaxBatchBytes = 512 << 10
)

const batchDomain identity.Domain = "hansa/batch/1"

const batchFormat = 1

// Request is an operation as it travels. It names only an agent; the node is the
// batch's signer, so no node can speak for another's agents.
type Request struct {
	_     struct{} `cbor:",toarray"`
	Agent string
	// Key is random, or comes from the caller's idempotency key.
	Key [16]byte
	// Digest is set with an idempotency key, and stands for what the caller asked.
	Digest []byte
	Kind   string
	Body   []byte
}

// ID returns the id under which the ledger carries out the request at most once.
func (r Request) ID(node identity.DID) identity.ID {
	return identity.Derive("hansa/op/1", string(node), r.Agent, string(r.Key[:]))
}

// Size is about what the request adds to a batch, and never less.
func (r Request) Size() int { return len(r.Agent) + len(r.Digest) + len(r.Kind) + len(r.Body) + 32 }

// Batch is a node's pending operations under one signature. Seq counts the
// node's committed batches, so that a batch can enter only one block.
type Batch struct {
	_        struct{} `cbor:",toarray"`
	Format   int
	Node     identity.DID
	Seq      int64
	Requests []Request
}

// Sign returns the batch's wire form: its signature, then its CBOR.
func (b Batch) Sign(key identity.PrivateKey, federation identity.ID) ([]byte, error) {
	b.Format = batchFormat
	payload, err := cbor.Marshal(b)
	if err != nil {
		return nil, err
	}
	digest := identity.Sum(payload)
	sig := key.Sign(batchDomain, federation, digest[:])
	return append(sig[:], payload...), nil
}

// SignedBatch is a batch whose signature was made by Signer.
type SignedBatch struct {
	Batch
	Raw    []byte
	Signer identity.PublicKey
}

// OpenBatch decodes a batch and checks that a member signed it.
func (m *Machine) OpenBatch(r Reader, raw []byte) (*SignedBatch, error) {
	var sig identity.Signature
	if len(raw) <= len(sig) || len(raw) > MaxBatchBytes {
		return nil, fmt.Errorf("a batch must be %d to %d bytes", len(sig)+1, MaxBatchBytes)
	}
	payload := raw[copy(sig[:], raw):]
	b := &SignedBatch{Raw: raw}
	if err := cbor.Unmarshal(payload, &b.Batch); err != nil {
		return nil, fmt.Errorf("malformed batch: %w", err)
	}
	if b.Format != batchFormat || len(b.Requests) == 0 || len(b.Requests) > MaxBatchOps {
		return nil, fmt.Errorf("a batch must have format %d and 1 to %d operations", batchFormat, MaxBatchOps)
	}
	sender, ok := m.charter.Sender(r, b.Node)
	if !ok {
		return nil, errNotMember
	}
	if digest := identity.Sum(payload); !sender.Key.Verify(batchDomain, m.federation, digest[:], sig) {
		return nil, errBadSignature
	}
	b.Signer = sender.Key
	return b, nil
}

// Is reports whether b, which may be nil, has the wire form raw.
func (b *SignedBatch) Is(raw []byte) bool { return b != nil && bytes.Equal(b.Raw, raw) }

var (
	errNotMember    = errors.New("the batch's sender is not a member")
	errBadSignature = errors.New("the batch is not signed by its sender's current key")
	// ErrReplayed means that a batch with this sequence number was already committed.
	ErrReplayed = errors.New("the batch was already committed")
	// ErrEarly means that an earlier batch of the sender's is not yet committed here.
	ErrEarly = errors.New("the batch is ahead of its sender's last")
	// ErrOverQuota means that the batch must wait for its sender's quota to refill.
	ErrOverQuota = errors.New("the batch is over its sender's quota")
)

// Quota is how many bytes of batches a member may commit: Burst at once, refilled at PerHour.
type Quota struct {
	Burst   int64 `json:"burst"`
	PerHour int64 `json:"per_hour"`
}

// Usage is what a member has sent.
type Usage struct {
	Batches int64 `json:"batches"`
	// Owed is the bytes that the quota had not yet forgiven at the Unix second At.
	Owed int64 `json:"owed"`
	At   int64 `json:"at"`
}

var usages = NewTable[Usage]("usage")

// UsageOf returns a member's usage as it stands at a block time.
func UsageOf(r Reader, node identity.DID, quota Quota, at time.Time) Usage {
	const longest = 365 * 24 * 3600 // keeps the product below in range
	u, _ := usages.Get(r, string(node))
	elapsed := min(max(at.Unix()-u.At, 0), longest)
	forgiven := elapsed/3600*quota.PerHour + elapsed%3600*quota.PerHour/3600
	if forgiven > 0 {
		u.Owed, u.At = max(u.Owed-forgiven, 0), at.Unix()
	}
	return u
}

// Admit says why b cannot enter a block with that time, or returns its sender's usage after it.
func (m *Machine) Admit(r Reader, b *SignedBatch, at time.Time) (Usage, error) {
	sender, ok := m.charter.Sender(r, b.Node)
	u := UsageOf(r, b.Node, sender.Quota, at)
	u.Batches++
	u.Owed += int64(len(b.Raw))
	switch {
	case !ok:
		return u, errNotMember
	case sender.Key != b.Signer:
		return u, errBadSignature
	case b.Seq < u.Batches:
		return u, ErrReplayed
	case b.Seq > u.Batches:
		return u, ErrEarly
	case u.Owed > sender.Quota.Burst:
		return u, ErrOverQuota
	}
	return u, nil
}
