package bench

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// keySpace computes a workload's keys from their numbers, so that a store of
// any size needs no list of them. Numbers from count on are keys that later
// phases add. No stored key equals another, or an absent one.
type keySpace struct {
	shape    KeyShape
	list     [][]byte
	count    uint64
	rows     uint64 // of RowKeys
	salt     uint64
	stride   uint64 // coprime to count
	prefixes []string
}

const (
	absentBit = 1 << 63
	// counterGap leaves room between counters for absent keys that never repeat.
	counterGap = 1 << 24
)

func newKeySpace(w Workload) *keySpace {
	k := &keySpace{shape: w.KeyShape, list: w.KeyList, count: uint64(w.Keys), salt: mix(w.Seed + 1)}
	for k.stride = uint64(float64(k.count) / math.Phi); gcd(k.stride, k.count) != 1; {
		k.stride++
	}
	switch k.shape {
	case RowKeys:
		k.rows = (k.count-1)/uint64(max(w.RowCells, 1)) + 1
	case PrefixKeys:
		k.prefixes = []string{"tenant/00000042/sessions/"}
	case URLKeys:
		rng := rand.New(rand.NewPCG(w.Seed, 1))
		for i := range 500 {
			k.prefixes = append(k.prefixes, fmt.Sprintf("https://www.%s-%s%d.example/%s/%s/",
				word(rng), word(rng), i, word(rng), word(rng)))
		}
	}
	return k
}

// stored appends stored key number i.
func (k *keySpace) stored(dst []byte, i uint64) []byte {
	switch {
	case k.shape == CounterKeys:
		return binary.BigEndian.AppendUint64(dst, i*counterGap)
	case k.shape == RowKeys:
		return k.cell(dst, i)
	case k.shape == SortedKeys:
		return k.sorted(dst, i)
	case k.list == nil:
		return k.random(dst, i)
	case i < k.count:
		return append(dst, k.list[i]...)
	}
	return k.neighbour(dst, i)
}

// absent appends absent key number i, which falls among the stored keys.
func (k *keySpace) absent(dst []byte, i uint64) []byte {
	switch {
	case k.shape == CounterKeys:
		return binary.BigEndian.AppendUint64(dst, k.scatter(i)*counterGap+1+i/k.count%(counterGap-1))
	case k.shape == RowKeys:
		return k.cellAt(dst, i|absentBit, 0)
	case k.shape == SortedKeys:
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, mix(i)), mix((i|absentBit)^k.salt))
	case k.list == nil:
		return k.random(dst, i|absentBit)
	}
	return k.neighbour(dst, i|absentBit)
}

// sorted appends a random key from the i-th of count equal ranges. Its second half makes it unique.
func (k *keySpace) sorted(dst []byte, i uint64) []byte {
	unique, width := mix(i^k.salt), math.MaxUint64/k.count
	offset, _ := bits.Mul64(mix(unique), width)
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, i%k.count*width+offset), unique)
}

// scatter maps any count numbers in a row onto all the loaded keys, far apart.
func (k *keySpace) scatter(i uint64) uint64 { return i % k.count * k.stride % k.count }

// shuffled maps any count numbers in a row onto all the loaded keys, in an order
// that owes nothing to the order of any load. It scrambles within the next power
// of two, again and again until the result is a key's number.
func (k *keySpace) shuffled(i uint64) uint64 {
	width := bits.Len64(k.count - 1)
	mask, shift := uint64(1)<<width-1, width/2+1
	i %= k.count
	for {
		for range 3 {
			i = (i + k.salt) * 0xbf58476d1ce4e5b9 & mask
			i ^= i >> shift
		}
		if i < k.count {
			return i
		}
	}
}

// neighbour appends a key that sorts just after one of the listed keys.
func (k *keySpace) neighbour(dst []byte, i uint64) []byte {
	dst = append(dst, k.list[k.scatter(i)]...)
	return binary.BigEndian.AppendUint64(append(dst, 0), mix(i^k.salt))
}

func (k *keySpace) random(dst []byte, i uint64) []byte {
	unique := mix(i ^ k.salt)
	extra := mix(unique + k.salt)
	switch k.shape {
	case RandomKeys, RowKeys:
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, unique), extra)
	case UUIDKeys:
		return appendUUID(dst, unique, extra)
	}
	dst = append(dst, k.prefixes[extra%uint64(len(k.prefixes))]...)
	dst = binary.BigEndian.AppendUint64(dst, hexDigits(uint32(unique>>32)))
	return binary.BigEndian.AppendUint64(dst, hexDigits(uint32(unique)))
}

const uuidBytes = 36

// appendUUID makes eight digits at a time, since a stream of IDs shares its
// cores with the engine.
func appendUUID(dst []byte, high, low uint64) []byte {
	high = high&^(0xf<<12) | 4<<12 // the version
	low = low&^(3<<62) | 2<<62     // the variant
	second, third := hexDigits(uint32(high)), hexDigits(uint32(low>>32))
	dst = slices.Grow(dst, uuidBytes)[:len(dst)+uuidBytes]
	id := (*[uuidBytes]byte)(dst[len(dst)-uuidBytes:])
	binary.BigEndian.PutUint64(id[0:], hexDigits(uint32(high>>32)))
	binary.BigEndian.PutUint32(id[9:], uint32(second>>32))
	binary.BigEndian.PutUint32(id[14:], uint32(second))
	binary.BigEndian.PutUint32(id[19:], uint32(third>>32))
	binary.BigEndian.PutUint32(id[24:], uint32(third))
	binary.BigEndian.PutUint64(id[28:], hexDigits(uint32(low)))
	id[8], id[13], id[18], id[23] = '-', '-', '-', '-'
	return dst
}

// hexDigits returns the characters of x in hexadecimal, the first in the top byte.
func hexDigits(x uint32) uint64 {
	const ones = 0x0101010101010101
	nibbles := uint64(x)
	nibbles = (nibbles | nibbles<<16) & 0x0000ffff0000ffff
	nibbles = (nibbles | nibbles<<8) & 0x00ff00ff00ff00ff
	nibbles = (nibbles | nibbles<<4) & (0x0f * ones)
	letters := (nibbles + 6*ones) >> 4 & ones
	return nibbles + '0'*ones + letters*('a'-'0'-10)
}

// meanBytes estimates the length of a key.
func (k *keySpace) meanBytes() int {
	const sample = 1000
	var keys []byte
	for i := range uint64(sample) {
		keys = k.stored(keys, k.scatter(i))
	}
	return len(keys)/sample + 1
}

// zipf draws a rank below count, with YCSB's skew. It inverts the continuous
// distribution, since math/rand's Zipf takes only exponents above 1.
func (k *keySpace) zipf(rng *rand.Rand) uint64 {
	const rest = 1 - 0.99
	top := math.Pow(float64(k.count+1), rest)
	return min(uint64(math.Pow(1+(top-1)*rng.Float64(), 1/rest))-1, k.count-1)
}

// mix is SplitMix64's finalizer: a bijection that looks random.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func gcd(a, b uint64) uint64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

var words = []string{
	"account", "archive", "article", "basket", "billing", "catalog", "checkout", "comment",
	"delivery", "download", "gallery", "invoice", "journal", "library", "market", "message",
	"network", "order", "payment", "product", "profile", "report", "review", "search",
	"session", "setting", "station", "support", "ticket", "travel", "video", "weather",
}

func word(rng *rand.Rand) string { return words[rng.IntN(len(words))] }
