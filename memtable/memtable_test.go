package memtable

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/kv"
)

// awkwardKey makes keys that share long prefixes, end in zeros, and are prefixes of one another.
func awkwardKey(random *rand.Rand) []byte {
	key := []byte([]string{"", "tenant/00000042/", "tenant/00000042/sessions/"}[random.IntN(3)])
	for range random.IntN(10) {
		key = append(key, "\x00a\xff"[random.IntN(3)])
	}
	return key
}

func walk(s Snapshot, from []byte, dir kv.Direction) (live []string) {
	cursor := s.Source(new(Cursor)).Cursor
	for entry := cursor.Seek(from, dir); entry != nil; entry = cursor.Step() {
		if entry.Kind == kv.Put {
			live = append(live, string(entry.Key)+"="+string(entry.Value))
		}
	}
	if dir == kv.Backward {
		slices.Reverse(live)
	}
	return live
}

func TestEverySnapshotMatchesAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	m, model := New(), map[string]string{}
	models := map[Snapshot]map[string]string{}
	for i := range 20_000 {
		entry := kv.Entry{Kind: kv.Put, Key: awkwardKey(random), Value: fmt.Append(nil, i)}
		switch roll := random.IntN(1000); {
		case roll < 3:
			entry.Value = bytes.Repeat(entry.Value, random.IntN(chunkBytes/2))
		case roll < 100:
			entry.Kind, entry.Value = kv.Delete, nil
			delete(model, string(entry.Key))
		case roll < 105:
			entry.Kind, entry.Value = kv.DeleteRange, append(slices.Clone(entry.Key), "\x00a\xff"[random.IntN(3)])
			maps.DeleteFunc(model, func(key, _ string) bool { return kv.Range{Start: entry.Key, End: entry.Value}.Contains([]byte(key)) })
		}
		if entry.Kind == kv.Put {
			model[string(entry.Key)] = string(entry.Value)
		}
		m.Add(&entry)
		if m.Publish(); random.IntN(1000) == 0 {
			models[m.Snapshot()] = maps.Clone(model)
			if random.IntN(2) == 0 { // the tree catches up by turns in small and large steps
				walk(m.Snapshot(), nil, kv.Forward)
			}
		}
	}

	for snapshot, model := range models {
		var want []string
		for _, key := range slices.Sorted(maps.Keys(model)) {
			want = append(want, key+"="+model[key])
		}
		middle := kv.Successor(awkwardKey(random))
		if got := slices.Concat(walk(snapshot, middle, kv.Backward), walk(snapshot, middle, kv.Forward)); !slices.Equal(got, want) {
			t.Fatalf("walking both ways from %q gave %d entries, want %d", middle, len(got), len(want))
		}
		for range 500 {
			var entry kv.Entry
			key := awkwardKey(random)
			want, present := model[string(key)]
			if found := snapshot.Lookup(key, blocked.Hash(key), &entry) == kv.Found; found != present || found && string(entry.Value) != want {
				t.Fatalf("Get(%q) = %v, %.20q", key, found, entry.Value)
			}
		}
	}
}

func TestAnOverwrittenKeyTakesOnePlaceInTheTree(t *testing.T) {
	m := New()
	for i := range 10_000 {
		m.Add(&kv.Entry{Kind: kv.Put, Key: []byte("hot"), Value: fmt.Append(nil, i)})
		if m.Publish(); i%1000 == 0 {
			walk(m.Snapshot(), nil, kv.Forward)
		}
	}
	got := strings.Join(walk(m.Snapshot(), nil, kv.Forward), " ")
	if only, _ := m.order.leaves.Min(); got != "hot=9999" || m.order.leaves.Len() != 1 || !slices.Equal(*only.sorted.Load(), []ref{m.last}) {
		t.Errorf("walked %q; the first leaf holds %v", got, *only.sorted.Load())
	}
}

func TestNothingShowsBeforePublish(t *testing.T) {
	m, key := New(), []byte("k")
	m.Add(&kv.Entry{Kind: kv.Put, Key: key})
	m.Add(&kv.Entry{Kind: kv.DeleteRange, Key: []byte("x")})
	decides := func(s Snapshot, key string) bool {
		return s.Lookup([]byte(key), blocked.Hash([]byte(key)), new(kv.Entry)).Decides()
	}
	if s := m.Snapshot(); decides(s, "k") || decides(s, "y") {
		t.Error("an unpublished entry shows")
	}
	if s := m.Draft(); !decides(s, "k") || !decides(s, "y") {
		t.Error("the draft lacks an entry")
	}
}

func TestAPutSplitsADeadRange(t *testing.T) {
	m := New()
	add := func(kind kv.Kind, key string) Snapshot {
		m.Add(&kv.Entry{Kind: kind, Key: []byte(key)})
		m.Publish()
		return m.Snapshot()
	}
	older, scanned := add(kv.Put, "c"), add(kv.Delete, "c")
	newest := add(kv.Put, "m")
	walk(newest, nil, kv.Forward) // the gap is reported late
	scanned.AddDeadRange(kv.Range{Start: []byte("a"), End: []byte("z")}, 5, 100)
	for _, c := range []struct {
		snapshot Snapshot
		key      string
		now      kv.Time
		dead     bool
	}{{newest, "c", 5, true}, {newest, "m", 5, false}, {newest, "n", 5, true}, {older, "c", 5, false}, {newest, "c", 4, false}} {
		if _, dead := c.snapshot.DeadRange([]byte(c.key), c.now); dead != c.dead {
			t.Errorf("%q at snapshot %d and time %d: in a gap: %v", c.key, c.snapshot.horizon, c.now, dead)
		}
	}
}

func TestAnOldRecordIsFoundInLogarithmicSteps(t *testing.T) {
	m := New()
	var horizons []ref
	for range 500_000 {
		m.Add(&kv.Entry{Kind: kv.Put, Key: []byte("hot")})
		horizons = append(horizons, m.last)
	}
	for i := 0; i < len(horizons); i += 997 {
		at, steps := m.last, 0
		for ; at > horizons[i]; steps++ {
			at = m.records.history(at).toward(horizons[i])
		}
		if at != horizons[i] || steps > 3*19 {
			t.Fatalf("record %d: came to %d in %d steps, want %d", i, at, steps, horizons[i])
		}
	}

	// A lookup must take those steps, so it does not mind if the other records lead nowhere.
	needed := map[ref]bool{}
	for at := m.last; at != 0; at = m.records.history(at).toward(horizons[0]) {
		needed[at] = true
	}
	for _, at := range horizons {
		if !needed[at] {
			clear(m.records.record(at)[2:maxHistoryBytes])
		}
	}
	if oldest := (Snapshot{table: m, horizon: horizons[0]}); oldest.Lookup([]byte("hot"), blocked.Hash([]byte("hot")), new(kv.Entry)) != kv.Found {
		t.Error("the lookup went through other records")
	}
}
