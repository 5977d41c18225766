package winnow_test

import (
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// A readCounter is a store that counts the reads of its files.
type readCounter struct {
	*winnow.DB
	reads atomic.Int64
}

func openCounted(t *testing.T, cacheBytes int64, keys, valueBytes int) *readCounter {
	c := new(readCounter)
	disk := vfs.Faulty(vfs.NewMem(), func(op vfs.Op, _ string) error {
		if op == vfs.OpRead {
			c.reads.Add(1)
		}
		return nil
	})
	c.DB = open(t, "store", winnow.Options{FS: disk, NoSync: true, CacheBytes: cacheBytes})
	fill(t, c.DB, 0, keys, valueBytes)
	check(t, c.Settle(t.Context()))
	return c
}

func (c *readCounter) readsOf(work func()) int64 {
	before := c.reads.Load()
	work()
	return c.reads.Load() - before
}

func (c *readCounter) scanValues(t *testing.T) {
	it := c.Scan(winnow.Range{})
	for range it.All() {
		continue
	}
	check(t, it.Close())
}

func (c *readCounter) get(t *testing.T, i int) {
	_, err := c.Get(key(2 * i))
	check(t, err)
}

func TestTheCacheServesScansAndHits(t *testing.T) {
	for _, valueBytes := range []int{100, 20 << 10} {
		keys := 2 << 20 / valueBytes
		c := openCounted(t, 0, keys, valueBytes)
		c.scanValues(t)
		reads := c.readsOf(func() {
			c.scanValues(t)
			for range 1000 {
				c.get(t, rand.IntN(keys))
			}
		})
		if reads > 5 {
			t.Errorf("values of %d bytes: %d reads of files", valueBytes, reads)
		}
	}
}

func TestAScanDoesNotFlushTheCache(t *testing.T) {
	const keys, cacheBytes = 100_000, 1 << 20
	c := openCounted(t, cacheBytes, keys, 100)
	getPopular := func() {
		for i := range 100 {
			c.get(t, i*keys/100)
		}
	}
	getPopular()
	getPopular()
	c.scanValues(t)
	if reads := c.readsOf(getPopular); reads > 5 || c.Stats().CacheBytes > cacheBytes {
		t.Errorf("%d reads of files, with a cache of %d bytes", reads, c.Stats().CacheBytes)
	}
}

func TestMissesPutNothingInTheCache(t *testing.T) {
	c := openCounted(t, 0, 10_000, 100)
	for i := range 10_000 {
		if found, err := c.Has(key(2*i + 1)); found || err != nil {
			t.Fatal(found, err)
		}
	}
	if stats := c.Stats(); stats.FalsePositives == 0 || stats.CacheBytes != 0 {
		t.Errorf("%d false positives took %d bytes", stats.FalsePositives, stats.CacheBytes)
	}
}
