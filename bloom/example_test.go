package bloom_test

import (
	"bytes"
	"fmt"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/bloom"
)

func Example() {
	seen, err := bloom.New(1_000_000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	seen.AddString("wheat")
	fmt.Println(seen.MayContainString("wheat"), seen.MayContainString("chaff"))
	fmt.Println(seen.Bits()/8/1024, "KiB")
	// Output:
	// true false
	// 1245 KiB
}

// A filter takes more keys than its capacity, and its estimate shows the cost.
func ExampleFilter_Estimate() {
	f, err := bloom.New(10_000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	for id := range uint64(30_000) {
		f.AddDigest(bloom.DigestUint64(id))
		if (id+1)%10_000 == 0 {
			e := f.Estimate()
			fmt.Printf("about %d keys, %.0f%% full, %.1f%% false positives\n", e.Count, 100*e.Fill, 100*e.Rate)
		}
	}
	// Output:
	// about 9944 keys, 54% full, 0.9% false positives
	// about 19977 keys, 79% full, 15.9% false positives
	// about 29992 keys, 90% full, 45.1% false positives
}

func ExampleFilter_ReadFrom() {
	f, err := bloom.New(1000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	f.AddString("wheat")
	var file bytes.Buffer
	if _, err := f.WriteTo(&file); err != nil {
		log.Fatal(err)
	}

	var loaded bloom.Filter
	if _, err := loaded.ReadFrom(&file); err != nil {
		log.Fatal(err)
	}
	fmt.Println(loaded.MayContainString("wheat"))
	// Output: true
}

func ExampleConcurrent() {
	visited, err := bloom.NewConcurrent(1_000_000, 0.001)
	if err != nil {
		log.Fatal(err)
	}
	var fetches atomic.Int32
	var crawlers sync.WaitGroup
	for range 8 {
		crawlers.Go(func() {
			if !visited.TestAndAddString("https://example.com/") {
				fetches.Add(1)
			}
		})
	}
	crawlers.Wait()
	fmt.Println(fetches.Load())
	// Output: 1
}

func ExampleGrowing() {
	f, err := bloom.NewGrowing(1000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	for id := range uint64(100_000) {
		f.AddDigest(bloom.DigestUint64(id))
	}
	fmt.Println(f.Estimate().Rate < 0.01)
	// Output: true
}

func ExampleWindowed() {
	now := time.Now()
	recent, err := bloom.NewWindowed(1000, 0.01, time.Hour, &bloom.WindowOptions{Now: func() time.Time { return now }})
	if err != nil {
		log.Fatal(err)
	}
	recent.AddString("click")
	now = now.Add(time.Hour)
	fmt.Println(recent.MayContainString("click"))
	now = now.Add(15 * time.Minute)
	fmt.Println(recent.MayContainString("click"))
	// Output:
	// true
	// false
}

func ExampleCounting() {
	cached, err := bloom.NewCounting(1000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	cached.AddString("logo.png")
	cached.AddString("app.js")
	cached.RemoveString("logo.png")
	fmt.Println(cached.MayContainString("logo.png"), cached.MayContainString("app.js"))
	// Output: false true
}
