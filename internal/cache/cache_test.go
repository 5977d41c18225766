package cache

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/winnow/winnow/internal/blocked"
)

func itemOf(n uint64) []byte {
	return bytes.Repeat(binary.BigEndian.AppendUint64(nil, n), 40)[:8+n%300]
}

// read reads item n through the cache, and reports whether it was there.
func read(t *testing.T, c *Cache, n uint64) bool {
	hash := blocked.NextHash(n)
	item, ok := c.Get(hash, new([]byte))
	if ok && !bytes.Equal(item, itemOf(binary.BigEndian.Uint64(item))) {
		t.Errorf("a torn item: %x", item)
	}
	if ok && bytes.Equal(item, itemOf(n)) {
		return true
	}
	if c.Offer(hash) {
		c.Keep(hash, itemOf(n))
	}
	return false
}

func TestPopularItemsOutlastOthersWithinTheLimit(t *testing.T) {
	const size, popular = 1 << 20, 300
	c, hits := New(size), 0
	if c.Bytes() != 0 {
		t.Errorf("an empty cache takes %d bytes", c.Bytes())
	}
	const rounds = 100_000
	for i := range uint64(rounds) {
		read(t, c, popular+i/2) // each twice, so that the ring goes round
		if read(t, c, i%popular) {
			hits++
		}
	}
	if hits < rounds*98/100 || c.Bytes() > size || c.Bytes() < size*9/10 {
		t.Errorf("%d hits of %d, in %d bytes", hits, rounds, c.Bytes())
	}
	c.Close()
	for range 3 {
		if read(t, c, 0) || c.Bytes() != 0 {
			t.Errorf("a closed cache holds %d bytes", c.Bytes())
		}
	}
}

func TestItemsThatAreReadOnceDisplaceNothing(t *testing.T) {
	c := New(1 << 20)
	for i := range uint64(2000) {
		read(t, c, i/2)
	}
	for i := range uint64(200_000) {
		read(t, c, 1000+i)
	}
	hits := 0
	for i := range uint64(1000) {
		if read(t, c, i) {
			hits++
		}
	}
	if hits < 950 {
		t.Errorf("%d of 1000 are left", hits)
	}
}

func TestReadersNeverSeeATornItem(t *testing.T) {
	c := New(MinBytes)
	var readers sync.WaitGroup
	for seed := range uint64(8) {
		readers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 1))
			for range 20_000 {
				read(t, c, random.Uint64N(3000))
			}
		})
	}
	readers.Wait()
}

func TestItemsSurviveTheGrowthOfTheIndex(t *testing.T) {
	const items = 3000
	c := New(64 << 20)
	item := make([]byte, 8<<10)
	for n := range uint64(items) {
		binary.BigEndian.PutUint64(item[len(item)-8:], n)
		if hash := blocked.NextHash(n); c.OfferLarge(hash) {
			c.Keep(hash, item)
		}
	}
	kept := 0
	for n := range uint64(items) {
		if got, ok := c.Get(blocked.NextHash(n), &item); ok && binary.BigEndian.Uint64(got[len(got)-8:]) == n {
			kept++
		}
	}
	if kept < items*99/100 || c.Bytes() > 2*items*8<<10 {
		t.Errorf("%d items are kept in %d bytes", kept, c.Bytes())
	}
}

func TestALongStringIsWholeOrAbsent(t *testing.T) {
	c, hits := New(1<<20), 0
	stringOf := func(n uint64) []byte { return bytes.Repeat(itemOf(n), 200) }
	for round := range uint64(2000) {
		n := blocked.NextHash(round) % 60
		want := stringOf(n)
		got, ok := c.AppendLong([]byte("head"), Name{1, n}, len(want))
		if ok {
			hits++
		} else {
			c.OfferLong(Name{1, n}, want)
			want = nil
		}
		if string(got) != "head"+string(want) {
			t.Fatalf("string %d came as %d bytes", n, len(got))
		}
	}
	if hits < 1000 || c.Bytes() > 1<<20 {
		t.Errorf("%d hits in %d bytes", hits, c.Bytes())
	}
}
