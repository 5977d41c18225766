package bloom

import (
	"bytes"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

func TestExactlyOneRacerIsToldAKeyIsNew(t *testing.T) {
	const keys, racers = 30_000, 4
	for _, s := range []shape{{keys, 1}, {keys, 3}} { // roomy enough for no false positive
		c := &Concurrent{claims: new(claims), filter: Filter{s.makeArray()}}
		winners := make([]atomic.Int32, keys)
		var current atomic.Uint64 // keeps the racers on the same key
		var group sync.WaitGroup
		for range racers {
			group.Go(func() {
				for key := uint64(0); key < keys; key = current.Load() {
					if !c.TestAndAddDigest(DigestUint64(key)) {
						winners[key].Add(1)
					}
					current.CompareAndSwap(key, key+1)
				}
			})
		}
		group.Wait()
		for key := range winners {
			if n := winners[key].Load(); n != 1 {
				t.Fatalf("%v: %d were told that key %d is new", s, n, key)
			}
		}
	}
}

func TestWritersOfOneBlockLoseNoBit(t *testing.T) {
	const writers, each = 4, 10
	for round := range uint64(300) {
		c, want := must(NewConcurrent(writers*each, 0.01)), must(New(writers*each, 0.01))
		first := round * writers * each
		addRange(want, first, first+writers*each)
		var arrived atomic.Int32
		var group sync.WaitGroup
		for writer := range uint64(writers) {
			group.Go(func() {
				for arrived.Add(1); arrived.Load() < writers; {
					runtime.Gosched()
				}
				addRange(c, first+writer*each, first+(writer+1)*each)
			})
		}
		group.Wait()
		if !bytes.Equal(must(c.MarshalBinary()), must(want.MarshalBinary())) {
			t.Fatal("its bits differ from a Filter's")
		}
	}
}

func TestReadersBesideAWriterSeeEveryFinishedAdd(t *testing.T) {
	const keys = 5000
	c := must(NewConcurrent(keys, 1e-6))
	var added atomic.Uint64
	go func() {
		for key := range uint64(keys) {
			c.AddDigest(DigestUint64(key))
			added.Store(key + 1)
		}
	}()
	for n := uint64(0); n < keys; runtime.Gosched() {
		if n = added.Load(); n == 0 {
			continue
		}
		var loaded Filter
		united := must(NewConcurrent(keys, 1e-6))
		if err := loaded.UnmarshalBinary(must(c.MarshalBinary())); err != nil {
			t.Fatal(err)
		}
		if err := united.Union(c); err != nil {
			t.Fatal(err)
		}
		for _, view := range []anyFilter{c, c.Snapshot(), &loaded, united} {
			if passing(view, 0, n) != 1 || view.Estimate().Count < n*9/10 {
				t.Fatalf("a %T lacks some of %d keys", view, n)
			}
		}
	}
	if c.Union(nil) == nil || c.Union(must(NewConcurrent(1, 0.5))) == nil {
		t.Error("united with an unlike filter")
	}
}
