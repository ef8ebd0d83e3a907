// Package merkle keeps an RFC 6962 tree that only grows, in little storage.
//
// A [Tree] holds just enough to append and to give the root. To prove, it needs
// the leaves and the few upper nodes that Append asked its caller to keep.
package merkle

import (
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// Nodes below this level are recomputed from at most 32 leaves, not stored.
const keptLevel = 6

// Hash is a node of the tree.
type Hash = tlog.Hash

// Node is the position of the root of a complete subtree.
type Node struct {
	Level int
	N     int64
}

// Key returns a storage key for the node.
func (n Node) Key() string { return fmt.Sprintf("%d/%d", n.Level, n.N) }

// Tree is the right edge of a tree: the roots of its complete subtrees, largest first.
type Tree struct {
	Size int64  `json:"size"`
	Edge []Hash `json:"edge"`
}

// Clone returns a tree that can grow without changing t.
func (t Tree) Clone() Tree { return Tree{t.Size, slices.Clone(t.Edge)} }

// Append adds a leaf, and calls keep with each node that a [Source] must serve later.
func (t *Tree) Append(leaf []byte, keep func(Node, Hash)) {
	h := tlog.RecordHash(leaf)
	for node := (Node{0, t.Size}); node.N&1 == 1; {
		last := len(t.Edge) - 1
		h, t.Edge = tlog.NodeHash(t.Edge[last], h), t.Edge[:last]
		node = Node{node.Level + 1, node.N >> 1}
		if node.Level >= keptLevel {
			keep(node, h)
		}
	}
	t.Edge = append(t.Edge, h)
	t.Size++
}

// Root returns the tree's root, or the zero hash if it is empty.
func (t Tree) Root() Hash {
	var root Hash
	for i, h := range slices.Backward(t.Edge) {
		if i < len(t.Edge)-1 {
			h = tlog.NodeHash(h, root)
		}
		root = h
	}
	return root
}

// Source reads a stored tree. It is a [tlog.HashReader].
type Source struct {
	Kept   func(Node) (Hash, bool)
	Leaves func(from, count int64) [][]byte
}

// ReadHashes implements [tlog.HashReader].
func (s Source) ReadHashes(indexes []int64) ([]Hash, error) {
	hashes := make([]Hash, len(indexes))
	for i, index := range indexes {
		var node Node
		node.Level, node.N = tlog.SplitStoredHashIndex(index)
		h, ok := s.hash(node)
		if !ok {
			return nil, fmt.Errorf("tree node %s is not stored", node.Key())
		}
		hashes[i] = h
	}
	return hashes, nil
}

func (s Source) hash(node Node) (Hash, bool) {
	if node.Level >= keptLevel {
		return s.Kept(node)
	}
	var sub Tree
	for _, leaf := range s.Leaves(node.N<<node.Level, 1<<node.Level) {
		sub.Append(leaf, nil)
	}
	return sub.Root(), sub.Size == 1<<node.Level
}

// Rebuild returns the tree as it was at an earlier size.
func (s Source) Rebuild(size int64) (Tree, error) {
	var edge []int64
	for level := 62; level >= 0; level-- {
		if size>>level&1 == 1 {
			edge = append(edge, tlog.StoredHashIndex(level, size>>level-1))
		}
	}
	hashes, err := s.ReadHashes(edge)
	return Tree{size, hashes}, err
}

// Path proves that leaf index is in the tree of that size.
func (s Source) Path(size, index int64) ([]Hash, error) { return tlog.ProveRecord(size, index, s) }

// Growth proves that the tree of size to extends the tree of size from.
func (s Source) Growth(from, to int64) ([]Hash, error) {
	if from == 0 {
		return nil, nil
	}
	return tlog.ProveTree(to, from, s)
}

// Head identifies a tree.
type Head struct {
	Size int64 `json:"size"`
	Root Hash  `json:"root"`
}

// maxSize keeps sizes that strangers supply clear of overflow.
const maxSize = 1 << 53

// Head returns what identifies t.
func (t Tree) Head() Head { return Head{t.Size, t.Root()} }

// Holds reports whether path proves that leaf is at index in the tree.
func (h Head) Holds(index int64, leaf []byte, path []Hash) bool {
	return h.Size < maxSize && tlog.CheckRecord(path, h.Size, h.Root, index, tlog.RecordHash(leaf)) == nil
}

// Extends reports whether growth proves that old is a prefix of the tree.
func (h Head) Extends(old Head, growth []Hash) bool {
	if h.Size < 0 || h.Size >= maxSize {
		return false
	}
	return old.Size == 0 || tlog.CheckTree(growth, h.Size, h.Root, old.Size, old.Root) == nil
}
