package store

import "sync"

const maxCached = 2 << 20

// rowCache holds ledger rows as they were read from the disk, which has them unchanged from one
// checkpoint to the next. Badger looks in every level for a row, so it gets slower as it grows.
// A commit that changes such rows starts a new cache, and older views keep the old one.
type rowCache struct {
	mu    sync.RWMutex
	rows  map[string][]byte // nil if absent
	bytes int
}

func newRowCache() *rowCache { return &rowCache{rows: map[string][]byte{}} }

// get returns a row, and loads it if this is the first time or the cache is full.
func (c *rowCache) get(key string, load func(string) []byte) []byte {
	c.mu.RLock()
	raw, known := c.rows[key]
	c.mu.RUnlock()
	if known {
		return raw
	}
	raw = load(key)
	c.mu.Lock()
	defer c.mu.Unlock()
	if size := c.bytes + len(key) + len(raw) + rowOverhead; size <= maxCached {
		c.rows[key], c.bytes = raw, size
	}
	return raw
}
