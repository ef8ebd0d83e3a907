package store

import (
	"context"
	"reflect"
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
)

// keepSmall gives back the memory that Badger would hold on to, until the store closes.
func (db *DB) keepSmall(ctx context.Context) {
	pool := bufferPool(db.badger)
	for pause := idleTrim; notify.Wait(ctx, nil, pause); {
		if pause = idleTrim; db.written.Swap(false) {
			pause = busyTrim
		}
		for range pooledBuffers {
			pool.Get(0, "").Release()
		}
		db.unmapTables()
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
