package audit

import (
	"bytes"
	"fmt"
	"maps"
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/hansa-node/hansa/ledger/covenant"
	"github.com/hansa-node/hansa/ledger/merkle"
	"github.com/hansa-node/hansa/ledger/state"
)

const maxViolations = 100

// NoteCheck reports whether the words that a row cites fit its params_hash, as far as this node can tell.
type NoteCheck func(*Line) bool

// findings are what a pass over some rows learned.
type findings struct {
	Totals
	rows       int64
	violations []string
	// groups are the trees over the groups of the log that were read, by their number.
	groups map[int64]merkle.Tree
}

func newFindings() findings {
	return findings{Totals: Totals{Balances: map[string]int64{}}, groups: map[int64]merkle.Tree{}}
}

func (f *findings) violation(format string, args ...any) {
	if len(f.violations) < maxViolations {
		f.violations = append(f.violations, fmt.Sprintf(format, args...))
	}
}

// Verify checks a covenant's whole audit log: each row's hash and place, every
// byte of it against the ledger's Merkle root, and that the rows add up to the
// balances and the budget. It returns what is wrong. r must be safe for concurrent use.
func Verify(r state.Reader, id string, notes NoteCheck) []string {
	books := covenant.BooksOf(r, id)
	f := check(r, id, books.Rows, notes)
	if f.rows != books.Rows {
		f.violation("the log has %d of the covenant's %d rows", f.rows, books.Rows)
	}
	if head, _ := state.HeadOf(r); !rooted(state.LogTree(r), head.Now.Log, f.groups) {
		f.violation("the rows are not those under the ledger's Merkle root")
	}
	if f.Spent != books.Spent {
		f.violation("the rows spend %d and the budget shows %d", f.Spent, books.Spent)
	}
	for agent, m := range covenant.Members(r, id) {
		if f.Balances[agent] != m.Tokens {
			f.violation("the rows give %s %d tokens and its balance is %d", agent, f.Balances[agent], m.Tokens)
		}
		delete(f.Balances, agent)
	}
	for _, agent := range slices.Sorted(maps.Keys(f.Balances)) {
		f.violation("the rows credit %s, who is not a member", agent)
	}
	return f.violations
}

// check reads the rows up to last, on every core.
func check(r state.Reader, id string, last int64, notes NoteCheck) findings {
	work := spans(r, id, 1, last)
	parts := make([]findings, min(runtime.GOMAXPROCS(0), len(work)))
	var next atomic.Int64
	var fault atomic.Pointer[any]
	var workers sync.WaitGroup
	for i := range parts {
		parts[i] = newFindings()
		workers.Go(func() {
			defer func() {
				if p := recover(); p != nil {
					fault.Store(&p)
				}
			}()
			for n := next.Add(1); n <= int64(len(work)); n = next.Add(1) {
				parts[i].read(r, id, work[n-1], notes)
			}
		})
	}
	if workers.Wait(); fault.Load() != nil {
		panic(*fault.Load()) // a failure of storage is the caller's to catch
	}
	all := newFindings()
	for _, part := range parts {
		all.rows, all.Spent, all.violations = all.rows+part.rows, all.Spent+part.Spent, append(all.violations, part.violations...)
		maps.Copy(all.groups, part.groups)
		for agent, tokens := range part.Balances {
			all.add(agent, tokens)
		}
	}
	return all
}

// read checks a span's rows, and hashes the whole groups that they are in.
func (f *findings) read(r state.Reader, id string, s span, notes NoteCheck) {
	var tree merkle.Tree
	var entries reader
	var l Line
	mention, want := []byte(id), s.first
	for index, result := range state.Log(r, s.index-s.index%covenant.GroupSize) {
		if index%covenant.GroupSize == 0 {
			if want > s.last {
				return
			}
			tree = merkle.Tree{}
		}
		tree.Append(result.Entry, func(merkle.Node, merkle.Hash) {})
		f.groups[index/covenant.GroupSize] = tree
		if want > s.last || !bytes.Contains(result.Entry, mention) || !entries.read(result.Entry, &l) || !l.of(id) || l.Row.Sequence < s.first {
			continue
		}
		switch row := &l.Row; {
		case row.Sequence != want:
			f.violation("row %d stands where row %d should", row.Sequence, want)
		case row.Hash != row.Sum(l.Tool(), l.Result()):
			f.violation("row %d does not match its hash", want)
		case row.Note != "" && notes != nil && !notes(&l):
			f.violation("the words of row %d do not match its params_hash", want)
		}
		if l.Row.To != "" {
			f.add(l.Row.To, l.Row.Tokens)
		}
		f.rows, f.Spent, want = f.rows+1, f.Spent+l.Row.Spent, l.Row.Sequence+1
	}
}

// rooted reports whether the groups that were read, with the stored nodes of the rest, give the log's root.
func rooted(stored merkle.Source, log merkle.Head, groups map[int64]merkle.Tree) bool {
	groupLevel := bits.TrailingZeros(covenant.GroupSize)
	read := slices.Sorted(maps.Keys(groups))
	var hash func(merkle.Node) merkle.Hash
	hash = func(n merkle.Node) merkle.Hash {
		height := n.Level - groupLevel
		if i, _ := slices.BinarySearch(read, n.N<<height); i == len(read) || read[i]>>height != n.N {
			h, _ := stored.Kept(n)
			return h
		}
		if height == 0 {
			return groups[n.N].Root()
		}
		return tlog.NodeHash(hash(merkle.Node{Level: n.Level - 1, N: 2 * n.N}), hash(merkle.Node{Level: n.Level - 1, N: 2*n.N + 1}))
	}
	tree, err := stored.Rebuild(log.Size) // this hashes the last, partial group anew
	for i, level := 0, 62; err == nil && level >= groupLevel; level-- {
		if log.Size>>level&1 == 1 {
			tree.Edge[i] = hash(merkle.Node{Level: level, N: log.Size>>level - 1})
			i++
		}
	}
	return err == nil && tree.Root() == log.Root
}
