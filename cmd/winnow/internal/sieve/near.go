package sieve

import (
	"bytes"
	"cmp"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/recipe"
)

const (
	maxExamples = 3
	// A stored key that has capitals or spaces cannot be looked up by its loose form.
	// So that many of a store's keys are read, and that many bytes of such keys kept.
	maxScannedKeys = 250_000
	maxUntidyBytes = 8 << 20
)

// NearMisses counts the missing keys that a looser recipe would have found.
type NearMisses struct {
	Count    int64
	Examples []NearMiss

	stores         Stores
	loose, trimmed recipe.Recipe
	untidy         map[string]string // stored keys that are not in loose form, by that form
	untidyBytes    int

	arena      []byte
	forms      [][]byte // of each missed key; nil if it was not missed
	candidates [][]byte // to look up
	origins    []int    // of each candidate, its key's index
	found      []bool
}

// NearMiss is a key that was missed, and the stored key that it nearly is.
type NearMiss struct{ Missed, Stored string }

// NewNearMisses compares keys as loose would make them.
func NewNearMisses(stores Stores, loose recipe.Recipe) (*NearMisses, error) {
	n := &NearMisses{stores: stores, loose: loose, trimmed: loose, untidy: map[string]string{}}
	n.trimmed.Fold = false
	for _, db := range stores {
		it := db.Scan(winnow.Range{})
		for scanned := 0; scanned < maxScannedKeys && it.Next(); scanned++ {
			n.arena = n.arena[:0]
			n.noteStored(it.Key(), n.formOf(it.Key(), &n.loose))
		}
		if err := it.Close(); err != nil {
			return nil, err
		}
	}
	return n, nil
}

// formOf returns key as r would make it, in the arena unless that is key itself.
func (n *NearMisses) formOf(key []byte, r *recipe.Recipe) []byte {
	if len(key) > winnow.MaxKeyBytes || r.Keeps(key) {
		return key
	}
	start := len(n.arena)
	arena, err := r.AppendWhole(n.arena, key)
	if err != nil { // another program stored it, with other parts
		return key
	}
	n.arena = arena
	return arena[start:]
}

func (n *NearMisses) noteStored(key, form []byte) {
	if n.untidyBytes < maxUntidyBytes && !bytes.Equal(key, form) {
		n.untidy[string(form)] = string(key)
		n.untidyBytes += len(key)
	}
}

// Check looks again for the keys that were not found. If they have been stored
// since, say so with added, and later keys are compared with them too.
func (n *NearMisses) Check(keys [][]byte, found []bool, added bool) (err error) {
	n.arena, n.candidates, n.origins = n.arena[:0], n.candidates[:0], n.origins[:0]
	n.forms = resized(n.forms, len(keys))
	for i, key := range keys {
		n.forms[i] = nil
		if !found[i] {
			n.forms[i] = n.formOf(key, &n.loose)
			n.addCandidates(i, key, n.forms[i])
		}
	}
	n.found, err = n.stores.Has(n.candidates, n.found)
	if err != nil {
		return err
	}
	next := 0 // candidate
	for i, form := range n.forms {
		if form == nil {
			continue
		}
		stored := n.untidy[string(form)]
		for ; next < len(n.origins) && n.origins[next] == i; next++ {
			if n.found[next] {
				stored = cmp.Or(stored, string(n.candidates[next]))
			}
		}
		switch {
		case stored != "" && stored != string(keys[i]):
			n.record(keys[i], stored)
		case added:
			n.noteStored(keys[i], form)
		}
	}
	return nil
}

func (n *NearMisses) addCandidates(i int, key, form []byte) {
	if bytes.Equal(form, key) {
		return
	}
	n.candidates, n.origins = append(n.candidates, form), append(n.origins, i)
	if trimmed := n.formOf(key, &n.trimmed); !bytes.Equal(trimmed, key) && !bytes.Equal(trimmed, form) {
		n.candidates, n.origins = append(n.candidates, trimmed), append(n.origins, i)
	}
}

func (n *NearMisses) record(missed []byte, stored string) {
	n.Count++
	if len(n.Examples) < maxExamples {
		n.Examples = append(n.Examples, NearMiss{string(missed), stored})
	}
}
