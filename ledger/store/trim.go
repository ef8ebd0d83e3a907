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
	// The store is trimmed this often while it is written to, and while it is not.
	busyTrim, idleTrim = 50 * time.Millisecond, 250 * time.Millisecond
	// pooledBuffers is how many of its table builders' buffers Badger keeps.
	pooledBuffers = 8
	// While writes go on, enough bytes of them stay for one flush. Fresh memory costs more than the flush itself.
	keptBuffers, keepBuffersFor = 128 << 20, time.Second
)

// keepSmall gives back the memory that Badger would hold on to, until the store closes.
func (db *DB) keepSmall(ctx context.Context) {
	pool, lastWrite := bufferPool(db.badger), time.Time{}
	for pause := idleTrim; notify.Wait(ctx, nil, pause); {
		pause = idleTrim
		if db.written.Swap(false) {
			pause, lastWrite = busyTrim, time.Now()
		}
		if time.Since(lastWrite) < keepBuffersFor {
			trimPool(pool, keptBuffers)
		} else {
			trimPool(pool, 0)
		}
		db.unmapTables()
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
