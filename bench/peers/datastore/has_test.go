// Package datastore_test races contrib/datastore against go-ds-pebble.
package datastore_test

import (
	"crypto/sha256"
	"encoding/base32"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	ds "github.com/ipfs/go-datastore"
	pebbleds "github.com/ipfs/go-ds-pebble"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/contrib/datastore"
)

var storedKeys = flag.Int("keys", 1_000_000, "how many keys BenchmarkHas stores")

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// blockKey is the key that an IPFS block store gives its ith block.
func blockKey(i int) ds.Key {
	sum := sha256.Sum256(fmt.Append(nil, i))
	multihash := append([]byte{0x12, 0x20}, sum[:]...)
	return ds.RawKey("/blocks/" + base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(multihash))
}

func load(b *testing.B, d ds.Batching) {
	ctx, random, value := b.Context(), rand.NewChaCha8([32]byte{}), make([]byte, 100)
	for i := 0; i < *storedKeys; {
		batch, err := d.Batch(ctx)
		must(b, err)
		for end := min(i+1000, *storedKeys); i < end; i++ {
			_, _ = random.Read(value)
			must(b, batch.Put(ctx, blockKey(i), value))
		}
		must(b, batch.Commit(ctx))
	}
}

// openPebble gives Pebble Winnow's filter bits and memtable, and a cache that
// holds everything.
func openPebble(b *testing.B) *pebbleds.Datastore {
	opts := &pebble.Options{MemTableSize: 64 << 20, FormatMajorVersion: pebble.FormatNewest}
	for i := range opts.Levels {
		opts.Levels[i].FilterPolicy = bloom.FilterPolicy(12)
	}
	d, err := pebbleds.NewDatastore(b.TempDir(), pebbleds.WithPebbleOpts(opts), pebbleds.WithCacheSize(4<<30))
	must(b, err)
	b.Cleanup(func() { must(b, d.Close()) })
	return d
}

func BenchmarkHas(b *testing.B) {
	b.Run("winnow", func(b *testing.B) {
		d, err := datastore.Open(b.TempDir(), &winnow.Options{NoSync: true})
		must(b, err)
		b.Cleanup(func() { must(b, d.Close()) })
		load(b, d)
		must(b, d.DB().Settle(b.Context()))
		timeHas(b, d)
	})
	b.Run("pebble", func(b *testing.B) {
		d := openPebble(b)
		load(b, d)
		must(b, d.DB.Flush())
		for d.DB.Metrics().Compact.NumInProgress > 0 {
			time.Sleep(10 * time.Millisecond)
		}
		b.Run("loaded", func(b *testing.B) { timeHas(b, d) })
		// One level is fewer to search, but Get skips the last level's filters.
		must(b, d.DB.Compact(b.Context(), []byte("/"), []byte("0"), true))
		b.Run("compacted", func(b *testing.B) { timeHas(b, d) })
	})
}

func timeHas(b *testing.B, d ds.Datastore) {
	ctx, keys := b.Context(), make([]ds.Key, 1<<18)
	for _, stored := range []bool{false, true} {
		name, first := "absent", *storedKeys
		if stored {
			name, first = "present", 0
		}
		has := func(key ds.Key) {
			if found, err := d.Has(ctx, key); found != stored || err != nil {
				b.Fatalf("Has(%v) = %v, %v", key, found, err)
			}
		}
		for i := range keys {
			keys[i] = blockKey(first + i%*storedKeys)
			has(keys[i]) // warms the caches
		}
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				has(keys[i%len(keys)])
			}
		})
	}
}
