package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/recipe"
	"github.com/winnow/winnow/cmd/winnow/internal/view"
	"github.com/winnow/winnow/cmd/winnow/internal/view/fixture"
)

// A pageLookup is what search.js returns.
type pageLookup struct {
	Hash  string
	Found *bool
	Steps []struct {
		Table, Outcome string
		Filter         *winnow.FilterProbe
	}
}

func (b browser) search(keys [][]byte, isPrefix bool) (lookups []pageLookup) {
	list, err := json.Marshal(keys)
	check(b.t, err)
	check(b.t, json.Unmarshal([]byte(b.eval(fmt.Sprintf(`JSON.stringify(%s.map(key => search(atob(key), %v)))`, list, isPrefix))), &lookups))
	return lookups
}

// agree compares the page's lookups with the store's, and counts the page's outcomes.
func (b browser) agree(store fixture.Store, keys [][]byte, isPrefix bool) map[string]int {
	t := b.t
	db, err := winnow.Open(store.Dir, &winnow.Options{ReadOnly: true})
	check(t, err)
	defer func() { check(t, db.Close()) }()
	check(t, db.Settle(t.Context()))
	r, err := recipe.FromLabel(db.Label())
	check(t, err)
	outcomes := map[string]int{}
	for i, got := range b.search(keys, isPrefix) {
		key, keyErr := r.AppendWhole(nil, keys[i])
		want, err := db.Explain(key)
		if isPrefix {
			want, err = db.ExplainPrefix(r.Bound(keys[i]))
		}
		check(t, errors.Join(keyErr, err))
		if cmp.Or(got.Hash, "0000000000000000") != fmt.Sprintf("%016x", want.Hash) || got.Found != nil && (want.Found || want.BlockReads > 0) {
			t.Fatalf("the page has %+v for %v", got, want)
		}
		for j := 1; j < len(want.Steps); j++ { // the page has no memtable's filter
			page, real := got.Steps[j], want.Steps[j]
			outcomes[page.Outcome]++
			asked := page.Outcome == "maybe" || page.Outcome == "no filter"
			same := asked && real.Outcome > winnow.Rejected || page.Outcome == real.Outcome.String()
			if page.Table != real.Table || page.Outcome != "not on this page" && (!same || !reflect.DeepEqual(page.Filter, real.Filter)) {
				t.Fatalf("at step %d the page has %+v, %+v for %v", j, page, page.Filter, want)
			}
		}
	}
	return outcomes
}

func expectOutcomes(t *testing.T, got map[string]int, want ...string) {
	t.Helper()
	for _, outcome := range want {
		if got[outcome] == 0 || len(got) != len(want) {
			t.Fatalf("the outcomes were %v, want some of each of %q", got, want)
		}
	}
}

func TestThePageAgreesWithExplain(t *testing.T) {
	b := newBrowser(t)
	random := rand.New(rand.NewPCG(1, 2))
	// The lengths reach every branch of the hash.
	key := func() []byte {
		return fmt.Appendf(nil, "%03d/%s\xff%d", random.IntN(1000), strings.Repeat("é", random.IntN(40)), random.IntN(2))
	}
	store, rule := fixture.New(t), winnow.Through('/', 1)
	for i, opts := range []winnow.Options{
		{PrefixFilter: winnow.FirstBytes(2), FilterBitsPerKey: 4},
		{PrefixFilter: rule, FilterPolicy: winnow.NoFilters},
		{PrefixFilter: rule, FilterBitsPerKey: 40, FilterPolicy: winnow.EqualBits}, // several lines a key
		{PrefixFilter: rule},
	} {
		opts.TableBytes = 8 << 10
		store.Add(opts, func(batch *winnow.Batch) {
			batch.DeleteRange(winnow.Prefix(fmt.Appendf(nil, "%d5", 2*i)))
			for range 20_000 >> (2 * i) {
				batch.Put(key(), nil)
			}
			batch.Delete(key())
		})
	}
	keys := [][]byte{{}, {0}, {0xff}}
	prefixes := keys
	for range 2000 {
		keys, prefixes = append(keys, key()), append(prefixes, key()[:2+random.IntN(5)])
	}
	b.open(draw(t, store, view.Options{}), desktop)
	expectOutcomes(t, b.agree(store, keys, false), "rejected", "maybe", "no filter", "out of range", "range deleted")
	expectOutcomes(t, b.agree(store, prefixes, true), "rejected", "maybe", "no filter", "out of range")
}

func TestThePageAdmitsWhatItLacks(t *testing.T) {
	b := newBrowser(t)
	const stored = 4<<20*8/64 + 1000 // a page holds 4 MiB of whole filters
	store := fixture.Numbered(t, winnow.Options{FilterBitsPerKey: 64}, "%08d", stored)
	var keys [][]byte
	for i := range 2000 {
		keys = append(keys, fmt.Appendf(nil, "%08d", 10*i+5))
	}
	b.open(draw(t, store, view.Options{}), desktop)
	expectOutcomes(t, b.agree(store, keys, false), "rejected", "not on this page")
	b.lookUp("00000010")
	b.expect(`byId("lookup").innerText`, "not on this page")
	b.expect(`byId("command").innerText`, "users 00000010")

	db, err := winnow.Open(store.Dir, &winnow.Options{NoSync: true})
	check(t, err)
	check(t, errors.Join(db.Clear(), db.Put([]byte("logged"), nil)))
	b.open(draw(t, store, view.Options{}), desktop)
	check(t, db.Close())
	b.lookUp("logged")
	b.expect(`byId("command").innerText`, "users logged")
}

func TestThePageMakesKeysAsTheCommandDoes(t *testing.T) {
	b := newBrowser(t)
	store := fixture.Numbered(t, winnow.Options{PrefixFilter: winnow.FirstBytes(6)}, "user:%d", 100)
	db, err := winnow.Open(store.Dir, nil)
	check(t, err)
	check(t, errors.Join(db.SetLabel((&recipe.Recipe{Fold: true, Trim: true}).Label()), db.Close()))
	b.open(draw(t, store, view.Options{}), desktop)
	expectOutcomes(t, b.agree(store, [][]byte{[]byte(" USER:10 "), []byte("User:11")}, false), "maybe", "rejected")
	expectOutcomes(t, b.agree(store, [][]byte{[]byte("USER:1")}, true), "maybe")
	b.lookUp("ÉVE")
	b.expect(`byId("command").innerText`, "users 'ÉVE'")
}
