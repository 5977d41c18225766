package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/view/fixture"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func draw(t *testing.T, store fixture.Store, opts Options) []byte {
	var html bytes.Buffer
	check(t, Write(t.Context(), &html, store.Dir, opts))
	return html.Bytes()
}

func TestMeasuredRatesMatchPredictedOnes(t *testing.T) {
	store := fixture.Numbered(t, winnow.Options{TableBytes: 64 << 10, PrefixFilter: winnow.Through('/', 1)}, "user:%07d/name", 40_000, 4000)
	html := draw(t, store, Options{Keys: [][]byte{[]byte("user:0000010/name")}, Prefixes: [][]byte{[]byte("user:0000015/")}})
	var got struct {
		Stats  winnow.Stats
		Levels []struct {
			Asked, Passed int
			Tables        []struct{ Bounds [2]int }
		}
		Keys    []listedKey
		Lookups []struct {
			Title           string
			IsPrefix, Found bool
			BlockReads      int
		}
	}
	check(t, json.Unmarshal(regexp.MustCompile(`id="data">(.*)</script>`).FindSubmatch(html)[1], &got))
	if len(got.Levels) != 2 {
		t.Fatalf("%d levels", len(got.Levels))
	}
	for i, l := range got.Levels {
		want := got.Stats.Levels[i].PredictedRate * float64(l.Asked)
		if l.Asked < trials*9/10 || math.Abs(float64(l.Passed)-want) > want/5+4*math.Sqrt(want) {
			t.Errorf("level %d passed %d of %d, want about %.0f", i, l.Passed, l.Asked, want)
		}
		last := 0.0
		for _, table := range l.Tables {
			from, to := got.Keys[table.Bounds[0]].At, got.Keys[table.Bounds[1]].At
			if from < last || from >= to {
				t.Errorf("level %d: a table up to %v, then one from %v to %v", i, last, from, to)
			}
			last = to
		}
	}
	const want = "[{ false true 1} { true false 0} {False positive false false 1} {Present key false true 1} " +
		"{Absent key false false 0} {Present prefix true true 1} {Absent prefix true false 0}]"
	if fmt.Sprint(got.Lookups) != want {
		t.Errorf("lookups %v", got.Lookups)
	}
}

func TestAStoreOfLargeValuesIsDrawn(t *testing.T) {
	store := fixture.New(t)
	store.Add(winnow.Options{}, func(batch *winnow.Batch) { batch.Put([]byte("film"), make([]byte, 1<<20)) })
	if html := draw(t, store, Options{}); !regexp.MustCompile(`"value_files":1,.*"value":{"file":"[^"]*\.val"`).Match(html) {
		t.Error("the page does not show the value file")
	}
}

func TestKeysOverTheBudgetAreCutButStayDistinct(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	var keys keyList
	for i := range 200 {
		key := make([]byte, 60_000)
		_, _ = random.Read(key[30_000:]) // it never fails
		keys.add(key[:len(key)-i%2*29_990])
	}
	var rebuilt [][]byte
	var last []byte
	total := 0
	list := keys.finish(axis{}.place)
	for _, listed := range list {
		last = slices.Concat(last[:listed.Shared], listed.Rest)
		rebuilt, total = append(rebuilt, last), total+len(listed.Rest)
	}
	if total > pageKeyBytes || total < pageKeyBytes*9/10 || len(slices.CompactFunc(slices.Clone(rebuilt), bytes.Equal)) != len(keys) {
		t.Errorf("%d keys in %d bytes", len(list), total)
	}
	for _, ref := range keys {
		got, cut := rebuilt[ref.index], list[ref.index].Cut
		if !bytes.HasPrefix(ref.key, got) || cut != (len(got) < len(ref.key)) || cut != (len(ref.key) == 60_000) {
			t.Errorf("a key of %d bytes has %d, and cut is %v", len(ref.key), len(got), cut)
		}
	}
}
