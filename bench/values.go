package bench

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"math/rand/v2"
)

// SlotBits is how many of the top bits of a key's Digest choose its value.
const SlotBits = 12

// Values are a workload's values. A key alone decides its value, so any entry
// that a scan meets can be checked without knowing where the scan is.
type Values struct {
	Pool []byte
	// Slot i's value is Pool[Starts[i]:Ends[i]], and Checks[i] is the top
	// half of its Digest.
	Starts, Ends, Checks *[1 << SlotBits]uint32
}

// maxPoolBytes keeps large values from swelling the process: slots share them.
const maxPoolBytes = 8 << 20

// minDistinctValues is how many slots in a row share no value, whatever its size.
const minDistinctValues = maxPoolBytes / MaxValueBytes

func newValues(w Workload) *Values {
	type slots = [1 << SlotBits]uint32
	v := &Values{Starts: new(slots), Ends: new(slots), Checks: new(slots)}
	rng := rand.New(rand.NewPCG(w.Seed, 2))
	distinct := max(maxPoolBytes/max(w.ValueBytes, 1), minDistinctValues)
	v.Pool = make([]byte, 0, min(distinct, len(v.Checks))*w.ValueBytes)
	for i := range v.Checks {
		if i >= distinct {
			v.Starts[i], v.Ends[i], v.Checks[i] = v.Starts[i-distinct], v.Ends[i-distinct], v.Checks[i-distinct]
			continue
		}
		v.Starts[i] = uint32(len(v.Pool))
		switch {
		case w.ValueShape == JSONValues && w.ValueBytes > 0:
			v.Pool = appendRecord(v.Pool, w.ValueBytes, rng)
		case w.ValueShape == NoiseValues:
			v.Pool = appendNoise(v.Pool, w.ValueBytes, rng)
		default:
			v.Pool = appendHalf(v.Pool, w.ValueBytes, rng)
		}
		v.Ends[i] = uint32(len(v.Pool))
		v.Checks[i] = uint32(Digest(v.at(uint16(i))) >> 32)
	}
	return v
}

func (v *Values) at(slot uint16) []byte { return v.Pool[v.Starts[slot]:v.Ends[slot]] }

func (v *Values) matches(slot uint16, value []byte) bool {
	return uint32(Digest(value)>>32) == v.Checks[slot%(1<<SlotBits)]
}

func slotOf(keyDigest uint64) uint16 { return uint16(keyDigest >> (64 - SlotBits)) }

// Digest sums up the length of b, its first, middle and last eight bytes, and
// eight of each 64 between. So every cache line of a value is really read, yet
// checking an answer does not hide the difference between two engines.
func Digest(b []byte) uint64 {
	var x uint64
	if last := len(b) - 8; last >= 0 {
		x = binary.LittleEndian.Uint64(b) ^
			bits.RotateLeft64(binary.LittleEndian.Uint64(b[last/2:]), 21) ^
			bits.RotateLeft64(binary.LittleEndian.Uint64(b[last:]), 43)
		for at := 64; at < last; at += 64 {
			x += binary.LittleEndian.Uint64(b[at:])
		}
	} else {
		for _, c := range b {
			x = x<<8 | uint64(c)
		}
	}
	return (x + uint64(len(b))) * 0x9e3779b97f4a7c15
}

func appendNoise(dst []byte, size int, rng *rand.Rand) []byte {
	for range size {
		dst = append(dst, byte(rng.Uint32()))
	}
	return dst
}

// appendHalf appends size bytes in which each random stretch appears twice.
func appendHalf(dst []byte, size int, rng *rand.Rand) []byte {
	end := len(dst) + size
	for len(dst) < end {
		start := len(dst)
		dst = appendNoise(dst, min(50, (end-start+1)/2), rng)
		stretch := dst[start:]
		dst = append(dst, stretch[:min(len(stretch), end-len(dst))]...)
	}
	return dst
}

// appendRecord appends a JSON object, adding fields until it has about size bytes.
func appendRecord(dst []byte, size int, rng *rand.Rand) []byte {
	end := len(dst) + size - 10
	dst = fmt.Appendf(dst, `{"id":%d`, rng.IntN(1e9))
	for field := 0; len(dst) < end; field++ {
		dst = fmt.Appendf(dst, `,"%s`, words[field%len(words)])
		if field >= len(words) {
			dst = fmt.Append(dst, field/len(words))
		}
		switch field % 4 {
		case 0:
			dst = fmt.Appendf(dst, `":"%s-%05d"`, word(rng), rng.IntN(1e5))
		case 1:
			dst = fmt.Appendf(dst, `":"2026-03-%02dT%02d:%02d:%02dZ"`, 1+rng.IntN(28), rng.IntN(24), rng.IntN(60), rng.IntN(60))
		case 2:
			dst = fmt.Appendf(dst, `":"%s"`, word(rng))
		case 3:
			dst = fmt.Appendf(dst, `":%.2f`, 500*rng.Float64())
		}
	}
	return append(dst, '}')
}
