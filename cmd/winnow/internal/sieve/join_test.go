package sieve

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestJoinAgreesWithLookups(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	// Keys tie for several digits, end in zeros, and start with each other.
	newKey := func() []byte {
		key := []byte(strings.Repeat("a", 5*random.IntN(4)))
		for range random.IntN(6) {
			key = append(key, "\x00a\xff"[random.IntN(3)])
		}
		return key
	}
	db := newStore(t)
	for round := range 6 {
		for _, size := range []int{0, 1, 2, 3000} {
			keys := make([][]byte, size)
			for i := range keys {
				keys[i] = newKey()
			}
			want, err := Stores{db}.Has(keys, nil)
			check(t, err)
			got, err := Join(db, keys, slices.Repeat([]bool{true}, size))
			check(t, err)
			if !slices.Equal(got, want) {
				t.Fatalf("round %d, %d keys: the answers differ", round, size)
			}
		}
		check(t, db.Flush())
		for range 200 {
			check(t, db.Put(newKey(), nil))
			check(t, db.Put(newKey(), nil))
			check(t, db.Delete(newKey()))
		}
	}
}
