package search

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/state"
)

// Limits on a query's text.
const (
	MaxQuery = 1024
	maxTerms = 64
)

// BM25's usual constants.
const saturation, lengthWeight = 1.2, 0.75

// Filter selects documents. Its zero fields select all.
type Filter struct {
	// Reader is who asks. An agent gets no private document of another's.
	Reader identity.Actor
	Type   string
	// Author is an agent, or a node with all its agents.
	Author                       identity.Actor
	MinConfidence, MaxConfidence *float64
	// Since is the first time that is selected, and Until the first that is not.
	Since, Until time.Time
	// Only, unless it is nil, holds the arrival numbers to choose from.
	Only map[int64]bool
}

func (f *Filter) admits(r *run, doc int) bool {
	author := r.Authors[r.Author[doc]]
	switch {
	case f.Type != "" && r.Types[r.Type[doc]] != f.Type:
	case f.MinConfidence != nil && r.Confidence[doc] < float32(*f.MinConfidence):
	case f.MaxConfidence != nil && r.Confidence[doc] > float32(*f.MaxConfidence):
	case !f.Since.IsZero() && r.Micros[doc] < f.Since.UnixMicro():
	case !f.Until.IsZero() && r.Micros[doc] >= f.Until.UnixMicro():
	case f.Author != "" && author != f.Author && author.Node() != identity.DID(f.Author):
	case r.Reach[doc] == Private && author != f.Reader && f.Reader.Agent() != "":
	case f.Only != nil && !f.Only[r.Arrival[doc]]:
	default:
		return true
	}
	return false
}

// Hit is a document that was found. One ranks before another if it scores higher, or else is newer.
type Hit struct {
	Arrival int64
	Score   float32
}

func (h Hit) before(other Hit) bool {
	return h.Score > other.Score || h.Score == other.Score && h.Arrival > other.Arrival
}

// Query asks for the best documents that have any of a text's terms.
type Query struct {
	Filter
	Text string
	// UpTo is the last arrival that counts. Keeping it from page to page keeps the scores as they were.
	UpTo int64
	// After is the last hit of the page before, or zero.
	After Hit
	Limit int
	// Weight multiplies the scores of an author's documents, and must be more than 0.
	Weight func(identity.Actor) float32
}

// List returns up to limit documents that a filter selects, after an arrival number and in that order.
func (x *Index) List(f Filter, after, upTo int64, limit int) (hits []Hit) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, r := range x.runs {
		for doc, end := r.count(after), r.count(upTo); doc < end && len(hits) < limit; doc++ {
			if f.admits(r, doc) {
				hits = append(hits, Hit{Arrival: r.Arrival[doc]})
			}
		}
	}
	return hits
}

// count returns how many of the run's documents arrived up to a number.
func (r *run) count(upTo int64) int {
	n, _ := slices.BinarySearch(r.Arrival, upTo+1)
	return n
}

// match is a run's part in one query.
type match struct {
	*run
	docs  int
	lists []postings // by term
}

// Search ranks documents by BM25.
func (x *Index) Search(q Query) (hits []Hit, err error) {
	var terms []uint64
	eachTerm(q.Text, true, func(term string) {
		if h := hash(x.seed, term); !slices.Contains(terms, h) && len(terms) < maxTerms {
			terms = append(terms, h)
		}
	})
	x.mu.RLock()
	defer x.mu.RUnlock()
	var matches []match
	err = x.db.View(func(view state.Reader) error {
		for _, r := range x.runs {
			m := match{run: r, docs: r.count(q.UpTo)}
			for _, term := range terms {
				m.lists = append(m.lists, r.find(view, term))
			}
			matches = append(matches, m)
		}
		return nil
	})
	scorer, best := newScorer(matches, len(terms)), ranking{limit: q.Limit}
	for _, m := range slices.Backward(matches) { // newest first, so that a tie never displaces
		if slices.ContainsFunc(m.lists, func(p postings) bool { return len(p.data) > 0 }) {
			best.collect(&q, m, scorer.score(m))
		}
	}
	best.trim()
	return best.hits, err
}

type scorer struct {
	rarity     []float32 // by term
	meanLength float32
	// single is the gain for one occurrence, by length.
	single [256]float32
	scores []float32
}

func newScorer(matches []match, terms int) *scorer {
	var docs, words int64
	having := make([]int64, terms)
	for _, m := range matches {
		docs, words = docs+m.Shared, words+m.Words
		for doc := m.docs; doc < len(m.Arrival); doc++ { // those that came after the first page
			if m.Reach[doc] == Shared {
				docs, words = docs-1, words-int64(m.Length[doc])
			}
		}
		for term, p := range m.lists {
			if having[term] += int64(p.shared); m.docs < len(m.Arrival) {
				p.each(func(doc int, _ uint64) {
					if doc >= m.docs && m.Reach[doc] == Shared {
						having[term]--
					}
				})
			}
		}
	}
	s := &scorer{meanLength: float32(words+1) / float32(docs+1)}
	for _, n := range having {
		s.rarity = append(s.rarity, float32(math.Log(1+(float64(docs-n)+0.5)/(float64(n)+0.5))))
	}
	for length := range s.single {
		s.single[length] = s.gain(1, uint16(length))
	}
	return s
}

func (s *scorer) gain(count uint64, length uint16) float32 {
	return float32(count) * (saturation + 1) / (float32(count) + saturation*(1-lengthWeight+lengthWeight*float32(length)/s.meanLength))
}

// score returns the score of each of a run's documents, in a slice that the next call reuses.
func (s *scorer) score(m match) []float32 {
	s.scores = slices.Grow(s.scores[:0], len(m.Arrival))[:len(m.Arrival)]
	scores, lengths := s.scores, m.Length
	clear(scores)
	for term, p := range m.lists {
		rarity := s.rarity[term]
		p.each(func(doc int, count uint64) {
			if length := lengths[doc]; count == 1 && int(length) < len(s.single) {
				scores[doc] += rarity * s.single[length]
			} else {
				scores[doc] += rarity * s.gain(count, length)
			}
		})
	}
	return scores[:m.docs]
}

// ranking keeps the best hits so far.
type ranking struct {
	hits  []Hit
	limit int
	// floor is the score that a hit must beat.
	floor float32
}

func (k *ranking) collect(q *Query, m match, scores []float32) {
	// With few authors, the greatest weight is cheap to learn, and one test then passes over nearly every document.
	const few = 64
	weights, most := make([]float32, len(m.Authors)), float32(math.MaxFloat32)
	if len(weights) > 0 && len(weights) <= few {
		for i, author := range m.Authors {
			weights[i] = q.Weight(author)
		}
		most = slices.Max(weights)
	}
	for doc, score := range slices.Backward(scores) {
		if score*most <= k.floor {
			continue
		}
		author := m.Author[doc]
		if weights[author] == 0 {
			weights[author] = q.Weight(m.Authors[author])
		}
		if score *= weights[author]; score <= k.floor {
			continue
		}
		if hit := (Hit{m.Arrival[doc], score}); (q.After == Hit{} || q.After.before(hit)) && q.admits(m.run, doc) {
			if k.hits = append(k.hits, hit); len(k.hits) == 2*k.limit {
				k.trim()
			}
		}
	}
}

func (k *ranking) trim() {
	slices.SortFunc(k.hits, func(a, b Hit) int { return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(b.Arrival, a.Arrival)) })
	if len(k.hits) >= k.limit {
		k.hits, k.floor = k.hits[:k.limit], k.hits[k.limit-1].Score
	}
}
