package bloom

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/blocked"
)

func TestManyKeysAtOnceMatchOneAtATime(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	var keys [][]byte
	for length := range 1100 {
		keys = append(keys, randomKey(random, length), randomKey(random, length%70))
	}
	for range 4096 {
		keys = append(keys, randomKey(random, 16))
	}
	for _, blocksPerKey := range []int{1, 2, 3} {
		for _, n := range []int{0, 1, 31, 32, 33, 63, 64, 65, 2200, len(keys)} {
			s := shape{1 + n*blocksPerKey/70, blocksPerKey} // full enough for false positives
			want, one, many := s.makeArray(), Filter{s.makeArray()}, Filter{s.makeArray()}
			for _, key := range keys[:n] {
				want.Add(blocked.Hash(key))
				one.Add(key)
			}
			many.AddMany(keys[:n])
			if !slices.Equal(one.array.Blocks, want.Blocks) || !slices.Equal(many.array.Blocks, want.Blocks) {
				t.Fatalf("%v, %d keys: different bits", s, n)
			}
			probes := slices.Clone(keys[:min(2*n, len(keys))])
			random.Shuffle(len(probes), func(i, j int) { probes[i], probes[j] = probes[j], probes[i] })
			found := slices.Repeat([]bool{true}, len(probes)+1)
			many.MayContainMany(probes, found)
			for i, key := range probes {
				if maybe := want.MayContain(blocked.Hash(key)); found[i] != maybe || one.MayContain(key) != maybe {
					t.Fatalf("%v, %d keys: the answer for %x is not %v", s, n, key, maybe)
				}
			}
			if !found[len(probes)] {
				t.Fatal("MayContainMany wrote past the keys")
			}
		}
	}
}

func TestManyKeysAtOnce(t *testing.T) {
	keys, found := [][]byte{[]byte("a"), nil}, []bool{true, true}
	var zero Filter
	if zero.MayContainMany(keys, found); slices.Contains(found, true) {
		t.Error("a zero filter passed a key")
	}
	if panics(func() { zero.AddMany(keys) }) == nil {
		t.Error("a zero filter dropped keys")
	}
	for _, rate := range []float64{0.01, 1e-6} {
		f := must(New(10, rate))
		if panics(func() { f.MayContainMany(keys, found[:1]) }) == nil {
			t.Error("a short found was taken")
		}
		if n := testing.AllocsPerRun(10, func() { f.AddMany(keys); f.MayContainMany(keys, found) }); n != 0 {
			t.Errorf("%v allocations", n)
		}
	}
}

func TestDigestUint64IsThatOfItsBytes(t *testing.T) {
	const n = 0x8899aabbccddeeff
	if DigestUint64(n) != DigestBytes(binary.LittleEndian.AppendUint64(nil, n)) {
		t.Error("they differ")
	}
}

func TestAFilterOfOverTwoToThe32BitsUsesThemAll(t *testing.T) {
	// Few keys, so that little of the memory is ever touched.
	const keys, lowBlocks = 4000, 1 << 32 / blocked.BlockBits
	s := must(shapeFromBits(5<<30, 500e6))
	f := Filter{blocked.MakeArray(s.blocks, s.blocksPerKey)} // without huge pages
	var added [][]byte
	for i := range uint64(keys) {
		added = append(added, binary.BigEndian.AppendUint64(nil, i))
	}
	f.AddMany(added[:keys/2])
	for _, key := range added[keys/2:] {
		f.Add(key)
	}
	found, high := make([]bool, keys), 0
	f.MayContainMany(added, found)
	for i, key := range added {
		index := blocked.BlockIndex(blocked.Hash(key), uint64(s.blocks))
		if !found[i] || !f.MayContain(key) || !f.array.Blocks[index].MayContain(blocked.Hash(key)) {
			t.Fatalf("%x is missing", key)
		}
		if index >= lowBlocks {
			high++
		}
	}
	if f.Bits() != 5<<30 || !near(float64(high), keys/5, 0.15) {
		t.Errorf("%d bits, and %d keys in the top fifth", f.Bits(), high)
	}
}

func TestNewFromBits(t *testing.T) {
	for _, c := range []struct {
		bits, capacity uint64
		want           shape
	}{{1, 0, shape{1, 7}}, {512, 50, shape{1, 1}}, {513, 100, shape{2, 1}}, {12_000, 1000, shape{24, 1}}, {32_000, 1000, shape{63, 2}}, {512, math.MaxUint64, shape{1, 1}}} {
		if got := shapeOf(&must(NewFromBits(c.bits, c.capacity)).array); got != c.want {
			t.Errorf("NewFromBits(%d, %d) has %v, want %v", c.bits, c.capacity, got, c.want)
		}
	}
	for _, bits := range []uint64{0, MaxBits + 1, math.MaxUint64} {
		if _, err := NewConcurrentFromBits(bits, 1); err == nil {
			t.Errorf("%d bits were taken", bits)
		}
	}
}

func TestUnionIsAFilterOfBothSets(t *testing.T) {
	left, right, both := must(New(1000, 0.01)), must(New(1000, 0.01)), must(New(1000, 0.01))
	addRange(left, 0, 600)
	addRange(right, 400, 1000)
	addRange(both, 0, 1000)
	if err := left.Union(right); err != nil {
		t.Fatal(err)
	}
	sameSize := must(NewFromBits(left.Bits(), 10))
	for _, unlike := range []*Filter{nil, new(Filter), must(New(2000, 0.01)), sameSize} {
		if left.Union(unlike) == nil {
			t.Errorf("united with %v", unlike)
		}
	}
	if !bytes.Equal(must(left.MarshalBinary()), must(both.MarshalBinary())) {
		t.Error("the union differs from a filter given both sets")
	}
}

func TestACloneOutlivesAReset(t *testing.T) {
	f := must(New(100, 0.01))
	addRange(f, 0, 100)
	clone := f.Clone()
	f.Reset()
	if passing(f, 0, 100) != 0 || passing(clone, 0, 100) != 1 || new(Filter).Clone().Bits() != 0 {
		t.Error("they share their bits")
	}
}

func TestEstimateShowsSaturation(t *testing.T) {
	f := must(New(1000, 0.01))
	addRange(f, 0, 3000)
	if got := f.Estimate(); !near(float64(got.Count), 3000, 0.1) || !near(got.Rate, passing(f, 3000, 50_000), 0.05) {
		t.Errorf("at three times its capacity: %+v", got)
	}
	addRange(f, 0, 50_000)
	if got := f.Estimate(); got.Fill != 1 || got.Rate != 1 || got.Count < 10_000 || got.Count > 50_000 {
		t.Errorf("at fifty times its capacity: %+v", got)
	}
}
