// Package sieve sorts batches of records into those that a store has seen and
// those that it has not.
package sieve

import (
	"cmp"
	"runtime"
	"sync"

	"github.com/winnow/winnow"
)

// minShare is the fewest lookups that repay a goroutine.
const minShare = 1024

// Stores are read as one. Where several have a key, the first counts.
type Stores []*winnow.DB

// Has reports which keys are stored, in found's memory if it has room.
func (s Stores) Has(keys [][]byte, found []bool) ([]bool, error) {
	found = resized(found, len(keys))
	clear(found)
	shares := max(1, min(runtime.GOMAXPROCS(0), len(keys)/minShare))
	return found, inParallel(shares, func(i int) error {
		from, to := i*len(keys)/shares, (i+1)*len(keys)/shares
		return s.has(keys[from:to], found[from:to])
	})
}

// inParallel does the shares from 0 to n-1, the first on the caller's goroutine.
func inParallel(n int, do func(share int) error) error {
	errs := make([]error, n)
	var others sync.WaitGroup
	for i := 1; i < n; i++ {
		others.Go(func() { errs[i] = do(i) })
	}
	errs[0] = do(0)
	others.Wait()
	return cmp.Or(errs...)
}

func (s Stores) has(keys [][]byte, found []bool) error {
	if len(s) == 1 {
		return s[0].HasMany(keys, found)
	}
	here := make([]bool, len(keys))
	for _, db := range s {
		if err := db.HasMany(keys, here); err != nil {
			return err
		}
		for i := range found {
			found[i] = found[i] || here[i]
		}
	}
	return nil
}

// get returns the keys' values, with nil for a key that is missing.
func (s Stores) get(keys [][]byte) ([][]byte, error) {
	values := make([][]byte, len(keys))
	for _, db := range s {
		here, err := db.GetMany(keys)
		if err != nil {
			return nil, err
		}
		for i := range values {
			if values[i] == nil {
				values[i] = here[i]
			}
		}
	}
	return values, nil
}

// resized returns n elements of any value. New memory has some to spare, as the next batch may be a little larger.
func resized[T any](s []T, n int) []T {
	if n > cap(s) {
		return make([]T, n, n+n/8)
	}
	return s[:n]
}
