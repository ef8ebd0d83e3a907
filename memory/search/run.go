package search

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/hansa-node/hansa/identity"
	"github.com/hansa-node/hansa/ledger/state"
	"github.com/hansa-node/hansa/ledger/store"
)

// A run is full at this many documents, or once its postings take about this much memory.
const (
	runDocs  = 1 << 15
	runBytes = 16 << 20
	// bucketBytes is about how much of a stored run one term's lookup reads.
	bucketBytes = 4 << 10
	applyBytes  = 1 << 20
)

// manifest describes a stored run: the documents that arrived after one number and up to another.
type manifest struct {
	After   int64 `json:"after"`
	UpTo    int64 `json:"up_to"`
	ID      int64 `json:"id"`
	Buckets int   `json:"buckets"`
	// Stale is set once some of its documents have been erased.
	Stale bool `json:"stale"`
}

func (m manifest) key(part int) string {
	return "x/" + state.Seq(m.ID) + state.Seq(int64(part))
}

func (m manifest) columnsKey() string { return m.key(m.Buckets) }

func (m manifest) bucketOf(term uint64) int { return int((term ^ term>>32) % uint64(m.Buckets)) }

// columns are what filters and ranking need of each document of a run.
type columns struct {
	Arrival    []int64
	Micros     []int64
	Confidence []float32
	Length     []uint16
	Author     []uint16
	Type       []uint8
	Reach      []Reach
	Authors    []identity.Actor
	Types      []string
	// Shared counts the documents that every reader sees, and Words their lengths.
	Shared, Words int64
}

// postings list the documents with a term. Each is the gap from the last, doubled,
// and plus one if a count of more than one follows.
type postings struct {
	data []byte
	// shared counts those that every reader sees. Only they weigh in ranking, which would otherwise tell of the rest.
	shared int32
	last   int32
}

func (p *postings) add(doc int32, count int, shared bool) {
	gap := uint64(doc-p.last) << 1
	if count > 1 {
		p.data = binary.AppendUvarint(binary.AppendUvarint(p.data, gap|1), uint64(count))
	} else {
		p.data = binary.AppendUvarint(p.data, gap)
	}
	if p.last = doc; shared {
		p.shared++
	}
}

func (p postings) each(use func(doc int, count uint64)) {
	for data, doc := p.data, 0; len(data) > 0; {
		gap, n := uint64(data[0]), 1
		if gap >= 0x80 {
			gap, n = binary.Uvarint(data)
		}
		data, doc = data[n:], doc+int(gap>>1)
		count := uint64(1)
		if gap&1 == 1 {
			count, n = binary.Uvarint(data)
			data = data[n:]
		}
		use(doc, count)
	}
}

// run is some documents' index. Until it is stored, its terms are in memory.
type run struct {
	manifest
	columns

	terms   map[uint64]postings
	authors map[identity.Actor]uint16
	bytes   int
	scratch []uint64
}

func newRun(after int64) *run {
	return &run{manifest: manifest{After: after, UpTo: after}, terms: map[uint64]postings{}, authors: map[identity.Actor]uint16{}}
}

func (r *run) full() bool { return len(r.Arrival) >= runDocs || r.bytes >= runBytes }

func (r *run) add(seed uint64, d Doc) {
	const entryBytes = 64
	all := r.scratch[:0]
	eachTerm(d.Text, false, func(term string) { all = append(all, hash(seed, term)) })
	slices.Sort(all)
	for i, count := 0, 0; i < len(all); i += count {
		count = 1
		for i+count < len(all) && all[i+count] == all[i] {
			count++
		}
		p, known := r.terms[all[i]]
		p.add(int32(len(r.Arrival)), count, d.Reach == Shared)
		if r.terms[all[i]], r.bytes = p, r.bytes+3; !known {
			r.bytes += entryBytes
		}
	}
	author, known := r.authors[d.Author]
	if !known {
		author = uint16(len(r.Authors))
		r.authors[d.Author], r.Authors = author, append(r.Authors, d.Author)
	}
	if !slices.Contains(r.Types, d.Type) {
		r.Types = append(r.Types, d.Type)
	}
	length := uint16(min(len(all), math.MaxUint16))
	if d.Reach == Shared {
		r.Shared, r.Words = r.Shared+1, r.Words+int64(length)
	}
	r.Arrival, r.Micros, r.Confidence = append(r.Arrival, d.Arrival), append(r.Micros, d.Time.UnixMicro()), append(r.Confidence, float32(d.Confidence))
	r.Length, r.Author, r.Reach = append(r.Length, length), append(r.Author, author), append(r.Reach, d.Reach)
	r.Type = append(r.Type, uint8(slices.Index(r.Types, d.Type)))
	r.UpTo, r.scratch = d.Arrival, all
}

// find returns a term's postings. A bucket is a list of a term, its shared count, a length and that many bytes.
func (r *run) find(view state.Reader, term uint64) postings {
	if r.terms != nil {
		return r.terms[term]
	}
	bucket, _ := view.Get(r.key(r.bucketOf(term)))
	for len(bucket) > 0 {
		shared, n := binary.Uvarint(bucket[8:])
		size, m := binary.Uvarint(bucket[8+n:])
		data := bucket[8+n+m:]
		if binary.LittleEndian.Uint64(bucket) == term {
			return postings{data: data[:size], shared: int32(shared)}
		}
		bucket = data[size:]
	}
	return postings{}
}

// store writes the run's terms and columns under an id, and returns it as it then is. It counts only once its manifest is stored too.
func (r *run) store(db *store.DB, id int64) (*run, error) {
	stored, size := &run{manifest: r.manifest, columns: r.columns}, 0
	for _, p := range r.terms {
		size += len(p.data) + 10
	}
	stored.ID, stored.Buckets = id, size/bucketBytes+1
	writes := make([]state.Write, stored.Buckets+1)
	for term, p := range r.terms {
		w := &writes[stored.bucketOf(term)]
		w.Value = binary.AppendUvarint(binary.LittleEndian.AppendUint64(w.Value, term), uint64(p.shared))
		w.Value = append(binary.AppendUvarint(w.Value, uint64(len(p.data))), p.data...)
	}
	var err error
	writes[stored.Buckets].Value, err = cbor.Marshal(r.columns)
	for i, from, size := 0, 0, 0; err == nil && i < len(writes); i++ {
		writes[i].Key = stored.key(i)
		if size += len(writes[i].Value); size >= applyBytes || i == len(writes)-1 {
			err, from, size = db.Apply(writes[from:i+1]), i+1, 0
		}
	}
	return stored, err
}

func loadRun(view state.Reader, m manifest) (*run, error) {
	r := &run{manifest: m}
	raw, _ := view.Get(m.columnsKey())
	if err := cbor.Unmarshal(raw, &r.columns); err != nil {
		return nil, state.Fault{Err: fmt.Errorf("read the search index: %w", err)}
	}
	return r, nil
}
