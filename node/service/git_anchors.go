package service

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/hansa-node/hansa/ledger/anchor"
	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/proof"
	"github.com/hansa-node/hansa/ledger/refusal"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/node/api"
	"github.com/hansa-node/hansa/node/server"
)

// anchorNotes keeps each note as it was first made, so that whoever writes it again finds it there.
var anchorNotes = state.NewLocal[string]("git-anchor") // by covenant

func (t *twins) bindAnchors() error {
	if text := strings.TrimSpace(os.Getenv("ACP_ANCHOR_SIGNING_KEY")); text != "" {
		key, err := base64.StdEncoding.DecodeString(text)
		if err != nil || len(key) != ed25519.PrivateKeySize || !ed25519.NewKeyFromSeed(key[:ed25519.SeedSize]).Equal(ed25519.PrivateKey(key)) {
			return errors.New("ACP_ANCHOR_SIGNING_KEY must be the base64 of 64 bytes: an Ed25519 seed, and then its public key")
		}
		t.anchorKey = key
	}
	server.Bind(t.Server, api.GetAnchorKey, func(*server.Call, api.None) (api.AnchorKey, error) {
		if t.anchorKey == nil {
			return api.AnchorKey{}, refusal.NotFound.New("no_anchor_key", "this node has no ACP_ANCHOR_SIGNING_KEY; its anchors carry the quorum's proof alone")
		}
		return api.AnchorKey{Alg: "ed25519", PublicKey: t.anchorKey.Public().(ed25519.PublicKey)}, nil
	})
	bindBridged(t, api.ListAnchors, t.pendingAnchors)
	server.Bind(t.Server, api.AckAnchor, t.ack)
	return nil
}

func (b bound) anchorID() string {
	return "anch_" + strings.TrimPrefix(b.Output, covenant.OutputPrefix)
}

func (b bound) unanchored() bool { return b.State == covenant.Settled && b.Written == "" }

// anchorOf returns the anchor of a settled covenant.
func (t *twins) anchorOf(ctx context.Context, b bound) (a api.Anchor, _ error) {
	defer t.anchoring.lock(b.ID)()
	out, err := read(t.Service, func(r state.Reader) (covenant.Output, error) {
		a.Note, _ = anchorNotes.Get(r, b.ID)
		return covenant.OutputOf(r, b.ID, covenant.Label(b.Output))
	})
	a = api.Anchor{
		ID: b.anchorID(), CovenantID: b.ID, OutputID: out.ID, URL: b.URL, SettlementHash: out.TriggerLogHash, SnapshotHash: out.SnapshotHash,
		Note: a.Note, Status: "pending", Written: b.Written, EnqueuedAt: out.ConfirmedAt,
	}
	if b.Written != "" {
		a.Status = "written"
	}
	if err != nil || a.Note != "" {
		return a, err
	}
	p, err := whenSigned(ctx, t.Service, func(r state.Reader) (proof.Proof, error) { return t.prove(r, t.Secrets.DID.Actor(""), out.ID) })
	if err == nil {
		a.Note, err = anchor.Make(p, t.Federation, t.anchorKey)
	}
	if err != nil {
		return a, err
	}
	return a, t.DB.Update(func(w state.Writer) error {
		anchorNotes.Put(w, b.ID, a.Note)
		return nil
	})
}

func (t *twins) pendingAnchors(c *server.Call, q api.RepositoryQuery) (out api.Anchors, _ error) {
	limit, _, badLimit := pageOf(api.Paging{Limit: min(q.Limit, maxPage)})
	all, err := t.allBound(q.URL)
	if err = cmp.Or(badLimit, err); err != nil {
		return out, err
	}
	all = slices.DeleteFunc(all, func(b bound) bool { return !b.unanchored() })
	slices.SortStableFunc(all, func(a, b bound) int { return a.UpdatedAt.Compare(b.UpdatedAt) })
	for _, b := range all[:min(len(all), limit)] {
		a, err := t.anchorOf(c, b)
		if err != nil {
			return out, err
		}
		out.Anchors, out.Count = append(out.Anchors, a), out.Count+1
	}
	return out, nil
}

func (t *twins) ack(c *server.Call, in api.AnchorAck) (api.AnchorAcked, error) {
	all, err := t.allBound("")
	i := slices.IndexFunc(all, func(b bound) bool { return b.Output != "" && b.anchorID() == in.ID })
	if i < 0 || t.seatOf(c, api.HeaderOwnerToken).Covenant != all[i].ID {
		err = cmp.Or(t.requireBridge(c), err)
	}
	if err = cmp.Or(err, requireText("written_commit_sha", in.Written, 64)); err == nil && i < 0 {
		err = refusal.NotFound.New("anchor_not_found", "this node has no anchor %.60q", in.ID)
	}
	if err != nil {
		return api.AnchorAcked{}, err
	}
	first, err := t.markWritten(all[i].ID, in.Written)
	if err == nil && first != in.Written {
		err = refusal.Conflict.New("anchor_written", "that anchor was written in %s", first)
	}
	return api.AnchorAcked{Health: api.Health{OK: true}, ID: in.ID}, err
}

// markWritten records where an anchor is, and returns where it was first said to be.
func (t *twins) markWritten(id, notes string) (first string, _ error) {
	err := t.changeRow(id, func(row *twinRow) {
		row.Written = cmp.Or(row.Written, notes)
		first = row.Written
	})
	return first, err
}
