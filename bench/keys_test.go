package bench

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/golang/snappy"
)

func TestKeysAreDistinctAndAbsentOnesLieAmongThem(t *testing.T) {
	const count = 1000
	listed := Workload{Name: "listed"}
	for i := range count {
		listed.KeyList = append(listed.KeyList, fmt.Append(nil, i))
	}
	for _, w := range append(Workloads()[:5], Workloads()[7], Workload{Name: "sorted", KeyShape: SortedKeys}, listed) {
		w.Keys = count
		keys := newKeySpace(w)
		var stored [][]byte
		seen, gaps := map[string]bool{}, map[int]bool{}
		for i := range uint64(count) {
			stored = append(stored, keys.stored(nil, keys.scatter(i)))
			seen[string(stored[i])] = true
		}
		slices.SortFunc(stored, bytes.Compare)
		outside := 0
		for i := range uint64(3 * count) {
			absent := keys.absent(nil, i)
			seen[string(absent)], seen[string(keys.stored(nil, count+i))] = true, true
			gap, _ := slices.BinarySearchFunc(stored, absent, bytes.Compare)
			if gaps[gap] = true; gap == 0 || gap == count {
				outside++
			}
		}
		if len(seen) != 7*count || outside > count/20 || len(gaps) < count/2 {
			t.Errorf("%s: %d distinct keys of %d; %d absent ones out of bounds; %d gaps used", w.Name, len(seen), 7*count, outside, len(gaps))
		}
	}
}

func TestKeysHaveTheirShapeAndFollowTheSeed(t *testing.T) {
	for shape, pattern := range map[KeyShape]string{
		UUIDKeys:   `^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`,
		PrefixKeys: `^.{24}/[0-9a-f]{16}$`,
		URLKeys:    `^https://www\.[a-z0-9-]+\.example/[a-z]+/[a-z]+/[0-9a-f]{16}$`,
	} {
		key := func(seed uint64) string {
			return string(newKeySpace(Workload{Keys: 10, KeyShape: shape, Seed: seed}).stored(nil, 3))
		}
		first, again, other := key(1), key(1), key(2)
		if !regexp.MustCompile(pattern).MatchString(first) || first != again || first == other {
			t.Errorf("%s: %q, again %q, with another seed %q", shape, first, again, other)
		}
	}
}

func TestHitsReachEveryKeyAndFavourNoAge(t *testing.T) {
	for _, count := range []uint64{1, 2, 3, 1024, 1025, 50_000} {
		keys := newKeySpace(Workload{Keys: int(count), KeyShape: RandomKeys})
		drawn, sweepOrder := map[uint64]bool{}, map[uint64]uint64{}
		for i := range count {
			drawn[keys.shuffled(i)], sweepOrder[keys.scatter(i)] = true, i
		}
		if uint64(len(drawn)) != count || slices.Max(slices.Collect(maps.Keys(drawn))) != count-1 {
			t.Errorf("%d of %d keys were drawn", len(drawn), count)
		}
		if count < 50_000 {
			continue
		}
		// The first draws, by the tenth of a race's load and of a sweep's that they fall in.
		var race, sweep [10]int
		for i := range uint64(2000) {
			race[keys.shuffled(i)*10/count]++
			sweep[sweepOrder[keys.shuffled(i)]*10/count]++
		}
		if min(slices.Min(race[:]), slices.Min(sweep[:])) < 150 {
			t.Errorf("a race's draws fall %v, and a sweep's %v", race, sweep)
		}
	}
}

func TestHexDigitsAreThoseOfFmt(t *testing.T) {
	for _, x := range []uint32{0, 0x01234567, 0x89abcdef, 0xf9a0f9a0, 0xffffffff} {
		if got := binary.BigEndian.AppendUint64(nil, hexDigits(x)); string(got) != fmt.Sprintf("%08x", x) {
			t.Errorf("%08x: got %q", x, got)
		}
	}
}

func TestRowsAreWrittenAColumnAtATime(t *testing.T) {
	keys := newKeySpace(Workload{Keys: 22, KeyShape: RowKeys, RowCells: 8})
	cells := map[string]uint64{} // by row
	for i := range keys.count {
		key := keys.stored(nil, i)
		cells[string(key[:rowIDBytes])]++
		if column := binary.BigEndian.Uint32(key[rowIDBytes:]); uint64(column) != i/3 {
			t.Errorf("key %d is in column %d", i, column)
		}
	}
	for row, want := range []uint64{8, 7, 7} {
		got := cells[string(keys.random(nil, uint64(row)))]
		if got != want || keys.cellsIn(uint64(row)) != want {
			t.Errorf("row %d has %d cells, and is said to have %d; want %d", row, got, keys.cellsIn(uint64(row)), want)
		}
	}
}

func TestZipfFavoursFewKeysAndReachesAll(t *testing.T) {
	keys, rng := newKeySpace(Workload{Keys: 1000, KeyShape: RandomKeys}), rand.New(rand.NewPCG(1, 2))
	var draws [1000]int
	top := 0
	for range 200_000 {
		rank := keys.zipf(rng)
		if draws[rank]++; rank < 100 {
			top++
		}
	}
	// With YCSB's exponent the first tenth of 1,000 keys gets 68% of the draws.
	if share := float64(top) / 200_000; share < 0.64 || share > 0.72 || slices.Min(draws[:]) == 0 {
		t.Errorf("the first tenth got %.2f; the rarest key %d draws", share, slices.Min(draws[:]))
	}
}

func TestValuesAreWhatTheirShapeSays(t *testing.T) {
	for _, size := range []int{100, 1000, MaxValueBytes} {
		half := newValues(Workload{ValueShape: HalfValues, ValueBytes: size})
		ratio := float64(len(snappy.Encode(nil, half.Pool))) / float64(len(half.Pool))
		if got := len(half.at(1<<SlotBits - 1)); got != size || ratio < 0.5 || ratio > 0.65 {
			t.Errorf("half, %d bytes: got %d, compressing to %.2f", size, got, ratio)
		}
		noise := newValues(Workload{ValueShape: NoiseValues, ValueBytes: size})
		if got := len(snappy.Encode(nil, noise.Pool)); got < len(noise.Pool) || len(noise.at(7)) != size {
			t.Errorf("noise, %d bytes: %d compress to %d", size, len(noise.Pool), got)
		}
		record := newValues(Workload{ValueShape: JSONValues, ValueBytes: size}).at(7)
		if !json.Valid(record) || len(record) < size-10 || len(record) > size+40 {
			t.Errorf("json, %d bytes: got %d: %.200s", size, len(record), record)
		}
	}
}
