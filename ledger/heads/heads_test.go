package heads_test

import (
	"testing"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/heads"
	"github.com/hansa-node/hansa/ledger/merkle"
	"github.com/hansa-node/hansa/ledger/state/statetest"
)

// anchoring returns the head of a chain with one record a segment, as an extension of its first record.
func anchoring(author identity.DID, records ...string) heads.Anchoring {
	var tree merkle.Tree
	var leaves [][]byte
	for _, r := range records {
		leaves = append(leaves, []byte(r))
		tree.Append([]byte(r), nil)
	}
	source := merkle.Source{Leaves: func(from, count int64) [][]byte { return leaves[from : from+count] }}
	return heads.Anchoring{Header: heads.Header{Author: author, Seq: tree.Size, Tree: tree.Head()}, Growth: statetest.Must(source.Growth(1, tree.Size))}
}

func TestAnchoredHistoryCannotBeRewrittenAndForksSuspend(t *testing.T) {
	l := statetest.New(t, 2, heads.Rules)
	author, me, other := l.Nodes[0], l.Operator(0), l.Operator(1)
	statetest.Refused(l, "not_author", other, heads.Anchor, anchoring(author, "a"))
	statetest.Do(l, me, heads.Anchor, anchoring(author, "a"))
	statetest.Refused(l, "stale_anchor", me, heads.Anchor, anchoring(author, "x"))
	statetest.Refused(l, "not_an_extension", me, heads.Anchor, anchoring(author, "x", "b"))

	sign := func(by identity.DID, records ...string) identity.Signed[heads.Header] {
		return statetest.Must(identity.Sign(l.Secrets[by].Signing, heads.SegmentDomain, l.Machine.Federation(), anchoring(author, records...).Header))
	}
	accuse := func(b identity.Signed[heads.Header]) heads.Accusation {
		return heads.Accusation{Headers: [2]identity.Signed[heads.Header]{sign(author, "a", "b"), b}}
	}
	for _, innocent := range []identity.Signed[heads.Header]{sign(author, "a", "b"), sign(author, "a", "b", "c"), sign(other.Node(), "a", "c")} {
		statetest.Refused(l, "not_a_fork", other, heads.Accuse, accuse(innocent))
	}
	statetest.Do(l, other, heads.Accuse, accuse(sign(author, "a", "c")))
	if !heads.Suspended(l, author) || heads.Admits(l, heads.Header{Author: author, Seq: 2}) || !heads.Admits(l, heads.Header{Author: author, Seq: 1}) {
		t.Error("a fork did not suspend its author at the anchor")
	}
	statetest.Do(l, me, heads.Anchor, anchoring(author, "a", "c"))
	statetest.Refused(l, "fork_known", other, heads.Accuse, accuse(sign(author, "a", "c")))
	if heads.Suspended(l, author) {
		t.Error("anchoring one branch did not end the suspension")
	}
}
