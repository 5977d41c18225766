package bench

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
)

// keySpace computes a workload's keys from their numbers, so that a store of
// any size needs no list of them. Numbers from count on are keys that later
// phases add. No stored key equals another, or an absent one.
type keySpace struct {
	shape    KeyShape
	list     [][]byte
	count    uint64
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
	case k.list == nil:
		return k.random(dst, i|absentBit)
	}
	return k.neighbour(dst, i|absentBit)
}

// scatter maps any count numbers in a row onto all the loaded keys, far apart.
func (k *keySpace) scatter(i uint64) uint64 { return i % k.count * k.stride % k.count }

// neighbour appends a key that sorts just after one of the listed keys.
func (k *keySpace) neighbour(dst []byte, i uint64) []byte {
	dst = append(dst, k.list[k.scatter(i)]...)
	return binary.BigEndian.AppendUint64(append(dst, 0), mix(i^k.salt))
}

func (k *keySpace) random(dst []byte, i uint64) []byte {
	unique := mix(i ^ k.salt)
	extra := mix(unique + k.salt)
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], unique)
	binary.BigEndian.PutUint64(raw[8:], extra)
	switch k.shape {
	case RandomKeys:
		return append(dst, raw[:]...)
	case UUIDKeys:
		raw[6], raw[8] = raw[6]&0x0f|0x40, raw[8]&0x3f|0x80
		dst = hex.AppendEncode(dst, raw[:4])
		for at := 4; at < 10; at += 2 {
			dst = hex.AppendEncode(append(dst, '-'), raw[at:at+2])
		}
		return hex.AppendEncode(append(dst, '-'), raw[10:])
	}
	dst = append(dst, k.prefixes[extra%uint64(len(k.prefixes))]...)
	return hex.AppendEncode(dst, raw[:8])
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
