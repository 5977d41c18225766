// Email answers "is this address taken?". A filter in front turns away most
// free addresses, and the store settles the rest, so every answer is exact.
//
// The store has filters of its own, so in one process the one in front saves
// little. It pays where the store is a network call away.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/bloom"
)

// A registry is safe for concurrent use.
type registry struct {
	db      *winnow.DB
	front   *bloom.Concurrent
	lookups atomic.Int64 // that got past the filter
}

// open builds the filter from the store. A saved one could be older than the
// store after a crash, and would call a taken address free.
func open(dir string, capacity uint64) (*registry, error) {
	front, err := bloom.NewConcurrent(capacity, 0.01)
	if err != nil {
		return nil, err
	}
	db, err := winnow.Open(dir, &winnow.Options{NoSync: true}) // a real one would sync
	if err != nil {
		return nil, err
	}
	all := db.Scan(winnow.Range{})
	for all.Next() {
		front.Add(all.Key())
	}
	if err := all.Close(); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &registry{db: db, front: front}, nil
}

func keyOf(address string) []byte { return []byte(strings.ToLower(strings.TrimSpace(address))) }

// claim reports whether address was free, and takes it.
func (r *registry) claim(address string) (bool, error) {
	key := keyOf(address)
	r.front.Add(key) // first, so that the store never has what the filter lacks
	return r.db.PutIfAbsent(key, nil)
}

func (r *registry) taken(address string) (bool, error) {
	key := keyOf(address)
	if !r.front.MayContain(key) {
		return false, nil
	}
	r.lookups.Add(1)
	return r.db.Has(key)
}

func address(n int) string { return fmt.Sprintf("user%d@example.com", n) }

type report struct {
	checks, taken, lookups, wrong int
	filterBytes                   uint64
}

// signUp registers every tenth address.
func signUp(dir string, users int) error {
	r, err := open(dir, uint64(users))
	if err != nil {
		return err
	}
	for n := 0; n < users && err == nil; n++ {
		_, err = r.claim(address(10 * n))
	}
	return errors.Join(err, r.db.Close())
}

// check reopens the registry and asks about every address.
func check(dir string, users int) (rep report, err error) {
	r, err := open(dir, uint64(users))
	if err != nil {
		return rep, err
	}
	defer func() { err = errors.Join(err, r.db.Close()) }()
	for ; rep.checks < 10*users; rep.checks++ {
		taken, err := r.taken(address(rep.checks))
		if err != nil {
			return rep, err
		}
		if taken {
			rep.taken++
		}
		if taken != (rep.checks%10 == 0) {
			rep.wrong++
		}
	}
	rep.lookups, rep.filterBytes = int(r.lookups.Load()), r.front.Bits()/8
	return rep, nil
}

func run(dir string, users int) (report, error) {
	if err := signUp(dir, users); err != nil {
		return report{}, err
	}
	return check(dir, users)
}

func main() {
	dir, err := os.MkdirTemp("", "winnow-email")
	if err != nil {
		log.Fatal(err)
	}
	r, err := run(dir, 500_000)
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d checks, with a filter of %s in front\n\n", r.checks, humanize.IBytes(r.filterBytes))
	fmt.Printf("free, by the filter alone %9d\n", r.checks-r.lookups)
	fmt.Printf("free, by the store        %9d\n", r.lookups-r.taken)
	fmt.Printf("taken, by the store       %9d\n", r.taken)
	fmt.Printf("wrong answers             %9d\n", r.wrong)
}
