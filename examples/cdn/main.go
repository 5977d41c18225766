// Cdn caches an object only on its second request. Three objects in four are
// asked for once, so writing them to disk buys nothing and evicts others. A
// filter remembers the first requests in about a byte each.
package main

import (
	"fmt"
	"log"
	"math/rand/v2"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/winnow/winnow/bloom"
)

// trace returns requests for objects in random order. Every fourth object is
// asked for at least twice, and a few of those very often, by Zipf's law.
func trace(objects uint64) (requests []uint64) {
	for object := range objects {
		times := 1
		if object%4 == 0 {
			times = 2 + int(objects/(object+4))
		}
		for range times {
			requests = append(requests, object)
		}
	}
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(requests), func(i, j int) { requests[i], requests[j] = requests[j], requests[i] })
	return requests
}

type outcome struct{ writes, hits int }

// serve plays requests to a cache that stores a missed object if admit says so.
func serve(requests []uint64, slots int, admit func(object uint64) bool) (o outcome, err error) {
	disk, err := simplelru.NewLRU[uint64, struct{}](slots, nil)
	if err != nil {
		return o, err
	}
	for _, object := range requests {
		if _, hit := disk.Get(object); hit {
			o.hits++
		} else if admit(object) {
			disk.Add(object, struct{}{})
			o.writes++
		}
	}
	return o, nil
}

type report struct {
	requests       int
	always, second outcome
	filterBytes    uint64
}

func run(objects uint64, slots int) (r report, err error) {
	requests := trace(objects)
	// A server that runs for ever would use a bloom.Windowed here.
	seen, err := bloom.New(objects, 0.01)
	if err != nil {
		return r, err
	}
	r.requests, r.filterBytes = len(requests), seen.Bits()/8
	r.always, err = serve(requests, slots, func(uint64) bool { return true })
	if err != nil {
		return r, err
	}
	r.second, err = serve(requests, slots, func(object uint64) bool {
		return seen.TestAndAddDigest(bloom.DigestUint64(object))
	})
	return r, err
}

func main() {
	const objects, slots = 1_000_000, 50_000
	r, err := run(objects, slots)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d requests for %d objects; the cache holds %d\n\n", r.requests, objects, slots)
	fmt.Println("cache on         disk writes  hit rate")
	fmt.Printf("first request   %12d %8.1f%%\n", r.always.writes, 100*float64(r.always.hits)/float64(r.requests))
	fmt.Printf("second request  %12d %8.1f%%\n\n", r.second.writes, 100*float64(r.second.hits)/float64(r.requests))
	fmt.Printf("A filter of %s saved %.0f%% of the writes.\n", humanize.IBytes(r.filterBytes), 100-100*float64(r.second.writes)/float64(r.always.writes))
}
