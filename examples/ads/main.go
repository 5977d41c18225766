// Ads never shows a user the same ad twice. Each user has a small filter of the
// ads seen, kept as a value in the store. A false positive only skips an ad.
package main

import (
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/bloom"
)

// Past this many ads a user's filter skips more of them, but still repeats none.
const adsPerUser = 100

// history returns the filter of the ads that user has seen.
func history(db *winnow.DB, user []byte) (*bloom.Filter, error) {
	stored, err := db.Get(user)
	if errors.Is(err, winnow.ErrNotFound) {
		return bloom.New(adsPerUser, 0.01)
	}
	if err != nil {
		return nil, err
	}
	seen := new(bloom.Filter)
	return seen, seen.UnmarshalBinary(stored)
}

// choose returns the index of the first candidate that user has not seen, or
// len(candidates) if there is none. Calls for one user must not overlap.
func choose(db *winnow.DB, user []byte, candidates []uint64) (int, error) {
	seen, err := history(db, user)
	if err != nil {
		return 0, err
	}
	for i, ad := range candidates {
		if !seen.TestAndAddDigest(bloom.DigestUint64(ad)) {
			stored, err := seen.MarshalBinary()
			if err != nil {
				return 0, err
			}
			return i, db.Put(user, stored)
		}
	}
	return len(candidates), nil
}

type report struct{ shown, repeated, skippedSeen, skippedUnseen, valueBytes int }

// run serves adsPerUser pages to each user, and checks them against exact sets.
func run(dir string, users int) (r report, err error) {
	db, err := winnow.Open(dir, &winnow.Options{NoSync: true})
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	popular := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 10, 100_000)
	type view struct{ user, ad uint64 }
	viewed, candidates := map[view]bool{}, make([]uint64, 10)
	for page := range users * adsPerUser {
		user := uint64(page % users)
		for i := range candidates {
			candidates[i] = popular.Uint64()
		}
		chosen, err := choose(db, fmt.Appendf(nil, "user/%d", user), candidates)
		if err != nil {
			return r, err
		}
		for _, ad := range candidates[:chosen] {
			if viewed[view{user, ad}] {
				r.skippedSeen++
			} else {
				r.skippedUnseen++
			}
		}
		if chosen < len(candidates) {
			r.shown++
			viewed[view{user, candidates[chosen]}] = true
		}
	}
	value, err := db.Get([]byte("user/0"))
	r.repeated, r.valueBytes = r.shown-len(viewed), len(value)
	return r, err
}

func main() {
	const users = 10_000
	dir, err := os.MkdirTemp("", "winnow-ads")
	if err != nil {
		log.Fatal(err)
	}
	r, err := run(dir, users)
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d ads shown to %d users\n\n", r.shown, users)
	fmt.Printf("shown twice            %7d\n", r.repeated)
	fmt.Printf("skipped, already seen  %7d\n", r.skippedSeen)
	fmt.Printf("skipped by mistake     %7d\n", r.skippedUnseen)
	fmt.Printf("bytes a user           %7d (a list of 64-bit ids would take %d)\n", r.valueBytes, 8*adsPerUser)
}
