package merkle_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hansa-node/hansa/ledger/merkle"
)

func TestEverySizeProvesAndRebuilds(t *testing.T) {
	var tree merkle.Tree
	var leaves [][]byte
	var earlier []merkle.Tree
	kept := map[merkle.Node]merkle.Hash{}
	source := merkle.Source{
		Kept:   func(n merkle.Node) (merkle.Hash, bool) { return kept[n], kept[n] != merkle.Hash{} },
		Leaves: func(from, count int64) [][]byte { return leaves[from : from+count] },
	}
	for i := range 300 {
		leaves = append(leaves, fmt.Append(nil, i))
		tree.Append(leaves[i], func(n merkle.Node, h merkle.Hash) { kept[n] = h })
		earlier = append(earlier, tree.Clone())
		for index := i % 7; index <= i; index += 7 {
			path, err := source.Path(tree.Size, int64(index))
			if err != nil || !tree.Head().Holds(int64(index), leaves[index], path) || tree.Head().Holds(int64(index), []byte("other"), path) {
				t.Fatalf("leaf %d of %d: %v", index, tree.Size, err)
			}
			old := earlier[index]
			growth, err := source.Growth(old.Size, tree.Size)
			if err != nil || !tree.Head().Extends(old.Head(), growth) || tree.Head().Extends(merkle.Head{Size: old.Size}, growth) {
				t.Fatalf("growth from %d to %d: %v", old.Size, tree.Size, err)
			}
			if rebuilt, err := source.Rebuild(old.Size); err != nil || !slices.Equal(rebuilt.Edge, old.Edge) {
				t.Fatalf("rebuild at %d: %v", old.Size, err)
			}
		}
	}
}
