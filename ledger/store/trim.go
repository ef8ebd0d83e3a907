package store

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/ristretto/v2/z"

	"github.com/hansa-node/hansa/ledger/notify"
)

const (
	// The store is trimmed this often: just after its files took too much memory, as in a compaction; while it is written to; and at rest.
	pressedTrim, busyTrim, idleTrim = 15 * time.Millisecond, 50 * time.Millisecond, 250 * time.Millisecond
	// pooledBuffers is how many of its table builders' buffers Badger keeps.
	pooledBuffers = 8
	// While writes go on, enough bytes of them stay for one flush. Fresh memory costs more than the flush itself.
	keptBuffers = 128 << 20
	lately      = time.Second
)

// keepSmall gives back the memory that Badger would hold on to, until the store closes.
func (db *DB) keepSmall(ctx context.Context) {
	pool := bufferPool(db.badger)
	var written, pressed time.Time
	for pause := idleTrim; notify.Wait(ctx, nil, pause); {
		if db.written.Swap(false) {
			written = time.Now()
		}
		if db.unmapFiles() {
			pressed = time.Now()
		}
		budget := uint64(keptBuffers)
		switch {
		case time.Since(pressed) < lately:
			pause = pressedTrim
		case time.Since(written) < lately:
			pause = busyTrim
		default:
			pause, budget = idleTrim, 0
		}
		trimPool(pool, budget)
	}
}

// trimPool leaves in the pool the largest buffers that fit a budget.
func trimPool(pool *z.AllocatorPool, budget uint64) {
	var buffers [pooledBuffers]*z.Allocator
	for i := range buffers {
		buffers[i] = pool.Get(0, "") // an empty pool makes a tiny one
	}
	slices.SortFunc(buffers[:], func(a, b *z.Allocator) int { return cmp.Compare(b.Allocated(), a.Allocated()) })
	for _, b := range buffers {
		if size := b.Allocated(); size > budget || size < 1<<20 {
			b.Release()
		} else {
			budget -= size
			pool.Return(b)
		}
	}
}

// bufferPool returns the pool in which each buffer grows to fit a whole memtable
// several times over, a gigabyte in all under steady writes. No option bounds
// it. The result is nil, which is an empty pool, if Badger no longer has it.
func bufferPool(b *badger.DB) *z.AllocatorPool {
	field := reflect.ValueOf(b).Elem().FieldByName("allocPool")
	if !field.IsValid() || field.Type() != reflect.TypeFor[*z.AllocatorPool]() {
		return nil
	}
	return (*z.AllocatorPool)(field.UnsafePointer())
}
